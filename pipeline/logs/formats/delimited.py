"""CSV and its relatives, with the titles and ragged rows that people leave in them."""

import codecs
import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import filterfalse, islice
from operator import methodcaller
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.core.errors import InputError
from pipeline.logs.formats.shifted_cells import mend_rows
from pipeline.logs.limits import check_columns
from pipeline.logs.options import NoEvents
from pipeline.logs.table import DATE_LIKE, HEADER_SEARCH_ROWS, Column, Table, find_header

SEPARATORS = ",;\t|"
BLOCK_BYTES = 2**22
SAMPLE_ROWS = 2_000
ENCODING_BYTES = 2**24
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
GUARDED_FORMULA = r"^'([-+=@])"
"""Exports, ours too, put an apostrophe before text that a spreadsheet would run."""
NAME_ENCODING = "If it is text, give its {encoding}."
OPEN_QUOTE = 'opens a quote (") that is not closed, and so swallows the rows after it. Close or remove the quote.'


def read_delimited(path: Path, given_encoding: str | None, head_bytes: int | None) -> Table:
    encoding = given_encoding or _detect_encoding(path, head_bytes)
    try:
        table = _read(path, codecs.lookup(encoding).name, head_bytes)
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding such as utf-8 or cp1252.", option="encoding") from None
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(f"The file is not {encoding} text throughout.", NAME_ENCODING, option="encoding") from None
        raise InputError(f"The file is damaged, or a cell {OPEN_QUOTE}") from None
    if not given_encoding and not table.source["encoding"].startswith("utf"):
        # Older encodings can only be guessed, and only a reader of the language can check the guess.
        texts = pa.chunked_array(
            [list(table.columns), *(column.values for column in table.columns.values())], pa.string()
        )
        accented = texts.filter(pc.invert(pc.string_is_ascii(texts)))
        message = f"Values read as {encoding} (if they look wrong, choose the encoding)"
        table.findings.add("guessed_encoding", len(accented), message, (text.as_py() for text in accented))
    return table


def _detect_encoding(path: Path, head_bytes: int | None) -> str:
    with path.open("rb") as file:
        head = file.read(head_bytes or ENCODING_BYTES)
    # ASCII lines would drown the few letters that tell encodings apart. UTF-16 has a NUL in its first letters.
    is_ascii = methodcaller("isascii")
    telling = (
        head if 0 in head[:4] else b"".join(filterfalse(is_ascii, head.splitlines(keepends=True))).replace(b"\0", b"")
    )
    if found := chardet.detect(telling, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)["encoding"]:
        return found
    raise InputError("This is not a CSV, Excel, Parquet or XES file.", NAME_ENCODING, option="encoding")


def _read(path: Path, encoding: str, head_bytes: int | None) -> Table:
    with path.open("rb") as file:
        head = file.read(head_bytes or BLOCK_BYTES // 4).decode(encoding, "replace").lstrip("\ufeff")
        whole = not file.read(1)
        file.seek(max(0, path.stat().st_size - 4))
        ends_in_line_break = file.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
    if not whole:
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1] or head
    separator = max(SEPARATORS, key=lambda separator: _regularity(_first_rows(head, separator)[0]))
    rows, last_lines = _first_rows(head, separator)
    header = find_header(rows)
    usual_width = Counter(len(row) for row in rows[header:] if row).most_common(1)[0][0]
    names = rows[header] + [""] * _unnamed_columns(rows[header], rows[header + 1 :], usual_width)
    check_columns(len(names))
    if len(names) < 2:
        raise InputError("The file has a single column. Separate its cells with commas, semicolons, tabs or bars.")
    if not any(map(any, rows[header + 1 :])) and whole and len(rows) < HEADER_SEARCH_ROWS:
        raise NoEvents("The file has a header but no rows. Export the log again.")

    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    keys = [str(position) for position in range(len(names))]
    skipped = last_lines[header]
    with pa.BufferReader(head.encode()) if head_bytes else pa.OSFile(str(path)) as source:
        cells = pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(
                use_threads=False,  # Threads would lose the numbers of ragged rows.
                block_size=BLOCK_BYTES,
                skip_rows=skipped,
                column_names=keys,
                encoding="utf8" if head_bytes or encoding == "utf-8-sig" else encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, CODED_TEXT), null_values=[""], strings_can_be_null=True
            ),
        )
    numbers = np.arange(skipped + 1, skipped + 1 + len(cells) + len(ragged))
    split = {number: next(csv.reader([text], delimiter=separator), []) for number, text in ragged.items()}
    wide = {number: row for number, row in split.items() if _is_wide(row, len(names), usual_width)}
    sample = _first_rows(head, separator, SAMPLE_ROWS)[0][header + 1 :] if wide else []
    mended = mend_rows(
        wide, [row for row in sample if not _is_wide(row, len(names), usual_width)], len(names), separator
    )
    split, overlong = split | mended, [number for number in wide if number not in mended]
    if ragged:
        padded = (row + [""] * len(names) for row in split.values())
        whole_rows = [pa.array(column, CODED_TEXT) for column in islice(zip(*padded, strict=False), len(names))]
        cells = pa.concat_tables([cells, pa.table(whole_rows, keys)])
        numbers = np.concatenate([numbers[~np.isin(numbers, list(ragged))], list(ragged)])
    source_facts = {"format": "CSV", "encoding": encoding, "separator": separator}
    names = [re.sub(GUARDED_FORMULA, r"\1", name) for name in names]
    table = Table.of(names, [_unguarded(Column.of(column)) for column in cells.columns], numbers, source_facts)
    if ragged:
        order = np.argsort(numbers, kind="stable")
        table = table.take(order[~np.isin(numbers[order], overlong)])
    _check_quotes(table, separator, len(names))
    if not (ends_in_line_break or head_bytes):
        _check_last_row(table, split, len(names))
    joined = [f"row {number} ({ragged[number]})" for number, row in mended.items() if row != wide[number][: len(row)]]
    table.findings.add("mended_rows", len(joined), "Rows with an unquoted separator within a cell, mended", joined)
    examples = (f"row {number} ({ragged[number]})" for number in overlong)
    table.findings.add("overlong_rows", len(overlong), "Rows skipped for having more cells than the header", examples)
    return replace(table, decimal="." if separator == "," else None)


def _unnamed_columns(header: list[str], rows: list[list[str]], usual_width: int) -> int:
    """Return how many last columns lack a name. If some rows do fit the header, the wider ones are shifted."""
    if any(len(row) == len(header) and row[-1] and row != header for row in rows):
        return 0
    return (usual_width - len(header)) * any(row[-1] for row in rows if len(row) == usual_width)


def _is_wide(row: list[str], width: int, usual_width: int) -> bool:
    return len(row) > max(width, usual_width) or any(map(str.strip, row[width:]))


def _unguarded(column: Column) -> Column:
    return column.rewritten(GUARDED_FORMULA, r"\1") if pc.any(pc.starts_with(column.values, "'")).as_py() else column


def _first_rows(text: str, separator: str, count: int = HEADER_SEARCH_ROWS) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(text[: csv.field_size_limit()], newline=""), delimiter=separator)
    found = [(row, reader.line_num) for row in islice(reader, count)]
    return [row for row, _ in found], [line for _, line in found]


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """Score a separator by the rows that it gives one width. csv.Sniffer gives up on titles and footers."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count * min(width, 3), width) for width, count in widths.items()), default=(0, 0))


def _check_quotes(table: Table, separator: str, width: int) -> None:
    for name, column in table.columns.items():
        for code in pc.indices_nonzero(pc.match_substring_regex(column.values, r"[\r\n]")).to_pylist():
            lines = column.values[code].as_py().splitlines()[1:]
            swallowed = [line for line in lines if line.count(separator) == width - 1 and re.search(DATE_LIKE, line)]
            if swallowed and len(swallowed) >= len(lines) - 1:
                raise InputError(f"{name!r} in row {table.numbers[np.argmax(column.codes == code)]} {OPEN_QUOTE}")


def _check_last_row(table: Table, ragged: dict[int, list[str]], width: int) -> None:
    """Refuse a file that stops within a row. A footer is short too, but does not begin like the row above it."""
    if len(table) < 2 or not table.columns or len(ragged.get(table.numbers[-1], [""] * width)) >= width:
        return
    if sum(len(row) > 2 for row in ragged.values()) > 1:
        return  # This file leaves off its empty last cells.
    first = next(iter(table.columns.values()))
    last, above = (re.sub(r"\d+", "0", first.cell(row)) for row in (-1, -2))
    if last and (above.startswith(last) or first.codes[-1] in first.codes[:-1]):
        raise InputError(f"The file is cut off in the middle of row {table.numbers[-1]}. Export or download it again.")
