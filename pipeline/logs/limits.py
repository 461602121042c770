"""The most that Casecast reads."""

from pipeline.core.errors import InputError

MAX_FILE_BYTES = 32 * 2**30
"""Of a file, and of what a gzip or zip file unpacks to."""
MAX_WHOLE_BYTES = 8 * 2**30
"""Of one that cannot be read in partitions."""
MAX_ADDED_EVENTS = 50_000_000
"""Of the cases in a later export that are new, changed or running, which are merged in memory."""
PARTITION_BYTES = 300 * 2**20
"""About what a partition's cells take, with the arrays that go with their rows."""
MAX_WORKBOOK_BYTES = 2 * 2**30
"""Of a workbook's unpacked contents, which are held in memory."""
MAX_PACKING_RATIO = 300
"""Logs pack 5 to 60 times. The ratio is checked only above `SMALL_FILE_BYTES`."""
SMALL_FILE_BYTES = 128 * 2**20
MAX_SHEET_CELLS = 100_000_000
"""From the first cell to the last one used, empty ones included."""
MAX_COLUMNS = 1_000
MAX_CASE_EVENTS = 100_000
MAX_NUMBER = 1e30
"""Systems write the largest float for 'none', and the models compute in float32."""


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(f"{what} is over the limit of {limit / 2**20:,.0f} MB. Export fewer columns or months.")


def check_whole(size: int, what: str) -> None:
    if size > MAX_WHOLE_BYTES:
        raise InputError(
            f"{what} is held in memory whole, and this one is over the limit of {MAX_WHOLE_BYTES / 2**20:,.0f} MB. "
            "Export fewer columns or months, or a CSV or Parquet file with one row an event."
        )


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"The file has more than {MAX_COLUMNS:,} columns, which is the limit. Export fewer of them.")
