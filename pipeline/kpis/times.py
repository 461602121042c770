"""KPIs about time: how long is left, and whether that is too long."""

from dataclasses import replace
from typing import Literal

import numpy as np

from pipeline.core.arrays import DAY, NEVER, Array, to_times
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.core.units import Unit
from pipeline.kpis.base import Days, Kpi, Quantity, YesNo, has_activity
from pipeline.kpis.targets import Deadline


class Timed(Kpi, frozen=True):
    """A KPI whose cases have a deadline, and a clock that stops."""

    deadline: Deadline

    def stops(self, log: EventLog, now: int = NEVER) -> Array:
        """Return when each case's clock stopped, as known by `now`, or NEVER if it had not or had been reopened."""
        return self.deadline.stops(log, np.arange(len(log.cases)), np.full(len(log.cases), now))

    def breaches(self, log: EventLog, now: int = NEVER) -> Array:
        """Return the due time that each case had missed, as known by `now`, or NEVER.

        `now` is the log's last event unless it is given.
        """
        now = log.known_until if now == NEVER else now
        started, missed = np.flatnonzero(log.case_starts <= now), np.full(len(log.cases), NEVER)
        last = Moments.at(log, started, np.minimum(self.stops(log, now), now)[started])
        due = self.deadline.instants(last)
        missed[started] = np.where(due < last.clock, due, NEVER)
        return missed

    def until_stop(self, log: EventLog) -> EventLog:
        """Return the log as the SLA sees it: a case ends where its clock stopped, and has no later events."""
        return _until_stop(log, self.deadline) if self.deadline.clock.stops_at else log

    def applies(self, moments: Moments) -> Array:
        if not self.deadline.clock.stops_at:
            return super().applies(moments)
        log, stops = moments.log, self.deadline.stops(moments.log, moments.case, moments.clock)
        # A prefix may stand just before the stop, at the same instant.
        is_stop = has_activity(log, self.deadline.clock.stops_at)
        tied = np.flatnonzero(stops == moments.clock)
        coming = moments[tied].next_row(is_stop)
        stops[tied[(coming >= 0) & (log.ends[coming] == stops[tied])]] = NEVER
        return stops == NEVER

    def reached(self, moments: Moments) -> Array:
        """Return the instant that each moment waits for, or NEVER: the last stop, after any reopening."""
        return self.deadline.stops(moments.log, moments.case, np.full(len(moments), NEVER))


class TimeLeft(Timed, Quantity, frozen=True):
    """Calendar days to a milestone, or without one until the case's clock stops."""

    kind: Literal["time-left"] = "time-left"
    milestones: tuple[str, ...] = ()
    only_grows: bool = True

    def stops(self, log: EventLog, now: int = NEVER) -> Array:
        if not self.milestones:
            return super().stops(log, now)
        stops = np.minimum(self.reached(Moments.before_all(log)), log.case_ends)
        return np.where(stops <= now, stops, NEVER)

    def reached(self, moments: Moments) -> Array:
        if not self.milestones:
            return super().reached(moments)
        rows = moments.next_row(has_activity(moments.log, self.milestones))
        return np.where(rows >= 0, moments.log.ends[rows], NEVER)

    def truth(self, moments: Moments) -> Array:
        reached = self.reached(moments)
        return np.where(reached < NEVER, (reached - moments.clock).clip(0) / DAY, np.nan)

    def counted(self, moments: Moments) -> Array:
        """Return the days that the SLA clock counted in the whole case, or NaN. This looks into the future."""
        reached = self.reached(moments)
        days = self.deadline.counted_days(moments.log, moments.case, np.where(reached < NEVER, reached, moments.clock))
        return np.where(reached < NEVER, days, np.nan)

    def settled(self, moments: Moments) -> Array:
        return np.minimum(self.reached(moments), super().settled(moments))

    def applies(self, moments: Moments) -> Array:
        if not self.milestones:
            return super().applies(moments)
        return moments.last_row(has_activity(moments.log, self.milestones)) < 0

    def used_up(self, days: Days) -> Days:
        return days

    def spent(self, moments: Moments) -> Array:
        return moments.elapsed_days

    def target(self, moments: Moments) -> Array:
        return self.deadline.days_left(moments)

    def already_over(self, moments: Moments) -> Array:
        return (self.target(moments) < 0) & (not self.higher_is_better)

    @property
    def target_text(self) -> str:
        return self.deadline.text


class Late(Timed, YesNo, frozen=True):
    """Whether the case's clock runs past its deadline."""

    kind: Literal["late"] = "late"

    @property
    def time_left(self) -> TimeLeft:
        """The time whose distribution gives the chance."""
        return TimeLeft(spec=self.spec, title=self.title, unit=Unit.DAYS, deadline=self.deadline)

    def truth(self, moments: Moments) -> Array:
        return missed(self, moments)

    def settled(self, moments: Moments) -> Array:
        deadlines = self.deadline.runs_out(moments)
        return np.minimum(np.where(deadlines < moments.log.known_until, deadlines, NEVER), self.reached(moments))

    def certain(self, moments: Moments) -> Array:
        return self.deadline.days_left(moments) < 0


def missed(kpi: Timed, moments: Moments) -> Array:
    """Return 1 or 0 for whether each moment went on to miss the target that it had, or NaN if the log cannot tell."""
    log, deadlines, stops = moments.log, kpi.deadline.runs_out(moments), kpi.reached(moments)
    # An open case is known to be late once the log has gone past its deadline.
    is_overdue = (deadlines < log.known_until) & ~log.finished[moments.case]
    return np.where(stops < NEVER, stops > deadlines, np.where(is_overdue, 1.0, np.nan))


def as_measured(kpi: Kpi, log: EventLog) -> EventLog:
    """Return the log with its cases ending where they do for this KPI."""
    return kpi.until_stop(log) if isinstance(kpi, Timed) else log


@once
def _until_stop(log: EventLog, deadline: Deadline) -> EventLog:
    stops = deadline.stops(log, np.arange(len(log.cases)), np.full(len(log.cases), NEVER))
    ended = replace(log, cases=log.cases.assign(end=to_times(stops)))
    return ended.keep_events(np.flatnonzero(log.starts <= stops[log.case_of]))
