"""New events in, a run out.

Writers never wait for each other. Each builds on the latest run and publishes only if that is still the latest;
otherwise it starts again from the newer one, so nobody's events or models are lost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from pipeline.core.errors import InputError
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.logs.intake import IntakeOptions, LogFiles, findings
from pipeline.logs.reading import Reading, ReadOptions, read_log
from pipeline.results.files import open_model, save_forecasts
from pipeline.results.forecast_set import Feedback, forecast
from pipeline.services.alerts.checking import raise_alerts
from pipeline.services.log_update import Update, with_events, with_snapshot
from pipeline.workspace import LogVersion, Project, Run, Training, Workspace

AS_STORED = IntakeOptions()


@dataclass(frozen=True)
class Scored:
    run: Run
    """Published with the first kind of model; `publish_pending` adds the others."""
    warnings: list[str]


def require_run(workspace: Workspace, project: Project) -> Run:
    if run := workspace.latest_run(project):
        return run
    raise InputError(f"The project {project.name!r} has no trained model yet. Train it first.")


def read_export(
    workspace: Workspace,
    project: Project,
    files: LogFiles,
    changes: ReadOptions = AS_STORED.reading,
    progress: Progress = silent,
) -> Reading:
    """Read a later export the way the project's first one was read, but for the changes."""
    stored = require_run(workspace, project).training.settings["intake"]["reading"]
    ignored = {"ignore": (*stored["ignore"], *changes.ignore)}
    options = ReadOptions.model_validate(stored | changes.model_dump(exclude_unset=True) | ignored)
    return read_log(files.log, options, case_table=files.case_table, progress=progress)


def add_events(
    workspace: Workspace,
    project: Project,
    exports: Sequence[Reading],
    options: IntakeOptions = AS_STORED,
    progress: Progress = silent,
) -> Scored:
    """Add events or newer exports, counting overlapping rows once, and rescore the running cases."""
    logs = [export.log for export in exports]
    return _publish(
        workspace, project, exports, lambda base: with_events(workspace.log_store, base, logs, options), progress
    )


def score_snapshot(
    workspace: Workspace,
    project: Project,
    export: Reading,
    options: IntakeOptions = AS_STORED,
    progress: Progress = silent,
) -> Scored:
    """Publish the forecasts of this export's running cases, and of no others."""
    return _publish(
        workspace,
        project,
        [export],
        lambda base: with_snapshot(workspace.log_store, base, export.log, options),
        progress,
    )


def publish_pending(workspace: Workspace, training: Training, progress: Progress = silent) -> None:
    """Publish a training once its first kind of model is complete, and give the latest run what it lacks."""
    store, project = workspace.run_store, workspace.project_by_id(training.project_id)
    while True:
        latest = workspace.latest_run(project)
        if store.training(training.id).published:
            if latest and latest.training_id == training.id:
                _score_stored(workspace, training, latest.log, progress)
            return
        if {model.kpi for model in store.models(training) if model.model == training.models[0]} != set(training.kpis):
            return
        log = training.log
        if latest and not training.replaces_log:
            if latest.log.origin != log.origin:
                raise InputError("The project was given another log while it was retraining. Retrain it again.")
            log = latest.log
        _score_stored(workspace, training, log, progress)
        if store.publish(training, log, after=latest):
            raise_alerts(workspace, project)


def _publish(
    workspace: Workspace,
    project: Project,
    exports: Sequence[Reading],
    update_of: Callable[[LogVersion], Update],
    progress: Progress,
) -> Scored:
    while True:
        progress("Updating the cases", 0)
        run = require_run(workspace, project)
        if any(export.options.kinds != run.training.settings["intake"]["reading"]["kinds"] for export in exports):
            raise InputError("The project was given another log meanwhile, with other columns. Add this file again.")
        update = update_of(run.log)
        warnings = [warning for export in exports for warning in export.report.warnings] + _warnings(run, update)
        if update.changes_nothing:
            warnings += raise_alerts(workspace, project)  # An earlier attempt may have stopped just short.
            return Scored(run, [*warnings, "Nothing is new, so the forecasts stay as they were."])
        models = [model for model in workspace.run_store.models(run.training) if model.model == run.training.models[0]]
        report = exports[-1].report.model_dump(mode="json") if exports else run.log.report
        forecasts = {}
        for model, share in shares(models, within(progress, 0.1, 1)):
            earlier = workspace.forecast_set(run, model.kpi, model.model)
            feedback = Feedback(update.archived, earlier.info.latest_errors)
            forecasts[model] = forecast(earlier.model, update.current, update.clock, share, feedback)
        facts = findings(report, update.rules, update.counts)
        log = workspace.log_store.add(project.id, update.current, update.archived, update.clock, base=run.log, **facts)
        for model, made in forecasts.items():
            workspace.run_store.add_forecast_set(run.training, log, model, partial(save_forecasts, made))
        if published := workspace.run_store.publish(run.training, log, after=run):
            return Scored(workspace.run(published), warnings + raise_alerts(workspace, project))


def _warnings(run: Run, update: Update) -> list[str]:
    warnings = []
    if update.set_aside:
        warnings.append(
            f"{update.set_aside:,} running cases are not in this file and have left the run. "
            "If the file holds only the new events, add it instead."
        )
    if update.clock < run.training.log.clock:
        warnings.append(
            f"The models learnt from events up to {run.training.log.clock:%Y-%m-%d %H:%M} UTC, after this clock, "
            "so these forecasts say nothing about their accuracy."
        )
    return warnings


def _score_stored(workspace: Workspace, training: Training, log: LogVersion, progress: Progress) -> None:
    store = workspace.run_store
    if models := store.unscored(training, log):
        cases = workspace.log_store.current(log)
        for model, share in shares(models, progress):
            made = forecast(open_model(store.model_folder(training, model)), cases, log.clock, share)
            store.add_forecast_set(training, log, model, partial(save_forecasts, made))
