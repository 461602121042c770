"""Commands that train: train and retrain."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from dashboard.cli import options
from dashboard.cli.logs import describe_cases, read
from dashboard.cli.options import flag
from dashboard.cli.terminal import progress_bar, say, warn
from pipeline.core.errors import InputError

if TYPE_CHECKING:
    from pipeline.results.forecast_set import ForecastSet
    from pipeline.services.train import TrainingPlan
    from pipeline.workspace import Workspace


def train(
    log: options.LogArgument,
    project: Annotated[str, typer.Option(metavar="NAME", help="A new project, or one that gets this log instead.")],
    kpi: Annotated[list[str], typer.Option(metavar="KPI", help=f"Repeatable: {options.KPI_HELP}")],
    reading: options.Reading,
    endings: options.Endings,
    choices: options.KpiChoices,
    learning: options.Learning,
    location: options.Location,
    more_kpis: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    running: options.RunningOption = None,
    as_of: options.AsOfOption = None,
    model: Annotated[
        Literal["catboost", "lstm", "both"], typer.Option(help="With both, CatBoost's results are published first.")
    ] = "both",
) -> None:
    """Learn from a log's finished cases, then forecast and explain its running ones."""
    from pipeline.services import train as training
    from pipeline.workspace.workspace import project_name

    workspace, name = location.open(), project_name(project)
    settings = training.TrainingSettings(
        kpis=dict.fromkeys([*kpi, *(more_kpis or ())], choices.options()),
        models=training.models_named(model),
        learning=learning.options(reading),
    )
    intake = read(reading.files(log, running), reading.options(endings, as_of))
    describe_cases(intake)
    with progress_bar() as progress:
        trained = training.train(workspace, name, intake, settings, progress)
    _finish(workspace, trained)


def retrain(project: options.ProjectArgument, location: options.Location) -> None:
    """Train again with the same settings, on the stored log and every event added since."""
    from pipeline.services import train as training

    workspace = location.open()
    with progress_bar() as progress:
        trained = training.train_first(
            workspace, training.start_retraining(workspace, workspace.project(project)), progress
        )
    _finish(workspace, trained)


def _finish(workspace: "Workspace", plan: "TrainingPlan") -> None:
    """Report on the published models, then train the slower ones."""
    from pipeline.models.kinds import MODELS
    from pipeline.services.train import TrainingSettings, train_one

    training, project = plan.training, workspace.project_by_id(plan.training.project_id)
    for model in TrainingSettings.of(training).models:
        for kpi, title in training.kpis.items():
            try:
                if model != training.models[0]:
                    with progress_bar() as progress:
                        train_one(workspace, plan, kpi, model, progress)
            except InputError as error:
                warn(f"{title} has no {MODELS[model].title} model. {error.worded(flag)}")
                continue
            run = workspace.latest_run(project)
            if run and run.training_id == training.id:
                say(f"\n{title} ({MODELS[model].title})", "bold")
                _describe(workspace.forecast_set(run, kpi, model), with_columns=model == training.models[0])
    say(f"\nThe project {project.name!r} is ready: see it with `casecast serve`, or export it with `casecast predict`.")


def _describe(forecast_set: "ForecastSet", *, with_columns: bool) -> None:
    from pipeline.quality.report import write_coverage

    kpi, quality = forecast_set.info.kpi, forecast_set.model.quality
    ours, naive = (quality.write_error(error, kpi) for error in (quality.error, quality.naive_error))
    say(f"  {quality.metric} {ours}, naive baseline {naive}")
    say(f"  {quality.verdict(kpi)}")
    if quality.coverage is not None:
        say(f"  {write_coverage(quality.coverage)}")
    if with_columns:
        if kpi.source:
            how = "a running total, so its last value counts" if getattr(kpi, "running_total", False) else "summed"
            say(f"  The column {kpi.source!r} is {how} (see --running-total).")
        for column, reason in quality.left_out.items():
            say(f"  Left out {column!r}: {reason}")
    say(f"  {forecast_set.info.running_cases:,} running cases forecast.")
