from functools import cache

import numpy as np
import pytest
from scipy import stats

from pipeline.explain.influencers import Explainer
from pipeline.models.distribution import Distribution
from pipeline.models.trees.spread import LEVELS
from tests.handmade import log_of, two_steps
from tests.processes import Replay


@cache
def risky_and_safe():
    """Both kinds take ten days at the median, but only the risky ones can take twenty."""
    rng = np.random.default_rng(0)
    is_risky = rng.random(3000) < 0.5
    days = 10 * np.exp(rng.normal(0, np.where(is_risky, 0.7, 0.1)))
    return log_of(two_steps(rng.uniform(-100, 100, 3000), days, Kind=np.where(is_risky, "risky", "safe")))


@cache
def replay_of(spec, model="catboost"):
    return Replay(risky_and_safe(), spec, target=("16d",), model=model)


def test_quantiles_chances_and_the_mean_are_those_of_the_distribution_behind_the_knots():
    known = stats.gamma([[2], [5], [9]])
    found = Distribution(LEVELS, known.ppf(LEVELS), np.zeros(3))
    for level in (0.05, 0.2, 0.5, 0.8, 0.99):
        assert found.quantile(level) == pytest.approx(known.ppf(level)[:, 0], rel=0.06, abs=0.05)
        assert found.chance_over(found.quantile(level)) == pytest.approx(1 - level)
    assert found.mean == pytest.approx([2, 5, 9], rel=0.02)
    assert (found.chance_over(-1) == 1).all()


@pytest.mark.parametrize("model", ["catboost", "lstm"])
@pytest.mark.slow
def test_late_is_the_chance_that_the_time_left_misses_its_target(model):
    time, late = replay_of("remaining-time", model), replay_of("late", model)
    chances = time.fitted.forecaster.chances_over(time.running, time.forecasts)
    targets = time.fitted.forecaster.targets(time.running)
    assert late.forecasts.values == pytest.approx(chances)
    assert ((chances > 0.5) == (time.forecasts.values > targets)).all()
    assert ((chances > 0.1) == (time.forecasts.high > targets)).all()
    assert chances.mean() == pytest.approx(late.truth.mean(), abs=0.06)


@pytest.mark.parametrize("model", ["catboost", "lstm"])
@pytest.mark.slow
def test_each_kind_of_case_gets_a_range_that_holds_for_it(model):
    replay = replay_of("remaining-time", model)
    forecasts, is_risky = replay.forecasts, (replay.running.value("Kind") == "risky").to_numpy()
    held, widths = (forecasts.low <= replay.truth) & (replay.truth <= forecasts.high), forecasts.high - forecasts.low
    assert np.median(widths[is_risky]) > 3 * np.median(widths[~is_risky])
    assert [held[is_risky].mean(), held[~is_risky].mean()] == pytest.approx([0.8, 0.8], abs=0.14)


def test_what_only_widens_the_range_is_still_the_reason_for_being_late():
    replay = replay_of("late")
    explainer = Explainer.fit(replay.fitted.forecaster, risky_and_safe())
    young = replay.running[replay.running.elapsed_days < 4]
    effects = explainer.explain(young, np.zeros(len(young), dtype=int)).table().groupby("influencer")["effect"].mean()
    assert effects["Kind = risky"] - effects["Kind = safe"] > 0.15


def test_no_range_ends_at_its_own_forecast_even_where_cases_all_but_never_vary():
    starts = np.random.default_rng(0).uniform(0, 100, 1000)
    forecasts = Replay(log_of(two_steps(starts, 10.0 + (np.arange(1000) % 50 == 0) * 30))).forecasts
    assert ((forecasts.low < forecasts.values) & (forecasts.values < forecasts.high)).all()
