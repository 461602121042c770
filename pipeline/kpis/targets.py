"""What cases are measured against: a due date, a target from their start, or what is usual."""

import re
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, FiniteFloat, model_validator

from pipeline.core.arrays import DAY, NEVER, Array, to_micros
from pipeline.core.durations import seconds_in
from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.units import FURTHEST_DAYS, Unit, write_value
from pipeline.kpis.base import require_column

TargetRule = Literal["nine-in-ten", "average"]
"""For the cases without a target: what nine cases in ten meet, or the average finished case, as in the paper."""
AMOUNT = re.compile(r"(-?\d+(?:\.\d+)?)\s*(bd|business days?)?", re.IGNORECASE)


class Target(BaseModel, frozen=True):
    """An amount, or days, for all cases or for those with one value of an attribute."""

    amount: FiniteFloat
    is_time: bool
    business_days: bool = False
    column: str | None = None
    value: str = ""

    @classmethod
    def read(cls, given: object) -> object:
        """Return the target that text or a number stands for, and anything else as it is."""
        if not isinstance(given, str | int | float):
            return given
        whose, colon, size = str(given).strip().rpartition(":")
        column, equals, value = whose.partition("=")
        whom = {"column": column, "value": value} if colon else {}
        if not colon or (column and equals):
            if found := AMOUNT.fullmatch(size.strip()):
                return {"amount": found[1], "is_time": bool(found[2]), "business_days": bool(found[2]), **whom}
            # Stored settings may hold targets such as 30m, which are minutes.
            if (seconds := seconds_in(re.sub(r"(?i)(?<=[\d ])m$", "min", size))) is not None:
                return {"amount": seconds / 86_400, "is_time": True, **whom}
        raise InputError(
            f"Cannot read the target {given!r}. Write it like 10d, 2 weeks, 10bd, 250, Priority=High:2d or average.",
            option="target",
        )

    @model_validator(mode="after")
    def _is_within_reach(self) -> Self:
        if self.is_time and not 0 <= self.amount <= FURTHEST_DAYS:
            raise InputError(f"A target of {self.amount:,g} days is out of reach. Give a time of up to 100 years.")
        if self.business_days and self.amount % 1:
            raise InputError(f"A target of {self.amount:g} splits a business day. Give whole ones, or hours.")
        return self

    def holds_for(self, moments: Moments) -> Array:
        if self.column is None:
            return np.ones(len(moments), dtype=bool)
        return has_value(moments.value(self.column), (self.value,))


class Deadline(BaseModel, frozen=True):
    average_days: float
    nine_in_ten_days: float | None = None
    """The time allowed to the cases that have no other deadline. Without it, that is the average."""
    due: str | None = None
    due_is_a_day: bool = False
    """Whether the column holds dates without a time, which are met until the day is over."""
    targets: tuple[Target, ...] = ()

    def instants(self, moments: Moments) -> Array:
        """Return each moment's deadline, as it stood then."""
        starts = moments.log.case_starts[moments.case]
        default_days = self.average_days if self.nine_in_ten_days is None else self.nine_in_ten_days
        deadlines = starts + round(default_days * DAY)
        for target in self.targets:
            if target.business_days:
                reached = _add_business_days(starts, round(target.amount), moments.log.schema.timezone)
            else:
                reached = starts + round(target.amount * DAY)
            deadlines = np.where(target.holds_for(moments), reached, deadlines)
        if self.due is None:
            return deadlines
        due = to_micros(moments.value(self.due))
        return np.where(due < NEVER, due + self.due_is_a_day * (DAY - 1), deadlines)

    def days_left(self, moments: Moments) -> Array:
        return (self.instants(moments) - moments.clock) / DAY

    @property
    def text(self) -> str:
        if self.due is not None:
            return f"the date in {self.due}"
        if self.targets:
            return "the target time from the case's start"
        if self.nine_in_ten_days is None:
            return "the average finished case"
        return f"{write_value(self.nine_in_ten_days, Unit.DAYS)} from the case's start, which nine cases in ten meet"


def has_value(column: pd.Series, values: tuple[str, ...]) -> Array:
    """Return where a column holds one of the values, as a user typed them."""
    typed = pd.to_numeric(pd.Series(values), errors="coerce").dropna() if column.dtype == np.float64 else values
    return column.isin(typed).to_numpy()


def require_values(log: EventLog, column: str, named: tuple[str, ...]) -> None:
    values = log.attributes[require_column(log, column)]
    for value in named:
        if not has_value(values, (value,)).any():
            raise InputError(f"No event has {column} = {value!r}. {suggest(value, map(str, values.dropna().unique()))}")


def targets_in(targets: tuple[Target, ...], log: EventLog, *, times: bool) -> tuple[Target, ...]:
    """Return the targets that are times, or else those that are amounts, the general ones first."""
    for target in targets:
        if target.column:
            require_values(log, target.column, (target.value,))
    return tuple(sorted((one for one in targets if one.is_time == times), key=lambda one: one.column is not None))


def amounts(targets: tuple[Target, ...], default: float, moments: Moments) -> Array:
    values = np.full(len(moments), default)
    for target in targets:
        values[target.holds_for(moments)] = target.amount
    return values


def define_deadline(log: EventLog, due: str | None, targets: tuple[Target, ...], average_days: float) -> Deadline:
    deadline = Deadline(average_days=average_days, targets=targets_in(targets, log, times=True))
    if due is None:
        return deadline
    if log.attributes[require_column(log, due)].dtype.kind != "M":
        raise InputError(f"The column {due!r} does not hold dates.", "Give {due} a date column.", option="due")
    dates = pd.DatetimeIndex(log.attributes[due].dropna().unique()).tz_convert(log.schema.timezone)
    return deadline.model_copy(update={"due": due, "due_is_a_day": dates.is_normalized})


def _add_business_days(starts: Array, days: int, timezone: str) -> Array:
    local = pd.to_datetime(starts, unit="us", utc=True).tz_convert(timezone).tz_localize(None).to_numpy()
    dates = local.astype("datetime64[D]")
    moved = pd.DatetimeIndex(local + (np.busday_offset(dates, days, roll="backward") - dates))
    zoned = moved.tz_localize(timezone, ambiguous=np.zeros(len(moved), dtype=bool), nonexistent="shift_forward")
    return to_micros(pd.Series(zoned))
