"""A file whose rows can be read a stretch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator

import numpy as np
import pyarrow as pa

from pipeline.core.arrays import Array
from pipeline.logs.report import Findings
from pipeline.logs.table import Column, Table


class Rows(ABC):
    """Its cells are Arrow tables with the file's columns as they stand, and then the rows' numbers."""

    names: list[str]
    source: dict[str, str]
    size: int
    """In bytes, unpacked."""

    @abstractmethod
    def stretches(self, most_bytes: int | None) -> Generator[tuple[pa.Table, float], None, None]:
        """Yield the cells of about so many bytes at a time, or of all, each with the share of the file read so far."""

    @abstractmethod
    def column(self, cells: pa.ChunkedArray) -> Column: ...

    def findings(self) -> Findings:
        """Return what the stretches, and the tables made of them, have shown about the file."""
        return Findings()

    def table(self, cells: pa.Table, idle: Collection[int] | None = None) -> Table:
        """Return some cells in the file's order, without the columns at the `idle` positions."""
        *columns, numbers = cells.columns
        table = Table.of(self.names, [self.column(one) for one in columns], numbers.to_numpy(), self.source, idle)
        return table.take(np.argsort(table.numbers, kind="stable")) if (np.diff(table.numbers) < 0).any() else table

    def whole(self) -> Table:
        ((cells, _),) = self.stretches(None)
        table = self.table(cells)
        table.findings.extend(self.findings())
        return table


def numbered(columns: list[pa.Array | pa.ChunkedArray], numbers: Array) -> pa.Table:
    return pa.table([*columns, pa.array(numbers, pa.int64())], [str(position) for position in range(len(columns) + 1)])
