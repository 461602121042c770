import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from pipeline.core.arrays import NEVER
from pipeline.core.moments import Moments
from pipeline.features.plan import Encoding
from pipeline.models.calibration import Calibration, best_threshold
from pipeline.models.fitting import fit
from pipeline.models.search import halve, search_history
from pipeline.quality.evaluation import Question
from pipeline.quality.metrics import coverage
from pipeline.targets.window import exported_since
from tests.handmade import day, log_of, two_steps

MEAN_DAYS = 30
MEDIAN_LEFT = MEAN_DAYS * np.log(2)


def memoryless(first_start, cases):
    """Whatever their age, half of these cases have more than MEDIAN_LEFT days to go."""
    rng = np.random.default_rng(0)
    return rng.uniform(first_start, 100, cases), rng.exponential(MEAN_DAYS, cases)


def forecast_on_day_100(log, spec="remaining-time"):
    history, running = log.as_of(day(100)), Moments.running(log, day(100))
    forecaster = fit(history, day(100), Question(spec).plan(history)[0], "catboost", "standard", seed=0).forecaster
    return forecaster.forecast(running), forecaster.kpi.truth(running)


def test_open_cases_correct_the_bias_of_finished_ones():
    log = log_of(two_steps(*memoryless(0, 4000)))
    forecasts, truth = forecast_on_day_100(log)
    finished = log.cases[log.cases["end"] <= day(100)]
    assert (finished["end"] - finished["start"]).median().days < 0.7 * MEDIAN_LEFT
    assert np.median(forecasts.values) == pytest.approx(MEDIAN_LEFT, rel=0.15)
    assert 0.73 < coverage(forecasts.low, forecasts.high, truth) < 0.87


def test_chances_hold_for_the_cases_open_today():
    chances, truth = forecast_on_day_100(log_of(two_steps(*memoryless(0, 4000))), "late")
    assert chances.values.mean() == pytest.approx(truth.mean(), abs=0.05)


def test_open_cases_that_will_skip_a_milestone_do_not_count_as_slow_ones():
    starts, days = memoryless(0, 2000)
    rows, waits = two_steps(starts, days + 6), np.random.default_rng(1).uniform(0, 6, 2000)
    escalations = rows[:2000].assign(Activity="Escalate", Timestamp=day(starts + waits))[::4]
    log = log_of(pd.concat([rows, escalations]))
    forecasts, truth = forecast_on_day_100(log, "time-until:Escalate")
    waiting = Question("time-until:Escalate").plan(log)[0].kpi.applies(Moments.running(log, day(100)))
    assert np.nanmax(truth) < 6
    assert np.median(forecasts.high[waiting]) < 12


def test_cases_of_a_fraction_of_a_second_are_learned_like_longer_ones():
    rng = np.random.default_rng(0)
    is_slow, tick = rng.random(1000) < 0.5, 1e-7
    starts, days = 100 - tick * rng.uniform(0, 100, 1000), tick * (np.where(is_slow, 9, 3) + rng.random(1000))
    forecasts, truth = forecast_on_day_100(log_of(two_steps(starts, days, Kind=np.where(is_slow, "a", "b"))))
    assert np.abs(forecasts.values - truth).mean() < tick / 2


def test_an_export_of_recently_closed_cases_does_not_teach_that_cases_never_end():
    starts, days = memoryless(-200, 12_000)
    exported = starts + days > 70
    forecasts, _ = forecast_on_day_100(log_of(two_steps(starts[exported], days[exported])))
    assert np.median(forecasts.values) == pytest.approx(MEDIAN_LEFT, rel=0.3)


def test_a_young_log_of_a_slow_process_is_watched_from_its_start():
    starts = np.arange(1000)
    assert exported_since(starts, np.where(starts < 200, starts + 800, NEVER)) == 0


def test_platt_scaling_agrees_with_logistic_regression():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 3, 20_000)
    truth = (rng.random(20_000) < 1 / (1 + np.exp(1 - log_odds / 2))).astype(float)
    found = Calibration.for_chances(log_odds, truth, np.ones(20_000), np.arange(20_000))
    expected = LogisticRegression(C=1e6).fit(log_odds[:, None], truth)
    assert (found.slope, found.shift) == pytest.approx((expected.coef_[0, 0], expected.intercept_[0]), abs=0.01)


def test_calibration_never_reverses_the_order_of_cases():
    log_odds = np.linspace(-3, 3, 5000)
    assert Calibration.for_chances(log_odds, (log_odds < 0) * 1.0, np.ones(5000), np.arange(5000)).slope > 0


def test_the_threshold_has_the_best_f1():
    rng = np.random.default_rng(0)
    chances = rng.beta(1, 4, 2000)
    truth = (rng.random(2000) < chances) * 1.0
    best = max(f1_score(truth, chances > border) for border in np.arange(0.02, 0.99, 0.01))
    assert f1_score(truth, chances > best_threshold(chances, truth, np.ones(2000))) == pytest.approx(best)


def test_the_history_search_stops_after_two_steps_that_gain_under_one_percent():
    errors = iter([10, 10.5, 9, 8.95, 8.97, 1])
    assert search_history(lambda encoding: next(errors), most_lags=9) == Encoding(counts=False, lags=2)
    assert list(errors) == [1]


def test_halving_gives_only_the_best_candidates_the_full_work():
    work = []
    assert halve([5, 3, 8, 1, 7, 2, 6, 4], lambda error, rivals: work.append((error, 2 / rivals)) or error) == 1
    assert [error for error, share in work if share == 1] == [1, 2]
