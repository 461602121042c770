"""What may be true of a finished case, and so may be a cause."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.causes.cohort import Cohort
from pipeline.core.arrays import Array
from pipeline.core.names import Names
from pipeline.kpis.targets import has_value


class Condition(BaseModel, frozen=True):
    column: str

    @abstractmethod
    def rows(self, cohort: Cohort) -> Array:
        """Return, for each case that meets it, the row at which it first did."""

    @property
    @abstractmethod
    def text(self) -> str:
        """For a reader."""

    def worded(self, names: Names) -> str:
        """Return its text in business names."""
        fields: dict[str, Callable[[str], str]] = {
            "column": names.column,
            "activity": names.activity,
            "value": partial(names.value, self.column),
        }
        return self.model_copy(update={name: fields[name](value) for name, value in self if name in fields}).text

    @property
    def key(self) -> str:
        """What it is known by in an address."""
        return ":".join(str(value) for value in self.model_dump(exclude={"apart_from"}).values())

    def holds(self, cohort: Cohort) -> Array:
        return cohort.having(self.rows(cohort))


class HasValue(Condition, frozen=True):
    """The column's first value is this one."""

    kind: Literal["value"] = "value"
    value: str

    def rows(self, cohort: Cohort) -> Array:
        values = cohort.first_values(self.column)
        return values.index.to_numpy()[has_value(values, (self.value,))]

    @property
    def text(self) -> str:
        return f"{self.column} = {self.value}"


class LacksValue(Condition, frozen=True):
    kind: Literal["other-value"] = "other-value"
    value: str

    def rows(self, cohort: Cohort) -> Array:
        return cohort.log.bounds[:-1][~HasValue(column=self.column, value=self.value).holds(cohort)]

    @property
    def text(self) -> str:
        return f"{self.column} ≠ {self.value}"


class IsMissing(Condition, frozen=True):
    """The column never has a value."""

    kind: Literal["missing"] = "missing"

    def rows(self, cohort: Cohort) -> Array:
        return cohort.log.bounds[:-1][~cohort.having(cohort.first_values(self.column).index.to_numpy())]

    @property
    def text(self) -> str:
        return f"{self.column} is missing"


class InRange(Condition, frozen=True):
    """The column's first value is at least the limit, or else below it."""

    kind: Literal["range"] = "range"
    limit: float
    above: bool

    def rows(self, cohort: Cohort) -> Array:
        values = cohort.first_values(self.column)
        return values.index.to_numpy()[(values.to_numpy() >= self.limit) == self.above]

    @property
    def text(self) -> str:
        return f"{self.column} {'≥' if self.above else '<'} {self.limit:,.15g}"


class Step(Condition, frozen=True):
    """The activity is done at least so many times."""

    kind: Literal["step"] = "step"
    activity: str
    times: int = 1

    def rows(self, cohort: Cohort) -> Array:
        return cohort.nth_rows(cohort.log.rows_of(self.activity), self.times)

    @property
    def text(self) -> str:
        often = {1: "happens", 2: "is repeated"}.get(self.times, f"happens {self.times} times or more")
        return f"{self.activity} {often}"


class Skips(Condition, frozen=True):
    kind: Literal["skips"] = "skips"
    activity: str

    def rows(self, cohort: Cohort) -> Array:
        return cohort.log.bounds[1:][~cohort.having(cohort.log.rows_of(self.activity))] - 1

    @property
    def text(self) -> str:
        return f"{self.activity} is skipped"


class Handling(Condition, frozen=True):
    apart_from: tuple[str, ...] = ()
    """Activities that do not count: whoever records an outcome has not caused it."""


class HandledBy(Handling, frozen=True):
    """Some event names this person or team."""

    kind: Literal["handler"] = "handler"
    value: str

    def rows(self, cohort: Cohort) -> Array:
        rows = np.flatnonzero(cohort.log.attributes[self.column] == self.value)
        return cohort.nth_rows(_without(cohort, rows, self.apart_from))

    @property
    def text(self) -> str:
        return f"Handled by {self.value} ({self.column})"


class HandedOver(Handling, frozen=True):
    """The person or team changes at least so many times."""

    kind: Literal["hand-over"] = "hand-over"
    times: int

    def rows(self, cohort: Cohort) -> Array:
        return cohort.nth_rows(changes(cohort, self.column, self.apart_from), self.times)

    def is_expected(self, cohort: Cohort) -> Array:
        """Return which cases would meet it by their steps alone, given how often each pair of steps changes hands."""
        log = cohort.log
        changed = np.bincount(changes(cohort, self.column, self.apart_from), minlength=len(log.events))
        rows = _without(cohort, np.arange(len(log.events)), self.apart_from)
        codes, case = cohort.activity_codes[rows], log.case_of[rows]
        previous = np.where(np.diff(case, prepend=-1) == 0, np.roll(codes, 1), -1)
        chances = pd.Series(changed[rows]).groupby([previous, codes]).transform("mean")
        return np.bincount(case, chances, len(cohort)).round() >= self.times

    @property
    def text(self) -> str:
        return f"{self.column} changes" + (f" {self.times} times or more" if self.times > 1 else " along the way")


AnyCondition = Annotated[
    HasValue | LacksValue | IsMissing | InRange | Step | Skips | HandledBy | HandedOver, Field(discriminator="kind")
]


def changes(cohort: Cohort, column: str, apart_from: tuple[str, ...] = ()) -> Array:
    """Return the rows whose value differs from the case's previous one."""
    codes = pd.factorize(cohort.log.attributes[column])[0]
    rows = _without(cohort, np.flatnonzero(codes >= 0), apart_from)
    return rows[1:][(np.diff(codes[rows]) != 0) & (np.diff(cohort.log.case_of[rows]) == 0)]


def _without(cohort: Cohort, rows: Array, activities: tuple[str, ...]) -> Array:
    return rows[~cohort.log.events["activity"].take(rows).isin(activities).to_numpy()] if activities else rows
