"""Reads a file in partitions that share no case, so that memory does not grow with its size.

The file's start tells the columns' roles. Its rows are then spilled to disk by case id, and each partition is read as
a small file is, in `Agreement` with the others. A small file, or one that is no CSV or Parquet list of events, is one
partition.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError
from pipeline.core.progress import Progress, shares, within
from pipeline.logs import limits
from pipeline.logs.agreement import Agreement
from pipeline.logs.columns.roles import settle_roles
from pipeline.logs.columns.split_times import dates_of_times, join_dates_and_times
from pipeline.logs.doubts import ask_about_shifted_rows
from pipeline.logs.formats.files import open_table
from pipeline.logs.formats.rows import Rows
from pipeline.logs.options import ReadOptions
from pipeline.logs.partitions import Partitions, Scratch
from pipeline.logs.reading import Reading, Source, interpret, prepare, read_case_table, read_events, read_log
from pipeline.logs.report import Findings, Report
from pipeline.logs.shapes.case_table import find_key, join_case_table
from pipeline.logs.shapes.event_list import NO_NAME, with_unnamed_steps
from pipeline.logs.spill import Spill, buckets_of
from pipeline.logs.summary import Part, summarise
from pipeline.logs.table import Column, Table, column_positions, idle_columns

MAX_SKEW = 4
"""Ids are spread evenly, so only a case with millions of rows fills a bucket with so many partitions' worth."""
Adjust = Callable[[Table], Table]
"""May rename the columns of each table that is read."""


class PartitionedLog(NamedTuple):
    partitions: Partitions
    report: Report
    options: ReadOptions
    left_out: pd.Series
    """The ids of the cases that were left out on request."""

    @classmethod
    def of(cls, reading: Reading) -> Self:
        partitions = Partitions()
        partitions[0], partitions.schema = reading.log, reading.log.schema
        return cls(partitions, reading.report, reading.options, pd.Series(reading.left_out, dtype="str"))


def read_partitions(
    source: Source,
    options: ReadOptions,
    case_table: Source | None,
    progress: Progress,
    adjust: Adjust,
    as_of: pd.Timestamp | None,
) -> PartitionedLog:
    if isinstance(source, pd.DataFrame):
        reading = read_log(source, options, case_table=case_table, progress=progress, adjust=adjust, as_of=as_of)
        return PartitionedLog.of(reading)
    progress("Reading the file", 0)
    with open_table(Path(source), options, progress=within(progress, 0, 0.6)) as opened:
        cases = read_case_table(case_table, options)
        if isinstance(opened, Rows) and opened.size > limits.PARTITION_BYTES:
            if found := _read_spilled(opened, options, cases, progress, adjust, as_of):
                return found
            limits.check_whole(opened.size, "A file that is not one row an event")
        table = adjust(opened.whole() if isinstance(opened, Rows) else opened)
    return PartitionedLog.of(interpret(table, options, cases and adjust(cases), within(progress, 0.6, 1), as_of))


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
    def of(cls, rows: Rows, cells: pa.Table, given: ReadOptions, cases: Table | None, adjust: Adjust) -> Self | None:
        """Return None for anything but a list of events."""
        idle = idle_columns(rows.names, columns := [rows.column(one) for one in cells.columns[:-1]])
        written = rows.table(cells, idle)
        positions = {written.columns[name]: at for name, at in column_positions(rows.names, idle).items()}
        table, options = prepare(head := adjust(written), given)
        if options.shape != "events" or options.object_type or options.case_sheet:
            return None
        roles = settle_roles(table, options)
        if (case := table.columns[roles["case"]]) not in positions:
            return None
        cases = cases and adjust(cases)
        empty = {position for position in idle if not len(columns[position].values)}
        key = find_key(table, roles["case"], cases) if cases else ""
        date_of, options = dates_of_times(head, given), options.changed(case_sheet="")
        return cls(idle, empty, positions[case], date_of, roles, options, cases, key)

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
    rows: Rows, given: ReadOptions, cases: Table | None, progress: Progress, adjust: Adjust, as_of: pd.Timestamp | None
) -> PartitionedLog | None:
    partitions = Partitions(scratch := Scratch())
    with partitions.removed_on_failure():
        spill, settle = Spill(scratch.path), partial(_Layout.of, rows, given=given, cases=cases, adjust=adjust)
        with closing(rows.stretches(limits.PARTITION_BYTES // 4)) as stretches:
            if not (spilled := _spill(rows, stretches, spill, settle, within(progress, 0, 0.35))):
                return None
        layout, count = spilled
        ask_about_shifted_rows(rows.findings(), given)

        runs, agreement = spill.partitions(limits.PARTITION_BYTES), Agreement()
        read: dict[int, tuple[Part, Findings]] = {}

        def read_one(number: int, share: Progress) -> bool:
            """Return False if whole cases show another shape than the file's start did."""
            table = adjust(replace(rows.table(spill.read(runs[number]), layout.idle), agreement=agreement))
            if not (number or read) and prepare(table, given)[1].shape != "events":
                return False
            table = layout.events(table, runs[number])
            partitions[number], part = read_events(table, layout.roles, layout.options, given, share, as_of)
            read[number] = replace(part, left_out=pd.Series(part.left_out, dtype="str")), table.findings
            return True

        pending, progress = list(range(len(runs))), within(progress, 0.35, 1)
        while pending:
            for number, share in shares(pending, progress):
                with agreement.reading(number):
                    if not read_one(number, _titled(share, f"Reading part {number + 1} of {len(runs)}")):
                        return None
            pending, progress = agreement.mistaken(), within(progress, 1, 1)
        spill.remove()

        parts, noted = zip(*(read[number] for number in sorted(read)), strict=True)
        findings = rows.findings()
        findings.extend([*(cases.findings if cases else ()), *Findings.joined(noted)])
        report, options, partitions.schema = summarise(parts, findings, count)
    return PartitionedLog(partitions, report, options, pd.concat(part.left_out for part in parts))


def _spill(
    rows: Rows,
    stretches: Iterator[tuple[pa.Table, float]],
    spill: Spill,
    settle: Callable[[pa.Table], _Layout | None],
    progress: Progress,
) -> tuple[_Layout, int] | None:
    """Return the file's layout and its count of rows, or None as soon as it proves to be no list of events."""
    layout, count = None, 0
    for cells, done in stretches:
        if not (layout := layout or settle(cells)):
            return None
        if filled := {at for at in layout.empty if len(rows.column(cells.column(at)).values)}:
            layout = replace(layout, idle=layout.idle - filled, empty=layout.empty - filled)
        ids = rows.column(cells.column(layout.case))
        spill.add(cells, buckets := buckets_of(ids.without(NO_NAME)))
        if (crowded := spill.bucket_over(MAX_SKEW * limits.PARTITION_BYTES)) is not None:
            raise _too_long(ids.where(buckets == crowded), layout.roles["case"])
        count += len(cells)
        progress("Reading the file", done)
    return (layout, count) if layout else None


def _too_long(ids: Column, name: str) -> InputError:
    return InputError(
        f"The case {ids.counts().index[0]!r} has far more events than the limit of {limits.MAX_CASE_EVENTS:,}. "
        f"Is {name!r} the case id?",
        "Name the right column with {case}.",
        option="case",
    )


def _titled(progress: Progress, title: str) -> Progress:
    return lambda _, done: progress(title, done)
