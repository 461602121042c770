"""KPIs about time: how long is left, and whether that is too long."""

from typing import Literal

import numpy as np

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.moments import Moments
from pipeline.core.units import Unit
from pipeline.kpis.base import Days, Kpi, Quantity, YesNo, has_activity
from pipeline.kpis.targets import Deadline


class Timed(Kpi, frozen=True):
    """A KPI whose cases have a deadline."""

    deadline: Deadline


class TimeLeft(Timed, Quantity, frozen=True):
    """Days from the clock to a milestone, or without one to the case's end."""

    kind: Literal["time-left"] = "time-left"
    milestones: tuple[str, ...] = ()
    only_grows: bool = True

    def reached(self, moments: Moments) -> Array:
        """Return the instant that each moment waits for, or NEVER."""
        if not self.milestones:
            return moments.log.case_ends[moments.case]
        rows = moments.next_row(has_activity(moments.log, self.milestones))
        return np.where(rows >= 0, moments.log.ends[rows], NEVER)

    def truth(self, moments: Moments) -> Array:
        reached = self.reached(moments)
        return np.where(reached < NEVER, (reached - moments.clock) / DAY, np.nan)

    def settled(self, moments: Moments) -> Array:
        return np.minimum(self.reached(moments), super().settled(moments))

    def applies(self, moments: Moments) -> Array:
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
    """Whether the case ends after its deadline."""

    kind: Literal["late"] = "late"

    @property
    def time_left(self) -> TimeLeft:
        """The time whose distribution gives the chance."""
        return TimeLeft(spec=self.spec, title=self.title, unit=Unit.DAYS, deadline=self.deadline)

    def truth(self, moments: Moments) -> Array:
        log, deadlines = moments.log, self.deadline.instants(moments)
        ends = log.case_ends[moments.case]
        # An open case is known to be late once the log has gone past its deadline.
        return np.where(ends < NEVER, ends > deadlines, np.where(deadlines < log.known_until, 1.0, np.nan))

    def settled(self, moments: Moments) -> Array:
        deadlines = self.deadline.instants(moments)
        return np.minimum(np.where(deadlines < moments.log.known_until, deadlines, NEVER), super().settled(moments))

    def certain(self, moments: Moments) -> Array:
        return self.deadline.days_left(moments) < 0
