"""Commands on log files: inspect, convert and simulate."""

import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dashboard.cli.options import AsOfOption, Endings, JsonFlag, Location, LogArgument, Reading, RunningOption
from dashboard.cli.terminal import progress_bar, say, say_json, say_table, warn
from pipeline.core.errors import InputError

if TYPE_CHECKING:
    from pipeline.logs.intake import Intake, IntakeOptions, LogFiles

MAX_SIMULATED_CASES = 5_000_000
OutArgument = Annotated[Path, typer.Argument(metavar="OUT", help="A .csv, .csv.gz, .parquet or .xlsx file to write.")]


def inspect(
    log: LogArgument,
    reading: Reading,
    endings: Endings,
    _: Location,
    running: RunningOption = None,
    as_of: AsOfOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Say how a log is read, and which of its cases are finished."""
    from pipeline.logs.options import SHAPES

    intake = read(reading.files(log, running), reading.options(endings, as_of))
    report = intake.report
    if as_json:
        at_clock = {"running": intake.running_cases, "finished": intake.finished_cases}
        facts = {"clock": intake.clock.isoformat(), **at_clock, "endings": intake.findings["endings"]}
        say_json(report.model_dump(mode="json") | facts)
        return
    attributes = [
        f"{name} ({kind}{', of the case' if name in report.case_attributes else ''})"
        for name, kind in report.attributes.items()
    ]
    say_table(
        [
            *(
                (name.capitalize(), repr(value) if name == "separator" else value)
                for name, value in report.source.items()
            ),
            ("Shape", SHAPES[report.shape]),
            *((name.capitalize(), f"{getattr(report, name):,}") for name in ("rows", "events", "cases", "activities")),
            ("First event", f"{report.first_event:%Y-%m-%d %H:%M:%S} UTC"),
            ("Last event", f"{report.last_event:%Y-%m-%d %H:%M:%S} UTC"),
            *((f"{role.capitalize()} column", name) for role, name in report.columns.items()),
            ("Attributes", ", ".join(attributes) or "none"),
        ]
    )
    say("")
    describe_cases(intake)


def convert(log: LogArgument, out: OutArgument, reading: Reading, endings: Endings, _: Location) -> None:
    """Write a log as it was understood: one row for each event, in case and time order."""
    from pipeline.logs.formats.writing import write_table
    from pipeline.logs.in_order import tables_in_order

    check_outputs([out], [log, reading.case_table])
    intake = read(reading.files(log), reading.options(endings))
    write_table(tables_in_order(intake.partitions), out, intake.options.reading.timezone)
    say(f"Wrote {intake.report.events:,} events of {intake.report.cases:,} cases to {out}.")


def simulate(
    out: OutArgument,
    _: Location,
    cases: Annotated[int, typer.Option(min=1, max=MAX_SIMULATED_CASES, metavar="N", help="How many.")] = 3_000,
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
    running_share: Annotated[float, typer.Option(metavar="SHARE", help="About how many still run.")] = 0.1,
) -> None:
    """Write the log of a simulated bank's loan applications."""
    from pipeline.logs import simulator
    from pipeline.logs.formats.writing import write_table

    check_outputs([out], [])
    export = simulator.simulate(cases, seed, running_share)
    write_table(export, out)
    say(f"Wrote {len(export):,} events of {cases:,} cases to {out}.")


def read(files: "LogFiles", options: "IntakeOptions") -> "Intake":
    from pipeline.logs.intake import ingest

    with progress_bar() as progress:
        intake = ingest(files, options, progress)
    warn(*intake.report.warnings)
    return intake


def say_counts(clock: datetime, finished: int, running: int) -> None:
    say(f"At {clock:%Y-%m-%d %H:%M} UTC, {finished:,} cases are finished and {running:,} are running.")


def describe_cases(intake: "Intake") -> None:
    say_counts(intake.clock, intake.finished_cases, intake.running_cases)
    if intake.clock < intake.partitions.period()[1]:
        say(f"This replays the past. By the end of the file, {intake.counts.finished:,} are finished:")
    for reason, count in intake.counts.reasons.items():
        say(f"  {reason}: {count:,}")
    if intake.rules.learned and not intake.counts.reasons.get("Declared finished"):
        for kind, names in (("End", intake.rules.end_activities), ("Closing", intake.rules.closing_activities)):
            if names:
                say(f"  {kind} activities, worked out from the log: {', '.join(names)}")
    if intake.counts.weak:
        warn("The log shows poorly how cases end. Say it with --end-activity, --closing-activity or --closed-after.")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any long work, a file that cannot be written or whose writing would destroy another."""
    from pipeline.logs.formats.writing import writer_for

    taken = {path.resolve() for path in inputs if path}
    for path in outputs:
        writer_for(path)
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice, and would be overwritten. Write to another file.")
        if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists and that you may write to.")
        taken.add(path.resolve())
