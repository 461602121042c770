"""What XES and MXML share: traces of events, streamed into a row for each event with its trace's attributes."""

from collections import defaultdict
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


class Cells:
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


def refuse_doctype(*declaration: object) -> None:
    raise InputError("This XML file has a DOCTYPE, which can declare XML entities and is not read. Remove it.")


class Traces:
    """A format's handlers on `parser` fill `traces` and `events`."""

    def __init__(self, file_format: str) -> None:
        self.format = file_format
        self.parser = expat.ParserCreate()
        self.parser.StartDoctypeDeclHandler = refuse_doctype
        self.traces, self.events = Cells(), Cells()
        self.first_events: list[int] = []

    def begin_trace(self) -> None:
        self.traces.count += 1
        self.first_events.append(self.events.count)

    def read(self, path: Path, head_bytes: int | None, progress: Progress) -> Table:
        size, at_end = path.stat().st_size, False
        try:
            with path.open("rb") as file:
                while (not head_bytes or file.tell() < head_bytes) and (block := file.read(BLOCK_BYTES)):
                    self.parser.Parse(block.lstrip() if file.tell() <= BLOCK_BYTES else block, False)
                    self.traces.pack()
                    self.events.pack()
                    progress("Reading the file", file.tell() / size)
                if at_end := file.tell() == size:
                    self.parser.Parse(b"", True)
        except (expat.ExpatError, ValueError, LookupError) as error:
            problem = "cut off before its end" if at_end else "damaged"
            raise InputError(f"The {self.format} file is {problem} ({error}). Export or download it again.") from None
        self.traces.pack()
        self.events.pack()
        table = _join(self.traces, self.events, np.diff([*self.first_events, self.events.count]), self.format)
        return table if at_end else table.head(len(table) - 1)


def _join(traces: Cells, events: Cells, lengths: np.ndarray, file_format: str) -> Table:
    of_traces, of_events = traces.columns(), events.columns()
    names = of_traces.pop(NAME, Column.empty(traces.count))
    trace = np.repeat(np.arange(traces.count), lengths)
    given = names.values.take(pa.array(names.codes, mask=~names.filled)).to_pandas()
    ids = given.fillna("Trace " + (given.index + 1).astype("str").to_series(index=given.index))
    copy = ids.groupby(ids).cumcount() + 1
    ids = ids.where(copy == 1, ids + " (" + copy.astype("str") + ")")
    columns = {f"case:{NAME}": Column.of(pa.array(ids)).take(trace), **of_events}
    columns |= {f"case:{key}" if key in columns else key: column.take(trace) for key, column in of_traces.items()}
    table = Table.of(list(columns), list(columns.values()), np.arange(1, events.count + 1), {"format": file_format})
    table.findings.add("empty_cases", (lengths == 0).sum(), "Traces left out for having no events", ids[lengths == 0])
    table.findings.add("repeated_ids", (copy > 1).sum(), "Traces renamed, as another has their name", ids[copy > 1])
    return table
