"""Adds the columns of a table with one row for each case to the table of events."""

from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from pipeline.core.errors import InputError, suggest
from pipeline.logs.columns.roles import named_like, rank_as_case
from pipeline.logs.options import ReadOptions
from pipeline.logs.table import Table, words


def find_case_sheet(events: Table, case_column: str, options: ReadOptions) -> Table | None:
    """Return the named sheet, or else one that lists most of the log's ids once each, under the same heading."""
    if options.case_sheet and options.case_sheet in events.other_sheets:
        return events.other_sheets[options.case_sheet]()
    if options.case_sheet and not options.settled:
        cause = (
            f"The file has no further sheet {options.case_sheet!r}. {suggest(options.case_sheet, events.other_sheets)}"
        )
        raise InputError(cause, option="case_sheet")
    ids = events[case_column].text().values
    for read in events.other_sheets.values() if options.case_sheet is None and not options.settled else ():
        with suppress(InputError):  # It holds no table.
            sheet = read()
            for name, column in sheet.columns.items():
                is_key = words(name) == words(case_column) or rank_as_case(name) < rank_as_case("")
                listed = pc.sum(pc.is_in(ids, column.text().values), min_count=0).as_py()
                if is_key and len(column.values) >= 0.95 * column.filled.sum() and listed > len(ids) / 2:
                    return sheet
    return None


def find_key(events: Table, case_column: str, cases: Table) -> str:
    """Return the case table's column that holds the log's ids, about once each."""
    ids = events[case_column].text()
    overlap = {
        name: pc.sum(pc.is_in(ids.values, column.text().values), min_count=0).as_py()
        for name, column in cases.columns.items()
    }
    named = [name for name in overlap if words(name) == words(case_column)] or named_like("case", overlap)
    key = max(named or overlap, key=lambda name: (overlap[name], len(cases[name].values)), default="")
    if not overlap.get(key):
        raise InputError(f"No column of the case table holds the ids in {case_column!r}. Is it the right file?")
    keys = cases[key].text()
    if keys.filled.sum() - len(keys.values) > len(cases) / 2:
        raise InputError(f"The case table has several rows for each {key!r}. Have the two files been swapped?")
    return key


def join_case_table(events: Table, case_column: str, cases: Table, key: str) -> Table:
    ids, keys = events[case_column].text(), cases[key].text()
    codes, first_rows = np.unique(keys.codes, return_index=True)
    row_of_key = np.append(first_rows[codes >= 0], -1)
    repeated = np.setdiff1d(np.flatnonzero(keys.filled), first_rows)
    row_of_id = row_of_key[pc.index_in(ids.values, keys.values).fill_null(-1).to_numpy()]

    notes = events.findings
    notes.extend(cases.findings)
    notes.add("repeated_case_rows", len(repeated), "Case table rows skipped as repeats", cases.quote(repeated, key))
    unlisted = (ids.values[int(code)].as_py() for code in np.flatnonzero(row_of_id < 0))
    notes.add("unlisted_cases", (row_of_id < 0).sum(), "Cases that the case table lacks", unlisted)
    unused = np.setdiff1d(row_of_key[:-1], row_of_id)
    notes.add("empty_cases", len(unused), "Case table rows left out for having no events", cases.quote(unused, key))
    rows = ids.spread(row_of_id, -1)
    added = {
        f"case:{name}" if name in events.columns else name: column.take(rows)
        for name, column in cases.columns.items()
        if name != key
    }
    return events.with_columns(added)
