import numpy as np
import pytest

from pipeline.core.moments import Moments
from pipeline.kpis import define_kpi
from pipeline.logs.simulator import CANCELLED, simulated_log
from pipeline.models.fitting import LearningOptions
from pipeline.results.forecast_set import forecast
from pipeline.results.trained_model import train_model
from tests.handmade import day, log_of, two_steps
from tests.processes import Replay, memoryless


@pytest.mark.parametrize("spec", ["remaining-time", "total-cost:Cost", f"occurs:{CANCELLED}", "late", "next-activity"])
def test_the_stated_errors_are_near_the_real_ones(spec):
    log = simulated_log(2000, seed=2)
    replay = Replay(log, spec, on_day=(log.cases["start"].quantile(0.6) - day(0)).days)
    assert replay.quality.error_low <= replay.error <= replay.quality.error_high
    assert replay.quality.error_high < 3 * replay.quality.error_low
    assert replay.quality.baseline_error == pytest.approx(replay.table_error, rel=0.5)


def test_in_a_young_log_the_error_includes_the_waits_that_have_not_ended():
    replay = Replay(log_of(two_steps(*memoryless(0, 4000))))
    assert replay.quality.backtests[-1].error < 0.5 * replay.error
    assert replay.quality.error == pytest.approx(replay.error, rel=0.3)


def test_a_later_run_states_the_error_for_its_own_cases():
    rng = np.random.default_rng(0)
    starts = rng.uniform(0, 200, 3000)
    is_slow = (rng.random(3000) < 0.3) & (starts < 100)
    log = log_of(two_steps(starts, rng.gamma(4, np.where(is_slow, 4, 0.5)), Kind=np.where(is_slow, "slow", "quick")))
    kpi = define_kpi("remaining-time", log.as_of(day(100)))
    model = train_model(log, day(100), kpi, "catboost", LearningOptions(effort="quick"))
    later = forecast(model, log, day(190))
    errors = np.abs(later.running.forecasts()["prediction"] - Moments.running(log, day(190)).days_to_end)
    assert later.quality.error_low <= errors.mean() <= later.quality.error_high < model.quality.error_low
