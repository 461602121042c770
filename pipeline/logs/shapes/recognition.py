"""Tells a table's shape, and turns it into a list of events."""

from collections.abc import Iterable
from dataclasses import replace

from pipeline.core.errors import InputError
from pipeline.logs.columns.roles import NAMES, guess_roles, named_like, opens_cases, rank_as_case
from pipeline.logs.options import ReadOptions, Shape
from pipeline.logs.shapes import change_columns, changes, intervals, milestones
from pipeline.logs.shapes.sample import Sample
from pipeline.logs.table import Column, Table

RESHAPERS = {"changes": changes, "intervals": intervals, "cases": milestones}
NO_TASKS = dict.fromkeys(("start", "lifecycle", "instance"), "")
"""In these shapes every event is an instant."""


def recognise(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Return the table and the options with the shape, and with the roles that follow from it."""
    if not (options.settled or options.shape == "events" or (table.roles and not options.shape)):
        options = _guess(table, options)
    if options.shape == "cases":
        events = dict.fromkeys((milestones.ACTIVITY, milestones.TIME), Column.empty(len(table)))
        options = options.changed(activity=milestones.ACTIVITY, timestamp=milestones.TIME, resource="", role="")
        return table.with_columns(events), options.changed(**NO_TASKS, sorting="")
    if options.shape in (None, "events"):
        return table, options.changed(shape="events")
    own = filter(None, (options.field, options.old_value, options.interval_end, *options.twin_columns))
    unused = table.unused | {table.find(name) or name if options.settled else table.resolve(name) for name in own}
    if options.settled and options.field:
        table.resolve(options.field)
    return replace(table, unused=unused), options.changed(**NO_TASKS)


def _guess(table: Table, options: ReadOptions) -> ReadOptions:
    if options.milestones or options.field or options.status_field:
        options = options.completed(shape="cases" if options.milestones else "changes")
    roles, _ = guess_roles(table, options)
    sample = None
    if {"case", "timestamp"} <= roles.keys():
        sample = Sample.of(table, roles["case"], roles.get("start", roles["timestamp"]), options.time_format)
    if options.shape == "cases" or (not options.shape and _lists_cases(table, roles, sample)):
        return options.changed(shape="cases", case=options.case or milestones.key_of(table))
    if sample is None or sample.is_first.all():
        return options

    found: dict[Shape, dict[str, str] | None] = {"changes": None, "intervals": None}
    if options.shape in ("changes", None):
        found["changes"] = change_columns.recognise(sample, roles, options)
    if options.shape == "intervals" or (not options.shape and options.start != ""):
        found["intervals"] = intervals.recognise(sample, roles, options)
    if (history := found["changes"]) and not history["field"] and not options.shape:
        # Old and new values alone may be those of an owner, beside the real activity.
        is_of_activity = roles.get("activity", history["activity"]) in history.values()
        found["changes"] = history if is_of_activity and not found["intervals"] else None
    if history := found["changes"]:
        given = _given(options, history)
        twins = change_columns.other_values(sample, history)
        if "start" in roles and not options.timestamp:  # Each value holds from its start.
            history, twins = history | {"timestamp": roles["start"]}, twins | {roles["timestamp"]}
        twins -= {*(history | given).values()}
        options = options.completed(case=roles["case"], timestamp=roles["timestamp"])
        return options.changed(shape="changes", twin_columns=tuple(sorted(twins)), **history | given)
    if stays := found["intervals"]:
        return options.completed(case=roles["case"]).changed(
            shape="intervals", **stays | _given(options, ["interval_end"])
        )
    if options.shape == "intervals" and "start" in roles:
        return options.changed(timestamp=roles["start"], interval_end=options.interval_end or roles["timestamp"])
    if options.shape == "changes" and not (options.field or options.activity):
        remedy = "Name them with {field} and {activity}, or choose another {shape}."
        raise InputError("Cannot tell which columns hold the changed field and its new value.", remedy, option="field")
    return options


def _given(options: ReadOptions, names: Iterable[str]) -> dict[str, str]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _lists_cases(table: Table, roles: dict[str, str], sample: Sample | None) -> bool:
    """Tell whether rows are cases. The rows of one customer repeat an id too, but follow no order of steps."""
    if len(table) < 2 or not (key := milestones.key_of(table)) or len(dates := milestones.date_columns(table)) < 2:
        return False
    has_activity = bool(named_like("activity", [roles.get("activity", "")]))
    if sample is None or milestones.is_unique(table[roles["case"]]):
        return not has_activity or (sample is not None and len(dates) > 2)
    has_many_dates = sum(not sample.is_constant(name) for name in sample.times) > 3
    is_named_better = rank_as_case(roles["case"]) < min(rank_as_case(key), len(NAMES["case"]) + 2)
    if has_activity or (is_named_better and not has_many_dates):
        return False
    others = (column.codes for name, column in sample.table.columns.items() if name not in sample.times)
    return not (len(sample.case) and any(opens_cases(sample.case, sample.instants, codes) for codes in others))


def to_events(table: Table, roles: dict[str, str], options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Return a table with one row for each event, and the options that read later exports of its shape alike."""
    if not (shape := RESHAPERS.get(options.shape or "events")):
        return table, options
    if not options.settled:
        options = shape.settle(table, roles, options)
    events = shape.to_events(table, roles, options)
    present = [name for name in options.present_state or () if name in events.unused and not options.settled]
    message = "Columns left out, as they show the present or what came later"
    table.findings.add("present_state", len(present), message, present)
    facts = {"status field": options.status_field, "milestones": ", ".join(options.milestones or ())}
    return replace(events, source=events.source | {name: fact for name, fact in facts.items() if fact}), options
