"""An object-centric log, flattened: each object of one type is a case, with every event that involves it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import NEVER, Array, ranges
from pipeline.core.errors import InputError, suggest
from pipeline.logs.columns.times import rough_instants
from pipeline.logs.options import NoEvents, ReadOptions
from pipeline.logs.shapes.changes import neighbours
from pipeline.logs.table import Column, Objects, Table

TYPE_PREFIX = "ocel:type:"
ACTIVITY, TIMESTAMP, EVENT_ID = "ocel:activity", "ocel:timestamp", "ocel:eid"


def flatten(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Return an object-centric table with a case column. Any other is returned as it is."""
    listed = {name[len(TYPE_PREFIX) :]: name for name in table.columns if name.lower().startswith(TYPE_PREFIX)}
    if not table.objects and not (listed and table.find(ACTIVITY) and table.find(TIMESTAMP)):
        if options.object_type:
            raise InputError("The file is no OCEL log, so it has no types of object.", "Leave {object_type} out.")
        return table, options
    if options.settled and not options.object_type:
        return table, options
    types = table.objects or {kind: _listed(table[name]) for kind, name in listed.items()}
    named = (options.case or "").removeprefix(TYPE_PREFIX)
    wanted = options.object_type or (named if named in types else _likeliest(table, types))
    if not (
        kind := next(
            (kind for kind in (wanted, *types) if kind in types and kind.casefold() == wanted.casefold()), None
        )
    ):
        raise (NoEvents if options.settled else InputError)(
            f"The log has no objects of the type {wanted!r}. {suggest(wanted, types)}", option="object_type"
        )
    objects, case = types[kind], TYPE_PREFIX + kind
    if not options.settled:
        others = [other for other in types if other != kind]
        table.findings.add("other_object_types", len(others), f"Types of object other than {kind!r}, not used", others)
    roles = {"activity": table.resolve(ACTIVITY), "timestamp": table.resolve(TIMESTAMP)}
    unrelated = np.flatnonzero(np.bincount(objects.rows, minlength=len(table)) == 0)
    table.note("unrelated_events", unrelated, f"Events left out for involving no {kind!r}", *roles.values())
    kept = {
        name: column for name, column in table.columns.items() if name not in (table.find(EVENT_ID), *listed.values())
    }
    events = replace(table, columns=kept).take(objects.rows)
    own = {f"{kind}:{name}" if name in kept else name: one for name, one in _attributes(events, objects).items()}
    return replace(
        events,
        columns={case: objects.ids, **events.columns, **own},
        source=table.source | {"object type": kind},
        roles={"case": case} | roles,
        objects=types,
    ), options.changed(object_type=kind, case=None if named in types else options.case)


def _listed(column: Column) -> Objects:
    """Read cells such as ['o1', 'o2']."""
    text = column.text()
    lists = pc.split_pattern(pc.utf8_trim(text.values, "[]{}"), ",")
    ids, offsets = Column.of(pc.utf8_trim(lists.flatten(), " '\"")), lists.offsets.to_numpy()
    rows = np.flatnonzero(text.filled)
    starts, stops = offsets[text.codes[rows]], offsets[text.codes[rows] + 1]
    items = ranges(starts, stops)
    return Objects(np.repeat(rows, stops - starts)[ids.filled[items]], ids.take(items[ids.filled[items]]))


def _likeliest(table: Table, types: Mapping[str, Objects]) -> str:
    """Return the type that most events have exactly one of. People and products, which last all along, come last."""
    instants = rough_instants(table[TIMESTAMP])
    times = pd.Series(np.where(instants < NEVER, instants, np.nan))

    def merit(kind: str) -> tuple[bool, int]:
        objects = types[kind]
        lives = times.take(objects.rows).groupby(objects.ids.codes).agg(["min", "max"])
        comes_and_goes = 0 < (lives["max"] - lives["min"]).median() < (times.max() - times.min()) / 2
        return bool(comes_and_goes), int((np.bincount(objects.rows) == 1).sum())

    return max(types, key=merit)


def _attributes(events: Table, objects: Objects) -> dict[str, Column]:
    """Return each attribute of the objects as it was at each of their events."""
    if objects.values is None:
        return {}
    values, count = objects.values, len(events)
    case = np.append(objects.ids.codes, pc.index_in(pa.array(values["id"]), objects.ids.values).fill_null(-1))
    instants = np.append(rough_instants(events[TIMESTAMP]), values["since"])
    position: Array = np.argsort(np.lexsort((np.arange(len(case)) < count, instants, case)))
    columns = {}
    for name, rows in values.groupby("name", sort=False).indices.items():
        changes = count + rows[np.argsort(position[count + rows])]
        earlier, _ = neighbours(changes, position[changes], case, np.arange(count), position[:count])
        columns[str(name)] = Column.of(pa.array(values["value"])).take(np.where(earlier >= 0, earlier - count, -1))
    return columns
