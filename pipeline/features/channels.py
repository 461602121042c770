"""Values as positions in a table of embeddings.

A category has a row for each value. A number has a row for each of a few quantiles and lies between two of them,
so no outlier can leave the table.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array

UNKNOWN = 0
"""The row, always zero, of what is hidden, not yet known or never seen."""

QUANTILES = (0.002, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 0.998)
MAX_VALUES = 1000
MIN_CASES = 5
"""A value that fewer cases have would only let the network recognise those cases."""


class Channel(BaseModel, frozen=True):
    missing: int
    """The row for no value. A number's knots have the rows after it."""
    knots: tuple[float, ...] = ()
    values: dict[str, int] = {}

    def encode(self, column: pd.Series) -> Array:
        if isinstance(column.dtype, pd.CategoricalDtype):
            rows = np.array([*self.values.values(), UNKNOWN])
            by_code = rows[pd.Index(list(self.values), dtype="str").get_indexer(column.cat.categories.astype("str"))]
            return np.append(by_code, self.missing)[column.cat.codes.to_numpy()]
        numbers = column.to_numpy(float)
        between = np.interp(numbers, self.knots, self.knot_rows) if self.knots else UNKNOWN
        return np.where(np.isnan(numbers), self.missing, between)

    @property
    def knot_rows(self) -> Array:
        return self.missing + 1 + np.arange(len(self.knots))

    def ordinary(self, positions: Array) -> float:
        """Return a category's mode, or a number's mean unless it is mostly missing."""
        if not self.knots:
            return float(np.bincount(positions.astype(int), minlength=1).argmax())
        filled = positions[positions != self.missing]
        return float(filled.mean(dtype=float)) if 2 * len(filled) > len(positions) else self.missing


class Channels(BaseModel, frozen=True):
    """Columns that share one table."""

    each: tuple[Channel, ...] = ()
    rows: int = UNKNOWN + 1

    def extended(self, columns: Sequence[pd.Series], case: Array) -> Self:
        """Return channels for these columns, in which all that is already known keeps its rows."""
        each, rows = list(self.each), self.rows
        for number, column in enumerate(columns):
            is_category = isinstance(column.dtype, pd.CategoricalDtype)
            if number == len(each):
                each.append(Channel(missing=rows, knots=() if is_category else _knots(column.to_numpy(float))))
                rows += 1 + len(each[number].knots)
            if is_category:
                known = each[number].values
                new = [name for name in _common_values(column, case) if name not in known]
                added = dict(zip(new, range(rows, rows + len(new)), strict=True))
                each[number] = each[number].model_copy(update={"values": known | added})
                rows += len(new)
        return type(self)(each=tuple(each), rows=rows)

    def encode(self, columns: Sequence[pd.Series]) -> Array:
        positions = np.empty((len(columns[0]), len(columns)), dtype=np.float32)
        for number, (channel, column) in enumerate(zip(self.each, columns, strict=True)):
            positions[:, number] = channel.encode(column)
        return positions


def _knots(numbers: Array) -> tuple[float, ...]:
    numbers = numbers[np.isfinite(numbers)]
    return tuple(np.unique(np.quantile(numbers, QUANTILES, method="nearest")).tolist()) if len(numbers) else ()


def _common_values(column: pd.Series, case: Array) -> list[str]:
    cases = pd.DataFrame({"value": column.array, "case": case}).drop_duplicates()["value"].value_counts()
    fewest = np.clip(len(np.unique(case)) // 50, 1, MIN_CASES)
    return [str(name) for name in cases.index[cases >= fewest][:MAX_VALUES]]
