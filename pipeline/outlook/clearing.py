"""Each running case's chance of having finished by each of the coming days, and how far all of them move together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.core.arrays import DAY, NEVER, Array, ranges
from pipeline.models.distribution import Distribution, expit, logit
from pipeline.outlook.life_table import Cohorts, hazard_by_age
from pipeline.outlook.recent import PACE_WEEKS, Recent
from pipeline.targets.window import exported_since

MAX_DAYS = 91
WEEK = 7 * DAY
WAITS = np.array([0.25, 1, 2, 3, 4, 5, 7, 10, 14, 21, 28, 42, 60, 90, 130, 180, 270, 365, 550])
AGES = np.array([3, 7, 14, 28, 60, 120, 250])
"""The borders of the states, in days."""
MODEL_WEIGHT = 0.3
"""In a case's log-odds. The model knows each case better, and the life table the present pace."""
LEVEL_WEIGHT, LEVEL_GAP = 0.4, 0.5
"""The model's weight in the log-odds of the total, and the gap between the two at which that is halved."""
SURE = 0.001
"""Neither may be surer than this, or it would overrule the other."""
FITTING_ROUNDS = 15
CELLS_PER_LOG = 4
"""Cases in one state share a curve if their median and high forecasts agree this finely, in steps of log days."""

CHECKED_WEEKS, CHECKED_DAYS = 10, 28
MAX_ERROR = 1.0
"""In log-odds. A larger one comes from a bulk closing, and would stretch every range from none to all."""
USUAL_PACE_SD, USUAL_WEEKS = 0.2, 3
"""A log's own checks are few, so what is usual among processes counts as some more of them."""
PACE_GROWTH = 0.25
"""After the first week, the usual deviation grows with this power of the weeks."""


@dataclass(frozen=True, eq=False)
class Clearing:
    cell: Array
    """Each running case's row in `chances`."""
    chances: Array
    """Of having finished by day 1, 2, ..."""
    pace_sd: Array
    """By day: the standard deviation of the shift in log-odds that all cases share."""
    since: int
    """From when on the log shows arrivals and completions, within the weeks that are remembered."""
    last_stop: int | None

    @classmethod
    def of(cls, recent: Recent, running: pd.DataFrame, days_left: Array | None) -> Self:
        """`running` has the columns of a view's cases, and `days_left` their 10%, 50% and 90% quantiles, if known."""
        now, stays = recent.now, recent.stays
        first = np.unique(stays["case"].to_numpy(), return_index=True)[1]
        starts, stops = (stays[name].to_numpy()[first] for name in ("start", "stop"))
        since = max(exported_since(starts, stops) if len(first) else -NEVER, recent.reaches_back_to(now))
        last_stop = int(stops[stops < NEVER].max()) if (stops < NEVER).any() else None
        # Weeks without any completion rather show that the log's finished cases are out of date.
        silent_days = 0 if last_stop is None else 7 * ((now - last_stop) // WEEK)
        cohorts, ages = _weekly_cohorts(stays, running, now, since)
        watched = (since - starts).clip(0) / DAY, (np.minimum(stops, now - silent_days * DAY) - starts) / DAY
        prior = hazard_by_age(*watched, stops < NEVER, ages[:, None] + np.arange(MAX_DAYS) + 0.5)
        by_state, state = cohorts.chances(MAX_DAYS, silent_days, prior=prior), cohorts.state[: len(running)]
        if days_left is None or not len(running):
            used, cell = np.unique(state, return_inverse=True)
            chances = by_state[used]
        else:
            cell, first, chances = _modelled(state, days_left)
            if last_stop is not None:
                chances = _blended(by_state[state[first]], chances, np.bincount(cell) / len(cell))
        return cls(cell, chances, _pace_sd(cohorts, prior, silent_days), since, last_stop)


def _weekly_cohorts(stays: pa.Table, running: pd.DataFrame, now: int, since: int) -> tuple[Cohorts, Array]:
    """Return the running cases, and then those that were open at this time of each past week; and the states' ages.

    The same time of the week makes the days that follow the same weekdays, so the hazards carry the weekly rhythm.
    """
    entered, left, starts, stops = (stays[name].to_numpy() for name in ("since", "until", "start", "stop"))
    first = np.maximum((now - left) // WEEK + 1, 1)
    last = np.minimum((now - np.maximum(entered, since)) // WEEK, PACE_WEEKS)
    stop = np.maximum(last + 1, first)
    weeks, rows = ranges(first, stop), np.repeat(np.arange(len(stays)), stop - first)
    then, unfollowed = now - weeks * WEEK, np.zeros(len(running), dtype=int)
    steps = pd.concat([running["last_activity"], stays["step"].take(rows).to_pandas()])
    busy = np.append(running["in_progress"].to_numpy(bool), stays["busy"].to_numpy()[rows])
    ages = np.append(running["elapsed_days"], (then - starts[rows]) / DAY)
    traits = [
        2 * pd.factorize(steps)[0] + busy,
        np.searchsorted(WAITS, np.append(running["waiting_days"], (then - entered[rows]) / DAY)),
        np.searchsorted(AGES, ages),
    ]
    lags = np.append(unfollowed + 1, -((then - stops[rows]) // DAY))
    cohorts = Cohorts.of(traits, np.append(unfollowed, 7 * weeks), lags, np.ones(len(lags)))
    # It is the running cases' age that matters, where a state has any.
    weights = np.where(cohorts.followed, 1e-6, 1)
    return cohorts, np.bincount(cohorts.state, weights * ages) / np.bincount(cohorts.state, weights)


def _modelled(state: Array, days_left: Array) -> tuple[Array, Array, Array]:
    """Return each case's cell, each cell's first case, and its chances by the model."""
    logs = np.log1p(days_left.clip(0))
    grid = (logs[:, 1:] * CELLS_PER_LOG).astype(int).clip(max=63)
    _, first, cell = np.unique((state * 64 + grid[:, 0]) * 64 + grid[:, 1], return_index=True, return_inverse=True)
    low, median, high = (np.bincount(cell, column) / np.bincount(cell) for column in logs.T)
    model = Distribution.of_range(low, median, high, floor=0)
    return cell, first, np.column_stack([1 - model.chance_over(np.log1p(day)) for day in range(1, MAX_DAYS + 1)])


def _blended(tabled: Array, modelled: Array, shares: Array) -> Array:
    """The model takes it that every case will end. Where many never do, its total is far off, and is hardly used."""

    def log_odds(chances: Array) -> Array:
        return logit(SURE + chances * (1 - 2 * SURE))

    level, gap = log_odds(shares @ tabled), log_odds(shares @ modelled) - log_odds(shares @ tabled)
    total = np.maximum.accumulate(expit(level + LEVEL_WEIGHT * gap / (1 + (gap / LEVEL_GAP) ** 2)))
    chances = with_mean(expit((1 - MODEL_WEIGHT) * log_odds(tabled) + MODEL_WEIGHT * log_odds(modelled)), shares, total)
    return ((chances - SURE) / (1 - 2 * SURE)).clip(0, 1)


def with_mean(chances: Array, shares: Array, mean: Array) -> Array:
    """Scale each day's odds until their weighted mean is the wanted one (iterative proportional fitting)."""
    odds = chances / (1 - chances)
    for _ in range(FITTING_ROUNDS):
        reached = shares @ (odds / (1 + odds))
        odds *= mean / (1 - mean) * (1 - reached) / reached
    # Each day has its own factor, but what has finished stays so.
    return np.maximum.accumulate(odds / (1 + odds), axis=1)


def _pace_sd(cohorts: Cohorts, prior: Array, silent_days: int) -> Array:
    """Forecast each of the last weeks from those before it. The pace is the error that chance does not explain."""
    days = np.arange(1, CHECKED_DAYS + 1)
    checks, errors, by_chance = np.zeros((3, CHECKED_DAYS))
    for ago in range(silent_days + 7, silent_days + 7 * CHECKED_WEEKS + 1, 7):
        then = cohorts.followed == ago
        if not (cases := then.sum()) or not (cohorts.followed > ago).any():
            continue
        in_state = np.bincount(cohorts.state[then], minlength=len(cohorts.states))
        chances = cohorts.chances(CHECKED_DAYS, ago, prior=prior)
        cleared = np.searchsorted(np.sort(cohorts.lag[then]), days, side="right")
        real, expected = (np.array([cleared, in_state @ chances]) + 0.5) / (cases + 1)
        seen = days <= ago - silent_days
        checks += seen
        errors += seen * np.minimum(np.abs(logit(real) - logit(expected)), MAX_ERROR)
        by_chance += seen * np.sqrt(in_state @ (chances * (1 - chances))) / (cases * expected * (1 - expected))
    # From the mean absolute error, which one holiday week sways less than the mean square.
    own = (np.pi / 2 * errors**2 - by_chance**2).clip(0) / np.maximum(checks, 1)
    growth = np.maximum(np.arange(1, MAX_DAYS + 1) / 7, 1) ** PACE_GROWTH
    sd = np.sqrt((own + USUAL_WEEKS * (USUAL_PACE_SD * growth[:CHECKED_DAYS]) ** 2) / (checks + USUAL_WEEKS))
    return np.append(sd, sd[-7:].mean() * growth[CHECKED_DAYS:] / growth[CHECKED_DAYS - 1])
