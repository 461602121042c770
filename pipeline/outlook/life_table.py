"""A period life table: the daily hazard of an event by state, from what happened lately."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from pipeline.core.arrays import Array

HALF_LIFE, SHORT_HALF_LIFE = 42, 7
"""In days: how quickly old observations lose their weight, in the usual hazard and in the present one."""
PARENT_CASES, USUAL_CASES = 3.0, 40.0
"""As how many cases the hazard of a coarser state counts in a finer one, and the usual hazard in the present one."""
RATIO_EVENTS = 10
"""As how many events a ratio of 1 counts."""
AGE_BANDS, BAND_EVENTS = np.append(0, 2 ** np.arange(-1, 12, 0.5)), 3
"""Borders in days, and as how many events the band before counts."""
TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Cohorts:
    """Cases that were in some state on a past day, and were followed from then to the clock."""

    state: Array
    """A position in `states`."""
    followed: Array
    """For how many days."""
    lag: Array
    """On which of them the event came, from 1. Any later day stands for not yet."""
    cases: Array
    states: Array
    """A row for each state, ascending. Each further column divides the states of those before it."""

    @classmethod
    def of(cls, traits: list[Array], followed: Array, lag: Array, cases: Array) -> Self:
        """The traits are small whole numbers, the coarsest first."""
        shape = [int(trait.max(initial=0)) + 1 for trait in traits]
        keys, state = np.unique(np.ravel_multi_index(traits, shape), return_inverse=True)
        return cls(state, followed, lag, cases, np.column_stack(np.unravel_index(keys, shape)))

    def chances(self, days: int, days_ago: int = 0, *, prior: Array | None = None) -> Array:
        """Return each state's chance of the event by day 1, 2, ..., as it could be known some days ago."""
        return chances_of(self.hazards(days, days_ago, prior=prior))

    def hazards(self, days: int, days_ago: int = 0, *, prior: Array | None = None, goes_on: bool = True) -> Array:
        """Fit the `prior` hazards to ever finer states, and then to the last weeks.

        By default they are those of all states together, whose last known week repeats if the event `goes_on`.
        """
        if not len(self.states):
            return np.zeros((0, days))
        events, at_risk = self._counts(days, days_ago, HALF_LIFE)
        hazards = _pooled(events.sum(axis=0), at_risk.sum(axis=0), goes_on) if prior is None else prior[:, :days]
        for depth in range(self.states.shape[1] + 1):
            is_first = np.append(True, np.diff(self.states[:, :depth], axis=0).any(axis=1))
            hazards = _fitted(hazards, events, at_risk, is_first)
        events, at_risk = self._counts(days, days_ago, SHORT_HALF_LIFE)
        return ((events + USUAL_CASES * hazards) / (at_risk + USUAL_CASES)).clip(0, 1)

    def _counts(self, days: int, days_ago: int, half_life: float) -> tuple[Array, Array]:
        """Return the events and the cases at risk by state and lag, each weighted by how long ago its day was."""
        known = np.flatnonzero(self.followed > days_ago)
        followed, lag = self.followed[known] - days_ago, self.lag[known]
        last, weights = np.minimum(np.minimum(lag, followed), days), self.cases[known] * 0.5 ** (followed / half_life)
        cell, size = self.state[known] * days + last - 1, len(self.states) * days
        events = np.bincount(cell, weights * (lag == last), size).reshape(-1, days)
        at_risk = np.bincount(cell, weights, size).reshape(-1, days)[:, ::-1].cumsum(axis=1)[:, ::-1]
        nearer = 2 ** (7 * np.ceil(np.arange(1, days + 1) / 7) / half_life)
        return events * nearer, at_risk * nearer


def chances_of(hazards: Array) -> Array:
    return 1 - np.cumprod(1 - hazards, axis=1)


def _fitted(hazards: Array, events: Array, at_risk: Array, is_first: Array) -> Array:
    """Scale the hazards of each run of states by its observed over its expected events (indirect standardisation).

    One ratio for all days comes first, so that a stuck state stays so on days that have not been seen yet.
    """
    run, summed = np.cumsum(is_first) - 1, partial(np.add.reduceat, indices=np.flatnonzero(is_first))
    observed, expected = summed(events), summed(hazards * at_risk)
    ratio = (observed.sum(axis=1) + RATIO_EVENTS) / (expected.sum(axis=1) + RATIO_EVENTS)
    hazards = 1 - (1 - hazards.clip(TINY, 1)) ** ratio[run, None]
    expected = summed(hazards * at_risk) + TINY**2
    prior_events = PARENT_CASES * expected / (summed(at_risk) + TINY**2)
    return (hazards * ((observed + prior_events) / (expected + prior_events))[run]).clip(0, 1)


def hazard_by_age(entries: Array, exits: Array, ended: Array, ages: Array) -> Array:
    """Return the daily hazard at some ages, of cases that were watched between two ages (piecewise exponential).

    Each band of age leans on the one before, so the oldest one that was seen stands for all older ones.
    """
    exposure = np.diff([(np.minimum(exits, age) - entries).clip(0).sum() for age in AGE_BANDS])
    events = np.histogram(exits[ended & (exits > entries)], AGE_BANDS)[0]
    rates = [(events.sum() + 0.5) / max(exposure.sum(), 1)]
    for count, days in zip(events, exposure, strict=True):
        rates.append((count + BAND_EVENTS) / (days + BAND_EVENTS / rates[-1]))
    return -np.expm1(-np.interp(ages, (AGE_BANDS[:-1] + AGE_BANDS[1:]) / 2, rates[1:]))


def _pooled(events: Array, at_risk: Array, goes_on: bool) -> Array:
    seen = int((at_risk > 0).sum())
    hazards = events[:seen] / at_risk[:seen]
    return np.append(hazards, np.resize(hazards[-7:] * goes_on, len(events) - seen))
