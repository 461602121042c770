"""A user's file or DataFrame in, a normalised EventLog out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, to_instant
from pipeline.core.event_log import EventLog, Schema
from pipeline.core.progress import Progress, silent, within
from pipeline.logs.agreement import Agreement
from pipeline.logs.assembly import assemble, constant_in_cases, event_order
from pipeline.logs.columns.attributes import Typed, type_attributes
from pipeline.logs.columns.lifecycle import holds_transitions
from pipeline.logs.columns.numerals import Numerals
from pipeline.logs.columns.roles import REQUIRED, ROLES, settle_roles
from pipeline.logs.columns.split_times import join_dates_and_times
from pipeline.logs.doubts import ask_about_idle_cases, ask_about_shifted_rows, note_oddities, without_far_dates
from pipeline.logs.formats.files import read_table
from pipeline.logs.options import Kind, NoEvents, ReadOptions
from pipeline.logs.report import Report
from pipeline.logs.shapes.case_table import find_case_sheet, find_key, join_case_table
from pipeline.logs.shapes.event_list import (
    Executions,
    pair_transitions,
    read_event_times,
    timed_rows,
    with_unnamed_steps,
    without_excluded_cases,
)
from pipeline.logs.shapes.objects import flatten
from pipeline.logs.shapes.recognition import recognise, to_events
from pipeline.logs.summary import Events, Part, summarise
from pipeline.logs.table import Column, Table

__all__ = ["ReadOptions", "Reading", "read_log"]

GUESS = ReadOptions()
Source: TypeAlias = str | Path | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Reading:
    log: EventLog
    """No case is finished yet: see `endings`."""
    report: Report
    options: ReadOptions
    """With every guess settled. They read a later export, however small, into the same schema and types."""
    left_out: Collection[str] = ()
    """The ids of the cases that were left out on request."""


def read_log(
    source: Source,
    options: ReadOptions = GUESS,
    *,
    case_table: Source | None = None,
    progress: Progress = silent,
    adjust: Callable[[Table], Table] | None = None,
    as_of: pd.Timestamp | None = None,
) -> Reading:
    """Read a log. `adjust` may change its cells, such as the headings, before anything is made of them.

    In a replay, only the events up to `as_of` decide the columns' types and which are attributes of the case.
    """
    progress("Reading the file", 0)
    table = _table_of(source, options, within(progress, 0, 0.6))
    table = adjust(table) if adjust else table
    cases = read_case_table(case_table, options)
    return interpret(table, options, adjust(cases) if adjust and cases else cases, within(progress, 0.6, 1), as_of)


def read_case_table(source: Source | None, options: ReadOptions) -> Table | None:
    return None if source is None else _table_of(source, options.model_copy(update={"sheet": None}))


def _table_of(source: Source, options: ReadOptions, progress: Progress = silent) -> Table:
    if isinstance(source, pd.DataFrame):
        indexed = [name for name in source.index.names if name is not None and name not in source.columns]
        return Table.from_frame(source.reset_index(indexed), {"format": "DataFrame"})
    return read_table(Path(source), options, progress=progress)


def prepare(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Return the table whose columns the roles name, and the options with its shape."""
    if not len(table):
        raise NoEvents("The file holds no events. Export the log again.")
    table, options = flatten(table, options)
    return recognise(join_dates_and_times(table, options), options)


def interpret(
    table: Table,
    given: ReadOptions,
    cases: Table | None = None,
    progress: Progress = silent,
    as_of: pd.Timestamp | None = None,
) -> Reading:
    progress("Reading the times", 0)
    ask_about_shifted_rows(table.findings, given)
    file_rows = len(table)
    table, options = prepare(table, given)
    roles = settle_roles(table, options)
    table, options = _with_case_table(table, roles["case"], options, cases)
    table, options = to_events(with_unnamed_steps(table, roles["activity"]), roles, options)
    roles = {role: name for role, name in roles.items() if role in REQUIRED or name not in table.unused}
    log, part = read_events(table, roles, options, given, progress, as_of)
    report, options, schema = summarise([part], table.findings, file_rows)
    assert log
    return Reading(replace(log, schema=schema), report, options, part.left_out)


def read_events(
    table: Table,
    roles: dict[str, str],
    options: ReadOptions,
    given: ReadOptions,
    progress: Progress,
    as_of: pd.Timestamp | None,
) -> tuple[EventLog | None, Part]:
    """Read a table of events, which may be one partition of a file. `summarise` completes the log's schema."""
    pairs = options.pair_lifecycle
    if pairs is None:
        pairs = "lifecycle" in roles and holds_transitions(table[roles["lifecycle"]], table.agreement)
    found, clutter, left_out, options = _find_executions(table, roles, options, pairs)
    if not len(found.rows):
        return None, Part(clutter, left_out, None)

    progress("Ordering the events", 0.4)
    case = table[roles["case"]].take(found.rows).categorical()
    order = event_order(case.codes, found.starts, found.ends, _tie_breaker(table, roles, found.rows))
    found, case = found[order], case[order]
    refined = "lifecycle" in roles and not pairs
    activity = table[roles["activity"]].take(found.rows)
    if refined:
        activity = _refine(activity, table[roles["lifecycle"]].take(found.rows), table.agreement)

    progress("Reading the attributes", 0.6)
    used = {name for role, name in roles.items() if role not in ("resource", "role", "lifecycle" if refined else "")}
    past = slice(None) if as_of is None else np.flatnonzero(found.starts <= to_instant(as_of))
    typed = _read_attributes(table, found, roles, used, options, past)
    names = {role: (options.settled and getattr(options, role)) or roles.get(role) for role in ROLES}
    performers = {role: names[role] if names[role] in typed.kinds else None for role in ("resource", "role")}
    known = typed.frame.iloc[past]
    others = [] if options.settled else [name for name in typed.kinds if name not in performers.values()]
    constant = {name: constant_in_cases(known[name], case.codes[past]) for name in others if known[name].count()}
    schema = Schema.model_validate({**names, **performers, "timezone": options.timezone})
    log = assemble(case, activity.categorical(), found.starts, found.ends, typed.frame, schema)
    ask_about_idle_cases(log, table, roles, given)
    quoted = [roles[role] for role in REQUIRED]  # Other columns may have been left out as personal.
    table.note("repeated_rows", found.rows[_repeats(log)], "Rows that repeat another exactly, all kept", *quoted)
    follows, tied = log.has_predecessor[1:], np.diff(log.ends) == 0
    ties = found.rows[1:][follows & tied & ("sorting" not in roles)]

    settled = {role: name or "" for role, name in (names | performers).items()}
    events = Events(
        roles=roles,
        source=table.source,
        options=options.changed(**settled, kinds=typed.kinds, decimal=typed.decimal, pair_lifecycle=pairs),
        schema=schema,
        count=len(log.events),
        cases=len(log.cases),
        activities=set(log.events["activity"].cat.categories),
        first=log.cases["start"].min(),
        last=log.latest_time,
        constant=constant,
        ties=len(ties),
        first_ties=list(table.quote(ties, *quoted)),
        steps=int((follows & ~tied).sum()),
        upward_steps=int((np.diff(found.rows) < 0)[follows & ~tied].sum()),
    )
    progress("Reading the attributes", 1)
    return log, Part(clutter, left_out, events)


def _with_case_table(table: Table, case: str, options: ReadOptions, cases: Table | None) -> tuple[Table, ReadOptions]:
    sheet = find_case_sheet(table, case, options) if cases is None else None
    name = sheet.source["sheet"] if sheet else ""
    unread = [other for other in table.other_sheets if other != name]
    table.findings.add("other_sheets", len(unread), f"Sheets not read beside {table.source.get('sheet')!r}", unread)
    if sheet:
        table = replace(table, source=table.source | {"case sheet": name})
    if (cases := sheet or cases) is not None:
        table = join_case_table(table, case, cases, find_key(table, case, cases))
    return table, options.changed(case_sheet=name)


def _find_executions(
    table: Table, roles: dict[str, str], options: ReadOptions, pairs: bool
) -> tuple[Executions, int, list[str], ReadOptions]:
    """Return the events, the count of clutter rows, the cases left out, and the options that the times settle."""
    if not len(table):
        raise NoEvents(f"The file holds no events: no row changes {options.status_field!r}.")
    wanted = np.ones(len(table), bool)
    for condition in options.where:
        wanted &= table.matches(condition)
    table.agreement.decide("where", bool(wanted.any()), partial(_require_matches, options.where))
    times, time_format = read_event_times(table, roles, options)
    found, clutter = timed_rows(table, roles, times, wanted, options.settled)
    if pairs and "lifecycle" in roles:
        found = pair_transitions(table, roles, found)
    found, left_out = without_excluded_cases(table, roles["case"], found, options)
    found, far_dates = without_far_dates(table, roles, found, options.far_dates)
    if len(found.rows):
        note_oddities(table, roles, found)
    return found, clutter, left_out, options.changed(time_format=time_format, far_dates=far_dates)


def _require_matches(conditions: tuple[str, ...], matched: list[bool]) -> None:
    if not any(matched):
        raise NoEvents(f"No row matches {' and '.join(conditions)}.", "Check {where}.", option="where")


def _tie_breaker(table: Table, roles: dict[str, str], rows: Array) -> Array | None:
    if "sorting" not in roles:
        return None
    column = table[roles["sorting"]].take(rows).text()
    numerals = Numerals.of(column.values)
    is_numeric = table.agreement.decide("sorted by number", bool(numerals.numeric.all()), all)
    return column.spread(numerals.read("."), np.nan) if is_numeric else column.categorical().codes


def _refine(activity: Column, detail: Column, agreement: Agreement) -> Column:
    """Return 'Accepted - In Progress', unless the activities end in their details already."""
    rows = range(min(100, len(activity.codes)))
    are_there = all(activity.cell(row).endswith(f" - {detail.cell(row)}") for row in rows if detail.codes[row] >= 0)
    return activity if agreement.decide("refined already", are_there, all) else activity.joined(detail, " - ")


def _read_attributes(
    table: Table, found: Executions, roles: dict[str, str], used: set[str], options: ReadOptions, past: Array | slice
) -> Typed:
    look_up = table.find if options.settled else table.resolve
    ignored = {(table.find if name in options.may_lack else look_up)(name) or name for name in options.ignore}
    kinds: dict[str, Kind] = {roles[role]: "text" for role in ("resource", "role") if role in roles}
    sources: dict[str, str | None] = {name: name for name in table.columns if name not in used | ignored | table.unused}
    if options.settled:
        known = {name: table.find(name) for name in options.kinds}
        expected = dict.fromkeys([*(getattr(options, role) for role in ROLES), *known])
        lacking = [name for name in expected if name and not table.find(name)]
        new = [name for name in sources if name not in known.values()]
        for kind, names, message in (
            ("missing_columns", lacking, "Columns of the first export that this one lacks"),
            ("new_columns", new, "Columns left out, as the first export lacks them"),
        ):
            is_first = table.agreement.decide(kind, table.agreement.partition, min) == table.agreement.partition
            table.findings.add(kind, len(names) * is_first, message, names)
        sources, kinds = {name: None if found in ignored else found for name, found in known.items()}, options.kinds
    else:
        kinds |= {table.resolve(name): kind for name, kind in options.kinds.items()}
    columns = {}
    for name, source in sources.items():
        column = table.columns[source] if source else Column.empty(len(table))
        columns[name] = column.take(np.where(column.filled[found.rows], found.rows, found.first_rows))
    return type_attributes(replace(table, columns=columns, numbers=table.numbers[found.rows]), options, kinds, past)


def _repeats(log: EventLog) -> Array:
    """Return the events that equal an earlier one in every column."""
    tied = (np.diff(log.ends) == 0) & log.has_predecessor[1:]
    rows = np.flatnonzero(np.append(tied, False) | np.append(False, tied))
    rows = rows[log.events.take(rows).duplicated(keep=False)]
    return rows[pd.concat([log.events.take(rows), log.attributes.take(rows)], axis=1, ignore_index=True).duplicated()]
