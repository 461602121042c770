"""A table that is read the same way whether it is in memory or in a Parquet file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.dataset


@dataclass(frozen=True, eq=False)
class Table:
    source: pa.Table | Path

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        return cls(pa.Table.from_pandas(frame, preserve_index=False))

    @cached_property
    def dataset(self) -> pyarrow.dataset.Dataset:
        return pyarrow.dataset.dataset(self.source)

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        return len(self.source) if isinstance(self.source, pa.Table) else self.dataset.count_rows()

    def arrow(self, columns: list[str] | None = None) -> pa.Table:
        """A dataset would start a scan, which takes a millisecond or two even in memory."""
        if isinstance(self.source, pa.Table):
            return self.source if columns is None else self.source.select(columns)
        return self.dataset.to_table(columns)

    def take(self, rows: Any) -> pa.Table:
        return (self.source if isinstance(self.source, pa.Table) else self.dataset).take(rows)

    def read(self, columns: list[str] | None = None, **wanted: Sequence[Any] | None) -> pd.DataFrame:
        """Return the rows in which each named column has one of the wanted values; None wants any."""
        condition = pyarrow.dataset.scalar(True)
        for name, values in wanted.items():
            if values is not None:
                condition &= pyarrow.dataset.field(name).isin(pa.array(values, self.dataset.schema.field(name).type))
        return self.dataset.to_table(columns, condition).to_pandas()
