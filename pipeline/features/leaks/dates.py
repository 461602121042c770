"""Dates that were only known after the events that carry them."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_micros, to_times
from pipeline.core.event_log import EventLog
from pipeline.features.leaks.column import ENOUGH_CASES, Column, rank_agreement
from pipeline.logs.columns.time_text import MINUTE


def holds_a_later_time(column: Column) -> str | None:
    if column.values.dtype.kind != "M":
        return None
    log, dates = column.log, to_micros(column.values)
    rows = np.flatnonzero((dates < NEVER) & log.finished[log.case_of])
    ahead = rows[dates[rows] > log.ends[rows] + MINUTE]
    events = pd.MultiIndex.from_arrays([log.case_of, log.ends // MINUTE])
    foretold = pd.MultiIndex.from_arrays([log.case_of[ahead], dates[ahead] // MINUTE]).isin(events)
    share = len(np.unique(log.case_of[ahead[foretold]])) / max(len(np.unique(log.case_of[rows])), 1)
    return f"It holds the time of a later event in {share:.0%} of finished cases." if share >= 0.5 else None


def holds_a_later_day(column: Column) -> str | None:
    """Any date is likely to fall on some event's day, so it must be the same step in nearly every case."""
    if column.values.dtype.kind != "M" or column.is_a_plan:
        return None
    log, dates = column.log, to_micros(column.at_first_event)
    days, event_days = _local_days(log, dates), _local_days(log, log.ends)
    ahead = log.finished & (dates < NEVER) & (days > event_days[log.bounds[:-1]])
    if ahead.sum() < ENOUGH_CASES:
        return None
    on_the_day = ahead[log.case_of] & (event_days == days[log.case_of])
    by_activity = log.events[on_the_day].groupby("activity", observed=True)["case"].nunique()
    cases = {"the case's end": (on_the_day & ~log.has_successor).sum(), **by_activity}
    step = max(cases, key=cases.__getitem__)
    return f"At the first event it already holds the day of {step}." if cases[step] >= 0.95 * ahead.sum() else None


def tells_when_it_was_done(column: Column) -> str | None:
    words = column.hindsight_words
    if column.values.dtype.kind != "M" or not words:
        return None
    dates = to_micros(column.values)
    share = ((dates < NEVER) & (dates - 60 * MINUTE > column.log.ends)).sum() / max((dates < NEVER).sum(), 1)
    reason = f'It lies after {share:.0%} of its own events, and "{min(words)}" in its name says that it is no plan.'
    return reason if share >= 0.25 else None


def follows_the_end(column: Column) -> str | None:
    """Such as the stamp of a nightly job. Cases miss a due date now and then, or meet it with more to spare."""
    if column.values.dtype.kind != "M" or column.is_a_plan:
        return None
    log, dates = column.log, to_micros(column.at_first_event)
    known = log.finished & (dates < NEVER)
    dates, starts, ends = dates[known], log.case_starts[known], log.case_ends[known]
    if known.sum() < ENOUGH_CASES or ((ends <= dates) & (dates <= ends + DAY)).mean() < 0.98:
        return None
    moves_with_it = rank_agreement(dates - starts, ends - starts) >= 0.8
    return "At the first event it already holds a time just after the case's end." if moves_with_it else None


def _local_days(log: EventLog, instants: Array) -> Array:
    return to_times(instants).tz_convert(log.schema.timezone).tz_localize(None).to_numpy().astype("datetime64[D]")
