"""Tables out: every export goes through `write_table`."""

import codecs
import datetime
import gzip
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog, with_plain_text
from pipeline.logs.table import distinct_names

EXCEL_ROWS = 1_048_575
FORMULA = r"^\s*[-+=@]|^[\t\r]"
NUMBER = r"^[-+]\d+(\.\d+)?$"


def to_table(log: EventLog) -> pd.DataFrame:
    """Return the log as it was understood. An activity in progress has a start and no timestamp."""
    columns = {
        "case_id": pd.Categorical.from_codes(log.case_of, log.cases["id"]),
        "activity": log.events["activity"],
        "timestamp": log.events["end"],
    }
    if log.schema.start or (log.starts != log.ends).any():
        columns["start_timestamp"] = log.events["start"]
    table = pd.concat([pd.DataFrame(columns), log.attributes], axis=1)
    return table.set_axis(distinct_names(table.columns), axis=1)


def write_table(frame: pd.DataFrame, path: Path, timezone: str = "UTC") -> None:
    """Write .csv, .csv.gz, .parquet or .xlsx, whole or not at all. Times name their zone, and no text is a formula."""
    path = Path(path)
    write, local = writer_for(path), frame.copy(deep=False)
    for position in np.flatnonzero([kind.kind == "M" for kind in frame.dtypes]):
        local.isetitem(position, pd.to_datetime(frame.iloc[:, position], utc=True).dt.tz_convert(timezone))
    write_whole(path, lambda file: write(local, file))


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


def writer_for(path: Path) -> Callable[[pd.DataFrame, IO[bytes]], None]:
    """Return what writes this kind of file. Call it early to refuse a wrong name before long work."""
    writers = {".csv": _write_csv, ".csv.gz": _write_gzip, ".parquet": _write_parquet, ".xlsx": _write_xlsx}
    for ending, write in writers.items():
        if path.name.lower().endswith(ending):
            return write
    raise InputError(f"Cannot tell the format of {path.name!r}. End its name with one of {', '.join(writers)}.")


def _write_parquet(frame: pd.DataFrame, file: IO[bytes]) -> None:
    with_plain_text(frame).to_parquet(file, index=False)


def _write_gzip(frame: pd.DataFrame, file: IO[bytes]) -> None:
    with gzip.GzipFile(filename="", mode="wb", compresslevel=3, fileobj=file, mtime=0) as packed:
        _write_csv(frame, packed)  # type: ignore[arg-type]


def _write_csv(frame: pd.DataFrame, file: IO[bytes]) -> None:
    names = _guarded(pa.array(map(str, frame.columns), pa.string())).to_pylist()
    columns = [_csv_cells(values) for _, values in frame.items()]
    texts = [pa.array(names, pa.string()), *(one.dictionary for one in columns if pa.types.is_dictionary(one.type))]
    if not pc.all(pc.string_is_ascii(pa.chunked_array(texts)), min_count=0).as_py():
        file.write(codecs.BOM_UTF8)  # Without it, Excel garbles accents.
    pyarrow.csv.write_csv(pa.table(columns, names), file)


def _csv_cells(values: pd.Series) -> pa.Array:
    if pd.api.types.is_datetime64_any_dtype(values):
        return _iso_times(values)
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    codes, distinct = pd.factorize(values)
    text = _guarded(pa.array(distinct.astype("str").tolist(), pa.string()))
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), text)


def _iso_times(values: pd.Series) -> pa.Array:
    """Return 2024-03-31T09:00:00+02:00, with only as many decimals as some time needs."""
    local = values.dt.tz_localize(None)
    times = pa.array(local.dt.as_unit("us"))
    rounded = (times.cast(pa.timestamp(unit), safe=False) for unit in ("s", "ms", "us"))
    text = next(coarse for coarse in rounded if coarse.cast(times.type) == times).cast(pa.string())
    codes, offsets = pd.factorize(local - values.dt.tz_convert(None))
    labels = pa.array([datetime.timezone(offset).tzname(None)[3:] or "Z" for offset in offsets], pa.string())
    zones = labels.take(pa.array(codes, mask=codes < 0))
    return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), zones, "")


def _guarded(text: pa.Array) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    risky = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _write_xlsx(frame: pd.DataFrame, file: IO[bytes]) -> None:
    import xlsxwriter

    if len(frame) > EXCEL_ROWS:
        raise InputError(f"A sheet holds {EXCEL_ROWS:,} rows, and there are {len(frame):,}. Write .csv or .parquet.")
    settings = {"constant_memory": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(file, settings) as workbook:
        sheet, bold = workbook.add_worksheet(), workbook.add_format({"bold": True})
        columns = []
        for position, (name, values) in enumerate(frame.items()):
            if pd.api.types.is_datetime64_any_dtype(values):
                # Excel's times have no zone, so each cell shows it.
                shown = workbook.add_format({"num_format": f'yyyy-mm-dd hh:mm:ss "{values.dt.tz}"'})
                write, values = partial(sheet.write_datetime, cell_format=shown), values.dt.tz_localize(None)
            elif pd.api.types.is_numeric_dtype(values):
                write = sheet.write_boolean if pd.api.types.is_bool_dtype(values) else sheet.write_number
            else:
                write, values = sheet.write_string, values.astype("str")
            columns.append((write, values.tolist(), values.notna().tolist()))
            sheet.write_string(0, position, str(name), bold)
            sheet.set_column(
                position, position, min(40, max(36 if values.dtype.kind == "M" else 20, len(str(name)) + 4))
            )
        for row in range(len(frame)):
            for position, (write, cells, filled) in enumerate(columns):
                if filled[row]:
                    write(row + 1, position, cells[row])
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(frame), max(0, len(columns) - 1))
