"""The first cases of a table, whole and in time order, from which its shape is told."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.core.arrays import Array
from pipeline.logs.columns.times import looks_like_times, rough_instants
from pipeline.logs.table import Column, Table

ROWS = 5_000
MAX_COLUMNS = 60
"""Of those that are compared in pairs."""


@dataclass(frozen=True, eq=False)
class Sample:
    table: Table
    case: Array
    instants: Array
    time_format: str | None

    @classmethod
    def of(cls, table: Table, case: str, timestamp: str, time_format: str | None) -> Self:
        codes = table[case].codes
        cases = np.searchsorted(np.cumsum(np.bincount(codes[codes >= 0])), ROWS) + 1
        table = table.take(np.flatnonzero((codes >= 0) & (codes < cases))[: 4 * ROWS])
        instants = rough_instants(table[timestamp], time_format)
        order = np.lexsort((instants, table[case].codes))
        return cls(table.take(order), table[case].codes[order], instants[order], time_format)

    def take(self, rows: Array) -> Self:
        return type(self)(self.table.take(rows), self.case[rows], self.instants[rows], self.time_format)

    @cached_property
    def is_first(self) -> Array:
        return np.diff(self.case, prepend=-1) != 0

    @cached_property
    def is_last(self) -> Array:
        return np.diff(self.case, append=-1) != 0

    @cached_property
    def times(self) -> dict[str, Array]:
        """The instants of each column of times."""
        columns = {name: column for name, column in self.table.columns.items() if looks_like_times(name, column)}
        return {name: rough_instants(column, self.time_format) for name, column in columns.items()}

    def is_constant(self, name: str) -> bool:
        return not np.diff(self.table[name].codes)[~self.is_first[1:]].any()

    def comparable(self, names: list[str]) -> dict[str, Array]:
        """Return codes that are equal, across these columns, where the texts are; -1 for an empty cell."""
        codes = Column.stacked([self.table[name] for name in names]).codes if names else np.zeros(0)
        return dict(zip(names, codes.reshape(len(names), len(self.case)), strict=True))
