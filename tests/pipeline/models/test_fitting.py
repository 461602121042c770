import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from pipeline.features.plan import Encoding
from pipeline.models.calibration import Calibration, best_threshold
from pipeline.models.search import halve, search_history
from tests.handmade import log_of, two_steps
from tests.processes import Replay


def test_cases_of_a_fraction_of_a_second_are_learned_like_longer_ones():
    rng = np.random.default_rng(0)
    is_slow, tick = rng.random(1000) < 0.5, 1e-7
    starts, days = 100 - tick * rng.uniform(0, 100, 1000), tick * (np.where(is_slow, 9, 3) + rng.random(1000))
    assert Replay(log_of(two_steps(starts, days, Kind=np.where(is_slow, "a", "b")))).error < tick / 2


@pytest.mark.slow
def test_fifty_finished_cases_are_enough_among_very_many_running_ones():
    rng = np.random.default_rng(0)
    starts = np.append(rng.uniform(0, 80, 50), rng.uniform(90, 100, 200_000))
    rows = two_steps(starts, rng.uniform(10, 20, len(starts)))
    replay = Replay(log_of(rows))
    assert replay.fitted.examples.moments.log.finished.sum() == 50
    assert replay.error < 3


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
