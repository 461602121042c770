"""A case seen at a time: the one shape of both training examples and running cases."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, ranges, search_within, to_instant
from pipeline.core.event_log import EventLog

EVENTS_A_SEARCH = 8
"""A binary search costs about as much as writing out the answers for this many events."""


@dataclass(frozen=True, eq=False)
class Moments:
    """Cases of one log, each with a clock.

    A moment knows the rows from `first` up to `stop`, and of the row `current` only its activity, its start and
    the attributes in `Schema.known_at_start`. The log's other rows are its future.
    """

    log: EventLog
    case: Array
    """Positions in `log.cases`."""
    clock: Array
    """Microseconds since 1970."""
    stop: Array
    """The row after the last completed event."""
    current: Array
    """The row of the activity in progress (of several, the one that started last), or -1."""

    @classmethod
    def at(cls, log: EventLog, case: Array, clock: Array) -> Self:
        """Return the cases as they stood at their clocks, which must not precede their starts."""
        stop = search_within(log.ends, log.bounds[case], log.bounds[case + 1], clock)
        return cls(log, case, clock, stop, _in_progress(log, case, clock))

    @classmethod
    def running(cls, log: EventLog, clock: pd.Timestamp) -> Self:
        case = log.running_at(clock)
        return cls.at(log, case, np.full(len(case), to_instant(clock)))

    @classmethod
    def after(cls, log: EventLog, rows: Array) -> Self:
        """Return the papers' prefixes: the moments whose clock stands at these completed events."""
        return cls(log, log.case_of[rows], log.ends[rows], rows + 1, np.full(len(rows), -1))

    @classmethod
    def prefixes(cls, log: EventLog) -> Self:
        return cls.after(log, np.flatnonzero(log.ends < NEVER))

    @classmethod
    def before_all(cls, log: EventLog) -> Self:
        """Return every case at its start, with all of its events still to come."""
        case = np.arange(len(log.cases))
        return cls(log, case, log.case_starts, log.bounds[:-1], np.full(len(case), -1))

    def __len__(self) -> int:
        return len(self.case)

    def __getitem__(self, index: Array | slice) -> Self:
        # The same object comes with all that has been worked out for it.
        if _takes_all(index, len(self)):
            return self
        return replace(
            self, case=self.case[index], clock=self.clock[index], stop=self.stop[index], current=self.current[index]
        )

    def join(self, other: Self) -> Self:
        """Return these moments followed by others of the same log."""
        names = ("case", "clock", "stop", "current")
        return type(self)(self.log, *(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))

    def compact(self) -> Self:
        """Return the same moments on a log of their cases alone, so that work on whole columns stays small."""
        cases, case = np.unique(self.case, return_inverse=True)
        if len(cases) == len(self.log.cases):
            return self
        log = self.log.select(cases)
        shift = log.bounds[case] - self.first
        return type(self)(log, case, self.clock, self.stop + shift, np.where(self.busy, self.current + shift, -1))

    @cached_property
    def first(self) -> Array:
        return self.log.bounds[self.case]

    @property
    def busy(self) -> Array:
        return self.current >= 0

    @property
    def completed(self) -> Array:
        """How many events have been completed."""
        return self.stop - self.first

    @property
    def length(self) -> Array:
        """How many events can be seen, the one in progress included."""
        return self.completed + self.busy

    @property
    def latest(self) -> Array:
        """The row of the case's current step: in progress, or else last completed."""
        return np.where(self.busy, self.current, self.stop - 1)

    @property
    def last_seen(self) -> Array:
        """When something last started or ended."""
        completion = np.where(self.completed > 0, self.log.ends[self.stop - 1], -NEVER)
        return np.maximum(completion, np.where(self.busy, self.log.starts[self.current], -NEVER))

    @property
    def waiting_days(self) -> Array:
        return (self.clock - self.last_seen) / DAY

    @property
    def elapsed_days(self) -> Array:
        return (self.clock - self.log.case_starts[self.case]) / DAY

    @property
    def days_to_end(self) -> Array:
        """How long each case still ran, or NaN if it has not finished. This looks into the future."""
        return np.where(self.log.finished[self.case], (self.log.case_ends[self.case] - self.clock) / DAY, np.nan)

    @property
    def case_ids(self) -> Array:
        return self.log.cases["id"].take(self.case).to_numpy()

    def rows(self) -> Array:
        """Return the rows that the moments can see, `length` for each, the one in progress last."""
        rows = ranges(self.first, self.first + self.length)
        rows[(np.cumsum(self.length) - 1)[self.busy]] = self.current[self.busy]
        return rows

    def total(self, per_event: Array) -> Array:
        """Return the sum of a value over each moment's completed events."""
        # Summed case by case, so that rounding does not depend on the other cases in the log.
        running = pd.Series(per_event).groupby(self.log.case_of, sort=False).cumsum().to_numpy()
        return np.where(self.completed > 0, running[self.stop - 1], 0)

    def count_before(self, rows: Array, limits: Array) -> Array:
        """Return how many of some ascending rows of the log lie before each limit."""
        if (events := len(self.log.events)) > EVENTS_A_SEARCH * len(limits):
            return np.searchsorted(rows, limits)
        return np.repeat(np.arange(len(rows) + 1, dtype=np.int32), np.diff(rows, prepend=-1, append=events))[limits]

    def last_row(self, matches: Array) -> Array:
        """Return each moment's last completed row among the matching ones, or -1."""
        rows = np.concatenate([[-1], np.flatnonzero(matches)])
        found = rows[self.count_before(rows[1:], self.stop)]
        return np.where(found >= self.first, found, -1)

    def next_row(self, matches: Array) -> Array:
        """Return each moment's first matching row that is not yet completed, or -1. This looks into the future."""
        rows = np.concatenate([np.flatnonzero(matches), [len(matches)]])
        found = rows[np.searchsorted(rows, self.stop)]
        return np.where(found < self.log.bounds[self.case + 1], found, -1)

    def value(self, attribute: str) -> pd.Series:
        """Return the latest known value of an attribute, carried forward."""
        column = self.log.attributes[attribute].array
        filled, rows = ~np.asarray(column.isna()), np.where(self.stop > self.first, self.stop - 1, -1)
        if not filled[rows].all():
            rows = self.last_row(filled)
        if attribute in self.log.schema.known_at_start:
            rows = np.where(self.busy & filled[self.current], self.current, rows)
        return pd.Series(column.take(rows, allow_fill=True), name=attribute, copy=False)


def _takes_all(index: Array | slice, length: int) -> bool:
    if isinstance(index, slice):
        return index.indices(length) == (0, length, 1)
    index = np.asarray(index)
    return index.dtype == bool and len(index) == length and bool(index.all())


def _in_progress(log: EventLog, case: Array, clock: Array) -> Array:
    current = np.full(len(case), -1)
    lasting, furthest_end = log.lasting
    if not len(lasting):
        return current
    cases = log.case_of[lasting]
    first, stop = np.searchsorted(cases, case), np.searchsorted(cases, case, side="right")
    candidate = search_within(log.starts[lasting], first, stop, clock) - 1
    unsettled = np.flatnonzero((candidate >= first) & (furthest_end[candidate] > clock))
    while len(unsettled):
        rows = lasting[candidate[unsettled]]
        found = log.ends[rows] > clock[unsettled]
        current[unsettled[found]] = rows[found]
        unsettled = unsettled[~found]
        candidate[unsettled] -= 1
    return current
