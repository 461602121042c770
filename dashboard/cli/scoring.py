"""Commands that use trained models: predict and add."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dashboard.cli.logs import check_outputs, say_counts
from dashboard.cli.options import AsOfOption, Endings, KpiOption, Location, ModelOption, ProjectArgument, Reading
from dashboard.cli.terminal import progress_bar, say, warn
from pipeline.core.progress import shares, within

if TYPE_CHECKING:
    from pipeline.logs.intake import IntakeOptions
    from pipeline.workspace import Project, Run, Workspace


def predict(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The forecasts, as .csv, .parquet or .xlsx.")],
    reading: Reading,
    endings: Endings,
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
        run = _score(workspace, found, [log] if log else [], reading, options, as_snapshot=log is not None)
    forecast_set = workspace.forecast_set(run, kpi, model)
    view = forecast_set.view("running")
    forecasts = view.forecasts()
    tables = {out: forecasts}
    if influencers:
        tables[influencers] = view.influencers()
    if timeline:
        tables[timeline] = workspace.forecast_set(run, kpi, model).timelines()
    if segments:
        tables[segments] = workspace.forecast_set(run, kpi, "lstm").segments()
    for path, table in tables.items():
        write_table(table, path, forecast_set.info.timezone)
    say(f"Wrote the forecasts of {len(forecasts):,} running cases, as of {run.clock:%Y-%m-%d %H:%M} UTC, to {out}.")


def add(
    project: ProjectArgument,
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="New events, or newer exports.")],
    reading: Reading,
    endings: Endings,
    location: Location,
    as_of: AsOfOption = None,
) -> None:
    """Add events to a project and rescore it, without retraining. Rows that it already holds count once."""
    workspace = location.open()
    run = _score(workspace, workspace.project(project), logs, reading, reading.options(endings, as_of))
    say_counts(run.clock, run.log.finished_cases, run.log.running_cases)


def _score(
    workspace: "Workspace",
    project: "Project",
    logs: list[Path],
    reading: Reading,
    options: "IntakeOptions",
    *,
    as_snapshot: bool = False,
) -> "Run":
    from pipeline.services.refresh import add_events, publish_pending, read_export, score_snapshot

    with progress_bar() as progress:
        exports = [
            read_export(workspace, project, reading.files(log), options.reading, share)
            for log, share in shares(logs, within(progress, 0, 0.2))
        ]
        share = within(progress, 0.2, 0.6)
        if as_snapshot:
            scored = score_snapshot(workspace, project, exports[0], options, share)
        else:
            scored = add_events(workspace, project, exports, options, share)
        publish_pending(workspace, scored.run.training, within(progress, 0.6, 1))
    warn(*scored.warnings)
    return workspace.run(scored.run.id)
