"""From a user's files to a log that knows its finished cases, and a clock."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array, among
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.logs.endings import EndingCounts, EndingOptions, EndingRules, learn_endings, mark_endings, total_counts
from pipeline.logs.merging.export import HeadingReader, attributes_without_column
from pipeline.logs.merging.memory import Memory, digests
from pipeline.logs.merging.overlay import overlay
from pipeline.logs.partitioning import read_partitions
from pipeline.logs.partitions import Partitions
from pipeline.logs.reading import Reading, ReadOptions, Source, read_log
from pipeline.logs.report import Report
from pipeline.logs.sampling import Sample, without_unused_values


@dataclass(frozen=True)
class LogFiles:
    log: Source
    case_table: Source | None = None
    running: Source | None = None
    """The running cases; `log` then holds only finished ones."""


class IntakeOptions(BaseModel, frozen=True):
    reading: ReadOptions = ReadOptions()
    endings: EndingOptions = EndingOptions()
    as_of: str | None = None
    """The clock, in ISO 8601; by default the latest event."""


@dataclass(frozen=True)
class Intake:
    partitions: Partitions
    """In a replay, with their future."""
    clock: pd.Timestamp
    options: IntakeOptions
    """With the guesses about the file settled."""
    report: Report
    rules: EndingRules
    """For the cases of later exports."""
    counts: EndingCounts
    """Of the whole file, whatever the clock."""
    memory: Memory
    left_out: Array
    """The digests of the cases that the exclusions dropped."""

    @cached_property
    def log(self) -> EventLog:
        """The whole log in memory, however large it is."""
        return overlay(list(self.partitions))

    @cached_property
    def sample(self) -> Sample:
        """As many random cases as learning can use."""
        return self.partitions.sample(self.finished_cases)

    @cached_property
    def current(self) -> EventLog:
        return overlay([without_unused_values(not_ended_by(log, self.clock)) for log in self.partitions])

    @cached_property
    def running_cases(self) -> int:
        return sum(
            ((one["start"] <= self.clock) & ~(one["end"] <= self.clock)).sum().item() for one in self.partitions.spans()
        )

    @cached_property
    def finished_cases(self) -> int:
        return sum((cases["end"] <= self.clock).sum().item() for cases in self.partitions.spans())

    @property
    def findings(self) -> dict[str, Any]:
        return findings(self.report.model_dump(mode="json"), self.rules, self.counts)


def findings(report: dict[str, Any], rules: EndingRules, counts: EndingCounts) -> dict[str, Any]:
    """Return what is stored beside a log version."""
    return {"report": report, "endings": {"rules": rules.model_dump(mode="json"), "counts": counts.model_dump()}}


def ingest(files: LogFiles, options: IntakeOptions, progress: Progress = silent) -> Intake:
    headings, share = HeadingReader(), within(progress, 0, 0.85)
    as_of = None if options.as_of is None else parse_clock(options.as_of, options.reading.timezone)
    partitions, report, reading, excluded = read_partitions(
        files.log, options.reading, files.case_table, share, headings, as_of
    )
    options = options.model_copy(update={"reading": reading})
    lacked, left_out = attributes_without_column(reading, headings.found), digests(excluded)

    with partitions.removed_on_failure():
        progress("Finding the finished cases", 0.85)
        if files.running is None and not options.endings.all_finished:
            clock = _clock_within(options.as_of, *partitions.period(), reading.timezone)
            rules = _learn_endings(partitions, options.endings)
            counts = _mark_endings(partitions, rules, max(clock, partitions.period()[1]), within(progress, 0.9, 1))
        else:
            instant = _learn_endings(partitions, EndingOptions(all_finished=True))
            counts = _mark_endings(partitions, EndingRules(all_finished=True), None, within(progress, 0.9, 1))
            if files.running is not None:
                running = read_log(
                    files.running, reading.changed(far_dates=None), case_table=files.case_table, adjust=headings
                )
                left_out = np.append(left_out, digests(running.left_out))
                report, counts = _add_running(partitions, running, instant, report, counts)
            rules = _learn_endings(partitions, options.endings.model_copy(update={"all_finished": False}))
            if rules.learned:  # This user knows which cases run, so no later one is presumed finished for its silence.
                rules = rules.model_copy(update={"closed_after_days": None, "final_silences": ()})
            clock = _clock_within(options.as_of, *partitions.period(), reading.timezone)
    memory = Memory(
        headings=tuple(dict.fromkeys(headings.found)),
        activities=partitions.activities(),
        lacked=lacked,
        takes_running=files.running is not None,
    )
    return Intake(partitions, clock, options, report, rules, counts, memory, left_out)


def _learn_endings(partitions: Partitions, options: EndingOptions) -> EndingRules:
    bare = partitions.without_attributes()
    return learn_endings(bare.sample().log, options, bare)


def _mark_endings(
    partitions: Partitions, rules: EndingRules, now: pd.Timestamp | None, progress: Progress
) -> EndingCounts:
    counts: list[EndingCounts] = []
    for number, share in shares(partitions.numbers, progress):
        share("Finding the finished cases", 0)
        partitions[number], found = mark_endings(partitions[number], rules, now)
        counts.append(found)
    return total_counts(counts, rules)


def _add_running(
    partitions: Partitions, running: Reading, rules: EndingRules, report: Report, counts: EndingCounts
) -> tuple[Report, EndingCounts]:
    """Add the file of running cases as one more partition, and return the report and the counts of both files."""
    in_both = 0
    for number in partitions.numbers:
        if (is_running := among((log := partitions[number]).cases["id"], running.log.cases["id"])).any():
            partitions[number], in_both = log.where(~is_running), in_both + int(is_running.sum())
    partitions[max(partitions.numbers, default=0) + 1] = without_endings(running.log, rules)
    partitions.schema = running.log.schema
    warnings = [f"In the file of running cases: {warning}" for warning in running.report.warnings]
    if in_both:
        warnings.append(f"Cases in both files, taken from the file of running cases: {in_both:,}.")
    finished = counts.finished - in_both
    update = {"finished": finished, "running": running.report.cases, "reasons": dict.fromkeys(counts.reasons, finished)}
    return report.model_copy(update={"warnings": report.warnings + warnings}), counts.model_copy(update=update)


def without_endings(log: EventLog, rules: EndingRules) -> EventLog:
    """Return the log with no case finished, and with an end for the activities that never show one."""
    return mark_endings(log, EndingRules(instant_activities=rules.instant_activities))[0]


def read_clock(text: str | None, log: EventLog) -> pd.Timestamp:
    """Return the time that the user named, in the log's time zone unless it has its own; or the latest event."""
    return _clock_within(text, log.cases["start"].min(), log.latest_time, log.schema.timezone)


def _clock_within(text: str | None, first: pd.Timestamp, last: pd.Timestamp, timezone: str) -> pd.Timestamp:
    if text is None:
        return last
    if (clock := parse_clock(text, timezone)) < first:
        span = f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"
        raise InputError(
            f"No case had started by {text}.", f"Choose {{as_of}} within the log, from {span}.", option="as_of"
        )
    return clock.tz_convert("UTC")


def parse_clock(text: str, timezone: str) -> pd.Timestamp:
    try:
        clock = pd.Timestamp(datetime.fromisoformat(text.strip())).as_unit("us")
        return clock if clock.tz else clock.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is no time.", "Write {as_of} like 2024-03-31 or 2024-03-31T09:00.") from None


def ended_by(log: EventLog, clock: pd.Timestamp) -> EventLog:
    return log.where(log.cases["end"] <= clock)


def not_ended_by(log: EventLog, clock: pd.Timestamp) -> EventLog:
    """Return the running cases, and in a replay those that start later."""
    return log.where(~(log.cases["end"] <= clock))
