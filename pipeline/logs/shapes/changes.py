"""A change history: field, old value, new value. Changes of the status are the steps; other fields are attributes."""

import re
from dataclasses import replace

import numpy as np

from pipeline.core.arrays import NEVER, Array
from pipeline.core.errors import InputError, suggest
from pipeline.logs.columns.roles import opens_cases
from pipeline.logs.columns.times import NO_TIME
from pipeline.logs.options import Question, ReadOptions
from pipeline.logs.shapes import present_state
from pipeline.logs.shapes.change_columns import MAX_FIELDS, named_status, with_name
from pipeline.logs.shapes.event_list import read_event_times
from pipeline.logs.shapes.sample import Sample
from pipeline.logs.table import Column, Table, distinct_names, words

CREATION = r"creat|open|submit|erstell|angelegt|eröffn|cré[ée]|création|ouver|cread|criad|abert|apert|aangemaakt"
CREATED = "Created"
CREATION_ROW = "\0creation"
"""The column that marks the rows made from a `created` column. No file's heading holds a NUL."""
CLEARED = "none"
"""A missing value would let the one before it carry on."""
MAX_STATUSES = 100


def settle(table: Table, roles: dict[str, str], options: ReadOptions) -> ReadOptions:
    """Return the options with all that is left to know about the history."""
    sample = Sample.of(table, roles["case"], roles["timestamp"], options.time_format)
    field, new = _column(table, options.field), roles["activity"]
    status = options.status_field or (_status_field(table, sample, options, new) if options.field else "")
    if options.field and not field.matches(status).any():
        raise InputError(f"No row changes the field {status!r}. {suggest(status, field.counts().index[:MAX_FIELDS])}")
    steps = sample.take(np.flatnonzero(_column(sample.table, options.field).matches(status)))
    if not len(steps.case):
        steps = sample
    old = _column(steps.table, options.old_value).take(np.flatnonzero(steps.is_first))
    created = [
        name
        for name, instants in steps.times.items()
        if name != roles["timestamp"] and steps.is_constant(name) and (instants <= steps.instants).mean() > 0.98
        if (old.filled.mean() > 0.5 if options.old_value else (instants < steps.instants)[steps.is_first].mean() > 0.9)
    ]
    fields = [name for name in field.where(~field.matches(status)).counts().index if not _is_creation(name)]
    others = {words(name) for name in fields[:MAX_FIELDS]}
    present = [
        name
        for name, column in sample.table.columns.items()
        if name not in (roles["case"], new, options.field, options.old_value) and sample.is_constant(name)
        if words(name) in others or present_state.is_named_so(name, column) or _is_last_status(steps, name, new)
    ]
    return options.completed(
        status_field=status,
        other_fields=tuple(name for name in fields[:MAX_FIELDS] if name != options.field),
        created=next(iter(with_name(CREATION, created) or created[: len(created) == 1]), ""),
        first_status=_usual(old) or CREATED,
        present_state=tuple(name for name in present if name != roles["timestamp"]),
    )


def _column(table: Table, name: str | None) -> Column:
    return table[name].text() if name and table.find(name) else Column.empty(len(table))


def _is_creation(field: str) -> bool:
    """Tell a row such as Created or Ticket opened from a change of the field Creator."""
    return bool(re.fullmatch(rf"((case|issue|ticket|record) )?({CREATION})(?!\w*[eo]r$)\w*", words(field)))


def _usual(column: Column) -> str:
    counts = column.counts()
    return counts.index[0] if len(counts) and counts.iloc[0] >= 0.9 * counts.sum() else ""


def _is_last_status(steps: Sample, name: str, new: str) -> bool:
    value, status = steps.comparable([name, new]).values()
    ends_as_most = status == np.bincount(status[steps.is_last] + 1).argmax() - 1
    foretells = present_state.foretells(
        steps.table[name].take(np.flatnonzero(steps.is_last)), ends_as_most[steps.is_last]
    )
    return bool(foretells or (value == status)[steps.is_last].mean() > 0.5)


def _status_field(table: Table, sample: Sample, options: ReadOptions, new: str) -> str:
    """Return the field that is named as a status, or the only one that behaves like one. Otherwise ask."""
    wanted = np.ones(len(table), bool)
    for condition in options.where:
        wanted &= table.matches(condition)
    field = _column(table, options.field).where(wanted)
    fields = [name for name in field.counts().index[:MAX_FIELDS] if not _is_creation(name)]
    likely = [named_status(field)] if named_status(field) else fields if len(fields) == 1 else []
    for name in () if likely else fields:
        rows = sample.take(np.flatnonzero(_column(sample.table, options.field).matches(name)))
        values = [_column(rows.table, one) for one in (new, options.old_value)]
        is_common = rows.is_first.sum() > sample.is_first.sum() / 2 and len(values[0].values) <= MAX_STATUSES
        # Any field's first old value is usually empty, so an empty one is no evidence.
        openers = [one.codes for one in values if len(rows.case) and one.filled[rows.is_first].mean() > 0.5]
        if is_common and any(opens_cases(rows.case, rows.instants, codes) for codes in openers):
            likely.append(name)
    if not fields:
        raise InputError(f"No row names a field in {options.field!r}.", "Check {field} and {where}.", option="field")
    if len(likely) != 1:
        cause = f"This is a history of changes to {', '.join(map(repr, fields[:8]))}, and none is clearly the status."
        raise Question(cause, "Name it with {status_field}.", "status_field", {name: name for name in fields})
    return likely[0]


def to_events(table: Table, roles: dict[str, str], options: ReadOptions) -> Table:
    """Return the creations and the changes of the status, each with the other fields as they were at its time."""
    if options.created and table.find(options.created):
        table = _with_creation_rows(table, roles, options)
    case, field = table[roles["case"]].codes, _column(table, options.field)
    instants = read_event_times(table, {"timestamp": roles["timestamp"]}, options)[0]["timestamp"].instants
    is_creation, untimed = _creations(table, options), instants == NEVER
    is_status = field.matches(options.status_field or "") & ~is_creation
    # A status that was set from nothing, or at the very creation, stands for it.
    first_status = np.full(case.max() + 2, NEVER)
    np.minimum.at(first_status, case[is_status], instants[is_status])
    if options.old_value:
        is_initial = is_status & (instants == first_status[case]) & ~_column(table, options.old_value).filled
        begins = is_creation & ~np.isin(case, case[is_initial])
    else:
        begins = is_creation & (instants < first_status[case])
    # Rows without a time or a field go on too, to be reported as skipped.
    is_step = ~is_creation & (is_status | untimed | ~field.filled)
    steps = np.append(np.flatnonzero(begins), np.flatnonzero(is_step))
    events = table.take(steps)
    status = events[roles["activity"]].text().where((is_status | untimed)[steps])
    activity = status.where(~begins[steps], Column.repeated(options.first_status or CREATED, len(steps)))

    order = np.lexsort((is_step | begins, instants, case))  # At one time, a step knows the other changes.
    changed = field.where(~(is_step | is_creation))
    attributes = _other_fields(table, roles, options, changed, order, steps)
    unused = {*events.unused, options.created or "", *(options.present_state or ())} - {*attributes}
    return replace(events.with_columns({roles["activity"]: activity} | attributes), unused=frozenset(unused))


def _creations(table: Table, options: ReadOptions) -> Array:
    """Return the rows that say that a case was created."""
    field = _column(table, options.field)
    named = field.spread(np.array(list(map(_is_creation, field.values.to_pylist())), bool), False)
    return (named & ~field.matches(options.status_field or "")) | _column(table, CREATION_ROW).filled


def _with_creation_rows(table: Table, roles: dict[str, str], options: ReadOptions) -> Table:
    """Return the table with a copy of a row of each case, at its creation and with only what never changes in it."""
    case, when, created = table[roles["case"]].codes, roles["timestamp"], table.resolve(options.created or "")
    dated = table[created].text().without(NO_TIME).filled & ~np.isin(case, case[_creations(table, options)])
    copies = np.flatnonzero(dated)[np.unique(case[dated], return_index=True)[1]]
    longer = table.take(np.append(np.arange(len(table)), copies))
    is_original = np.arange(len(longer)) < len(table)
    varying = [name for name, column in table.columns.items() if _varies(column.codes, case)]
    columns = {name: longer[name].where(is_original) for name in varying}
    columns[when] = longer[when].where(is_original, longer[created])
    columns[CREATION_ROW] = Column.repeated(CREATED, len(longer)).where(~is_original)
    return replace(longer.with_columns(columns), unused=table.unused | {CREATION_ROW})


def _varies(codes: Array, case: Array) -> bool:
    any_of_case = np.zeros(case.max() + 2, codes.dtype)
    any_of_case[case] = codes
    return bool((any_of_case[case] != codes).any())


def _other_fields(
    table: Table, roles: dict[str, str], options: ReadOptions, changed: Column, order: Array, steps: Array
) -> dict[str, Column]:
    """Return each field's value at each step. The `order` is by case and time."""
    case, position, fields = table[roles["case"]].codes, np.argsort(order), options.other_fields or ()
    old, new = _column(table, options.old_value), table[roles["activity"]].text()
    new = new.where(new.filled | ~old.filled, Column.repeated(CLEARED, len(table)))
    today = {words(name): name for name in options.present_state or () if name in table.columns}
    taken = [name for name in table.columns if name not in today.values()]
    code_of, ordered = {name: code for code, name in enumerate(changed.values.to_pylist())}, changed.codes[order]
    columns = {}
    for field, name in zip(fields, distinct_names([*taken, *fields])[len(taken) :], strict=True):
        changes = np.flatnonzero(ordered == code_of.get(field, len(code_of)))
        earlier, later = neighbours(order[changes], changes, case, steps, position[steps])
        columns[name] = new.take(earlier)
        # Old values alone would be known only in the cases that change later. With today's value, all are known.
        if words(field) in today and options.old_value:
            first_value = old.take(later).where(later >= 0, table[today[words(field)]].take(steps))
            columns[name] = columns[name].where(earlier >= 0, first_value)
    return columns


def neighbours(changes: Array, change_times: Array, case: Array, rows: Array, row_times: Array) -> tuple[Array, Array]:
    """Return, for each row, its case's last change up to it and its first one after it, or -1.

    The times are ranks in the order by case and time, ascending for the changes.
    """
    padded, following = np.append(changes, -1), np.searchsorted(change_times, row_times, side="right")
    earlier, later = (
        np.where(case[found] == case[rows], found, -1) for found in (padded[following - 1], padded[following])
    )
    return earlier, later
