"""A sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from contextlib import suppress
from datetime import timedelta
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from pipeline.core.errors import InputError, suggest
from pipeline.logs.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_columns, check_size
from pipeline.logs.table import HEADER_SEARCH_ROWS, Column, Table, find_header


def read_workbook(path: Path, sheet: str | None, head_rows: int | None) -> Table:
    """Read the named sheet, or else the longest."""
    try:
        can_merge = True
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_size(archive)
                can_merge = "content.xml" not in archive.namelist()
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        if sheet is not None and sheet not in names:
            raise InputError(f"The workbook has no sheet {sheet!r}. {suggest(sheet, names)}", option="sheet")
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=can_merge) for name in ([sheet] if sheet else names)
        ]
        chosen = max(sheets, key=lambda candidate: candidate.height)
        check_columns(chosen.width)
        rows = chosen.to_python(skip_empty_area=False, nrows=head_rows)
    except (CalamineError, ValueError, RuntimeError) as error:
        raise InputError(f"The workbook is damaged or locked ({error}). Save it again, without a password.") from None
    for (top, left), (bottom, _) in chosen.merged_cell_ranges or ():  # Such as one case id beside all its events.
        for row in rows[top + 1 : bottom + 1] if rows and left < len(rows[0]) else ():
            row[left] = rows[top][left]
    header = find_header([[_text(cell) for cell in row] for row in rows[:HEADER_SEARCH_ROWS]])
    cells = [[_text(cell) for cell in column] for column in zip(*rows[header:], strict=True)]
    table = Table.of(
        [column[0] for column in cells],
        [Column.of(pa.array(column[1:], pa.string())) for column in cells],
        np.arange(header + 2, len(rows) + 1),
        {"format": "Excel", "sheet": chosen.name},
    )
    others = [other.name for other in sheets if other is not chosen and other.height]
    table.findings.add("other_sheets", len(others), f"Sheets not read beside {chosen.name!r}", others)
    return table


def sheet_names(path: Path) -> list[str]:
    """Return the sheets of a workbook that has been read; none if it is packed."""
    with suppress(CalamineError), path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file).sheet_names
    return []


def _check_size(archive: zipfile.ZipFile) -> None:
    check_size(sum(member.file_size for member in archive.infolist()), MAX_WORKBOOK_BYTES, "Unpacked, the workbook")
    for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        with archive.open(name) as sheet:
            corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
        width = reduce(lambda total, letter: total * 26 + letter - ord("@"), corner[1], 0) if corner else 0
        if corner and width * int(corner[2]) > MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet reaches to the cell {(corner[1] + corner[2]).decode()}, over the limit of "
                f"{MAX_SHEET_CELLS:,} cells. Delete its unused rows and columns, or save the log as CSV."
            )


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        return str(cell) if cell < timedelta(days=1) else str(cell.total_seconds())
    if not isinstance(cell, float):
        return str(cell)
    # An exponent keeps the point of a real number such as 1.234 from being read as a thousands separator.
    text = f"{cell:.0f}" if cell.is_integer() else repr(cell)
    return f"{text}e0" if text[-4:-3] == "." and "e" not in text and abs(cell) < 1000 else text
