"""A file's rows on disk, in buckets by their case id, wherever in the file they stood."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import Array
from pipeline.logs.partitions import needing_space
from pipeline.logs.sampling import lots
from pipeline.logs.table import Column

BUCKETS = 256
"""The largest file has fewer partitions than that."""
ROW_BYTES = 60
"""What a row takes beside its cells while it is read."""


def buckets_of(ids: Column) -> Array:
    """Return each row's bucket. They follow the order in which cases are sampled, so a sample lies in the first few."""
    texts = ids.values.cast(pa.string())
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.utf8_normalize(texts, "NFC")  # Two spellings of an id must meet to be merged.
    buckets = ids.spread((lots(texts.to_pandas()) * BUCKETS).astype(np.uint8), 0)
    nameless = np.flatnonzero(~ids.filled)
    buckets[nameless] = nameless % BUCKETS
    return buckets


class Spill:
    """Each stretch of the file becomes an Arrow file, with a record batch for each bucket."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: list[Path] = []
        self._sizes = np.zeros(BUCKETS)

    def add(self, cells: pa.Table, buckets: Array) -> None:
        plain = [one.cast(one.type.value_type) if pa.types.is_dictionary(one.type) else one for one in cells.columns]
        order, counts = np.argsort(buckets, kind="stable"), np.bincount(buckets, minlength=BUCKETS)
        batch = pa.record_batch([one.combine_chunks().take(order) for one in plain], cells.column_names)
        self._sizes += counts * (batch.nbytes / max(len(batch), 1) + ROW_BYTES)
        self._files.append(self._folder / f"rows-{len(self._files)}")
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with needing_space(), pa.ipc.new_file(str(self._files[-1]), batch.schema, options=options) as file:
            for first, stop in pairwise([0, *np.cumsum(counts)]):
                file.write_batch(batch.slice(first, stop - first))

    def bucket_over(self, most_bytes: int) -> int | None:
        return int(self._sizes.argmax()) if self._sizes.max() > most_bytes else None

    def partitions(self, most_bytes: int) -> list[range]:
        """Return runs of buckets of about equal size, none of them empty."""
        before, total = np.cumsum(self._sizes) - self._sizes, self._sizes.sum()
        filled = np.flatnonzero(self._sizes)
        numbers = before[filled] * np.ceil(total / most_bytes) // total
        firsts = filled[np.flatnonzero(np.diff(numbers)) + 1]
        return [range(first, stop) for first, stop in pairwise([0, *firsts, BUCKETS])]

    def read(self, buckets: range) -> pa.Table:
        batches: list[pa.RecordBatch] = []
        for path in self._files:
            with pa.OSFile(str(path)) as source:
                file = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(use_threads=False))
                batches += map(file.get_batch, buckets)
        return pa.Table.from_batches(batches)

    def remove(self) -> None:
        for path in self._files:
            path.unlink()
