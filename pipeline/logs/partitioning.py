"""Reads a project's first file in partitions that share no case, so that memory does not grow with its size.

The file's start tells the columns' roles. Its rows are then spilled to disk by case id, and each partition is read as
a small file is, in `Agreement` with the others. A small file, or one that is no CSV or Parquet list of events, is one
partition.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.core.arrays import Array
from pipeline.core.progress import Progress, shares, within
from pipeline.logs import limits
from pipeline.logs.agreement import Agreement
from pipeline.logs.columns.roles import settle_roles
from pipeline.logs.columns.split_times import dates_of_times, join_dates_and_times
from pipeline.logs.doubts import ask_about_shifted_rows
from pipeline.logs.formats.files import open_table
from pipeline.logs.formats.rows import Rows
from pipeline.logs.merging.memory import digests
from pipeline.logs.options import ReadOptions
from pipeline.logs.partitions import Partitions, Scratch
from pipeline.logs.reading import Reading, Source, interpret, prepare, read_case_table, read_events, read_log
from pipeline.logs.report import Findings, Report
from pipeline.logs.shapes.case_table import find_key, join_case_table
from pipeline.logs.shapes.event_list import with_unnamed_steps
from pipeline.logs.spill import Spill, buckets_of
from pipeline.logs.summary import Part, summarise
from pipeline.logs.table import Table, column_positions, idle_columns

Look = Callable[[Table], Table]
"""Is shown the headings of each file."""


class PartitionedLog(NamedTuple):
    partitions: Partitions
    report: Report
    options: ReadOptions
    left_out: Array
    """The digests of the cases that were left out on request."""

    @classmethod
    def of(cls, reading: Reading) -> Self:
        partitions = Partitions()
        partitions[0], partitions.schema = reading.log, reading.log.schema
        return cls(partitions, reading.report, reading.options, digests(reading.left_out))


def read_partitions(
    source: Source,
    options: ReadOptions,
    case_table: Source | None,
    progress: Progress,
    look: Look,
    as_of: pd.Timestamp | None,
) -> PartitionedLog:
    if isinstance(source, pd.DataFrame):
        reading = read_log(source, options, case_table=case_table, progress=progress, adjust=look, as_of=as_of)
        return PartitionedLog.of(reading)
    progress("Reading the file", 0)
    with open_table(Path(source), options, progress=within(progress, 0, 0.6)) as opened:
        cases = read_case_table(case_table, options)
        if isinstance(opened, Rows) and opened.size > limits.PARTITION_BYTES:
            if found := _read_spilled(opened, options, cases, progress, look, as_of):
                return found
            limits.check_whole(opened.size, "A file that is not one row an event")
        table = look(opened.whole() if isinstance(opened, Rows) else opened)
    return PartitionedLog.of(interpret(table, options, cases and look(cases), within(progress, 0.6, 1), as_of))


@dataclass(frozen=True, eq=False)
class _Layout:
    """What the start of a file settles."""

    idle: set[int]
    """The positions of the columns to drop."""
    empty: set[int]
    """Those of them that may yet prove to hold something."""
    case: int
    date_of: dict[str, str]
    roles: dict[str, str]
    options: ReadOptions
    cases: Table | None
    key: str
    """The case table's column of ids."""

    @classmethod
    def of(cls, rows: Rows, cells: pa.Table, given: ReadOptions, cases: Table | None) -> Self | None:
        """Return None for anything but a list of events."""
        idle = idle_columns(rows.names, columns := [rows.column(one) for one in cells.columns[:-1]])
        head, positions = rows.table(cells, idle), column_positions(rows.names, idle)
        table, options = prepare(head, given)
        if options.shape != "events" or options.object_type or options.case_sheet:
            return None
        roles = settle_roles(table, options)
        if roles["case"] not in positions:
            return None
        empty = {position for position in idle if not len(columns[position].values)}
        key = find_key(table, roles["case"], cases) if cases else ""
        date_of, options = dates_of_times(head, given), options.changed(case_sheet="")
        return cls(idle, empty, positions[roles["case"]], date_of, roles, options, cases, key)

    @cached_property
    def _case_buckets(self) -> Array:
        assert self.cases
        return buckets_of(self.cases[self.key])

    def events(self, table: Table, buckets: range) -> Table:
        table = join_dates_and_times(table, self.options, self.date_of)
        if self.cases:
            own = self.cases.take(np.flatnonzero(np.isin(self._case_buckets, buckets)))
            table = join_case_table(table, self.roles["case"], replace(own, findings=Findings()), self.key)
        return with_unnamed_steps(table, self.roles["activity"])


def _read_spilled(
    rows: Rows, given: ReadOptions, cases: Table | None, progress: Progress, look: Look, as_of: pd.Timestamp | None
) -> PartitionedLog | None:
    partitions = Partitions(scratch := Scratch())
    with partitions.removed_on_failure():
        spill = Spill(scratch.path)
        with closing(rows.stretches(limits.PARTITION_BYTES // 4)) as stretches:
            if not (spilled := _spill(rows, stretches, spill, given, cases, within(progress, 0, 0.35))):
                return None
        layout, count = spilled
        ask_about_shifted_rows(rows.findings(), given)

        runs, agreement = spill.partitions(limits.PARTITION_BYTES), Agreement()
        read: dict[int, tuple[Part, Findings, Array]] = {}

        def read_one(number: int, share: Progress) -> bool:
            """Return False if whole cases show another shape than the file's start did."""
            table = replace(rows.table(spill.read(runs[number]), layout.idle), agreement=agreement)
            if not (number or read):
                if prepare(table, given)[1].shape != "events":
                    return False
                for headings in filter(None, (table, cases)):
                    look(headings)
            table = layout.events(table, runs[number])
            partitions[number], part = read_events(table, layout.roles, layout.options, given, share, as_of)
            read[number] = replace(part, left_out=list(part.left_out)[:1]), table.findings, digests(part.left_out)
            return True

        pending, progress = list(range(len(runs))), within(progress, 0.35, 1)
        while pending:
            for number, share in shares(pending, progress):
                with agreement.reading(number):
                    if not read_one(number, _titled(share, f"Reading part {number + 1} of {len(runs)}")):
                        return None
            pending, progress = agreement.mistaken(), within(progress, 1, 1)
        spill.remove()

        parts, noted, left_out = zip(*(read[number] for number in sorted(read)), strict=True)
        findings = rows.findings()
        findings.extend([*(cases.findings if cases else ()), *Findings.joined(noted)])
        report, options, partitions.schema = summarise(parts, findings, count)
    return PartitionedLog(partitions, report, options, np.concatenate(left_out))


def _spill(
    rows: Rows,
    stretches: Iterator[tuple[pa.Table, float]],
    spill: Spill,
    given: ReadOptions,
    cases: Table | None,
    progress: Progress,
) -> tuple[_Layout, int] | None:
    """Return the file's layout and its count of rows, or None as soon as it proves to be no list of events."""
    layout, count = None, 0
    for cells, done in stretches:
        if not (layout := layout or _Layout.of(rows, cells, given, cases)):
            return None
        if filled := {at for at in layout.empty if len(rows.column(cells.column(at)).values)}:
            layout = replace(layout, idle=layout.idle - filled, empty=layout.empty - filled)
        spill.add(cells, buckets_of(rows.column(cells.column(layout.case))))
        count += len(cells)
        progress("Reading the file", done)
    return layout and (layout, count)


def _titled(progress: Progress, title: str) -> Progress:
    return lambda _, done: progress(title, done)
