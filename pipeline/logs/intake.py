"""From a user's files to a log that knows its finished cases, and a clock."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd
from pydantic import BaseModel

from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.progress import Progress, silent, within
from pipeline.logs.endings import EndingCounts, EndingOptions, EndingRules, learn_endings, mark_endings
from pipeline.logs.merging.export import HeadingReader, attributes_without_column
from pipeline.logs.merging.memory import Memory
from pipeline.logs.merging.overlay import overlay
from pipeline.logs.reading import ReadOptions, Source, read_log
from pipeline.logs.report import Report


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
    log: EventLog
    """In a replay, with its future."""
    clock: pd.Timestamp
    options: IntakeOptions
    """With the guesses about the file settled."""
    report: Report
    rules: EndingRules
    """For the cases of later exports."""
    counts: EndingCounts
    """Of the whole file, whatever the clock."""
    memory: Memory
    left_out: Collection[str]
    """The ids of the cases that the exclusions dropped."""

    @property
    def running_cases(self) -> int:
        return len(self.log.running_at(self.clock))

    @property
    def finished_cases(self) -> int:
        return int((self.log.cases["end"] <= self.clock).sum())

    @property
    def findings(self) -> dict[str, Any]:
        return findings(self.report.model_dump(mode="json"), self.rules, self.counts)


def findings(report: dict[str, Any], rules: EndingRules, counts: EndingCounts) -> dict[str, Any]:
    """Return what is stored beside a log version."""
    return {"report": report, "endings": {"rules": rules.model_dump(mode="json"), "counts": counts.model_dump()}}


def ingest(files: LogFiles, options: IntakeOptions, progress: Progress = silent) -> Intake:
    headings, share = HeadingReader(), within(progress, 0, 0.8)
    as_of = None if options.as_of is None else parse_clock(options.as_of, options.reading.timezone)
    reading = read_log(
        files.log, options.reading, case_table=files.case_table, progress=share, adjust=headings, as_of=as_of
    )
    options = options.model_copy(update={"reading": reading.options})
    log, report, left_out = reading.log, reading.report, list(reading.left_out)
    lacked = attributes_without_column(reading.options, headings.found)

    def remembered(log: EventLog) -> Memory:
        return Memory(
            headings=tuple(dict.fromkeys(headings.found)),
            activities=tuple(log.events["activity"].cat.categories),
            lacked=lacked,
            takes_running=files.running is not None,
        )

    progress("Finding the finished cases", 0.8)
    if files.running is None and not options.endings.all_finished:
        clock = read_clock(options.as_of, log)
        rules = learn_endings(log, options.endings)
        log, counts = mark_endings(log, rules, max(clock, log.latest_time))
        return Intake(log, clock, options, report, rules, counts, remembered(log), left_out)

    log, counts = mark_endings(log, EndingRules(all_finished=True))
    if files.running is not None:
        alike = reading.options.changed(far_dates=None)
        running = read_log(files.running, alike, case_table=files.case_table, adjust=headings)
        left_out += running.left_out
        warnings = [f"In the file of running cases: {warning}" for warning in running.report.warnings]
        if in_both := int(log.cases["id"].isin(running.log.cases["id"]).sum()):
            warnings.append(f"Cases in both files, taken from the file of running cases: {in_both:,}.")
        report = report.model_copy(update={"warnings": report.warnings + warnings})
        log = overlay([log, without_endings(running.log, learn_endings(reading.log, EndingOptions(all_finished=True)))])
        finished = counts.finished - in_both
        update = {
            "finished": finished,
            "running": running.report.cases,
            "reasons": dict.fromkeys(counts.reasons, finished),
        }
        counts = counts.model_copy(update=update)
    rules = learn_endings(log, options.endings.model_copy(update={"all_finished": False}))
    if rules.learned:  # This user knows which cases run, so no later one is presumed finished for its silence.
        rules = rules.model_copy(update={"closed_after_days": None, "final_silences": ()})
    return Intake(log, read_clock(options.as_of, log), options, report, rules, counts, remembered(log), left_out)


def without_endings(log: EventLog, rules: EndingRules) -> EventLog:
    """Return the log with no case finished, and with an end for the activities that never show one."""
    return mark_endings(log, EndingRules(instant_activities=rules.instant_activities))[0]


def read_clock(text: str | None, log: EventLog) -> pd.Timestamp:
    """Return the time that the user named, in the log's time zone unless it has its own; or the latest event."""
    if text is None:
        return log.latest_time
    clock = parse_clock(text, log.schema.timezone)
    if clock < log.cases["start"].min():
        span = f"{log.cases['start'].min():%Y-%m-%d} to {log.latest_time:%Y-%m-%d}"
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
