"""A partitioned log as one table in the order of its cases, which DuckDB sorts on disk."""

import glob
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import pandas as pd

from pipeline.core.event_log import with_plain_text
from pipeline.logs.formats.writing import to_table
from pipeline.logs.partitions import Partitions

ROWS_AT_ONCE = 250_000
SORTING_MEMORY = "1GB"


def tables_in_order(partitions: Partitions) -> Iterator[pd.DataFrame]:
    """Yield `to_table` of the whole log, a batch at a time."""
    if len(partitions.numbers) == 1:
        yield from map(to_table, partitions)
        return
    import duckdb

    with_starts = any((log.starts != log.ends).any() for log in partitions.without_attributes())
    with TemporaryDirectory(prefix="casecast-") as folder:
        for number, log in enumerate(partitions):
            table = with_plain_text(to_table(log, with_starts=with_starts))
            # DuckDB takes names that differ only in case for the same.
            names, table = table.columns, table.set_axis([f"c{at}" for at in range(table.shape[1])], axis=1)
            table.assign(position=table.index).to_parquet(f"{folder}/{number}.parquet", index=False)
        settings = {"memory_limit": SORTING_MEMORY, "temp_directory": f"{folder}/sorting", "threads": "2"}
        with duckdb.connect(config={**settings, "autoinstall_known_extensions": False}) as database:
            query = "SELECT * EXCLUDE position FROM read_parquet(?, hive_partitioning = false) ORDER BY c0, position"
            for batch in database.sql(query, params=[f"{glob.escape(folder)}/*.parquet"]).to_arrow_reader(ROWS_AT_ONCE):
                yield batch.to_pandas().set_axis(names, axis=1)
