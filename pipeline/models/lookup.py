"""The look-up table, which learns nothing: what followed the past events of the same activity after as long a wait.

It is the baseline, it completes the open cases, and models lean on it where they cannot do better.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.survival import kaplan_meier
from pipeline.kpis import Kpi, Quantity
from pipeline.kpis.times import Late, TimeLeft
from pipeline.models.distribution import MEDIAN, Distribution
from pipeline.targets.window import Window

LEVELS = np.array([0.01, *np.arange(1, 20) / 20, 0.99])
MIN_ENDINGS = 30
"""With fewer, the condition on the activity is dropped."""
MIN_POOLED_ENDINGS = 3
"""For a time, rows go on to the longest waits, where little has been observed and so little is forecast."""
MAX_WAITS = 24
"""An activity's rows, spread evenly over the time spent waiting. Others are interpolated."""
MAX_SPELLS = 8000
AT_START = -1
"""The activity code of a case that has completed nothing."""


@dataclass(frozen=True, eq=False)
class _Spells:
    """What followed some past events, by ascending span. Times are in days from the event."""

    activity: Array
    wait: Array
    span: Array
    """To the case's end, or to the clock if it has not `ended`."""
    ended: Array
    entry: Array
    """To the start of the window."""
    outcome: Array

    def __getitem__(self, index: Array | slice) -> Self:
        return type(self)(*[values[index] for values in vars(self).values()])

    @classmethod
    def of(cls, log: EventLog, kpi: Kpi, ends: Array, window: Window) -> Self:
        moments = Moments.before_all(log).join(Moments.prefixes(log))
        closed = np.minimum(ends, window.until)[moments.case]
        following = np.where(moments.stop < log.bounds[moments.case + 1], np.append(log.ends, 0)[moments.stop], NEVER)
        waits = np.minimum(following, closed) - moments.clock
        kept = np.flatnonzero((waits > 0) & (closed > window.since))
        ended, spans = ends[moments.case] < NEVER, closed - moments.clock
        kept = kept[np.lexsort((~ended[kept], spans[kept]))]
        moments, spans, ended = moments[kept], spans[kept] / DAY, ended[kept]
        outcomes = spans if isinstance(kpi, TimeLeft) else kpi.truth(moments) - kpi.so_far(moments)
        # Until something has ended, the time so far is the only hint of the time to come.
        ended = ended | (isinstance(kpi, TimeLeft) and not ended.any())
        entries = (window.since - moments.clock) / DAY
        return cls(_last_activity(moments), waits[kept] / DAY, spans, ended, entries, outcomes)[
            ~(ended & np.isnan(outcomes))
        ]


@dataclass(frozen=True, eq=False)
class _Rows:
    waits: Array
    values: Array
    """For each wait: quantiles, a chance, or the classes' chances; last, the share that has been seen to end."""

    def at(self, waits: Array) -> Array:
        position = np.interp(waits, self.waits, np.arange(len(self.waits)))
        below, beyond = position.astype(int), position[:, None] % 1
        return (1 - beyond) * self.values[below] + beyond * self.values[np.minimum(below + 1, len(self.waits) - 1)]


@dataclass(frozen=True, eq=False)
class LookUpTable:
    """Each row is a Kaplan-Meier curve, given that the case ends within the part that has been observed.

    What lies beyond that part is unknown, and reading it as "almost never" is how forecasts fail after a roll-out or
    a lull. For other KPIs than a time, a finished case's outcome counts by its step in the curve.
    """

    kpi: Kpi
    window: Window
    pooled: _Rows
    by_activity: dict[int, _Rows]
    """By code, so the table serves only the log that it is from, as of any clock."""

    @classmethod
    def of(cls, log: EventLog, kpi: Kpi, ends: Array, window: Window) -> Self:
        """`ends` are when each case reached what the KPI waits for, or NEVER."""
        spells = _Spells.of(log, kpi, ends, window)
        groups = pd.Series(spells.activity).groupby(spells.activity).indices
        common = {code: rows for code, rows in groups.items() if spells.ended[rows].sum() >= MIN_ENDINGS}
        return cls(
            kpi,
            window,
            _rows(spells, kpi, MIN_POOLED_ENDINGS if isinstance(kpi, TimeLeft) else MIN_ENDINGS),
            {code: _rows(spells[rows], kpi, MIN_ENDINGS) for code, rows in common.items()},
        )

    def distribution(self, moments: Moments) -> Distribution:
        """Return the distribution of the part of a number that is still open."""
        knots = self._look_up(moments)[:, :-1]
        knots = self.window.bounded(knots, LEVELS) if isinstance(self.kpi, TimeLeft) else knots
        return Distribution(LEVELS, knots, np.full(len(moments), 0 if self.kpi.only_grows else -np.inf))

    def answers(self, moments: Moments) -> Array:
        """Return the median of a number's open part, the chance of a yes, or the likeliest class."""
        if isinstance(self.kpi, TimeLeft) and self.window.is_long:
            # The median of all such cases, those beyond the observed part too, but never one that lies beyond it.
            return self.distribution(moments).quantile(MEDIAN / np.maximum(self.observed(moments), MEDIAN / LEVELS[-1]))
        if isinstance(self.kpi, Quantity):
            return self.distribution(moments).quantile(MEDIAN)
        chances = self._look_up(moments)[:, :-1]
        return chances.argmax(axis=1).astype(float) if self.kpi.classes else chances[:, 0]

    def forecast(self, kpi: Kpi, moments: Moments) -> Array:
        """Return answers in the terms of `Kpi.truth`, for the table's own KPI or for the lateness of its time."""
        if isinstance(kpi, Late):
            return self.distribution(moments).chance_over(kpi.deadline.days_left(moments))
        return kpi.so_far(moments) + self.answers(moments)

    def observed(self, moments: Moments) -> Array:
        """Return how much of each moment's curve the log has seen: 1 if such cases have been followed to the end."""
        return self._look_up(moments)[:, -1]

    def _look_up(self, moments: Moments) -> Array:
        log, activity = moments.log, _last_activity(moments)
        last = np.where(moments.completed > 0, log.ends[moments.stop - 1], log.case_starts[moments.case])
        waits = (moments.clock - last) / DAY
        values = self.pooled.at(waits)
        for code, alike in pd.Series(activity).groupby(activity).indices.items():
            if rows := self.by_activity.get(code):
                covered = alike[waits[alike] <= rows.waits[-1]]
                values[covered] = rows.at(waits[covered])
        return values


def _last_activity(moments: Moments) -> Array:
    codes = moments.log.events["activity"].cat.codes.to_numpy()
    return np.where(moments.completed > 0, codes[moments.stop - 1], AT_START)


def _rows(spells: _Spells, kpi: Kpi, least_endings: int) -> _Rows:
    if not (endings := spells.ended.sum()):
        width = len(LEVELS) if isinstance(kpi, Quantity) else len(kpi.classes) or 1
        return _Rows(np.zeros(1), np.zeros((1, width + 1)))
    spells = spells[:: endings // MAX_SPELLS + 1]
    ended_waits = np.sort(spells.wait[spells.ended])
    longest = ended_waits[-min(least_endings, len(ended_waits) // 2 + 1)]
    waits = np.sort(np.append(np.minimum(spells.wait, longest), 0))
    time_spent = np.cumsum(waits) + waits * np.arange(len(waits))[::-1]
    evenly = np.linspace(0, time_spent[-1], min(MAX_WAITS, 2 + len(ended_waits) // 10))
    waits = np.unique(np.interp(evenly, time_spent, waits).clip(max=longest))
    # The waits ascend, so each row's spells are among those of the row before.
    values = np.array([_row(spells := spells[np.flatnonzero(spells.wait >= wait)], kpi, wait) for wait in waits])
    if isinstance(kpi, TimeLeft) and len(ended_waits) >= MIN_ENDINGS:
        # A few endings may show that little is left, but one straggler must not lengthen every forecast.
        solid = np.searchsorted(waits, ended_waits[-MIN_ENDINGS], side="right") - 1
        values[solid:, :-1] = np.minimum(values[solid:, :-1], values[solid, :-1])
    return _Rows(waits, values)


def _row(spells: _Spells, kpi: Kpi, wait: float) -> Array:
    curve = kaplan_meier(spells.span, spells.ended, spells.entry)
    chances, outcomes = np.diff(curve, prepend=0)[spells.ended] / curve[-1], spells.outcome[spells.ended]
    values: Array
    if isinstance(kpi, Quantity):
        order = np.argsort(outcomes, kind="stable")
        values = outcomes[order][np.searchsorted(np.cumsum(chances[order]), LEVELS)] - kpi.used_up(wait)
    elif kpi.classes:
        values = np.bincount(outcomes.astype(int), chances, minlength=len(kpi.classes))
    else:
        values = chances @ outcomes
    return np.append(values, curve[-1])
