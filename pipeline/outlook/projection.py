"""The coming days of some groups of cases: the running ones, and those that have yet to arrive.

Arrays have a row for each group and a column for each day. Day 1 is the 24 hours after the clock, and day 0 those
before it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.outlook.counts import Scatter, count_range, share_range, weekly_rhythm
from pipeline.outlook.life_table import Cohorts

GROUP_PACE_SD = 0.35
"""In log-odds: how far a small group's pace strays from that of the whole process."""
TOGETHER = 0.3
"""The correlation between what is left of the running cases and of the arrivals, which share the pace."""

Range = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Past:
    """Counts of each day, up to day 0."""

    arrivals: Array
    completions: Array
    breaches: Array
    backlog: Array

    @classmethod
    def of(cls, spans: pd.DataFrame, groups: int, days: int) -> Self:
        """`spans` count the `cases` by `group` and by their days of `start`, `stop` and `breach`, if need be later."""

        def daily(event: str) -> Array:
            seen = spans[spans[event].between(1 - days, 0)]
            cells = seen["group"] * days + seen[event] + days - 1
            return np.bincount(cells, seen["cases"], groups * days).reshape(groups, days)

        arrivals, completions = daily("start"), daily("stop")
        running = np.bincount(spans["group"], spans["cases"] * (spans["stop"] > 0), groups)
        growth = np.cumsum(arrivals - completions, axis=1)
        return cls(arrivals, completions, daily("breach"), running[:, None] + growth - growth[:, -1:])


@dataclass(frozen=True, eq=False)
class Running:
    """Sums of the running cases' chances, by the end of each day."""

    cleared: Array
    by_chance: Array
    """The variance of `cleared` if cases were independent."""
    pace_sd: Array
    breaches: Array


@dataclass(frozen=True, eq=False)
class Projection:
    past: Past
    running: Running
    arrivals: Array
    """On each day."""
    new_backlog: Array
    """How many of the arrivals are open at the end of each day."""
    new_squares: Array
    """The sum of the squares of each day of arrival's part in that."""
    new_breaches: Array
    """Of the arrivals, by the end of each day."""

    @classmethod
    def of(cls, spans: pd.DataFrame, past: Past, running: Running) -> Self:
        """Arrivals fare as those of the same group and weekday did lately."""
        groups, days = running.cleared.shape
        arrivals, recent = weekly_rhythm(past.arrivals, days), spans[spans["start"] > -past.arrivals.shape[1]]
        stopped, breached = (_fate(recent, event, groups, days) for event in ("stop", "breach"))
        backlog, squares, breaches = np.zeros((3, groups, days))
        for day in range(days):
            still_open = arrivals[:, [day]] * (1 - stopped[day % 7, :, : days - day])
            backlog[:, day:] += still_open
            squares[:, day:] += still_open**2
            breaches[:, day:] += arrivals[:, [day]] * breached[day % 7, :, : days - day]
        return cls(past, running, arrivals, backlog, squares, breaches)

    def within(self, whole: Self) -> Self:
        """Return the groups scaled so that they add up to the forecast of all cases, which rests on more of them."""

        def scaled(name: str) -> Array:
            parts = getattr(self, name)
            return parts * getattr(whole, name) / np.maximum(parts.sum(axis=0), 1e-12)

        own_pace = GROUP_PACE_SD * np.sqrt(1 - self.open / np.maximum(whole.open, 1))
        return replace(
            self,
            running=replace(self.running, pace_sd=np.hypot(self.running.pace_sd, own_pace)),
            **{name: scaled(name) for name in ("arrivals", "new_backlog", "new_breaches")},
        )

    @property
    def open(self) -> Array:
        return self.past.backlog[:, -1:]

    @cached_property
    def cleared(self) -> Array:
        return np.minimum(self.running.cleared, self.open)

    @cached_property
    def backlog(self) -> Array:
        return self.open - self.cleared + self.new_backlog

    @cached_property
    def completions(self) -> Array:
        """On each day, of running cases and arrivals alike."""
        return (self.arrivals - np.diff(self.backlog, prepend=self.open)).clip(0)

    @cached_property
    def breaches(self) -> Array:
        """On each day."""
        return np.diff(self.running.breaches + self.new_breaches, prepend=0).clip(0)

    def cleared_range(self) -> Range:
        low, high = share_range(self.cleared, self._cleared_variance, self.open)
        return np.maximum.accumulate(low, axis=1), np.minimum.accumulate(high[:, ::-1], axis=1)[:, ::-1]

    def backlog_range(self) -> Range:
        old, new = self._cleared_variance, Scatter.of(self.past.arrivals).variance(self.new_backlog, self.new_squares)
        return count_range(self.backlog, old + new + 2 * TOGETHER * np.sqrt(old * new))

    def daily_range(self, flow: str) -> Range:
        """Return the range of each day's arrivals, completions or breaches."""
        means = getattr(self, flow)
        return count_range(means, Scatter.of(getattr(self.past, flow)).variance(means, means**2))

    def total_range(self, flow: str) -> Range:
        """Return the range of the arrivals, completions or breaches so far."""
        means = getattr(self, flow)
        totals, squares = np.cumsum([means, means**2], axis=2)
        return count_range(totals, Scatter.of(getattr(self.past, flow)).variance(totals, squares))

    def backlog_if(self, arrivals_change: float, capacity_change: float) -> Array:
        """Return the backlog if capacity alone limits completions: B' = max(0, B + arrivals - capacity), by Lindley."""
        extra = arrivals_change * self.arrivals - capacity_change * self.completions
        unbounded = self.backlog + np.cumsum(extra, axis=1)
        return unbounded - np.minimum.accumulate(unbounded.clip(max=0), axis=1)

    @cached_property
    def _cleared_variance(self) -> Array:
        """A shift in log-odds moves a sum of n chances of about p by n p (1 - p) times as much."""
        slope = self.cleared * (1 - self.cleared / np.maximum(self.open, 1))
        return self.running.by_chance + (slope * self.running.pace_sd) ** 2


def _fate(spans: pd.DataFrame, event: str, groups: int, days: int) -> Array:
    """Return an arrival's chance of the event by weekday of arrival, group, and day from its own."""
    weekday, group = np.indices((7, groups)).reshape(2, -1)
    start, unfollowed = spans["start"].to_numpy(), np.zeros(7 * groups, dtype=int)
    cohorts = Cohorts.of(
        [np.append(weekday, (start - 1) % 7), np.append(group, spans["group"])],
        np.append(unfollowed, 1 - start),
        np.append(unfollowed, (spans[event] - start).clip(0) + 1),
        np.append(unfollowed, spans["cases"]),
    )
    return cohorts.chances(days, goes_on=event == "stop").reshape(7, groups, days)
