"""Parquet, with its own types."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from pipeline.core.errors import InputError
from pipeline.logs import limits
from pipeline.logs.formats.rows import Rows, numbered
from pipeline.logs.table import Column

CELL_BYTES = 8
"""The least that a cell takes in memory, however well the file packs it."""
BATCH_CELLS = 200_000


class ParquetRows(Rows):
    def __init__(self, path: Path, head_rows: int | None) -> None:
        self._path, self._head_rows, self.source = path, head_rows, {"format": "Parquet"}
        with self._open() as file:
            names, self._count = file.schema_arrow.names, file.metadata.num_rows
            limits.check_columns(len(names))
            size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
            self.size = max(size, self._count * CELL_BYTES * len(names))
            limits.check_size(self.size, limits.MAX_FILE_BYTES, "Unpacked, the file")
            # Spark, Hive and Impala write INT96 times in UTC, without saying so.
            self._in_utc = {column.path for column in file.schema if column.physical_type == "INT96"}
        # pandas stores its own row numbers under such names.
        self._positions = [at for at, name in enumerate(names) if not re.fullmatch(r"__index_level_\d+__", name)]
        self.names = [names[at] for at in self._positions]

    def stretches(self, most_bytes: int | None) -> Generator[tuple[pa.Table, float], None, None]:
        with self._open() as file:
            batches: Iterable[pa.Table]
            if self._head_rows:
                batches = [next(file.iter_batches(self._head_rows), file.schema_arrow.empty_table())]
            elif most_bytes:
                batches = _gathered(file.iter_batches(BATCH_CELLS // len(file.schema), use_threads=False), most_bytes)
            else:
                batches = [file.read()]
            done = 0
            for batch in batches:
                columns = [
                    batch.column(at).cast(pa.timestamp("us", "UTC")) if name in self._in_utc else batch.column(at)
                    for at, name in zip(self._positions, self.names, strict=True)
                ]
                numbers, done = np.arange(done + 1, done + len(batch) + 1), done + len(batch)
                yield numbered(columns, numbers), done / max(self._count, 1)

    def column(self, cells: pa.ChunkedArray) -> Column:
        with _refusing_damage():
            return Column.from_series(pd.Series(pd.arrays.ArrowExtensionArray(cells)))

    @contextmanager
    def _open(self) -> Iterator[pyarrow.parquet.ParquetFile]:
        # In nanoseconds, the placeholder year 9999 would wrap round to 1816.
        settings = {"coerce_int96_timestamp_unit": "us", "pre_buffer": False, "buffer_size": 2**20}
        with _refusing_damage(), pyarrow.parquet.ParquetFile(self._path, **settings) as file:
            yield file


def _gathered(batches: Iterator[pa.RecordBatch], most_bytes: int) -> Iterator[pa.Table]:
    """The file does not say how large its texts are once they are repeated on every row."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        if (size := size + max(batch.nbytes, CELL_BYTES * batch.num_rows * batch.num_columns)) >= most_bytes:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError):
        raise InputError("The Parquet file is cut off or damaged. Export or download it again.") from None
