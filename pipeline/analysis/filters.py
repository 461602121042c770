"""Which of a view's cases are wanted."""

import math
import re
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, model_validator

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.kpis.base import at_end
from pipeline.kpis.targets import has_value

RANGE = re.compile(r"(-?\d+(?:\.\d+)?)?\.\.(-?\d+(?:\.\d+)?)?")

Status = Literal["heading", "over", "ok"]


class Filters(BaseModel, frozen=True):
    """A case must pass every kind of filter. It needs all of the influencers, and one of the values of the others."""

    influencer: tuple[str, ...] = ()
    """Each by its key or, as a person would type it, by its label."""
    activity: tuple[str, ...] = ()
    """Last activities."""
    status: tuple[Status, ...] = ()
    label: tuple[str, ...] = ()
    """Predicted classes."""
    attribute: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    """One for each of `attribute`; empty text stands for a missing value, and 5..20 for a range of numbers."""
    find: str = ""
    """Part of the case id."""

    @model_validator(mode="after")
    def _pairs_are_whole(self) -> Self:
        if len(self.attribute) != len(self.value):
            raise ValueError("each attribute needs one value")
        return self

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.attribute, self.value, strict=True))

    def narrow(self, finished: EventLog) -> EventLog:
        return finished.where(self.passing(finished))

    def passing(self, finished: EventLog) -> Array:
        """Return which cases pass the filters on case attributes. The others describe a moment, not a whole case."""
        wanted = np.ones(len(finished.cases), dtype=bool)
        for name in set(self.attribute) & set(finished.schema.case_attributes):
            values, column = tuple(value for other, value in self.pairs if other == name), at_end(finished).value(name)
            passes = has_value(column, values) | (column.isna().to_numpy() & ("" in values))
            for ends in filter(None, map(range_in, values)) if column.dtype.kind == "f" else ():
                passes = passes | column.between(*ends, inclusive="left").to_numpy()
            wanted &= passes
        return wanted


def range_in(value: str) -> tuple[float, float] | None:
    """Return the ends of 5..20, 5.. or ..20. The first is in the range, and the second is not."""
    found = RANGE.fullmatch(value)
    return (float(found[1] or -math.inf), float(found[2] or math.inf)) if found else None


def write_filter_value(value: str) -> str:
    if not (ends := range_in(value)):
        return value
    low, high = (f"{end:,.15g}" for end in ends)
    return (
        f"under {high}"
        if math.isinf(ends[0])
        else f"{low} or more"
        if math.isinf(ends[1])
        else f"{low} to under {high}"
    )
