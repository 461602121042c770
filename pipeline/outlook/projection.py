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
from pipeline.models.distribution import expit, logit
from pipeline.outlook.clearing import with_mean
from pipeline.outlook.counts import Scatter, count_range, share_range, weekly_rhythm
from pipeline.outlook.life_table import Cohorts, chances_of
from pipeline.outlook.recent import PAST_DAYS

GROUP_PACE_SD = 0.13
"""In log-odds: how far a small group's pace strays from that of the whole process, times the root of the days."""
HAND_OVER_SD = 0.5
"""Relative to a group's backlog, if all of its cases moved on and today's had all left."""
TOGETHER = 0.3
"""The correlation between what is left of the running cases and of the arrivals, which share the pace."""

DRIFT_WEIGHT = 0.8
"""Teams speed up as their backlog grows, so only this much of a forecast change comes true (a damped trend)."""
OWN_PACE_CASES = 30
"""With so many cases seen in the last weeks, a group's own pace counts half."""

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

    def at_own_pace(self, cases: Array, weekly: pd.DataFrame) -> Self:
        """Move each group's log-odds towards how its cases fared lately, without changing the sum of all groups.

        `weekly` counts the `cases` that a `group` had some weeks ago, by days `followed` and the `lag` of their end.
        A small difference is mostly chance and is ignored, but a queue that nobody works on is not.
        """
        (groups, days), cases = self.cleared.shape, np.maximum(cases, 1e-9)
        if not (weekly["lag"] <= weekly["followed"]).any():
            return self
        weekly = pd.concat([pd.DataFrame({"group": range(groups), "followed": 0, "lag": 1, "cases": 0}), weekly])
        group, followed, lag, counts = weekly[["group", "followed", "lag", "cases"]].to_numpy().T
        own, seen = Cohorts.of([group], followed, lag, counts).chances(days), np.bincount(group, counts)[:, None]
        odds, total = _log_odds(self.cleared / cases), self.cleared.sum(axis=0)
        level = _log_odds(total / cases.sum()) - _log_odds((seen * own).sum(axis=0) / seen.sum())
        gap = _log_odds(own) + level - odds
        odds += gap * gap**2 / (1 + gap**2) * seen / (seen + OWN_PACE_CASES)
        mean = expit(_log_odds(total / cases.sum()))
        cleared = cases * with_mean(expit(odds), cases[:, 0] / cases.sum(), mean)
        cleared *= total / cleared.sum(axis=0)
        by_chance = self.by_chance * _spread(cleared, cases) / np.maximum(_spread(self.cleared, cases), 1e-9)
        return replace(self, cleared=cleared, by_chance=np.minimum(by_chance, _spread(cleared, cases)))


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
    handed_over: float = 0
    """Of the cases that were open in the last weeks, the share that has since moved to another group."""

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

    def damped(self, weight: float = 1) -> Self:
        """Return it with a part of the backlog's change from week to week, which is less the shorter the log is."""
        weight *= DRIFT_WEIGHT * (self.past.backlog.shape[1] / PAST_DAYS) ** 2
        days = np.arange(self.backlog.shape[1] + 1)
        drift = [np.interp(days[1:], days[::7], row[::7]) for row in np.hstack([self.open, self.backlog]) - self.open]
        sped_up = (1 - weight) * np.array(drift)
        if len(sped_up) > 1:  # A whole process recovers from a standstill, but a queue that nobody works on does not.
            sped_up = np.minimum(sped_up, self.completions.cumsum(axis=1))
        new_backlog = (self.new_backlog - sped_up).clip(0, self.arrivals.cumsum(axis=1))
        return replace(self, new_backlog=new_backlog)

    def within(self, whole: Self, handed_over: float) -> Self:
        """Return the groups scaled so that they add up to the forecast of all cases, which rests on more of them."""

        def scaled(parts: Array, total: Array) -> Array:
            return parts * total / np.maximum(parts.sum(axis=0), 1e-12)

        # The difference in backlog is one of pace, so it falls to the groups that finish cases.
        slower = scaled(self.completions.cumsum(axis=1), whole.new_backlog - self.new_backlog.sum(axis=0))
        new_backlog = (self.new_backlog + slower).clip(self.new_backlog / 2, self.arrivals.cumsum(axis=1))
        days = np.arange(1, self.arrivals.shape[1] + 1)
        own_pace = GROUP_PACE_SD * np.sqrt(days * (1 - self.open / np.maximum(whole.open, 1)))
        return replace(
            self,
            handed_over=handed_over,
            running=replace(self.running, pace_sd=np.hypot(self.running.pace_sd, own_pace)),
            arrivals=scaled(self.arrivals, whole.arrivals),
            new_backlog=scaled(new_backlog, whole.new_backlog),
            new_breaches=scaled(self.new_breaches, whole.new_breaches),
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
        # Which group has a case at a given time is the less sure the more cases move on.
        moved = self.handed_over * HAND_OVER_SD**2 * self.backlog**2 * self.cleared / np.maximum(self.open, 1)
        return count_range(self.backlog, old + new + 2 * TOGETHER * np.sqrt(old * new) + moved)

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
        return self.running.by_chance + (_spread(self.cleared, self.open) * self.running.pace_sd) ** 2


def _spread(some: Array, cases: Array) -> Array:
    """Return n p (1 - p)."""
    return (some * (1 - some / np.maximum(cases, 1))).clip(0)


def _log_odds(shares: Array) -> Array:
    return logit(np.clip(shares, 1e-4, 1 - 1e-4))


def _fate(spans: pd.DataFrame, event: str, groups: int, days: int) -> Array:
    """Return an arrival's chance of the event by weekday of arrival, group, and day from its own."""
    start, unfollowed = spans["start"].to_numpy(), np.zeros(7 * groups, dtype=int)
    every_group, every_weekday = np.indices((groups, 7)).reshape(2, -1)
    group, weekday = np.append(every_group, spans["group"]), np.append(every_weekday, (start - 1) % 7)
    counts = [np.append(unfollowed, one) for one in (1 - start, (spans[event] - start).clip(0) + 1, spans["cases"])]
    hazards = Cohorts.of([weekday], *counts).hazards(days, goes_on=event == "stop")
    if groups > 1:
        hazards = Cohorts.of([group, weekday], *counts).hazards(days, prior=np.tile(hazards, (groups, 1)))
    return chances_of(hazards).reshape(groups, 7, days).swapaxes(0, 1)
