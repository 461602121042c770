"""Dates that were only known after the events that carry them."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_micros, to_times
from pipeline.core.event_log import EventLog
from pipeline.features.leaks.column import ENOUGH_CASES, NEARLY_ALL, Column
from pipeline.features.leaks.dependence import rank_agreement
from pipeline.features.leaks.names import Hint, names_a_plan, words_in
from pipeline.logs.columns.time_text import MINUTE

OFTEN_TO_THE_MINUTE = 0.5
"""No plan is met to the minute in this share of cases."""
CLOCK_SLACK = 60 * MINUTE
"""Two systems' clocks may differ by this much, as when one ignores summer time."""
OFTEN_AHEAD = 0.25
"""The share of events. A date that stands on all of a case's rows lies ahead of only the earlier ones."""
ALWAYS_AFTER = 0.98
"""Even an easy due date is missed more often than the rest."""
END_AGREEMENT = 0.8
"""A fixed term that all cases just meet does not move with their ends."""
NAMED_END_AGREEMENT = 0.5


def holds_a_later_time(column: Column) -> str | None:
    if column.values.dtype.kind != "M":
        return None
    log, dates = column.log, to_micros(column.values)
    rows = np.flatnonzero((dates < NEVER) & log.finished[log.case_of])
    ahead = rows[dates[rows] > log.ends[rows] + MINUTE]
    events = pd.MultiIndex.from_arrays([log.case_of, log.ends // MINUTE])
    foretold = pd.MultiIndex.from_arrays([log.case_of[ahead], dates[ahead] // MINUTE]).isin(events)
    share = len(np.unique(log.case_of[ahead[foretold]])) / max(len(np.unique(log.case_of[rows])), 1)
    return (
        f"It holds the time of a later event in {share:.0%} of finished cases."
        if share >= OFTEN_TO_THE_MINUTE
        else None
    )


def holds_a_later_day(column: Column) -> str | None:
    """Any date is likely to fall on some event's day, so it must be the same step in nearly every case."""
    if column.values.dtype.kind != "M" or names_a_plan(column.name):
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
    return (
        f"At the first event it already holds the day of {step}." if cases[step] >= NEARLY_ALL * ahead.sum() else None
    )


def tells_when_it_was_done(column: Column) -> str | None:
    """Nothing was closed in the future. An end may lie there, as a contract's does, so it must follow the case's."""
    if column.values.dtype.kind != "M" or column.hint is Hint.NONE:
        return None
    log, dates = column.log, to_micros(column.values)
    share = ((dates < NEVER) & (dates - CLOCK_SLACK > log.ends)).sum() / max((dates < NEVER).sum(), 1)
    if share < OFTEN_AHEAD:
        return None
    if column.hint is Hint.PLAIN:
        return f"It says when something was done, yet lies after {share:.0%} of its own events."
    # Numbered columns, such as End date:1 and End date:2, are one field, whose rarer copies are too sparse to judge.
    alike = [name for name in log.attributes.select_dtypes("datetimetz") if words_in(name) == words_in(column.name)]
    for name in sorted(alike, key=lambda name: name != column.name):
        if _agreement_with_the_end(Column(name, column.facts)) >= NAMED_END_AGREEMENT:
            which = "and" if name == column.name else f"like {name}, which"
            return f"It is named after the case's end, {which} moves with it."
    return None


def follows_the_end(column: Column) -> str | None:
    """Such as the stamp of a nightly job. Cases miss a due date now and then, or meet it with more to spare."""
    if column.values.dtype.kind != "M" or names_a_plan(column.name):
        return None
    log, dates = column.log, to_micros(column.at_first_event)
    known = log.finished & (dates < NEVER)
    just_after = (log.case_ends[known] <= dates[known]) & (dates[known] <= log.case_ends[known] + DAY)
    if _agreement_with_the_end(column) < END_AGREEMENT or just_after.mean() < ALWAYS_AFTER:
        return None
    return "At the first event it already holds a time just after the case's end."


def _agreement_with_the_end(column: Column) -> float:
    """Return the rank correlation of the date with the case's end, both counted from the case's start."""
    log, dates = column.log, to_micros(column.at_first_event)
    known = log.finished & (dates < NEVER)
    starts = log.case_starts[known]
    return rank_agreement(dates[known] - starts, log.case_ends[known] - starts) if known.sum() >= ENOUGH_CASES else 0.0


def _local_days(log: EventLog, instants: Array) -> Array:
    return to_times(instants).tz_convert(log.schema.timezone).tz_localize(None).to_numpy().astype("datetime64[D]")
