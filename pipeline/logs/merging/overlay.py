"""Several logs of one process as one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.core.arrays import ranges
from pipeline.core.event_log import EventLog


def overlay(logs: Sequence[EventLog]) -> EventLog:
    """Return the cases of all the logs, each as the last log that holds it has it."""
    filled = [log for log in logs if len(log.cases)] or [logs[-1]]
    if len(filled) == 1:
        return filled[0]
    cases = pd.concat([log.cases for log in filled], ignore_index=True)
    lengths = np.concatenate([np.diff(log.bounds) for log in filled])
    stops = np.cumsum(lengths)
    kept = cases["id"].drop_duplicates(keep="last").sort_values().index.to_numpy()
    rows = ranges((stops - lengths)[kept], stops[kept])
    case = np.repeat(np.arange(len(kept), dtype=np.int32), lengths[kept])
    return EventLog(
        events=_stack([log.events for log in filled], rows).assign(case=case),
        attributes=_stack([log.attributes for log in filled], rows),
        cases=cases.take(kept).reset_index(drop=True),
        schema=filled[-1].schema,
    )


def _stack(tables: list[pd.DataFrame], rows: np.ndarray) -> pd.DataFrame:
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        present = [table[name] for table in tables if name in table]
        # A column without values may have lost its type on disk.
        dtype = next((column for column in present if column.notna().any()), present[0]).dtype
        if isinstance(dtype, pd.CategoricalDtype):
            values = {value for column in present for value in column.astype("category").cat.categories}
            dtype = pd.CategoricalDtype(pd.Index(sorted(values), dtype="str"))
        pieces = [
            table[name].astype(dtype) if name in table else pd.Series(None, table.index, dtype) for table in tables
        ]
        columns[name] = pd.concat(pieces, ignore_index=True).array.take(rows)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)))
