"""The finished cases that can be compared fairly, each with its whole KPI."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import DAY, Array, to_instant
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.units import Unit
from pipeline.kpis import Kpi
from pipeline.kpis.amounts import TotalCost
from pipeline.kpis.base import has_activity
from pipeline.kpis.outcomes import NextActivity
from pipeline.kpis.targets import Deadline
from pipeline.kpis.times import Late, Timed, TimeLeft
from pipeline.targets.window import exported_since

ENDED_SHARE = 0.95
"""A case started early enough if this share of all cases end within the time that it has had."""
MAX_CASES, MAX_EVENTS = 50_000, 300_000
"""A larger cohort is sampled: means are still good to about 1% of a standard deviation, and pages stay quick."""


class Coverage(BaseModel, frozen=True):
    """Which cases and columns a cohort stands for."""

    finished: int
    """In the whole log."""
    eligible: int
    """Those that started early enough, before any sampling."""
    still_open: int
    """Cases that started as early, and have not ended."""
    started_by: datetime | None
    """None for a log that holds the cases closed in some period: all of those are a fair sample."""
    columns: tuple[str, ...]
    """The attributes that passed the leak check."""


@dataclass(frozen=True, eq=False)
class Cohort:
    whole: EventLog
    forecast_kpi: Kpi
    coverage: Coverage
    _first_values: dict[str, pd.Series] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, history: EventLog, clock: pd.Timestamp, kpi: Kpi, columns: Iterable[str]) -> Self:
        """Choose from the log as it stands at the clock. Of the latest cases only the quick ones have ended."""
        history = kpi.until_stop(history) if isinstance(kpi, Timed) else history
        last_start = _last_fair_start(history, to_instant(clock))
        early = history.case_starts <= (to_instant(clock) if last_start is None else last_start)
        eligible = np.flatnonzero(early & history.finished)
        shuffled = np.random.default_rng(0).permutation(eligible)[:MAX_CASES]
        fitting = np.searchsorted(np.cumsum(np.diff(history.bounds)[shuffled]), MAX_EVENTS, side="right")
        coverage = Coverage(
            finished=history.finished.sum(),
            eligible=len(eligible),
            still_open=0 if last_start is None else early.sum() - len(eligible),
            started_by=None if last_start is None else pd.Timestamp(last_start, unit="us", tz="UTC"),
            columns=tuple(columns),
        )
        return cls(history.select(np.sort(shuffled[: max(1, fitting)])).without_unused_values(), kpi, coverage)

    @cached_property
    def log(self) -> EventLog:
        """The cases that have a value of the KPI, with the events that count towards it."""
        log = self.whole if self._has_value.all() else self.whole.where(self._has_value)
        if not isinstance(self.kpi, TimeLeft) or not self.kpi.milestones:
            return log
        reached = Moments.before_all(log).next_row(has_activity(log, self.kpi.milestones))
        return log.keep_events(np.flatnonzero(np.arange(len(log.events)) <= reached[log.case_of]))

    def __len__(self) -> int:
        return len(self.log.cases)

    @cached_property
    def kpi(self) -> Kpi:
        """What is explained. A whole case has no next activity, so there its duration stands in."""
        if isinstance(self.forecast_kpi, NextActivity):
            return TimeLeft(spec="", title="Duration", unit=Unit.DAYS, deadline=Deadline(average_days=0))
        return self.forecast_kpi

    @property
    def own_activities(self) -> tuple[str, ...]:
        return self.kpi.milestones if isinstance(self.kpi, TimeLeft) else self.kpi.activities

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The classes that some cases end in, if the KPI has classes. They are explained one at a time."""
        return tuple(name for code, name in enumerate(self.kpi.classes) if (self.truth == code).any())

    @property
    def first_outcome(self) -> str:
        return next(iter(self.outcomes), "")

    @property
    def accrues(self) -> bool:
        """Whether the KPI grows with each step, like time and money, rather than telling how a case ended."""
        return self.kpi.unit in (Unit.DAYS, Unit.MONEY) or isinstance(self.kpi, Late)

    @property
    def is_sum_of_steps(self) -> bool:
        """Whether a case's `amounts` add up to its KPI."""
        return isinstance(self.kpi, TimeLeft | TotalCost)

    def values(self, outcome: str = "") -> Array:
        """Return each case's KPI, or 1 and 0 for whether it ended in this one of the `outcomes`."""
        truth = self.truth[self._has_value]
        return (truth == self.kpi.classes.index(outcome)).astype(float) if outcome else truth

    @cached_property
    def dates(self) -> pd.Series:
        """What places a case in local time. Among cases chosen by their end, an early start would mean a slow case."""
        times = self.log.cases["end" if self.coverage.started_by is None else "start"]
        return times.dt.tz_convert(self.log.schema.timezone).dt.tz_localize(None)

    @cached_property
    def spending(self) -> pd.DataFrame:
        """For each event, the days `waiting` before it, the days `working` on it, and its `cost` if that is the KPI.

        Time in which activities overlap goes to the one that started first, so a case's days add up to its duration.
        """
        log = self.log
        ends = np.minimum(log.ends, log.case_ends[log.case_of])
        in_order = ((np.diff(log.starts) >= 0) | ~log.has_predecessor[1:]).all()
        order = np.arange(len(ends)) if in_order else np.lexsort((log.starts, log.case_of))
        starts, busy_until = log.starts[order], pd.Series(ends[order]).groupby(log.case_of).cummax().to_numpy()
        free_since = np.where(log.has_predecessor, np.roll(busy_until, 1), starts)
        waiting, working = np.empty(len(ends)), np.empty(len(ends))
        waiting[order] = np.maximum(starts - free_since, 0) / DAY
        working[order] = np.maximum(busy_until - np.maximum(starts, free_since), 0) / DAY
        spent = pd.DataFrame({"waiting": waiting, "working": working})
        if isinstance(self.kpi, TotalCost):
            so_far = self.kpi.so_far(Moments.after(log, np.arange(len(ends))))
            spent["cost"] = so_far - np.where(log.has_predecessor, np.roll(so_far, 1), 0)
        return spent

    @cached_property
    def amounts(self) -> Array:
        """What each event adds to its case: money if that is the KPI, else days."""
        spent = self.spending
        return (spent["cost"] if "cost" in spent else spent["waiting"] + spent["working"]).to_numpy()

    @cached_property
    def variants(self) -> Array:
        """A number for each case, shared by those with the same activities in the same order."""
        log = self.log
        position = np.arange(len(log.events)) - log.bounds[log.case_of]
        steps = pd.util.hash_array(position * len(log.events["activity"].cat.categories) + self.activity_codes)
        return pd.factorize(np.add.reduceat(steps, log.bounds[:-1]))[0]

    @cached_property
    def repeats(self) -> Array:
        """Which events do an activity that their case has done before."""
        return pd.Index(self.activity_codes.astype(np.int64) * len(self) + self.log.case_of).duplicated()

    @cached_property
    def activity_codes(self) -> Array:
        return self.log.events["activity"].cat.codes.to_numpy()

    def route(self, case: int) -> list[str]:
        return self.log.events["activity"][self.log.bounds[case] : self.log.bounds[case + 1]].tolist()

    def first_values(self, column: str) -> pd.Series:
        """Return the first value of each case that has one, indexed by its row. Later ones may be consequences."""
        if column not in self._first_values:
            values = self.log.attributes[column]
            self._first_values[column] = values.take(self.nth_rows(np.flatnonzero(values.notna())))
        return self._first_values[column]

    def nth_rows(self, rows: Array, n: int = 1) -> Array:
        """Return each case's nth of these ascending rows, for the cases that have so many."""
        case = self.log.case_of[rows]
        nth = np.flatnonzero(np.diff(case, prepend=-1)) + n - 1
        nth = nth[nth < len(rows)]
        return rows[nth[case[nth] == case[nth - n + 1]]]

    def having(self, rows: Array) -> Array:
        """Return which cases have any of these rows."""
        return self.counts(rows) > 0

    def counts(self, rows: Array) -> Array:
        return np.bincount(self.log.case_of[rows], minlength=len(self))

    @cached_property
    def truth(self) -> Array:
        """The whole KPI of each case of `whole`, or NaN."""
        log, starts = self.whole, Moments.before_all(self.whole)
        # Lateness goes by the deadline as it stood at the end; all else is counted from the start.
        return self.kpi.truth(Moments.at(log, starts.case, log.case_ends) if isinstance(self.kpi, Late) else starts)

    @property
    def _has_value(self) -> Array:
        return ~np.isnan(self.truth)


def _last_fair_start(history: EventLog, now: int) -> int | None:
    starts = history.case_starts
    if exported_since(starts, history.case_ends) > starts.min():
        return None
    needed = np.quantile(np.minimum(history.case_ends, now) - starts, ENDED_SHARE, method="higher")
    # A young log would be left with nothing, so the earlier half of the finished cases always stays.
    return int(max(now - needed, np.quantile(starts[history.finished], 0.5, method="higher")))
