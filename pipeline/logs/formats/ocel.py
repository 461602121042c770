"""OCEL 2.0 through pm4py: a table of events, and the objects that each involves."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.core.arrays import NEVER, to_micros
from pipeline.core.errors import InputError
from pipeline.logs.table import Column, Objects, Table, cell_text

Encoding = Literal["JSON", "XML", "SQLite", "CSV"]
EVENT, OBJECT, TYPE, FIELD, TIME = "ocel:eid", "ocel:oid", "ocel:type", "ocel:field", "ocel:timestamp"


def read_ocel(path: Path, encoding: Encoding) -> Table:
    os.environ.setdefault("PM4PY_SHOW_INTERNAL_WARNINGS", "False")
    # pm4py's top-level readers go by the file's name, and download a path that looks like an address.
    from pm4py.objects.ocel.importer.csv.variants import ocel20 as csv
    from pm4py.objects.ocel.importer.jsonocel.variants import ocel20_standard as json
    from pm4py.objects.ocel.importer.sqlite.variants import ocel20 as sqlite
    from pm4py.objects.ocel.importer.xmlocel.variants import ocel20 as xml

    importer = {"JSON": json, "XML": xml, "SQLite": sqlite, "CSV": csv}[encoding]
    try:
        with warnings.catch_warnings(action="ignore"):
            log = importer.apply(str(path))
        return _table(log, encoding)
    except InputError:
        raise
    except Exception as error:  # pm4py checks nothing, so a damaged file may fail in any way.
        cause = f"This {encoding} file is cut off or damaged, or is no OCEL 2.0 log ({error!r:.200})."
        raise InputError(f"{cause} Export it again.") from None


def _table(log: Any, encoding: Encoding) -> Table:
    events = log.events.drop_duplicates(EVENT)
    relations = log.relations.drop_duplicates([EVENT, OBJECT])
    relations = relations.assign(row=pd.Index(events[EVENT]).get_indexer(relations[EVENT])).query("row >= 0")
    values = _values(log.objects, log.object_changes)
    objects = {
        str(kind): Objects(
            related["row"].to_numpy(),
            Column.of(pa.array(related[OBJECT].astype("str"))),
            values[values["id"].isin(related[OBJECT].astype("str"))].reset_index(drop=True),
        )
        for kind, related in relations.sort_values("row", kind="stable").groupby(TYPE)
    }
    if not objects:
        raise InputError("No event of this OCEL log involves an object. Export the log again.")
    return replace(Table.from_frame(events, {"format": f"OCEL 2.0, {encoding}"}), objects=objects)


def _values(objects: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """Return the attributes' first values, which hold from the beginning, and their changes."""
    found = [(objects, name, np.full(len(objects), -NEVER)) for name in objects.columns.drop([OBJECT, TYPE])]
    for name, rows in changes.groupby(FIELD):
        found += [(rows, name, to_micros(pd.to_datetime(rows[TIME], utc=True)))] if name in rows else []
    parts = [
        pd.DataFrame({"id": rows[OBJECT], "name": name, "value": rows[name].astype(object), "since": since}).dropna()
        for rows, name, since in found
    ]
    values = pd.concat(parts) if parts else pd.DataFrame({"id": [], "name": [], "value": [], "since": np.zeros(0, int)})
    return values.assign(value=values["value"].map(cell_text)).astype({"id": "str", "value": "str"})
