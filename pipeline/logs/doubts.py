"""Readings that cannot be right become questions, and dates that cannot be right are skipped."""

import re
from datetime import datetime

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_micros, to_times
from pipeline.core.event_log import EventLog
from pipeline.logs.columns.times import looks_like_times, tomorrow
from pipeline.logs.options import Question, ReadOptions
from pipeline.logs.report import Findings
from pipeline.logs.shapes.event_list import Executions
from pipeline.logs.table import Table

MIN_CASES = 5
"""Fewer show nothing about the file."""
MIN_EVENTS_A_CASE = 1.02
FAR_DAYS, FAR_GAPS, RECENT_TIMES = 30, 10, 50
"""A far date lies this many days after the others, and this many times the longest gap among their latest times."""
MAX_FAR_SHARE = 0.05
LATEST_TIMES = SAMPLED_TIMES = 10_000
"""So many of a partition's times speak for it."""


def ask_about_shifted_rows(findings: Findings, options: ReadOptions) -> None:
    for finding in () if options.settled or options.shifted_rows else findings:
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
    if given.settled:
        return
    others = {name: column for name, column in table.columns.items() if name not in roles.values()}
    times, objects = [name for name, column in others.items() if looks_like_times(name, column)], list(table.objects)
    repeating = [
        name for name, column in others.items() if MIN_CASES <= len(column.values) < len(table) and name not in times
    ]

    def ask(evidence: list[tuple[int, int, bool]]) -> None:
        events, cases, take_time = np.sum(evidence, axis=0)
        if cases < MIN_CASES:
            return
        if (are_single := events < MIN_EVENTS_A_CASE * cases) and not (given.shape and given.case):
            raise _about_single_events(roles["case"], objects, repeating, bool(times) and given.shape != "cases")
        if not (are_single or take_time or given.timestamp):
            cause = f"With {roles['timestamp']!r} as the time, all the events of a case happen at once."
            choices = {name: name for name in (*times, roles["timestamp"])}
            raise Question(cause, "Name the time of each event with {timestamp}.", "timestamp", choices)

    takes_time = bool((log.ends != log.case_starts[log.case_of]).any())
    table.agreement.decide("idle cases", (len(log.events), len(log.cases), takes_time), ask)


def _about_single_events(case: str, objects: list[str], repeating: list[str], has_dates: bool) -> Question:
    cause = f"With {case!r} as the case id, nearly every case has a single event, so none shows a process."
    if len(objects) > 1:
        return Question(cause, "Choose another {object_type}.", "object_type", {one: one for one in objects})
    if has_dates and not repeating:
        remedy = "If its dates are steps, give {shape} cases."
        return Question(cause, remedy, "shape", {"cases": "Each row is a case, and its dates are its steps"})
    remedy = "Name the column that a case's rows share with {case}, or export the cases' history."
    return Question(cause, remedy, "case", {name: name for name in repeating})


def without_far_dates(
    table: Table, roles: dict[str, str], found: Executions, known: tuple[datetime, ...] | None
) -> tuple[Executions, tuple[datetime, ...]]:
    """Skip the few events far after all others, which would set the clock and make every case look abandoned."""
    latest = np.where(found.ends < NEVER, found.ends, found.starts)
    if known is None:
        kept = max(LATEST_TIMES, len(latest) // 250)
        times, counts = (part[-kept:].copy() for part in np.unique(latest, return_counts=True))
        evidence = times, counts, len(latest)
        far = table.agreement.decide("far dates", evidence, _far_dates, lambda far: np.isin(times, far).sum())
    else:
        far = to_micros(pd.Series(pd.to_datetime(known, utc=True)))
    is_far = np.isin(latest, far)
    message = "Rows skipped for a date far after all others (correct it if the event is real)"
    table.note("far_dates", found.rows[is_far], message, roles["case"], roles["timestamp"])
    return found[~is_far] if is_far.any() else found, tuple(to_times(far).to_pydatetime())


def _far_dates(evidence: list[tuple[Array, Array, int]]) -> Array:
    """Take each partition's latest distinct times, how many events each has, and how many it has in all."""
    instants, events, sizes = zip(*evidence, strict=True)
    times, positions = np.unique(np.concatenate(instants), return_inverse=True)
    times, later = times[::-1], np.cumsum(np.bincount(positions, np.concatenate(events))[::-1])
    gaps, most, now = -np.diff(times), max(3, sum(sizes) // 1000), tomorrow()
    far, is_first_past = 0, (times[1:] <= now) & (now < times[:-1])
    for count in np.flatnonzero(((gaps > FAR_DAYS * DAY) | is_first_past)[:most]) + 1:
        usual = gaps[count : count + RECENT_TIMES].max(initial=0)
        is_apart = gaps[count - 1] > FAR_GAPS * usual or is_first_past[count - 1]
        if is_apart and later[count - 1] <= MAX_FAR_SHARE * sum(sizes):
            far = int(count)
    return times[:far]


def note_oddities(table: Table, roles: dict[str, str], found: Executions) -> None:
    """Point out what is probably wrong but cannot be mended: the id 1.23E+11, or an event in the year 2004."""
    ids = table[roles["case"]].text()
    rounded = found.rows[~ids.without(r"^\d[.,]\d+E\+\d+$").filled[found.rows]]
    message = "Rows whose id a spreadsheet has rounded, which may join different cases (export the ids as text)"
    table.note("rounded_ids", rounded, message, roles["case"])
    padded = table.merged.get(roles["case"], ())
    table.findings.add("merged_ids", len(padded), "Ids merged by trimming the spaces around them", padded)
    first = table.numbers[found.rows[0]], table[roles["timestamp"]].cell(found.rows[0])
    is_day_number = table.agreement.decide("day numbers", first, _is_day_number)  # Or seconds since midnight?
    table.note(
        "day_numbers",
        found.rows[: None if is_day_number else 0],
        "Times read as Excel's day numbers",
        roles["timestamp"],
    )

    ends = np.where(found.ends < NEVER, found.ends, found.starts)
    days = pd.unique(np.concatenate([found.starts, ends]) // DAY)
    earliest, latest = table.agreement.decide(
        "usual times",
        found.starts[:: -(-len(ends) // SAMPLED_TIMES)].copy(),
        _usual_times,
        lambda usual: ((days <= usual[0] // DAY).sum(), (days >= usual[1] // DAY).sum()),
    )
    stray = (found.starts < earliest) | (ends > latest)
    message = "Events in the future or years away from all others, kept (correct them, or leave their cases out)"
    table.note("stray_dates", found.rows[stray], message, roles["case"], roles["timestamp"])


def _is_day_number(first_cells: list[tuple[int, str]]) -> bool:
    return bool(re.fullmatch(r"\d{5}([.,]\d+)?", min(first_cells)[1]))


def _usual_times(samples: list[Array]) -> tuple[int, int]:
    early, late = np.quantile(np.concatenate(samples), [0.02, 0.98], method="nearest")
    margin = max(late - early, 5 * 365 * DAY)
    return early - margin, min(late + margin, tomorrow() if late <= tomorrow() else NEVER)
