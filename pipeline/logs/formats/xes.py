"""XES, streamed: each event becomes a row, with its trace's attributes beside its own."""

from collections import Counter, defaultdict
from pathlib import Path
from xml.parsers import expat

import numpy as np
import pyarrow as pa

from pipeline.core.errors import InputError
from pipeline.core.progress import Progress
from pipeline.logs.limits import check_columns
from pipeline.logs.table import Column, Table

BLOCK_BYTES = 2**22
NAME = "concept:name"
LOG, TRACE, EVENT = 1, 2, 3
"""The depths of the elements."""


class _Cells:
    """The attributes of traces, or of events."""

    def __init__(self) -> None:
        self.count = 0
        self.pending: defaultdict[str, dict[int, str]] = defaultdict(dict)
        self.packed: defaultdict[str, list[tuple[np.ndarray, pa.Array]]] = defaultdict(list)

    def pack(self) -> None:
        for key, cells in self.pending.items():
            values = pa.array(list(cells.values()), pa.string()).dictionary_encode()
            self.packed[key].append((np.fromiter(cells, np.int32, len(cells)), values))
        self.pending.clear()
        check_columns(len(self.packed))

    def columns(self) -> dict[str, Column]:
        columns = {}
        for key, parts in self.packed.items():
            owners = np.concatenate([owners for owners, _ in parts])
            rows = np.full(self.count, -1)
            rows[owners - 1] = np.arange(len(owners))
            columns[key] = Column.of(pa.chunked_array([values for _, values in parts])).take(rows)
        return columns


def read_xes(path: Path, head_bytes: int | None, progress: Progress) -> Table:
    traces, events = _Cells(), _Cells()
    first_events: list[int] = []
    nested: Counter[str] = Counter()
    event_cells = events.pending
    depth, in_trace, in_event = 0, False, False

    def enter(tag: str, xml: dict[str, str]) -> None:
        nonlocal depth, in_trace, in_event
        depth += 1
        if depth > EVENT:
            if in_event and depth == EVENT + 1 and "value" in xml:
                event_cells[xml.get("key", "")][events.count] = xml["value"]
            elif in_trace and "value" in xml:
                nested[xml.get("key", "")] += 1
            return
        tag = tag.rpartition(":")[2]
        in_event = in_trace and depth == EVENT and tag == "event"
        if in_event:
            events.count += 1
        elif depth == EVENT and in_trace and "value" in xml:
            traces.pending[xml.get("key", "")][traces.count] = xml["value"]
        elif depth == TRACE and (in_trace := tag == "trace"):
            traces.count += 1
            first_events.append(events.count)
        elif depth == TRACE and tag == "event":
            raise InputError("This XES file has events outside any trace. Export it with one trace for each case.")
        elif depth == LOG and tag != "log":
            raise InputError(f"This is an XML file of <{tag}>, not an XES log. Export the log as XES or CSV.")

    def leave(tag: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse_entities(*declaration: object) -> None:
        raise InputError("This XES file has a DOCTYPE, which can declare XML entities and is not read. Remove it.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.StartDoctypeDeclHandler = refuse_entities
    size, at_end = path.stat().st_size, False
    try:
        with path.open("rb") as file:
            while (not head_bytes or file.tell() < head_bytes) and (block := file.read(BLOCK_BYTES)):
                parser.Parse(block.lstrip() if file.tell() <= BLOCK_BYTES else block, False)
                traces.pack()
                events.pack()
                progress("Reading the file", file.tell() / size)
            if at_end := file.tell() == size:
                parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        problem = "cut off before its end" if at_end else "damaged"
        raise InputError(f"The XES file is {problem} ({error}). Export or download it again.") from None
    traces.pack()
    events.pack()
    table = _join(traces, events, np.diff([*first_events, events.count]))
    table.findings.add("nested_attributes", nested.total(), "Nested attributes left out", nested)
    return table if at_end else table.head(len(table) - 1)


def _join(traces: _Cells, events: _Cells, lengths: np.ndarray) -> Table:
    of_traces, of_events = traces.columns(), events.columns()
    names = of_traces.pop(NAME, Column.empty(traces.count))
    trace = np.repeat(np.arange(traces.count), lengths)
    given = names.values.take(pa.array(names.codes, mask=~names.filled)).to_pandas()
    ids = given.fillna("Trace " + (given.index + 1).astype("str").to_series(index=given.index))
    copy = ids.groupby(ids).cumcount() + 1
    ids = ids.where(copy == 1, ids + " (" + copy.astype("str") + ")")
    columns = {f"case:{NAME}": Column.of(pa.array(ids)).take(trace), **of_events}
    columns |= {f"case:{key}" if key in columns else key: column.take(trace) for key, column in of_traces.items()}
    table = Table.of(list(columns), list(columns.values()), np.arange(1, events.count + 1), {"format": "XES"})
    table.findings.add("empty_cases", (lengths == 0).sum(), "Traces left out for having no events", ids[lengths == 0])
    table.findings.add("repeated_ids", (copy > 1).sum(), "Traces renamed, as another has their name", ids[copy > 1])
    return table
