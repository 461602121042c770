import numpy as np
import pytest

from pipeline.core.arrays import NEVER
from pipeline.targets.window import exported_since
from tests.handmade import log_of, two_steps
from tests.processes import MEDIAN_LEFT, Replay, memoryless


@pytest.mark.parametrize("first_day", [70, 98.5], ids=["a month", "a day and a half"])
def test_an_export_of_recently_closed_cases_does_not_teach_that_cases_never_end(first_day):
    starts, days = memoryless(-200, 12_000)
    exported = starts + days > first_day
    replay = Replay(log_of(two_steps(starts[exported], days[exported])))
    assert np.median(replay.forecasts.values) == pytest.approx(MEDIAN_LEFT, rel=0.25)


def test_a_window_that_holds_only_a_quiet_weekend_leans_on_the_ages():
    starts, days = memoryless(-200, 12_000)
    ends = starts + days
    exported = (ends > 100) | ((ends > 98) & (np.arange(12_000) % 4 == 0))
    replay = Replay(log_of(two_steps(starts[exported], days[exported])))
    assert np.median(replay.forecasts.values) == pytest.approx(MEDIAN_LEFT, rel=0.25)


def test_a_young_log_of_a_slow_process_is_observed_from_its_start():
    starts = np.arange(1000)
    assert exported_since(starts, np.where(starts < 200, starts + 800, NEVER)) == 0


def test_a_process_that_has_sped_up_is_forecast_at_its_new_pace():
    rng = np.random.default_rng(0)
    starts = rng.uniform(-200, 100, 6000)
    replay = Replay(log_of(two_steps(starts, rng.gamma(6, np.where(starts < 30, 3, 1)))))
    assert np.median(replay.forecasts.values) == pytest.approx(np.median(replay.truth), rel=0.2)
