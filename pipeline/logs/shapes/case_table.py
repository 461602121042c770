"""Adds the columns of a table with one row for each case to the table of events."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from pipeline.core.errors import InputError
from pipeline.logs.columns.roles import named_like_case
from pipeline.logs.table import Table, words


def join_case_table(events: Table, case_column: str, cases: Table) -> Table:
    ids = events[case_column].text()
    overlap = {
        name: pc.sum(pc.is_in(ids.values, column.text().values), min_count=0).as_py()
        for name, column in cases.columns.items()
    }
    named = [name for name in overlap if words(name) == words(case_column)] or named_like_case(overlap)
    key = max(named or overlap, key=lambda name: (overlap[name], len(cases[name].values)), default="")
    if not overlap.get(key):
        raise InputError(f"No column of the case table holds the ids in {case_column!r}. Is it the right file?")
    keys = cases[key].text()
    codes, first_rows = np.unique(keys.codes, return_index=True)
    row_of_key = np.append(first_rows[codes >= 0], -1)
    repeated = np.setdiff1d(np.flatnonzero(keys.filled), first_rows)
    if len(repeated) > len(cases) / 2:
        raise InputError(f"The case table has several rows for each {key!r}. Have the two files been swapped?")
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
    return replace(events, columns=events.columns | added)
