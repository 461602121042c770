"""A quick look at the start of a file, for someone who is about to confirm how it is read."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from pipeline.core.errors import InputError
from pipeline.logs.columns.roles import guess_roles
from pipeline.logs.formats.files import read_table
from pipeline.logs.options import ReadOptions
from pipeline.logs.reading import GUESS, Reading, interpret, prepare, read_case_table
from pipeline.logs.shapes import milestones
from pipeline.logs.shapes.change_columns import MAX_FIELDS
from pipeline.logs.table import Table

HEAD_BYTES = 2**23
SHOWN_ROWS = 20


@dataclass(frozen=True, eq=False)
class Preview:
    rows: pd.DataFrame
    """The first rows, as text, under the names that options refer to."""
    roles: dict[str, str]
    """From role to column, as far as they are given or can be guessed."""
    source: dict[str, str]
    sheets: list[str]
    object_types: list[str]
    options: ReadOptions
    """With the shape, and as much else as could be settled."""
    dates: list[str] = field(default_factory=list)
    """The columns that hold times."""
    fields: list[str] = field(default_factory=list)
    """Of a change history, the commonest first."""
    reading: Reading | None = None
    """The start of the file as it is understood, before filters. Its counts and settled options are of that part."""
    problem: InputError | None = None
    """Why there is no reading. A `Question` carries the option to set and the choices."""


def preview(path: Path, options: ReadOptions = GUESS, *, case_table: Path | None = None) -> Preview:
    """Raises InputError only for a file that holds no table; anything that an option can mend is the `problem`."""
    table = read_table(Path(path), options, HEAD_BYTES)
    sheets = [table.source["sheet"], *table.other_sheets] if "sheet" in table.source else []
    seen = Preview(_first_rows(table), {}, table.source, sheets, [], options)
    # The rows that a filter is meant to keep may all come later in the file.
    unfiltered = options.changed(where=(), started_from=None, started_until=None)
    try:
        prepared, shaped = prepare(table, unfiltered)
        made_up = [milestones.ACTIVITY, milestones.TIME] if shaped.shape == "cases" else []
        seen = replace(
            seen,
            rows=_first_rows(prepared).drop(columns=made_up, errors="ignore"),
            object_types=list(prepared.objects),
            options=shaped,
        )
        seen = replace(seen, roles=guess_roles(prepared, shaped)[0], dates=milestones.date_columns(prepared))
        if shaped.field:
            seen = replace(seen, fields=prepared[shaped.field].counts().index[:MAX_FIELDS].tolist())
        reading = interpret(table, unfiltered, read_case_table(case_table, options))
    except InputError as problem:
        return replace(seen, problem=problem)
    return replace(seen, roles=reading.report.columns, options=reading.options, reading=reading)


def _first_rows(table: Table) -> pd.DataFrame:
    shown = range(min(SHOWN_ROWS, len(table)))
    return pd.DataFrame({name: [column.cell(row) for row in shown] for name, column in table.columns.items()})
