"""What every KPI can say about a moment."""

from abc import abstractmethod
from typing import ClassVar, Literal, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.names import Names
from pipeline.core.units import Unit, write_change, write_value

Days = TypeVar("Days", float, Array)
Metric = Literal["MAE", "Brier score", "Error rate"]


class Kpi(BaseModel, frozen=True):
    """A quantity to forecast.

    Only `truth` and `settled` look into a moment's future. Models learn `truth - so_far`, the part that is still open.
    """

    metric: ClassVar[Metric]
    """What the mean of `errors` is called."""

    spec: str
    """As typed after --kpi."""
    title: str
    unit: Unit
    currency: str = ""
    higher_is_better: bool = False
    classes: tuple[str, ...] = ()
    """Empty for numbers and for yes/no."""
    average: float = 0.0
    """Of the finished cases, seen from their start."""
    only_grows: bool = False
    """Whether the open part can never be negative."""
    source: str | None = None
    """The column that the KPI adds up, which `so_far` stands for among the features."""

    @abstractmethod
    def truth(self, moments: Moments) -> Array:
        """Return what really happened (1 or 0 for yes/no, a position in `classes`), or NaN if the log cannot tell."""

    @abstractmethod
    def errors(self, answers: Array, truth: Array) -> Array:
        """Return the error of each answer, which is in the terms of `truth`."""

    def settled(self, moments: Moments) -> Array:
        """Return the instant from which the log shows how each moment turned out, or NEVER."""
        return moments.log.case_ends[moments.case]

    def actual(self, truth: Array, classes: Array) -> Array:
        """Return the truth in the terms of the forecasts of these classes."""
        return truth

    def class_of(self, label: str) -> int:
        return 0

    def used_up(self, days: Days) -> Days:
        """Return by how much a forecast that stays true falls while these days pass."""
        return 0 * days

    def applies(self, moments: Moments) -> Array:
        """Return which moments have something left to forecast."""
        return np.ones(len(moments), dtype=bool)

    def certain(self, moments: Moments) -> Array:
        """Return which moments already are a yes, whatever comes."""
        return np.zeros(len(moments), dtype=bool)

    def so_far(self, moments: Moments) -> Array:
        """Return the part of the forecast that has already accrued."""
        return np.zeros(len(moments))

    def spent(self, moments: Moments) -> Array:
        """Return how much has been used up: as this grows, the open part shrinks by as much."""
        return self.so_far(moments)

    def target(self, moments: Moments) -> Array:
        """Return what a forecast is compared with, or NaN where the model's own threshold serves."""
        return np.full(len(moments), np.nan)

    def already_over(self, moments: Moments) -> Array:
        """Return which moments can no longer be saved."""
        return self.certain(moments)

    @property
    def target_text(self) -> str:
        """What `target` is, for a reader."""
        return ""

    @property
    def activities(self) -> tuple[str, ...]:
        """The activities that the KPI asks about."""
        return ()

    @property
    def worse(self) -> int:
        """The sign of a change for the worse."""
        return -1 if self.higher_is_better else 1

    def name_class(self, label: str, names: Names) -> str:
        """Return a class's business name. Classes are activities, unless the KPI is about a column."""
        return names.value(getattr(self, "column", None), label) if label in self.classes else label

    def write(self, value: float | None) -> str:
        return write_value(value, self.unit, self.currency, abs(self.average))

    def write_change(self, change: float | None) -> str:
        return write_change(change, self.unit, self.currency, abs(self.average))


class Quantity(Kpi, frozen=True):
    """A time, a cost or another number. Its forecast is a median, with a range."""

    metric = "MAE"

    def errors(self, answers: Array, truth: Array) -> Array:
        return np.abs(answers - truth)


class YesNo(Kpi, frozen=True):
    """Whether something happens. Its forecast is a probability."""

    metric = "Brier score"

    warning_level: float | None = None
    """A case is flagged above this chance, or below it if yes is good. None is the model's level with the best F1."""
    usual_rate: float | None = None
    """Unlike `average`, it allows for the open cases. Format 1 lacks it."""

    def errors(self, answers: Array, truth: Array) -> Array:
        return (answers - truth) ** 2

    @property
    def target_text(self) -> str:
        side = "below" if self.higher_is_better else "above"
        if self.warning_level is None:
            return f"the chance {side} which flagging a case worked best on past cases"
        usually = self.write(self.usual_rate)
        return f"{self.write(self.warning_level)}: a case is flagged {side} this chance, and the usual one is {usually}"


class Choice(Kpi, frozen=True):
    """Which of the `classes` comes true. The last one stands for every value that is not among the others."""

    metric = "Error rate"

    def errors(self, answers: Array, truth: Array) -> Array:
        return (answers != truth).astype(float)

    def actual(self, truth: Array, classes: Array) -> Array:
        return np.where(np.isnan(truth), np.nan, truth == classes)

    def class_of(self, label: str) -> int:
        if label not in self.classes:
            raise InputError(f"This KPI has no outcome {label!r}. {suggest(label, self.classes)}")
        return self.classes.index(label)

    def _positions(self, values: pd.Series) -> Array:
        found = pd.Index(self.classes).get_indexer(values.astype(object))
        return np.where(found >= 0, found, len(self.classes) - 1).astype(float)


def has_activity(log: EventLog, activities: tuple[str, ...]) -> Array:
    return is_among(log.events["activity"], activities)


def is_among(categories: pd.Series, names: tuple[str, ...]) -> Array:
    """Like `isin`, by one look-up for each row."""
    return np.append(categories.array.categories.isin(names), False)[categories.array.codes]


def once_finished(moments: Moments, values: Array) -> Array:
    """Return the values of finished cases, and NaN for the others."""
    return np.where(moments.log.finished[moments.case], values, np.nan)


def at_end(log: EventLog) -> Moments:
    """Return every case, after all that it has completed."""
    return Moments.at(log, np.arange(len(log.cases)), np.maximum(log.case_starts, np.int64(2**61)))


def at_start(log: EventLog) -> Moments:
    """Return every case, at its first instant."""
    return Moments.at(log, np.arange(len(log.cases)), log.case_starts)


def activity_names(log: EventLog) -> list[str]:
    return [str(name) for name in log.events["activity"].unique()]


def require_column(log: EventLog, name: str) -> str:
    if name not in log.attributes:
        raise InputError(f"The log has no attribute column {name!r}. {suggest(name, log.attributes.columns)}")
    return name
