"""A quick look at the start of a file, for someone who is about to confirm how it is read."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.core.errors import InputError
from pipeline.logs.columns.roles import guess_roles
from pipeline.logs.columns.split_times import join_dates_and_times
from pipeline.logs.formats.files import read_table
from pipeline.logs.options import ReadOptions
from pipeline.logs.reading import GUESS, Reading, interpret, read_case_table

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
    reading: Reading | None
    """The start of the file as it is understood, before filters. Its counts and settled options are of that part."""
    problem: InputError | None
    """Why there is no reading. A `Question` carries the option to set and the choices."""


def preview(path: Path, options: ReadOptions = GUESS, *, case_table: Path | None = None) -> Preview:
    """Raises InputError only for a file that holds no table; anything that an option can mend is the `problem`."""
    table = read_table(Path(path), options, HEAD_BYTES)
    joined = join_dates_and_times(table, options)
    shown = range(min(SHOWN_ROWS, len(table)))
    rows = pd.DataFrame({name: [column.cell(row) for row in shown] for name, column in joined.columns.items()})
    roles: dict[str, str] = {}
    sheets = [table.source["sheet"], *table.other_sheets] if "sheet" in table.source else []
    try:
        roles = guess_roles(joined, options)[0] if len(table) else {}
        # The rows that a filter is meant to keep may all come later in the file.
        unfiltered = options.model_copy(update={"where": (), "started_from": None, "started_until": None})
        reading = interpret(table, unfiltered, read_case_table(case_table, options))
    except InputError as problem:
        return Preview(rows, roles, table.source, sheets, None, problem)
    return Preview(rows, roles, table.source, sheets, reading, None)
