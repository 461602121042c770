"""Tables out: every export goes through `write_table`."""

import codecs
import datetime
import gzip
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from pipeline.core.arrays import Array, to_micros
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog, with_plain_text
from pipeline.logs.formats.batches import Batches
from pipeline.logs.table import distinct_names

EXCEL_ROWS = 1_048_575
TIME_UNITS = {0: "s", 3: "ms", 6: "us"}
FORMULA = r"^\s*[-+=@]|^[\t\r]"
NUMBER = r"^[-+]\d+(\.\d+)?$"


Tables: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]
"""A table, or its rows in one or more batches with the same columns."""


def to_table(log: EventLog, *, with_starts: bool = False) -> pd.DataFrame:
    """Return the log as it was understood. An activity in progress has a start and no timestamp."""
    columns = {
        "case_id": pd.Categorical.from_codes(log.case_of, log.cases["id"]),
        "activity": log.events["activity"],
        "timestamp": log.events["end"],
    }
    if with_starts or log.schema.start or (log.starts != log.ends).any():
        columns["start_timestamp"] = log.events["start"]
    table = pd.concat([pd.DataFrame(columns), log.attributes], axis=1)
    return table.set_axis(distinct_names(table.columns), axis=1)


def write_table(table: Tables, path: Path, timezone: str = "UTC") -> None:
    """Write .csv, .csv.gz, .parquet or .xlsx, whole or not at all. Times name their zone, and no text is a formula."""
    write_whole(path := Path(path), partial(write_into, table, path.name, timezone))


def write_into(table: Tables, name: str, timezone: str, file: IO[bytes]) -> None:
    """Write the format that the name tells, with one batch in memory at a time."""
    write, frames = writer_for(Path(name)), [table] if isinstance(table, pd.DataFrame) else table
    with Batches(_in_zone(frame, timezone) for frame in frames) as batches:
        write(batches, file)


def _in_zone(frame: pd.DataFrame, timezone: str) -> pd.DataFrame:
    local = frame.copy(deep=False)
    for position in np.flatnonzero([kind.kind == "M" for kind in frame.dtypes]):
        local.isetitem(position, pd.to_datetime(frame.iloc[:, position], utc=True).dt.tz_convert(timezone))
    return local


def write_whole(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Write a file whole or not at all."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            write(file)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def writer_for(path: Path) -> Callable[[Batches, IO[bytes]], None]:
    """Return what writes this kind of file. Call it early to refuse a wrong name before long work."""
    writers = {".csv": _write_csv, ".csv.gz": _write_gzip, ".parquet": _write_parquet, ".xlsx": _write_xlsx}
    for ending, write in writers.items():
        if path.name.lower().endswith(ending):
            return write
    raise InputError(f"Cannot tell the format of {path.name!r}. End its name with one of {', '.join(writers)}.")


def _write_parquet(batches: Batches, file: IO[bytes]) -> None:
    def arrow(frame: pd.DataFrame) -> pa.Table:
        return pa.Table.from_pandas(with_plain_text(frame), preserve_index=False)

    # A column that is empty in one batch may have no type there.
    schemas = [arrow(frame).schema for frame in batches] if len(batches) > 1 else []
    tables = map(arrow, batches)
    first = next(tables)
    schema = pa.unify_schemas([first.schema, *schemas], promote_options="permissive")
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _write_gzip(batches: Batches, file: IO[bytes]) -> None:
    with gzip.GzipFile(filename="", mode="wb", compresslevel=3, fileobj=file, mtime=0) as packed:
        _write_csv(batches, packed)  # type: ignore[arg-type]


def _write_csv(batches: Batches, file: IO[bytes]) -> None:
    is_ascii, decimals = True, defaultdict[int, int](int)
    for frame in batches:
        is_ascii &= "".join(map(str, frame.columns)).isascii()
        for position, (_, values) in enumerate(frame.items()):
            if pd.api.types.is_datetime64_any_dtype(values):
                decimals[position] = max(decimals[position], _decimals(values))
            elif is_ascii and not pd.api.types.is_numeric_dtype(values):
                is_ascii = pc.all(pc.string_is_ascii(_distinct_texts(values)[1]), min_count=0).as_py()
    if not is_ascii:
        file.write(codecs.BOM_UTF8)  # Without it, Excel garbles accents.
    for number, frame in enumerate(batches):
        names = _guarded(pa.array(map(str, frame.columns), pa.string())).to_pylist()
        columns = [_csv_cells(values, decimals[position]) for position, (_, values) in enumerate(frame.items())]
        pyarrow.csv.write_csv(pa.table(columns, names), file, pyarrow.csv.WriteOptions(include_header=not number))


def _csv_cells(values: pd.Series, decimals: int) -> pa.Array:
    if pd.api.types.is_datetime64_any_dtype(values):
        return _iso_times(values, decimals)
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    codes, text = _distinct_texts(values)
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), _guarded(text))


def _distinct_texts(values: pd.Series) -> tuple[Array, pa.Array]:
    codes, distinct = pd.factorize(values)
    return codes, pa.array(distinct.astype("str").tolist(), pa.string())


def _decimals(times: pd.Series) -> int:
    """Return how many decimals of a second some time needs."""
    micros = to_micros(times.dropna())
    return next(decimals for decimals in TIME_UNITS if not (micros % 10 ** (6 - decimals)).any())


def _iso_times(values: pd.Series, decimals: int) -> pa.Array:
    """Return 2024-03-31T09:00:00+02:00."""
    local = values.dt.tz_localize(None)
    text = pa.array(local.dt.as_unit("us")).cast(pa.timestamp(TIME_UNITS[decimals])).cast(pa.string())
    codes, offsets = pd.factorize(local - values.dt.tz_convert(None))
    labels = pa.array([datetime.timezone(offset).tzname(None)[3:] or "Z" for offset in offsets], pa.string())
    zones = labels.take(pa.array(codes, mask=codes < 0))
    return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), zones, "")


def _guarded(text: pa.Array) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    risky = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _write_xlsx(batches: Batches, file: IO[bytes]) -> None:
    import xlsxwriter

    if batches.rows > EXCEL_ROWS:
        raise InputError(f"A sheet holds {EXCEL_ROWS:,} rows, and there are {batches.rows:,}. Write .csv or .parquet.")
    settings = {"constant_memory": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(file, settings) as workbook:
        sheet, bold, above = workbook.add_worksheet(), workbook.add_format({"bold": True}), 1
        for frame in batches:
            columns = [_sheet_cells(workbook, sheet, values) for _, values in frame.items()]
            for position, (name, values) in enumerate(frame.items() if above == 1 else ()):
                sheet.write_string(0, position, str(name), bold)
                width = min(40, max(36 if values.dtype.kind == "M" else 20, len(str(name)) + 4))
                sheet.set_column(position, position, width)
            for row in range(len(frame)):
                for position, (write, cells, filled) in enumerate(columns):
                    if filled[row]:
                        write(above + row, position, cells[row])
            above += len(frame)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, batches.rows, max(0, len(columns) - 1))


def _sheet_cells(workbook: Any, sheet: Any, values: pd.Series) -> tuple[Callable[..., object], list[Any], list[bool]]:
    """Return what writes a column's cells, the cells, and which are filled."""
    if pd.api.types.is_datetime64_any_dtype(values):
        # Excel's times have no zone, so each cell shows it.
        shown = workbook.add_format({"num_format": f'yyyy-mm-dd hh:mm:ss "{values.dt.tz}"'})
        write, values = partial(sheet.write_datetime, cell_format=shown), values.dt.tz_localize(None)
    elif pd.api.types.is_numeric_dtype(values):
        write = sheet.write_boolean if pd.api.types.is_bool_dtype(values) else sheet.write_number
    else:
        write, values = sheet.write_string, values.astype("str")
    return write, values.tolist(), values.notna().tolist()
