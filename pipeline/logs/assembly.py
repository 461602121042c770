"""Puts activity executions in the order, and the tables, of an EventLog."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from pipeline.core.arrays import NEVER, Array, to_times
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog, Schema
from pipeline.logs.limits import MAX_CASE_EVENTS


def event_order(case: Array, starts: Array, ends: Array, ties: Array | None = None) -> Array:
    """Return the rows by case and completion, with those in progress last, by start. Other ties keep their order."""
    when = np.where(ends < NEVER, ends, NEVER // 2 + starts)
    order = np.argsort(case, kind="stable") if ties is None else np.lexsort((ties, case))
    # Most exports are in time order within each case already.
    if ((np.diff(when[order]) < 0) & (np.diff(case[order]) == 0)).any():
        order = order[np.lexsort((when[order], case[order]))]
    return order


def assemble(
    case: pd.Categorical, activity: pd.Categorical, starts: Array, ends: Array, attributes: pd.DataFrame, schema: Schema
) -> EventLog:
    """Return the log of rows in `event_order`, with no case finished. The ids are sorted, and all in use."""
    position = case.codes.astype(np.int32)
    bounds = np.searchsorted(position, np.arange(len(case.categories) + 1))
    if (lengths := np.diff(bounds)).max() > MAX_CASE_EVENTS:
        raise InputError(
            f"The case {case.categories[lengths.argmax()]!r} has {lengths.max():,} events, over the limit of "
            f"{MAX_CASE_EVENTS:,}. Is {schema.case!r} the case id?",
            "Name the right column with {case}.",
            option="case",
        )
    events = {"case": position, "activity": activity, "start": to_times(starts), "end": to_times(ends)}
    cases = {
        "id": case.categories,
        "start": to_times(np.minimum.reduceat(starts, bounds[:-1])),
        "end": to_times(np.full(len(lengths), NEVER)),
    }
    return EventLog(pd.DataFrame(events, copy=False), attributes, pd.DataFrame(cases), schema)


def stack(tables: Sequence[pd.DataFrame], name: Hashable) -> pd.Series:
    """Return one column of all the tables. Where it is absent or empty, and may have lost its type, it is missing."""
    present = [table[name] for table in tables if name in table]
    blank = next((column for column in present if column.count()), present[0])[:0]
    parts = [table[name] if name in table and table[name].count() else blank.reindex(table.index) for table in tables]
    if len({part.dtype.kind for part in parts}) > 1:
        raise InputError(f"{name!r} holds another type of value than in the earlier export. Export both alike.")
    if isinstance(blank.dtype, pd.CategoricalDtype):
        return pd.Series(union_categoricals(parts, sort_categories=True))
    return pd.concat(parts, ignore_index=True)


def constant_in_cases(values: pd.Series, case: Array) -> bool:
    return not np.diff(pd.factorize(values)[0])[np.diff(case) == 0].any()
