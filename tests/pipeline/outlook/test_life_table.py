import numpy as np
import pytest

from pipeline.outlook.counts import Scatter, count_range, share_range, weekly_rhythm
from pipeline.outlook.life_table import Cohorts

DAYS = np.arange(1, 29)


def weekly_cohorts(hazards_of, states=1, weeks=12, size=2000):
    """Each week, cases of each state are followed to the clock. `hazards_of` takes the state and the days ago."""
    random, state = np.random.default_rng(0), np.repeat(np.arange(states), weeks * size)
    followed = np.tile(np.repeat(7 * np.arange(1, weeks + 1), size), states)
    ends = random.random((len(state), 28)) < hazards_of(state[:, None], followed[:, None] - DAYS)
    return Cohorts.of([state], followed, np.where(ends.any(axis=1), ends.argmax(axis=1) + 1, 999), np.ones(len(state)))


def test_steady_hazards_are_found_for_each_state_although_the_last_weeks_are_censored():
    chances = weekly_cohorts(lambda state, _: np.where(state, 0.02, 0.1), states=2).chances(28)
    assert chances == pytest.approx(np.array([1 - 0.9**DAYS, 1 - 0.98**DAYS]), abs=0.02)


def test_the_present_pace_counts_and_an_earlier_clock_knows_nothing_of_it():
    cohorts = weekly_cohorts(lambda _, ago: np.where(ago < 28, 0.1, 0.02))
    assert cohorts.chances(7)[0, -1] == pytest.approx(1 - 0.9**7, abs=0.04)
    assert cohorts.chances(7, days_ago=28)[0, -1] == pytest.approx(1 - 0.98**7, abs=0.02)


def test_a_stuck_state_stays_stuck_beyond_the_days_that_were_seen():
    chances = weekly_cohorts(lambda state, _: np.where(state, 0, 0.1), states=2, weeks=1).chances(28)
    assert chances[0, -1] == pytest.approx(1 - 0.9**28, abs=0.04)
    assert chances[1, -1] < 0.03


def test_the_weekly_rhythm_goes_on_from_the_right_weekday():
    week = np.array([50, 40, 30, 20, 10, 0, 0])
    assert weekly_rhythm(np.tile(week, 8)[None, 3:], 9)[0] == pytest.approx([*week, 50, 40])


@pytest.mark.parametrize("weekly_sd", [0.15, 0.3])
def test_the_range_of_a_week_of_arrivals_holds_eight_times_in_ten(weekly_sd):
    random = np.random.default_rng(0)
    counts = random.poisson(30 * random.gamma(weekly_sd**-2, weekly_sd**2, (2000, 9)).repeat(7, axis=1))
    means = weekly_rhythm(counts[:, :56], 7)
    totals, squares = np.cumsum([means, means**2], axis=2)
    low, high = count_range(totals, Scatter.of(counts[:, :56]).variance(totals, squares))
    real = counts[:, 56:].sum(axis=1)
    assert 0.7 < ((low[:, -1] <= real) & (real <= high[:, -1])).mean() < 0.9


def test_the_range_of_a_share_is_the_binomial_one_without_a_common_pace():
    low, high = share_range(np.array([300.0]), np.array([1000 * 0.3 * 0.7]), np.array([1000]))
    draws = np.random.default_rng(0).binomial(1000, 0.3, 100_000)
    assert [low[0], high[0]] == pytest.approx(np.quantile(draws, [0.1, 0.9]), abs=1)
