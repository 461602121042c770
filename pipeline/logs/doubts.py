"""Readings that cannot be right become questions, and dates that cannot be right are skipped."""

import re
from datetime import datetime

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_micros, to_times
from pipeline.core.event_log import EventLog
from pipeline.logs.columns.times import looks_like_times, tomorrow
from pipeline.logs.options import Question, ReadOptions
from pipeline.logs.shapes.event_list import Executions
from pipeline.logs.table import Table

MIN_CASES = 5
"""Fewer show nothing about the file."""
MIN_EVENTS_A_CASE = 1.02
FAR_DAYS, FAR_GAPS, RECENT_TIMES = 30, 10, 50
"""A far date lies this many days after the others, and this many times the longest gap among their latest times."""
MAX_FAR_SHARE = 0.05


def ask_about_shifted_rows(table: Table, options: ReadOptions) -> None:
    for finding in () if options.settled or options.shifted_rows else table.findings:
        if finding.kind == "overlong_rows":
            raise Question(
                f"The cells of {finding.count:,} of the rows are shifted, as a separator stands unquoted within one: "
                f"{finding.examples[0]}.",
                "Export the file with quotes, or give {shifted_rows} skip.",
                "shifted_rows",
                {"skip": "Skip these rows"},
            )


def ask_about_idle_cases(log: EventLog, table: Table, roles: dict[str, str], given: ReadOptions) -> None:
    """Ask if no case has a second event or takes any time, unless the user has named both the shape and the column."""
    if given.settled or len(log.cases) < MIN_CASES:
        return
    others = {name: column for name, column in table.columns.items() if name not in roles.values()}
    times = [name for name, column in others.items() if looks_like_times(name, column)]
    are_single = len(log.events) < MIN_EVENTS_A_CASE * len(log.cases)
    if are_single and not (given.shape and given.case):
        cause = f"With {roles['case']!r} as the case id, nearly every case has a single event, so none shows a process."
        if len(table.objects) > 1:
            raise Question(cause, "Choose another {object_type}.", "object_type", {one: one for one in table.objects})
        repeating = [
            name
            for name, column in others.items()
            if MIN_CASES <= len(column.values) < len(table) and name not in times
        ]
        if times and given.shape != "cases" and not repeating:
            remedy = "If its dates are steps, give {shape} cases."
            raise Question(cause, remedy, "shape", {"cases": "Each row is a case, and its dates are its steps"})
        remedy = "Name the column that a case's rows share with {case}, or export the cases' history."
        raise Question(cause, remedy, "case", {name: name for name in repeating})
    if not are_single and (log.ends == log.case_starts[log.case_of]).all() and not given.timestamp:
        cause = f"With {roles['timestamp']!r} as the time, all the events of a case happen at once."
        choices = {name: name for name in (*times, roles["timestamp"])}
        raise Question(cause, "Name the time of each event with {timestamp}.", "timestamp", choices)


def without_far_dates(
    table: Table, roles: dict[str, str], found: Executions, known: tuple[datetime, ...] | None
) -> tuple[Executions, tuple[datetime, ...]]:
    """Skip the few events far after all others, which would set the clock and make every case look abandoned."""
    latest = np.where(found.ends < NEVER, found.ends, found.starts)
    far = _far_dates(latest) if known is None else to_micros(pd.Series(pd.to_datetime(known, utc=True)))
    is_far = np.isin(latest, far)
    message = "Rows skipped for a date far after all others (correct it if the event is real)"
    table.note("far_dates", found.rows[is_far], message, roles["case"], roles["timestamp"])
    return found[~is_far] if is_far.any() else found, tuple(to_times(far).to_pydatetime())


def _far_dates(instants: Array) -> Array:
    times, counts = (part[::-1] for part in np.unique(instants, return_counts=True))
    gaps, most = -np.diff(times), max(3, len(instants) // 1000)
    far, now = 0, tomorrow()
    for count in range(1, min(most + 1, len(times))):
        usual = gaps[count : count + RECENT_TIMES].max(initial=0)
        is_apart = gaps[count - 1] > max(FAR_DAYS * DAY, FAR_GAPS * usual) or times[count] <= now < times[count - 1]
        if is_apart and counts[:count].sum() <= MAX_FAR_SHARE * len(instants):
            far = count
    return times[:far]


def note_oddities(table: Table, roles: dict[str, str], found: Executions) -> None:
    """Point out what is probably wrong but cannot be mended: the id 1.23E+11, or an event in the year 2004."""
    ids = table[roles["case"]].text()
    rounded = found.rows[~ids.without(r"^\d[.,]\d+E\+\d+$").filled[found.rows]]
    message = "Rows whose id a spreadsheet has rounded, which may join different cases (export the ids as text)"
    table.note("rounded_ids", rounded, message, roles["case"])
    padded = table.merged.get(roles["case"], ())
    table.findings.add("merged_ids", len(padded), "Ids merged by trimming the spaces around them", padded)
    if re.fullmatch(r"\d{5}([.,]\d+)?", table[roles["timestamp"]].cell(found.rows[0])):  # Or seconds since midnight?
        table.note("day_numbers", found.rows, "Times read as Excel's day numbers", roles["timestamp"])
    early, late = np.quantile(found.starts, [0.02, 0.98], method="nearest")
    margin = max(late - early, 5 * 365 * DAY)
    latest = min(late + margin, tomorrow() if late <= tomorrow() else NEVER)
    stray = (found.starts < early - margin) | (np.where(found.ends < NEVER, found.ends, found.starts) > latest)
    message = "Events in the future or years away from all others, kept (correct them, or leave their cases out)"
    table.note("stray_dates", found.rows[stray], message, roles["case"], roles["timestamp"])
