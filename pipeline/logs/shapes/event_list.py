"""Decides which rows of a table are events, and when each started and ended. Every row left out is counted."""

import re
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_instant
from pipeline.core.errors import InputError
from pipeline.logs.columns import lifecycle
from pipeline.logs.columns.split_times import share_a_date
from pipeline.logs.columns.times import (
    TimeColumn,
    Times,
    format_of,
    open_dates,
    refuse_other_order,
    resolve_repeated_hour,
)
from pipeline.logs.options import ReadOptions
from pipeline.logs.table import Table, words

MAX_UNREADABLE_SHARE = 0.2
NO_NAME = r"(?i)^(\?|#n/a|\\N|[(\[<](null|blank|empty|na)[)\]>])$"
"""Bare words are not among these: in a log that counts its cases in letters, NA and NULL are ids."""


@dataclass(frozen=True, eq=False)
class Executions:
    rows: Array
    """The row of the table that completes each execution, or else the one that starts it."""
    first_rows: Array
    """The row that starts it."""
    starts: Array
    ends: Array

    def __getitem__(self, index: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))


def with_unnamed_steps(table: Table, activity: str) -> Table:
    """Return the table in which an empty ACT_NAME is its ACT_TYPE: process engines leave start and end unnamed."""
    stem = re.fullmatch(r"(.+) name", words(activity))
    kinds = [name for name in table.columns if stem and words(name) == f"{stem[1]} type"]
    if not kinds or table[activity].filled.all():
        return table
    return table.with_columns({activity: table[activity].where(table[activity].filled, table[kinds[0]])})


def read_event_times(table: Table, roles: dict[str, str], options: ReadOptions) -> tuple[dict[str, Times], str | None]:
    """Return the times of the roles timestamp and start, and the format that they were read with."""
    written = {role: TimeColumn.of(roles[role], table[roles[role]]) for role in ("timestamp", "start") if role in roles}
    if options.settled and options.time_format:
        refuse_other_order(list(written.values()), options.time_format)
    time_format = options.time_format or table.agreement.decide(
        "time format", open_dates([*written.values()]), format_of
    )
    return {role: column.read(time_format, options.timezone) for role, column in written.items()}, time_format


def timed_rows(
    table: Table, roles: dict[str, str], times: dict[str, Times], wanted: Array, settled: bool
) -> tuple[Executions, int]:
    """Return the wanted rows that have a case, an activity and a time; and how many rows are clutter."""
    case, end = table[roles["case"]], times["timestamp"]
    starts = resolve_repeated_hour(times["start"], case.codes) if "start" in times else None
    ends = resolve_repeated_hour(end, case.codes, starts)
    starts = ends if starts is None else starts
    if share_a_date(roles.get("start", ""), roles["timestamp"]):
        ends = np.where((ends < starts) & (starts < NEVER), ends + DAY, ends)  # It ran past midnight.
    timed = np.minimum(starts, ends) < NEVER
    data = ~_clutter(table, roles, timed)
    for role, read in times.items():
        unread = np.flatnonzero(read.unreadable & data & wanted)
        first = next(((table.numbers[unread[0]], text) for text in table.quote(unread, roles[role])), None)
        evidence = len(unread), (data & wanted).sum(), timed.any(), first
        table.agreement.decide(("unreadable", role), evidence, partial(_refuse_unreadable, roles[role], role, settled))

    keep = data & wanted
    table.note("filtered_rows", np.flatnonzero(data & ~wanted), "Rows left out by the filter")
    when, named = roles["timestamp"], (roles["case"], roles["activity"], roles["timestamp"])
    for kind, bad, reason in (
        ("no_case", ~case.without(NO_NAME).filled, f"an empty {roles['case']!r}"),
        ("no_activity", ~table[roles["activity"]].without(NO_NAME).filled, f"an empty {roles['activity']!r}"),
        ("unreadable_times", end.unreadable, f"a {when!r} that is not a time"),
        ("placeholder_dates", end.placeholder & ~timed, f"a placeholder date in {when!r}"),
        ("no_time", ~timed, f"an empty {when!r}"),
    ):
        table.note(kind, np.flatnonzero(keep & bad), f"Rows skipped for {reason}", *named)
        keep &= ~bad
    if "start" in times:
        begin, start, backwards = roles["start"], times["start"], (starts > ends) & (starts < NEVER)
        for kind, odd, message in (
            ("placeholder_dates", end.placeholder, f"Placeholder dates in {when!r}, read as not ended yet"),
            ("placeholder_dates", start.placeholder, f"Placeholder dates in {begin!r}, replaced by the end"),
            ("unreadable_starts", start.unreadable, f"Values of {begin!r} that are not times, replaced by the end"),
            ("negative_durations", backwards, "Activities that end before they start, read as taking no time"),
        ):
            table.note(kind, np.flatnonzero(keep & odd), message, roles["case"], begin, when)
    rows = np.flatnonzero(keep)
    return Executions(rows, rows, np.minimum(starts, ends)[rows], ends[rows]), int((~data).sum())


def _refuse_unreadable(name: str, role: str, settled: bool, evidence: list[tuple[Any, ...]]) -> None:
    unread, rows, timed, firsts = zip(*evidence, strict=True)
    # A later export's column and format are known to be right, so any number of its rows may be skipped.
    share = 1 if settled and any(timed) else MAX_UNREADABLE_SHARE
    if sum(unread) > max(share * sum(rows), any(timed)):
        raise InputError(
            f"{sum(unread):,} values of {name!r} are not times, such as {min(filter(None, firsts))[1]}.",
            f"Give their format with {{time_format}}, or name the right column with {{{role}}}.",
            option="time_format",
        )


def _clutter(table: Table, roles: dict[str, str], timed: Array) -> Array:
    """Return the rows that were never meant as events: empty rows, repeated headers, footers and remarks."""
    odd = np.flatnonzero(~timed)
    cells = np.sum([column.codes[odd] >= 0 for column in table.columns.values()], axis=0)
    header = np.ones(len(odd), bool)
    for name in (roles["case"], roles["activity"]):
        header &= table[name].take(odd).matches(f"{name}|\ufeff{name}")
    numbers, last = table.numbers[odd], table.numbers.max(initial=0, where=timed)
    last = table.agreement.decide("last row", last, lambda lasts: max(lasts) or NEVER, lambda at: (numbers > at).sum())
    below_all = numbers > last
    unnamed = ~(table[roles["case"]].filled & table[roles["activity"]].filled)[odd]
    remark = (cells > 0) & ~header & ((cells == 1) | (below_all & (unnamed | (cells < len(table.columns) / 2))))
    table.note("empty_rows", odd[cells == 0], "Empty rows skipped")
    table.note("repeated_headers", odd[header], "Repeated headers skipped")
    table.note("footer_rows", odd[remark], "Footers and remarks skipped")
    clutter = np.zeros(len(timed), bool)
    clutter[odd[(cells == 0) | header | remark]] = True
    return clutter


def pair_transitions(table: Table, roles: dict[str, str], found: Executions) -> Executions:
    """Join start rows to their complete rows. A start without one is in progress; a lone complete takes no time."""
    kinds = lifecycle.transitions(table[roles["lifecycle"]])[found.rows]
    opens, aborts = kinds == lifecycle.START, kinds == lifecycle.ABORT
    completes = (kinds == lifecycle.COMPLETE) | (kinds == lifecycle.UNKNOWN)
    starts, ends, first_rows = found.starts.copy(), np.where(opens, NEVER, found.ends), found.rows.copy()
    keep = opens | completes
    shown = (roles["case"], roles["activity"], roles["lifecycle"])
    if opens.any():
        keys = [table[roles[role]].codes[found.rows] for role in ("instance", "activity", "case") if role in roles]
        openers, closers = lifecycle.pair(keys, np.where(opens, starts, ends), opens, completes | aborts)
        starts[closers], first_rows[closers] = starts[openers], found.rows[openers]
        keep[openers], keep[closers] = False, True
    table.note("unpaired_starts", found.rows[opens & keep], "Starts without a completion, kept as in progress", *shown)
    lone = _of_started(table, roles["activity"], found.rows[completes & (first_rows == found.rows)], found.rows[opens])
    table.note("unpaired_completes", lone, "Completions without a start, kept as taking no time", *shown)
    table.note(
        "other_transitions", found.rows[~keep & ~opens], "Rows that neither start nor complete, left out", *shown
    )
    return Executions(found.rows, first_rows, starts, ends)[keep]


def _of_started(table: Table, name: str, rows: Array, starting: Array) -> Array:
    """Return the rows whose activity has a start row somewhere. The others are simply instantaneous."""
    activity = table[name].text()
    own, started = (set(activity.take(some).values.to_pylist()) for some in (rows, starting))
    started = table.agreement.decide("started", started, lambda sets: set().union(*sets), own.intersection)
    return rows[np.array([value in started for value in activity.values.to_pylist()], bool)[activity.codes[rows]]]


def without_excluded_cases(
    table: Table, case_column: str, found: Executions, options: ReadOptions
) -> tuple[Executions, list[str]]:
    """Return the events of the other cases, and the ids of the excluded."""
    case = table[case_column].text()
    excluded = np.zeros(len(case.values) + 1, bool)
    for condition in (*(f"{case_column}={pattern}" for pattern in options.exclude_cases), *options.exclude_where):
        excluded[case.codes[table.matches(condition)]] = True
    of_rows = case.codes[found.rows]
    if options.started_from or options.started_until:
        first = pd.Series(found.starts).groupby(of_rows).min()
        for day, beyond, shift in ((options.started_from, np.less, 0), (options.started_until, np.greater_equal, DAY)):
            if day:
                midnight = pd.Timestamp(day) + pd.Timedelta(microseconds=shift)
                border = to_instant(midnight.tz_localize(options.timezone, ambiguous=True, nonexistent="shift_forward"))
                excluded[first.index[beyond(first, border)]] = True
    gone = np.unique(of_rows[excluded[of_rows]])
    ids = case.values.take(gone[gone >= 0]).to_pylist()
    table.findings.add("excluded_cases", len(ids), "Cases left out on request", ids)
    return found[~excluded[of_rows]] if len(gone) else found, ids
