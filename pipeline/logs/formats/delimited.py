"""CSV and its relatives, with the titles and ragged rows that people leave in them."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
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
from pipeline.logs.formats.rows import Rows, numbered
from pipeline.logs.formats.shifted_cells import mend_rows
from pipeline.logs.limits import check_columns
from pipeline.logs.options import NoEvents
from pipeline.logs.report import Findings
from pipeline.logs.table import DATE_LIKE, HEADER_SEARCH_ROWS, Column, Table, find_header

SEPARATORS = ",;\t|"
BLOCK_BYTES = 2**22
SAMPLE_ROWS = 2_000
ENCODING_BYTES = 2**24
MAX_RAGGED, MAX_ACCENTED = 200_000, 1_000_000
"""So many rows and values are held as Python's own text."""
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
GUARDED_FORMULA = r"^'([-+=@])"
"""Exports, ours too, put an apostrophe before text that a spreadsheet would run."""
NAME_ENCODING = "If it is text, give its {encoding}."
OPEN_QUOTE = 'opens a quote (") that is not closed, and so swallows the rows after it. Close or remove the quote.'


class DelimitedRows(Rows):
    def __init__(self, path: Path, given_encoding: str | None, head_bytes: int | None) -> None:
        self._path, self._is_head, self.size = path, bool(head_bytes), path.stat().st_size
        self._encoding = given_encoding or _detect_encoding(path, head_bytes)
        with self._refusing():
            encoding = codecs.lookup(self._encoding).name
            self._head, whole, self._ends_in_line_break = _read_head(path, encoding, head_bytes)
            separator = max(SEPARATORS, key=lambda separator: _regularity(_first_rows(self._head, separator)[0]))
            rows, last_lines = _first_rows(self._head, separator)
        header = find_header(rows)
        usual_width = Counter(len(row) for row in rows[header:] if row).most_common(1)[0][0]
        names = rows[header] + [""] * _unnamed_columns(rows[header], rows[header + 1 :], usual_width)
        check_columns(len(names))
        if len(names) < 2:
            raise InputError("The file has a single column. Separate its cells with commas, semicolons, tabs or bars.")
        if not any(map(any, rows[header + 1 :])) and whole and len(rows) < HEADER_SEARCH_ROWS:
            raise NoEvents("The file has a header but no rows. Export the log again.")

        self.names = [re.sub(GUARDED_FORMULA, r"\1", name) for name in names]
        self.source = {"format": "CSV", "encoding": encoding, "separator": separator}
        self._header, self._skipped, self._usual_width = header, last_lines[header], usual_width
        # Older encodings can only be guessed, and only a reader of the language can check the guess.
        self._is_guessed = not given_encoding and not encoding.startswith("utf")
        self._accented: dict[tuple[int, str], None] = {}
        self._faults: list[Findings] = []

    def stretches(self, most_bytes: int | None) -> Generator[tuple[pa.Table, float], None, None]:
        self._accented, self._faults = {}, []
        ragged: dict[int, str] = {}
        number, short_rows, width = self._skipped + 1, 0, len(self.names)
        with self._refusing():
            for cells, done, is_last in self._parse(most_bytes, ragged):
                numbers = np.arange(number, number + len(cells) + len(ragged))
                numbers = numbers[~np.isin(numbers, list(ragged))][: len(cells)]
                number = int(numbers.max(initial=number - 1)) + 1
                # The parser may be ahead of this stretch.
                split = self._split({at: ragged.pop(at) for at in list(ragged) if at < number or is_last})
                cells = numbered(cells.columns, numbers)
                if split:
                    padded = zip(*(row + [""] * width for row in split.values()), strict=False)
                    columns = [pa.array(column, cells.schema.types[0]) for column in islice(padded, width)]
                    cells = pa.concat_tables([cells, numbered(columns, np.array(list(split)))])
                # With several short rows, this file leaves off its empty last cells.
                short_rows += sum(len(row) > 2 for row in split.values())
                stops_short = is_last and not (self._ends_in_line_break or self._is_head) and short_rows <= 1
                if stops_short and any(len(row) < width and at >= number for at, row in list(split.items())[-1:]):
                    _check_last_row(self.table(cells))
                yield cells, done

    def column(self, cells: pa.ChunkedArray) -> Column:
        return _unguarded(Column.of(cells))

    def table(self, cells: pa.Table, idle: Collection[int] | None = None) -> Table:
        table, separator = super().table(cells, idle), self.source["separator"]
        _check_quotes(table, separator, len(self.names))
        columns = [pa.array(list(table.columns), pa.string()), *(column.values for column in table.columns.values())]
        for position, texts in enumerate(columns if self._is_guessed else ()):
            if len(self._accented) < MAX_ACCENTED:
                accented = texts.filter(pc.invert(pc.string_is_ascii(texts))).to_pylist()
                self._accented |= dict.fromkeys((position, text) for text in accented)
        return replace(table, decimal="." if separator == "," else None)

    def findings(self) -> Findings:
        found = Findings.joined(self._faults)
        message = f"Values read as {self._encoding} (if they look wrong, choose the encoding)"
        found.add("guessed_encoding", len(self._accented), message, (text for _, text in self._accented))
        return found

    def _parse(self, most_bytes: int | None, ragged: dict[int, str]) -> Iterator[tuple[pa.Table, float, bool]]:
        """Yield the rows as wide as the header, the share read, and whether they are the last. Others are `ragged`."""

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged[row.number] = row.text
            return "skip"

        keys, encoding = [str(position) for position in range(len(self.names))], self.source["encoding"]
        options = (
            pyarrow.csv.ReadOptions(
                use_threads=False,  # Threads would lose the numbers of ragged rows.
                block_size=BLOCK_BYTES,
                skip_rows=self._skipped,
                column_names=keys,
                encoding="utf8" if self._is_head or encoding == "utf-8-sig" else encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.source["separator"],
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string() if most_bytes else CODED_TEXT),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        if not most_bytes:
            with pa.BufferReader(self._head.encode()) if self._is_head else pa.OSFile(str(self._path)) as source:
                cells = pyarrow.csv.read_csv(source, *options)
            yield cells, 1, True
            return
        with pyarrow.csv.open_csv(pa.OSFile(str(self._path)), *options) as reader:
            batches: list[pa.RecordBatch] = []
            for blocks, batch in enumerate(reader):
                if len(batches) * BLOCK_BYTES >= most_bytes or (batches and len(ragged) > MAX_RAGGED):
                    yield pa.Table.from_batches(batches), min(1, blocks * BLOCK_BYTES / self.size), False
                    batches = []
                batches.append(batch)
            yield pa.Table.from_batches(batches, reader.schema), 1, True

    def _split(self, ragged: dict[int, str]) -> dict[int, list[str]]:
        """Return the cells of the rows that are short or can be mended, and note the others."""
        separator, width = self.source["separator"], len(self.names)
        split = {number: next(csv.reader([text], delimiter=separator), []) for number, text in ragged.items()}
        wide = {number: row for number, row in split.items() if _is_wide(row, width, self._usual_width)}
        sample = _first_rows(self._head, separator, SAMPLE_ROWS)[0][self._header + 1 :] if wide else []
        regular = [row for row in sample if not _is_wide(row, width, self._usual_width)]
        mended, found = mend_rows(wide, regular, width, separator), Findings()
        joined = [number for number, row in mended.items() if row != wide[number][: len(row)]]
        overlong = [number for number in wide if number not in mended]
        for kind, numbers, message in (
            ("mended_rows", joined, "Rows with an unquoted separator within a cell, mended"),
            ("overlong_rows", overlong, "Rows skipped for having more cells than the header"),
        ):
            found.add(kind, len(numbers), message, (f"row {number} ({ragged[number]})" for number in numbers))
        self._faults.append(found)
        return {number: row for number, row in (split | mended).items() if number in mended or number not in wide}

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        encoding = self._encoding
        try:
            yield
        except LookupError:
            raise InputError(f"{encoding!r} is not an encoding such as utf-8 or cp1252.", option="encoding") from None
        except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                cause = f"The file is not {encoding} text throughout."
                raise InputError(cause, NAME_ENCODING, option="encoding") from None
            raise InputError(f"The file is damaged, or a cell {OPEN_QUOTE}") from None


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


def _read_head(path: Path, encoding: str, head_bytes: int | None) -> tuple[str, bool, bool]:
    """Return the first lines, whether they are all, and whether the file ends in a line break."""
    with path.open("rb") as file:
        head = file.read(head_bytes or BLOCK_BYTES // 4).decode(encoding, "replace").lstrip("\ufeff")
        whole = not file.read(1)
        file.seek(max(0, path.stat().st_size - 4))
        ends_in_line_break = file.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
    if not whole:
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1] or head
    return head, whole, ends_in_line_break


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


def _check_last_row(table: Table) -> None:
    """Refuse a file that stops within a row. A footer is short too, but does not begin like the row above it."""
    if len(table) < 2 or not table.columns:
        return
    first = next(iter(table.columns.values()))
    last, above = (re.sub(r"\d+", "0", first.cell(row)) for row in (-1, -2))
    if last and (above.startswith(last) or first.codes[-1] in first.codes[:-1]):
        raise InputError(f"The file is cut off in the middle of row {table.numbers[-1]}. Export or download it again.")
