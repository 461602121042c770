"""Open cases: in each of these logs the finished cases alone, or a curve read past its end, would mislead."""

import numpy as np
import pandas as pd
import pytest

from tests.handmade import day, log_of, two_steps
from tests.processes import MEDIAN_LEFT, Replay, memoryless, with_daily_costs


def test_open_cases_correct_the_bias_of_finished_ones():
    replay = Replay(log := log_of(two_steps(*memoryless(0, 4000))))
    finished = log.cases[log.cases["end"] <= day(100)]
    assert (finished["end"] - finished["start"]).median().days < 0.7 * MEDIAN_LEFT
    assert np.median(replay.forecasts.values) == pytest.approx(MEDIAN_LEFT, rel=0.15)
    assert 0.7 < replay.coverage < 0.87


def test_chances_hold_for_the_cases_open_today():
    replay = Replay(log_of(two_steps(*memoryless(0, 4000))), "late", target=("average",))
    assert replay.forecasts.values.mean() == pytest.approx(replay.truth.mean(), abs=0.05)


def test_costs_are_censored_too():
    rng = np.random.default_rng(0)
    replay = Replay(with_daily_costs(rng.uniform(0, 100, 2000), rng.gamma(3, 10, 2000)), "total-cost:Cost")
    assert np.mean(replay.truth > replay.forecasts.values + 1) == pytest.approx(0.45, abs=0.08)
    assert replay.quality.coverage == pytest.approx(replay.coverage, abs=0.08)
    assert replay.quality.error == pytest.approx(replay.error, rel=0.2)


def test_outcomes_are_censored_too():
    """Refusals take days and grants weeks, so under the latest tariff only refusals have finished."""
    rng = np.random.default_rng(0)
    starts, is_granted = rng.uniform(0, 100, 3000), rng.random(3000) < 0.5
    days = np.where(is_granted, rng.uniform(35, 45, 3000), rng.uniform(0, 35, 3000))
    rows = two_steps(starts, days, Tariff=np.where(starts < 65, "old", "new"))
    grants = rows[3000:][is_granted].assign(Activity="Grant", Timestamp=day(starts + days - 0.01)[is_granted])
    replay = Replay(log_of(pd.concat([rows, grants])), "occurs:Grant")
    assert replay.forecasts.values.mean() == pytest.approx(replay.truth.mean(), abs=0.07)


def test_open_cases_that_will_skip_a_milestone_do_not_count_as_slow_ones():
    starts, days = memoryless(0, 2000)
    rows, waits = two_steps(starts, days + 6), np.random.default_rng(1).uniform(0, 6, 2000)
    escalations = rows[:2000].assign(Activity="Escalate", Timestamp=day(starts + waits))[::4]
    replay = Replay(log_of(pd.concat([rows, escalations])), "time-until:Escalate")
    assert np.nanmax(replay.truth) < 6
    assert np.median(replay.forecasts.high[replay.fitted.forecaster.kpi.applies(replay.running)]) < 12


def test_after_a_roll_out_cases_with_new_steps_are_not_taken_for_endless():
    rng = np.random.default_rng(0)
    starts = rng.uniform(20, 100, 4000)
    is_new = starts > 80
    # The new review turns some cases down at once, and none of the others has got through it yet.
    reviewed = np.where(rng.random(4000) < 0.3, rng.uniform(1, 18, 4000), rng.uniform(21, 30, 4000))
    rows = two_steps(starts, np.where(is_new, reviewed, rng.gamma(6, 2, 4000)))
    reviews = rows[:4000].assign(Activity="Review", Timestamp=day(starts + 0.5))[is_new]
    replay = Replay(log_of(pd.concat([rows, reviews])))
    assert replay.error < replay.truth.mean()
    assert replay.forecasts.high.max() < 60


def test_a_lull_is_no_proof_that_cases_never_end():
    rng = np.random.default_rng(0)
    starts = rng.uniform(60, 100, 4000)
    ends = starts + rng.gamma(4, 2, 4000)
    held_back = (ends > 80) & (ends < 102)
    replay = Replay(log_of(two_steps(starts, np.where(held_back, rng.uniform(102, 108, 4000), ends) - starts)))
    assert np.median(replay.forecasts.values) < 2 * np.median(replay.truth)
    assert replay.error < replay.truth.mean()


def test_batch_closing_is_neither_a_change_of_pace_nor_a_reason_to_wait_for_ever():
    starts = np.random.default_rng(0).uniform(-200, 100, 4000)
    replay = Replay(log_of(two_steps(starts, 30 * np.ceil((starts + 5) / 30) - starts)), on_day=104)
    assert replay.fitted.table.window.since == replay.log.case_starts.min()
    assert replay.forecasts.high.max() < 40
    assert replay.error < 8
