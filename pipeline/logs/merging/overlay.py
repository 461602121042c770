"""Several logs of one process as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, ranges
from pipeline.core.event_log import EventLog
from pipeline.logs.assembly import stack


def overlay(logs: Sequence[EventLog]) -> EventLog:
    """Return the cases of all the logs, each as the last log that holds it has it, and the last log's schema."""
    filled = [log for log in logs if len(log.cases)] or [logs[-1]]
    if len(filled) == 1:
        return filled[0] if filled[0].schema == logs[-1].schema else replace(filled[0], schema=logs[-1].schema)
    cases = pd.concat([log.cases for log in filled], ignore_index=True)
    lengths = np.concatenate([np.diff(log.bounds) for log in filled])
    stops = np.cumsum(lengths)
    kept = cases["id"].drop_duplicates(keep="last").sort_values().index.to_numpy()
    rows = ranges((stops - lengths)[kept], stops[kept])
    case = np.repeat(np.arange(len(kept), dtype=np.int32), lengths[kept])
    return EventLog(
        events=_take([log.events for log in filled], rows).assign(case=case),
        attributes=_take([log.attributes for log in filled], rows),
        cases=cases.take(kept).reset_index(drop=True),
        schema=logs[-1].schema,
    )


def _take(tables: list[pd.DataFrame], rows: Array) -> pd.DataFrame:
    names = dict.fromkeys(name for table in tables for name in table.columns)
    return pd.DataFrame({name: stack(tables, name).array.take(rows) for name in names}, pd.RangeIndex(len(rows)))
