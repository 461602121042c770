"""KPIs that ask whether something happens, or which of several things."""

from typing import Literal

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis.base import Choice, YesNo, at_end, has_activity, once_finished
from pipeline.kpis.targets import has_value

NONE = "None of these"
OTHER = "Something else"
END = "The case ends"


class Occurs(YesNo, frozen=True):
    """Whether an activity, or a value of a column, comes later in the case."""

    kind: Literal["occurs"] = "occurs"
    column: str | None = None
    values: tuple[str, ...]

    def truth(self, moments: Moments) -> Array:
        return np.where(moments.next_row(self.matches(moments.log)) >= 0, 1.0, once_finished(moments, np.zeros(1)))

    def settled(self, moments: Moments) -> Array:
        log, rows = moments.log, moments.next_row(self.matches(moments.log))
        # An activity that is still in progress has happened by its start.
        happens = np.where(log.ends[rows] < NEVER, log.ends[rows], log.starts[rows])
        return np.where(rows >= 0, happens, super().settled(moments))

    def applies(self, moments: Moments) -> Array:
        # Good news that has come need not come again, so the case is not at risk of missing it.
        return ~self._has_happened(moments) if self.higher_is_better else super().applies(moments)

    def already_over(self, moments: Moments) -> Array:
        return self._has_happened(moments) & (not self.higher_is_better)

    @property
    def activities(self) -> tuple[str, ...]:
        return () if self.column else self.values

    def matches(self, log: EventLog) -> Array:
        if self.column is None:
            return has_activity(log, self.values)
        return has_value(log.attributes[self.column], self.values)

    def _has_happened(self, moments: Moments) -> Array:
        return moments.last_row(self.matches(moments.log)) >= 0


class Follows(YesNo, frozen=True):
    """Whether every trigger is eventually followed by a response, which holds too when there is no trigger."""

    kind: Literal["follows"] = "follows"
    triggers: tuple[str, ...]
    responses: tuple[str, ...]

    def truth(self, moments: Moments) -> Array:
        ends = at_end(moments.log)
        trigger, response = (ends.last_row(has_activity(ends.log, names)) for names in (self.triggers, self.responses))
        return once_finished(moments, ((trigger < 0) | (response > trigger))[moments.case])

    @property
    def activities(self) -> tuple[str, ...]:
        return self.triggers + self.responses


class Outcome(Choice, frozen=True):
    """Which of some activities comes last."""

    kind: Literal["outcome"] = "outcome"

    def truth(self, moments: Moments) -> Array:
        log = moments.log
        rows = at_end(log).last_row(has_activity(log, self.classes[:-1]))[moments.case]
        return once_finished(moments, self._positions(_activities(log, rows)))

    @property
    def activities(self) -> tuple[str, ...]:
        return self.classes[:-1]


class FinalCategory(Choice, frozen=True):
    """The last value of a text column."""

    kind: Literal["final-category"] = "final-category"
    column: str

    def truth(self, moments: Moments) -> Array:
        values = at_end(moments.log).value(self.column)
        return once_finished(moments, np.where(values.isna(), np.nan, self._positions(values))[moments.case])


class NextActivity(Choice, frozen=True):
    """The step after the current one."""

    kind: Literal["next-activity"] = "next-activity"

    def truth(self, moments: Moments) -> Array:
        log = moments.log
        rows = moments.stop + (moments.stop == moments.current)
        comes = rows < log.bounds[moments.case + 1]
        positions = self._positions(_activities(log, np.where(comes, rows, -1)))
        return np.where(comes, positions, once_finished(moments, np.full(1, self.classes.index(END))))


def _activities(log: EventLog, rows: Array) -> pd.Series:
    return pd.Series(log.events["activity"].array.take(rows, allow_fill=True))
