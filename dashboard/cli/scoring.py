"""Commands that use trained models: predict, add and undo."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dashboard.cli.logs import check_outputs, say_counts
from dashboard.cli.options import (
    AsOfOption,
    Endings,
    KpiOption,
    Location,
    ModelOption,
    ProjectArgument,
    Reading,
    RunningOption,
)
from dashboard.cli.terminal import messages, progress_bar, say, say_table, warn
from dashboard.cli.training import retrain_project
from pipeline.core.errors import InputError
from pipeline.core.progress import shares

if TYPE_CHECKING:
    from pipeline.logs.intake import IntakeOptions
    from pipeline.logs.merging.change import Change
    from pipeline.logs.merging.export import Export
    from pipeline.logs.merging.memory import Renames
    from pipeline.workspace import Project, Run, Workspace


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="A file that differs", show_default=False)


@dataclass(frozen=True)
class Doubts:
    map_column: Annotated[list[str] | None, _option("A renamed column, for good. Repeatable.", metavar="NEW=OLD")] = (
        None
    )
    map_activity: Annotated[list[str] | None, _option("A renamed activity, likewise.", metavar="NEW=OLD")] = None
    map_suggested: Annotated[bool, _option("Take the renamings that Casecast suggests.", "--map-suggested")] = False
    force: Annotated[bool, _option("Accept an export that would be refused as suspect.", "--force")] = False


def predict(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The forecasts, as .csv, .parquet or .xlsx.")],
    reading: Reading,
    endings: Endings,
    doubts: Doubts,
    location: Location,
    log: Annotated[
        Path | None, typer.Argument(metavar="[LOG]", help="First score this export's running cases, as the new run.")
    ] = None,
    influencers: Annotated[Path | None, typer.Option(metavar="FILE", help="Every influencer's effect.")] = None,
    segments: Annotated[Path | None, typer.Option(metavar="FILE", help="Every segment's effect (LSTM).")] = None,
    timeline: Annotated[Path | None, typer.Option(metavar="FILE", help="Each case as it unfolded.")] = None,
    kpi: KpiOption = None,
    model: ModelOption = None,
    as_of: AsOfOption = None,
) -> None:
    """Write a project's latest forecasts."""
    from pipeline.logs.formats.writing import write_table
    from pipeline.services.refresh import AS_STORED, require_run

    check_outputs(filter(None, (out, influencers, segments, timeline)), [log, reading.case_table])
    workspace, options = location.open(), reading.options(endings, as_of)
    found = workspace.project(project)
    run = require_run(workspace, found)
    for wanted in (model, "lstm" if segments else model):
        run.require(kpi, wanted)
    if log or options != AS_STORED:
        exports = _read(workspace, found, [log] if log else [], None, reading, doubts)
        run = _score(workspace, found, exports, options, doubts, as_snapshot=log is not None)
    forecast_set = workspace.forecast_set(run, kpi, model)
    view = forecast_set.view("running")
    forecasts = view.forecasts()
    tables: dict[Path, Any] = {out: forecasts}
    if influencers:
        tables[influencers] = map(view.influencers, view.id_batches())
    if timeline:
        tables[timeline] = map(forecast_set.timelines, view.id_batches())
    if segments:
        by_lstm = workspace.forecast_set(run, kpi, "lstm")
        tables[segments] = map(by_lstm.segments, by_lstm.running.id_batches())
    for path, table in tables.items():
        write_table(table, path, forecast_set.info.timezone)
    warn(*filter(None, [forecast_set.quality.weakness]))
    say(f"Wrote the forecasts of {len(forecasts):,} running cases, as of {run.clock:%Y-%m-%d %H:%M} UTC, to {out}.")


def add(
    project: ProjectArgument,
    reading: Reading,
    endings: Endings,
    doubts: Doubts,
    location: Location,
    logs: Annotated[list[Path] | None, typer.Argument(metavar="LOG...", help="New events, or newer exports.")] = None,
    running: RunningOption = None,
    as_of: AsOfOption = None,
    preview: Annotated[bool, typer.Option("--preview", "--dry-run", help="Only say what would change.")] = False,
) -> None:
    """Add events to a project and rescore it. Rows that it already holds count once, and a suspect file is refused."""
    from pipeline.logs.merging.checks import SuspectExport
    from pipeline.services.refresh import preview_events

    if not (logs or running):
        raise InputError("Name the file to add, or give --running FILE.")
    workspace, options = location.open(), reading.options(endings, as_of)
    found = workspace.project(project)
    exports = _read(workspace, found, logs or [], running, reading, doubts)
    if not preview:
        run = _score(workspace, found, exports, options, doubts)
        say_counts(run.clock, run.log.finished_cases, run.log.running_cases)
        return
    seen = preview_events(workspace, found, exports, options)
    _say_change(seen.change, exports[0].options.timezone)
    warn(*seen.warnings)
    say("This was a preview: nothing has been added.")
    if seen.suspicions and not doubts.force:
        raise SuspectExport(seen.suspicions)


def undo(
    project: ProjectArgument,
    location: Location,
    force: Annotated[bool, typer.Option("--force", help="Also if the KPIs have been changed since.")] = False,
) -> None:
    """Take back the latest add or pull, with its run and its alerts. Repeat it to go further back."""
    from pipeline.services import undo as undoing
    from pipeline.services.refresh import publish_pending

    workspace = location.open()
    undone = undoing.undo(workspace, workspace.project(project), force=force)
    run, retrained = undone.restored, " and the retraining that learnt from it" * (len(undone.runs) > 1)
    events = f", which added {undone.change.new_events:,} events," if undone.change else ""
    say(f"Took back run {undone.runs[-1].number}{events}{retrained}".rstrip(",") + f". Run {run.number} is the latest.")
    with progress_bar() as progress:
        publish_pending(workspace, run.training, progress)
    say_counts(run.clock, run.log.finished_cases, run.log.running_cases)


def _read(
    workspace: "Workspace", project: "Project", logs: list[Path], running: Path | None, reading: Reading, doubts: Doubts
) -> list["Export"]:
    from pipeline.logs.merging.checks.evidence import suggested_by
    from pipeline.logs.merging.export import RenamedColumns
    from pipeline.logs.merging.memory import Renames
    from pipeline.services.refresh import preview_events, read_export

    changes = reading.options().reading
    given = renames_of(workspace, project, doubts.map_column, doubts.map_activity)

    def read(renames: Renames) -> list["Export"]:
        one = partial(read_export, workspace, project, changes=changes, renames=renames)
        with progress_bar() as progress:
            exports = [one(reading.files(log), progress=share) for log, share in shares(logs, progress)]
            return exports + ([one(reading.files(running), progress=progress, lists_running=True)] if running else [])

    if not (doubts.map_suggested and (logs or running)):
        return read(given)
    # The activities can be compared only once the columns are right.
    try:
        exports = read(given)
    except RenamedColumns as error:
        exports = read(given := Renames(columns=error.headings.likely).then(given))
    given = suggested_by(preview_events(workspace, project, exports).suspicions).then(given)
    for theirs, ours in (given.columns | given.activities).items():
        say(f"Reading {theirs!r} as {ours!r}.")
    return read(given)


def renames_of(
    workspace: "Workspace", project: "Project", columns: list[str] | None, activities: list[str] | None
) -> "Renames":
    from pipeline.logs.merging.memory import Renames
    from pipeline.services.refresh import memory_of, require_run

    memory = memory_of(workspace, require_run(workspace, project))
    return Renames(columns=_pairs(columns, memory.headings), activities=_pairs(activities, memory.activities))


def _pairs(texts: list[str] | None, known: Collection[str]) -> dict[str, str]:
    """Split each NEW=OLD, at the sign that leaves a known name if the names hold such signs too."""
    pairs = {}
    for text in texts or ():
        if not (cuts := [place for place, letter in enumerate(text) if letter == "="]):
            raise InputError(f"{text!r} should look like NEW=OLD: the file's name, and then the project's.")
        cut = next((cut for cut in cuts if text[cut + 1 :].strip() in known), cuts[0])
        pairs[text[:cut].strip()] = text[cut + 1 :].strip()
    return pairs


def _score(
    workspace: "Workspace",
    project: "Project",
    exports: list["Export"],
    options: "IntakeOptions",
    doubts: Doubts,
    *,
    as_snapshot: bool = False,
) -> "Run":
    from pipeline.services import refresh
    from pipeline.services.log_update import RejectedExports

    def update(*, force: bool) -> "refresh.Scored":
        with progress_bar() as progress:
            if as_snapshot:
                return refresh.score_snapshot(workspace, project, exports[0], options, progress, force=force)
            return refresh.add_events(workspace, project, exports, options, progress, force=force)

    try:
        scored = update(force=doubts.force)
    except RejectedExports as rejected:
        if not (rejected.suspicions and sys.stdin.isatty() and messages.is_terminal):
            raise
        if not as_snapshot:
            seen = refresh.preview_events(workspace, project, exports, options)
            _say_change(seen.change, exports[0].options.timezone)
        warn(rejected.cause)
        if not typer.confirm("Accept it as it is?", err=True):
            raise InputError("Nothing was added.", rejected.remedy) from None
        scored = update(force=True)
    if exports:
        _say_change(scored.change, exports[0].options.timezone)
    warn(*scored.warnings)
    if scored.must_retrain:
        retrain_project(workspace, project)
    else:
        with progress_bar() as progress:
            refresh.publish_pending(workspace, scored.run.training, progress)
    return refresh.require_run(workspace, project) if scored.must_retrain else workspace.run(scored.run.id)


def _say_change(change: "Change | None", timezone: str) -> None:
    say_table(change.facts(timezone).items() if change else ())
