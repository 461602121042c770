"""A sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pipeline.core.errors import InputError, suggest
from pipeline.logs.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_columns, check_size
from pipeline.logs.table import HEADER_SEARCH_ROWS, Column, Table, cell_text, find_header

OPEN_DOCUMENT = "content.xml"
FAR_ROWS, FAR_COLUMNS, MAX_STRAY_CELLS = 1_000, 50, 100
"""So few cells beyond so many empty rows or columns were typed by accident."""
FILLED_CELL = rb'(?s)<c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>.*?</c>'
EMPTY_STRETCH = (
    rb'table:number-rows-repeated="\d{4,}"(?=[^>]*>\s*(?:<table:table-cell[^>]*/>\s*)*</table:table-row>)'
    rb'|table:number-columns-repeated="\d{3,}"(?=[^>]*/>)'
)


def read_workbook(path: Path, sheet: str | None, head_rows: int | None) -> Table:
    """Read the named sheet, or else the longest that is not hidden."""
    try:
        data, strays, is_excel = _without_far_cells(path)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in workbook.sheet_names:
            remedy = suggest(sheet, workbook.sheet_names)
            raise InputError(f"The workbook has no sheet {sheet!r}. {remedy}", option="sheet")
        load = partial(workbook.get_sheet_by_name, load_merged_cells=is_excel)
        shown = {name: load(name) for name in _shown_sheets(workbook)}
        chosen = (shown.get(sheet) or load(sheet)) if sheet else max(shown.values(), key=lambda one: one.height)
    except (CalamineError, ValueError, RuntimeError) as error:
        raise InputError(f"The workbook is damaged or locked ({error}). Save it again, without a password.") from None
    table = _table(chosen, is_excel, head_rows)
    table.findings.add("stray_cells", len(strays), "Cells left out for lying far from the table", strays)
    others = {name: partial(_table, one, is_excel) for name, one in shown.items() if one is not chosen and one.height}
    return replace(table, other_sheets=others)


def _shown_sheets(workbook: CalamineWorkbook) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return [sheet.name for sheet in [one for one in sheets if one.visible == SheetVisibleEnum.Visible] or sheets]


def _table(sheet: CalamineSheet, is_excel: bool, head_rows: int | None = None) -> Table:
    check_columns(sheet.width)
    rows = sheet.to_python(skip_empty_area=False, nrows=head_rows)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if is_excel else ():  # One id beside all its events.
        for row in rows[top + 1 : bottom + 1] if rows and left < len(rows[0]) else ():
            row[left] = rows[top][left]
    header = find_header([[cell_text(cell) for cell in row] for row in rows[:HEADER_SEARCH_ROWS]])
    cells = [[cell_text(cell) for cell in column] for column in zip(*rows[header:], strict=True)]
    return Table.of(
        [column[0] for column in cells],
        [Column.of(pa.array(column[1:], pa.string())) for column in cells],
        np.arange(header + 2, len(rows) + 1),
        {"format": "Excel" if is_excel else "OpenDocument", "sheet": sheet.name},
    )


def _without_far_cells(path: Path) -> tuple[bytes, list[str], bool]:
    """Return the workbook, the cells taken out of it, and whether it is Excel's.

    A sheet is loaded as a full grid, so one cell in the last row would take gigabytes.
    """
    if not zipfile.is_zipfile(path):
        return path.read_bytes(), [], True
    with zipfile.ZipFile(path) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES, "Unpacked, the workbook")
        changed, strays, is_excel = {}, [], OPEN_DOCUMENT not in archive.namelist()
        if not is_excel:
            changed[OPEN_DOCUMENT] = re.sub(EMPTY_STRETCH, b"", archive.read(OPEN_DOCUMENT))
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            if not _is_dense(archive, name) and (far := _far_cells(xml := archive.read(name))):
                changed[name] = reduce(lambda rest, cell: rest.replace(cell[0], b""), far, xml)
                strays += [(cell[1] + cell[2]).decode() for cell in far]
        if not changed:
            return path.read_bytes(), [], is_excel
        with zipfile.ZipFile(mended := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, changed.get(name) or archive.read(name))
    return mended.getvalue(), strays, is_excel


def _is_dense(archive: zipfile.ZipFile, name: str) -> bool:
    """Tell whether a sheet declares a grid of fewer cells than it has bytes. A filled cell takes about 30."""
    with archive.open(name) as sheet:
        corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
    return bool(corner and _column_number(corner[1]) * int(corner[2]) < archive.getinfo(name).file_size)


def _far_cells(xml: bytes) -> list[re.Match[bytes]]:
    cells = list(re.finditer(FILLED_CELL, xml))
    places = np.array([(int(cell[2]), _column_number(cell[1])) for cell in cells], np.int64).reshape(-1, 2)
    far = np.zeros(len(cells), bool)
    for numbers, gap in zip(places.T, (FAR_ROWS, FAR_COLUMNS), strict=True):
        used = np.unique(numbers)
        borders = used[:-1][np.diff(used) > gap]
        far |= next((numbers > last for last in borders if (numbers > last).sum() <= MAX_STRAY_CELLS), False)
    if (corner := places[~far].max(axis=0, initial=0)).prod() > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet reaches to row {corner[0]:,} and column {corner[1]:,}, over the limit of "
            f"{MAX_SHEET_CELLS:,} cells. Delete its unused rows and columns, or save the log as CSV."
        )
    return [cells[position] for position in np.flatnonzero(far)]


def _column_number(letters: bytes) -> int:
    return reduce(lambda total, letter: total * 26 + letter - ord("@"), letters, 0)
