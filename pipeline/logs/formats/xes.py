"""XES, with its classifiers and the types that it declares."""

import re
from collections import Counter
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from pipeline.core.errors import InputError
from pipeline.core.progress import Progress
from pipeline.logs.formats.xml_traces import NAME, Traces
from pipeline.logs.table import Table

LOG, TRACE, EVENT = 1, 2, 3
"""The depths of the elements."""
TRANSITION = "lifecycle:transition"


def read_xes(path: Path, activity: str | None, head_bytes: int | None, progress: Progress) -> Table:
    log = Traces("XES")
    traces, events, event_cells = log.traces, log.events, log.events.pending
    nested: Counter[str] = Counter()
    classifiers: dict[str, str] = {}
    tags: dict[str, str] = {}
    depth, in_trace, in_event = 0, False, False

    def enter(tag: str, xml: dict[str, str]) -> None:
        nonlocal depth, in_trace, in_event
        depth += 1
        if depth > EVENT:
            if in_event and depth == EVENT + 1 and "value" in xml:
                event_cells[key := xml.get("key", "")][events.count] = xml["value"]
                tags[key] = tag
            elif in_trace and "value" in xml:
                nested[xml.get("key", "")] += 1
            return
        tag = tag.rpartition(":")[2]
        in_event = in_trace and depth == EVENT and tag == "event"
        if in_event:
            events.count += 1
        elif depth == EVENT and in_trace and "value" in xml:
            traces.pending[key := xml.get("key", "")][traces.count] = xml["value"]
            tags[key] = tags[f"case:{key}"] = tag
        elif depth == TRACE and (in_trace := tag == "trace"):
            log.begin_trace()
        elif depth == TRACE and tag == "classifier" and xml.get("scope", "event") == "event":
            classifiers[xml.get("name", "Classifier")] = xml.get("keys", "")
        elif depth == TRACE and tag == "event":
            raise InputError("This XES file has events outside any trace. Export it with one trace for each case.")
        elif depth == LOG and tag != "log":
            raise InputError(f"This is an XML file of <{tag}>, not an XES log. Export the log as XES or CSV.")

    def leave(tag: str) -> None:
        nonlocal depth
        depth -= 1

    log.parser.StartElementHandler, log.parser.EndElementHandler = enter, leave
    table = log.read(path, head_bytes, progress)
    table.findings.add("nested_attributes", nested.total(), "Nested attributes left out", nested)
    strings = frozenset(key for key, tag in tags.items() if tag.rpartition(":")[2] in ("string", "id"))
    return _classified(replace(table, strings=strings), classifiers, activity)


def _classified(table: Table, classifiers: dict[str, str], activity: str | None) -> Table:
    """Return the table with the activity that the user's classifier gives, or else the first that is not of people."""
    keys = {name: _keys(text, table) for name, text in classifiers.items()}
    if activity is None:
        activity = next((name for name in keys if any(not key.startswith("org:") for key in keys[name])), "")
        if len(keys.get(activity, ())) == 1:
            key, usual = keys[activity][0], table.columns.get(NAME)
            is_copy = usual and usual.values == table[key].values and np.array_equal(usual.codes, table[key].codes)
            return table if is_copy else replace(table, roles={"activity": key})
    if not keys.get(activity) or activity in table.columns:
        return table
    joined = reduce(lambda left, right: left.joined(right, " - "), (table[key] for key in keys[activity]))
    return replace(table, columns=table.columns | {activity: joined}, roles={"activity": activity})


def _keys(text: str, table: Table) -> list[str]:
    """Return a classifier's columns but for the lifecycle, which has a role of its own; none if one is missing."""
    text = text.replace(TRANSITION, "").strip()
    keys = [text] if text in table.columns else [key.strip("'") for key in re.findall(r"'[^']*'|\S+", text)]
    return keys if set(keys) <= table.columns.keys() else []
