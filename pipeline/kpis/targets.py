"""What cases are measured against: a due date, a target from their start, or what is usual."""

import re
from collections.abc import Callable
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, FiniteFloat, model_validator

from pipeline.core.arrays import DAY, NEVER, Array, to_micros
from pipeline.core.durations import parts_of
from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.core.units import FURTHEST_DAYS, Unit, write_value
from pipeline.kpis.base import is_among, require_column
from pipeline.kpis.sla.clock import SlaClock
from pipeline.kpis.sla.stopwatch import PAUSED, Stopwatch, Terms
from pipeline.kpis.sla.working_hours import ALWAYS, MINUTES_A_DAY, WorkingWeek, read_week

TargetRule = Literal["nine-in-ten", "average"]
"""For the cases without a target: what nine cases in ten meet, or the average finished case, as in the paper."""
AMOUNT = re.compile(r"(-?\d+(?:\.\d+)?)\s*(bd|business days?)?", re.IGNORECASE)
SECONDS_A_DAY = 86_400
MAX_NAMED = 5


class Target(BaseModel, frozen=True):
    """An amount, or days, for all cases or for those with one value of an attribute."""

    amount: FiniteFloat
    is_time: bool
    business_days: bool = False
    column: str | None = None
    value: str = ""
    in_hours: FiniteFloat | None = None
    in_weeks: FiniteFloat = 0
    """The days of `amount` that were written as hours or less, and as weeks or more. Working hours tell them apart.
    Format 1 lacks them, and there whole days count as days and anything else as hours."""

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
            if parts := parts_of(re.sub(r"(?i)(?<=[\d ])m$", "min", size)):
                return cls.lengths(parts) | whom
        raise InputError(
            f"Cannot read the target {given!r}. Write it like 10d, 2 weeks, 10bd, 250, Priority=High:2d or average.",
            option="target",
        )

    @staticmethod
    def lengths(parts: list[tuple[float, int]]) -> dict[str, object]:
        """Return the fields of a time, from counts and the seconds in their units."""

        def days(units: Callable[[int], bool]) -> float:
            return sum(count * size for count, size in parts if units(size)) / SECONDS_A_DAY

        in_hours, in_weeks = days(lambda size: size < SECONDS_A_DAY), days(lambda size: size > SECONDS_A_DAY)
        return {"amount": days(bool), "is_time": True, "in_hours": in_hours, "in_weeks": in_weeks}

    def working_days(self, week: WorkingWeek) -> float:
        """Return the days of 24 hours that it allows, where a day is a working day and a week a working week."""
        in_hours = self.amount * bool(self.amount % 1) if self.in_hours is None else self.in_hours
        in_days = self.amount - in_hours - self.in_weeks
        return in_hours + in_days * week.minutes_a_day / MINUTES_A_DAY + self.in_weeks * week.minutes.mean()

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
        return has_value(_latest(moments, self.column), (self.value,))


class Deadline(BaseModel, frozen=True):
    average_days: float
    nine_in_ten_days: float | None = None
    """The time allowed to the cases that have no other deadline. Without it, that is the average.
    Both are in days of 24 hours on the clock."""
    due: str | None = None
    due_is_a_day: bool = False
    """Whether the column holds dates without a time, which are met until the day is over."""
    targets: tuple[Target, ...] = ()
    clock: SlaClock = SlaClock()

    def instants(self, moments: Moments) -> Array:
        """Return each moment's due time, as it stood then. If its clock is paused, as if it went on at once."""
        return _due_times(moments, self)

    def days_left(self, moments: Moments) -> Array:
        return (self.instants(moments) - moments.clock) / DAY

    def runs_out(self, moments: Moments) -> Array:
        """Return each moment's due time after the pauses that were to come, or NEVER. This looks into the future."""
        if self.clock.is_plain:
            return self.instants(moments)
        return self.stopwatch(moments.log).runs_out(moments.case, moments.clock, self.terms(moments))

    def paused(self, moments: Moments) -> Array:
        if not self.clock.pauses_during:
            return np.zeros(len(moments), dtype=bool)
        watch = self.stopwatch(moments.log)
        return watch.state[watch.spell(moments.case, moments.clock)] == PAUSED

    def put_off(self, moments: Moments) -> Array:
        """Return whether a pause is moving the due time. It moves neither a due date nor one that has been missed."""
        if not (paused := self.paused(moments)).any():
            return paused
        return paused & (self.terms(moments).date == NEVER) & (self.days_left(moments) >= 0)

    def stops(self, log: EventLog, case: Array, instants: Array) -> Array:
        """Return since when each case's clock stood stopped at its instant, or NEVER."""
        if self.clock.stops_at:
            return self.stopwatch(log).stops(case, instants)
        return np.where(log.case_ends[case] <= instants, log.case_ends[case], NEVER)

    def counted_days(self, log: EventLog, case: Array, instants: Array) -> Array:
        """Return what each case's clock had counted by its instant."""
        if self.clock.is_plain:
            return (instants - log.case_starts[case]) / DAY
        return self.stopwatch(log).counted_by(case, instants) / DAY

    def terms(self, moments: Moments) -> Terms:
        return _terms(moments, self)

    def read_terms(self, moments: Moments) -> Terms:
        allowed, is_agreed = np.full(len(moments), round(self._usual_days * DAY)), np.zeros(len(moments), dtype=bool)
        for target in self.targets:
            holds = target.holds_for(moments)
            allowed, is_agreed = np.where(holds, self._allowed(target, moments), allowed), is_agreed | holds
        if self.due is None:
            return Terms(allowed, np.full(len(moments), NEVER), is_agreed)
        dates = to_micros(moments.value(self.due))
        has_date = dates < NEVER
        return Terms(allowed, np.where(has_date, dates + self.due_is_a_day * (DAY - 1), NEVER), is_agreed | has_date)

    def stopwatch(self, log: EventLog) -> Stopwatch:
        return _stopwatch(log, self)

    @property
    def text(self) -> str:
        if self.due is not None:
            return f"the date in {self.due}"
        since = "from the case's start" if self.clock.is_plain else "on the SLA clock"
        if self.targets:
            return f"{self._targets_text} {since}"
        if self.nine_in_ten_days is None:
            return "the average finished case"
        return f"{self.write(self.nine_in_ten_days)} {since}, which nine cases in ten meet"

    def write(self, days: float) -> str:
        """Write a time that the clock has counted."""
        if self.clock.working_hours == ALWAYS:
            return write_value(days, Unit.DAYS)
        hours = f"{days * 24:,.0f}" if days * 24 >= 10 else f"{days * 24:.2g}"
        return f"{hours} working hour{'s' * (hours != '1')}"

    @property
    def _targets_text(self) -> str:
        def written(target: Target) -> str:
            if self.clock.working_hours != ALWAYS:
                return self.write(target.working_days(read_week(self.clock.working_hours)))
            return (
                f"{target.amount:g} business day{'s' * (target.amount != 1)}"
                if target.business_days
                else self.write(target.amount)
            )

        general = [written(one) for one in self.targets if not one.column] or [self.write(self._usual_days)]
        special = [f"{written(one)} for {one.column} = {one.value}" for one in self.targets if one.column]
        if len(special) > MAX_NAMED:
            return f"the target time for its {self.targets[-1].column}"
        return ", ".join([*special, f"{'otherwise ' * bool(special)}{general[-1]}"]) + "," * bool(special)

    @property
    def _usual_days(self) -> float:
        return self.average_days if self.nine_in_ten_days is None else self.nine_in_ten_days

    def _allowed(self, target: Target, moments: Moments) -> Array | int:
        if self.clock.working_hours != ALWAYS:
            return round(target.working_days(read_week(self.clock.working_hours)) * DAY)
        if not target.business_days:
            return round(target.amount * DAY)
        time, starts = self.clock.working_time(moments.log.schema.timezone), moments.log.case_starts[moments.case]
        return time.between(starts, time.business_days_after(starts, round(target.amount)))


@once
def _terms(moments: Moments, deadline: Deadline) -> Terms:
    return deadline.read_terms(moments)


@once
def _due_times(moments: Moments, deadline: Deadline) -> Array:
    terms = deadline.terms(moments)
    if deadline.clock.is_plain:
        return np.where(terms.date < NEVER, terms.date, moments.log.case_starts[moments.case] + terms.allowed)
    return deadline.stopwatch(moments.log).due(moments.case, moments.clock, terms)


@once
def _stopwatch(log: EventLog, deadline: Deadline) -> Stopwatch:
    return Stopwatch.of(log, deadline.clock, deadline.read_terms)


@once
def _latest(moments: Moments, column: str) -> pd.Series:
    return moments.value(column)


def has_value(column: pd.Series, values: tuple[str, ...]) -> Array:
    """Return where a column holds one of the values, as a user typed them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return is_among(column, values)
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


def define_deadline(log: EventLog, due: str | None, targets: tuple[Target, ...], clock: SlaClock) -> Deadline:
    """Return a deadline that has been checked against the log, and does not yet know what is usual."""
    deadline = Deadline(average_days=0, targets=targets_in(targets, log, times=True), clock=clock)
    if due is None:
        return deadline
    if log.attributes[require_column(log, due)].dtype.kind != "M":
        raise InputError(f"The column {due!r} does not hold dates.", "Give {due} a date column.", option="due")
    dates = pd.DatetimeIndex(log.attributes[due].dropna().unique()).tz_convert(log.schema.timezone)
    return deadline.model_copy(update={"due": due, "due_is_a_day": dates.is_normalized})
