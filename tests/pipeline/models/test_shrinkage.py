import numpy as np

from tests.handmade import log_of, two_steps
from tests.processes import Replay


def teams(is_slow_team):
    rng = np.random.default_rng(0)
    starts, team = rng.uniform(-100, 100, 3000), rng.integers(0, 40, 3000)
    return log_of(
        two_steps(starts, rng.gamma(8, np.where(is_slow_team(team, starts), 1.5, 0.5)), Team=[f"T{n}" for n in team])
    )


def test_a_model_that_beats_the_table_keeps_its_say():
    replay = Replay(teams(lambda team, starts: team < 20))
    assert replay.fitted.model_weight >= 0.9
    assert replay.error < 0.85 * replay.table_error


def test_a_model_that_loses_its_backtests_leans_on_the_table():
    """Which teams are slow turns round at each backtest, and again before the open cases start."""
    replay = Replay(teams(lambda team, starts: (team < 20) == ((starts < -5) | ((starts > 45) & (starts < 85)))))
    assert replay.fitted.model_weight <= 0.7
    assert replay.error < 1.15 * replay.table_error


def test_where_few_cases_have_been_seen_to_end_the_table_decides():
    """A third of the cases end within days. The others wait for a batch that the log has yet to show."""
    rng = np.random.default_rng(0)
    starts, waits = rng.uniform(0, 100, 3000), np.arange(3000) % 3 > 0
    days = np.where(waits, 105 - starts, rng.gamma(2, 4, 3000))
    replay = Replay(log_of(two_steps(starts, days, Kind=np.where(waits, "batch", "single"))))
    assert replay.fitted.table.observed(replay.running).max() < 0.4
    assert replay.error < 1.5 * replay.table_error
