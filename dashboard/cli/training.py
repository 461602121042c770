"""Commands that train: train and retrain."""

import shlex
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dashboard.cli import options
from dashboard.cli.advising import describe_levers
from dashboard.cli.logs import describe_cases, read
from dashboard.cli.options import flag
from dashboard.cli.reporting import describe_quality
from dashboard.cli.terminal import progress_bar, say, warn
from pipeline.core.errors import InputError

if TYPE_CHECKING:
    from pipeline.logs.intake import Intake
    from pipeline.results.forecast_set import ForecastSet
    from pipeline.services.train import TrainingPlan, TrainingSettings
    from pipeline.workspace import Project, Workspace

SUGGESTED_FROM_CASES = 5000


def train(
    log: options.LogArgument,
    project: Annotated[str, typer.Option(metavar="NAME", help="A new project, or one that gets this log instead.")],
    reading: options.Reading,
    endings: options.Endings,
    choices: options.KpiChoices,
    clock: options.Clock,
    levers: options.Levers,
    learning: options.Learning,
    location: options.Location,
    kpi: Annotated[list[str] | None, typer.Option(metavar="KPI", help=f"Repeatable: {options.KPI_HELP}")] = None,
    more_kpis: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    running: options.RunningOption = None,
    as_of: options.AsOfOption = None,
    model: Annotated[
        Literal["catboost", "lstm", "both"], typer.Option(help="With both, CatBoost's results are published first.")
    ] = "both",
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Forget an existing project's KPIs, targets, SLA, levers and exclusions.")
    ] = False,
) -> None:
    """Learn from a log's finished cases, then forecast and explain its running ones."""
    from pipeline.services import train as training
    from pipeline.services.replacing import kept_kpis, kept_reading, kept_sla
    from pipeline.workspace.workspace import project_name

    workspace, name = location.open(), project_name(project)
    given = reading.options(endings, as_of)
    sla, chosen = clock.with_targets(choices)
    kpis: dict[str, Any] = dict.fromkeys([*kpi, *(more_kpis or ())] if kpi else (), chosen)
    if not afresh and (found := workspace.find_project(name)) and (run := workspace.latest_run(found)):
        earlier = training.TrainingSettings.of(run.training)
        kpis = kept_kpis(earlier, kpis or dict.fromkeys(earlier.kpis, chosen), sla)
        sla = kept_sla(earlier, sla, kpis)
        given = given.model_copy(update={"reading": kept_reading(earlier, given.reading)})
        say("The project keeps its targets, its SLA, its levers and what it leaves out, unless you give --afresh.")
    if not kpis or (more_kpis and not kpi):
        raise InputError("Say what to forecast, such as --kpi remaining-time.")
    settings = training.TrainingSettings(
        kpis=kpis,
        sla=sla,
        models=training.models_named(model),
        learning=learning.options(reading),
        **levers.options(afresh=afresh),
    )
    intake = read(reading.files(log, running), given)
    describe_cases(intake)
    _suggest_a_stop(intake, settings)
    with progress_bar() as progress:
        trained = training.train(workspace, name, intake, settings, progress)
    _finish(workspace, trained)


def retrain(project: options.ProjectArgument, levers: options.Levers, location: options.Location) -> None:
    """Train again with the same settings, or with other levers, on the stored log and every event added since."""
    workspace = location.open()
    retrain_project(workspace, workspace.project(project), **levers.options())


def retrain_project(workspace: "Workspace", project: "Project", **changes: Any) -> None:
    from pipeline.services import train as training
    from pipeline.services.refresh import require_run

    settings = training.TrainingSettings.of(require_run(workspace, project).training).model_copy(update=changes)
    with progress_bar() as progress:
        trained = training.train_first(workspace, training.start_retraining(workspace, project, settings), progress)
    _finish(workspace, trained)


def _suggest_a_stop(intake: "Intake", settings: "TrainingSettings") -> None:
    from pipeline.analysis.sla_trial import FixedWait
    from pipeline.core.units import Unit, write_value

    if settings.sla.stops_at or not {"remaining-time", "late"} & set(settings.kpis):
        return
    if wait := FixedWait.of(intake.sample.log.sample(SUGGESTED_FROM_CASES).as_of(intake.clock)):
        say(
            f"{wait.ending!r} follows {wait.after!r} after a fixed wait of about {write_value(wait.days, Unit.DAYS)}, "
            f"which counts against every deadline unless you give --stops-at {shlex.quote(wait.after)}."
        )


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
    from pipeline.analysis.assessment import assess

    kpi, quality = forecast_set.info.kpi, assess(forecast_set)
    write = "{:.3f}".format if quality.metric == "Brier score" else kpi.write
    say(f"  {quality.metric} {write(quality.error)}, naive baseline {write(quality.naive_error)}")
    describe_quality(quality, indent="  ")
    if with_columns:
        if kpi.source:
            how = "a running total, so its last value counts" if getattr(kpi, "running_total", False) else "summed"
            say(f"  The column {kpi.source!r} is {how} (see --running-total).")
        for column, reason in quality.left_out.items():
            say(f"  Left out {column!r}: {reason}")
        describe_levers(forecast_set, indent="  ")
    say(f"  {forecast_set.info.running_cases:,} running cases forecast.")
