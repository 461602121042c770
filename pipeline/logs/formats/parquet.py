"""Parquet, with its own types."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from pipeline.core.errors import InputError
from pipeline.logs import limits
from pipeline.logs.table import Table


def read_parquet(path: Path, head_rows: int | None) -> Table:
    try:
        # In nanoseconds, the placeholder year 9999 would wrap round to 1816.
        with pyarrow.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
            limits.check_columns(len(file.schema_arrow))
            size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
            limits.check_size(max(size, file.metadata.num_rows * 8), limits.MAX_FILE_BYTES, "Unpacked, the file")
            cells = next(file.iter_batches(head_rows), file.schema_arrow.empty_table()) if head_rows else file.read()
            frame = cells.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
            # Spark, Hive and Impala write INT96 times in UTC, without saying so.
            for name in {column.path for column in file.schema if column.physical_type == "INT96"} & set(frame):
                frame[name] = frame[name].astype(pd.ArrowDtype(pa.timestamp("us", "UTC")))
            # pandas stores its own row numbers under such names.
            frame = frame.drop(columns=frame.filter(regex=r"^__index_level_\d+__$").columns)
            return Table.from_frame(frame, {"format": "Parquet"})
    except (pa.ArrowException, OSError, ValueError):
        raise InputError("The Parquet file is cut off or damaged. Export or download it again.") from None
