"""What cases are measured against: a due date, a target from their start, or the average finished case."""

import re

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import DAY, NEVER, Array, to_micros
from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.units import FURTHEST_DAYS
from pipeline.kpis.base import require_column

DAYS_IN = {"min": 1 / 1440, "m": 1 / 1440, "h": 1 / 24, "d": 1.0, "w": 7.0, "bd": 1.0}
TARGET = re.compile(
    r"(?:(?P<column>[^=]+)=(?P<value>.*):)?\s*(?P<amount>-?\d+(?:\.\d+)?)\s*(?P<unit>min|m|h|d|w|bd)?", re.IGNORECASE
)


class Target(BaseModel, frozen=True):
    """An amount, or days, for all cases or for those with one value of an attribute."""

    amount: float
    is_time: bool
    business_days: bool = False
    column: str | None = None
    value: str = ""

    def holds_for(self, moments: Moments) -> Array:
        if self.column is None:
            return np.ones(len(moments), dtype=bool)
        return has_value(moments.value(self.column), (self.value,))


class Deadline(BaseModel, frozen=True):
    average_days: float
    due: str | None = None
    due_is_a_day: bool = False
    """Whether the column holds dates without a time, which are met until the day is over."""
    targets: tuple[Target, ...] = ()

    def instants(self, moments: Moments) -> Array:
        """Return each moment's deadline, as it stood then."""
        starts = moments.log.case_starts[moments.case]
        deadlines = starts + round(self.average_days * DAY)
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
        return "the target time from the case's start" if self.targets else "the average finished case"


def has_value(column: pd.Series, values: tuple[str, ...]) -> Array:
    """Return where a column holds one of the values, as a user typed them."""
    typed = pd.to_numeric(pd.Series(values), errors="coerce").dropna() if column.dtype == np.float64 else values
    return column.isin(typed).to_numpy()


def require_values(log: EventLog, column: str, text: str) -> tuple[str, ...]:
    """Return the values that the text names; a value may itself hold a bar."""
    values = log.attributes[require_column(log, column)]
    named = (text,) if has_value(values, (text,)).any() else tuple(text.split("|"))
    for value in named:
        if not has_value(values, (value,)).any():
            raise InputError(f"No event has {column} = {value!r}. {suggest(value, map(str, values.dropna().unique()))}")
    return named


def parse_targets(texts: tuple[str, ...], log: EventLog, *, times: bool) -> tuple[Target, ...]:
    """Return the targets that are times, or else those that are amounts, the general ones first."""
    targets = sorted((_parse_target(text, log) for text in texts), key=lambda target: target.column is not None)
    return tuple(target for target in targets if target.is_time == times)


def amounts(targets: tuple[Target, ...], default: float, moments: Moments) -> Array:
    values = np.full(len(moments), default)
    for target in targets:
        values[target.holds_for(moments)] = target.amount
    return values


def define_deadline(log: EventLog, due: str | None, targets: tuple[str, ...], average_days: float) -> Deadline:
    deadline = Deadline(average_days=average_days, targets=parse_targets(targets, log, times=True))
    if due is None:
        return deadline
    if log.attributes[require_column(log, due)].dtype.kind != "M":
        raise InputError(f"The column {due!r} does not hold dates.", "Give {due} a date column.", option="due")
    dates = pd.DatetimeIndex(log.attributes[due].dropna().unique()).tz_convert(log.schema.timezone)
    return deadline.model_copy(update={"due": due, "due_is_a_day": dates.is_normalized})


def _parse_target(text: str, log: EventLog) -> Target:
    found = TARGET.fullmatch(text.strip())
    if found is None:
        raise InputError(f"Cannot read the target {text!r}. Write it like 10d, 10bd, 8h, 250 or Priority=High:2d.")
    if found["column"]:
        require_values(log, found["column"], found["value"])
    unit = (found["unit"] or "").lower()
    amount = float(found["amount"]) * DAYS_IN.get(unit, 1.0)
    if unit and not 0 <= amount <= FURTHEST_DAYS:
        raise InputError(f"The target {text!r} is out of reach. Give a time from a case's start, of up to 100 years.")
    if unit == "bd" and amount % 1:
        raise InputError(f"The target {text!r} splits a business day. Give whole ones, like 2bd, or hours, like 4h.")
    return Target(
        amount=amount,
        is_time=bool(unit),
        business_days=unit == "bd",
        column=found["column"],
        value=found["value"] or "",
    )


def _add_business_days(starts: Array, days: int, timezone: str) -> Array:
    local = pd.to_datetime(starts, unit="us", utc=True).tz_convert(timezone).tz_localize(None).to_numpy()
    dates = local.astype("datetime64[D]")
    moved = pd.DatetimeIndex(local + (np.busday_offset(dates, days, roll="backward") - dates))
    zoned = moved.tz_localize(timezone, ambiguous=np.zeros(len(moved), dtype=bool), nonexistent="shift_forward")
    return to_micros(pd.Series(zoned))
