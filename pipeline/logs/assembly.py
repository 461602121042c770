"""Puts activity executions in the order, and the tables, of an EventLog."""

import numpy as np
import pandas as pd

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
            f"{MAX_CASE_EVENTS:,}. Is {schema.case!r} the case id? Name the right column with --case."
        )
    events = {"case": position, "activity": activity, "start": to_times(starts), "end": to_times(ends)}
    cases = {
        "id": case.categories,
        "start": to_times(np.minimum.reduceat(starts, bounds[:-1])),
        "end": to_times(np.full(len(lengths), NEVER)),
    }
    return EventLog(pd.DataFrame(events, copy=False), attributes, pd.DataFrame(cases), schema)


def comparable(values: pd.Series) -> Array:
    """Return integers that are equal where the values are, missing ones included."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.codes.to_numpy()
    if values.dtype == np.float64:
        return values.fillna(np.inf).to_numpy().view(np.int64)
    return values.to_numpy("datetime64[us]").view(np.int64)


def constant_in_cases(values: pd.Series, case: Array) -> bool:
    numbers = comparable(values)
    return not ((numbers[1:] != numbers[:-1]) & (case[1:] == case[:-1])).any()
