"""New events in, a run out.

Writers never wait for each other. Each builds on the latest run and publishes only if that is still the latest;
otherwise it starts again from the newer one, so nobody's events or models are lost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from pydantic import BaseModel

from pipeline.core.errors import InputError
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.features.leaks import trusted_columns
from pipeline.logs.intake import IntakeOptions, LogFiles, findings
from pipeline.logs.merging.change import Change
from pipeline.logs.merging.checks import Suspicion
from pipeline.logs.merging.export import NO_RENAMES, Export, Headings, read_later
from pipeline.logs.merging.memory import Memory, Renames
from pipeline.logs.reading import ReadOptions, read_log
from pipeline.results.files import open_model, save_forecasts
from pipeline.results.forecast_set import Feedback
from pipeline.services.alerts.checking import raise_alerts
from pipeline.services.history import publish_run
from pipeline.services.log_update import RejectedExports, Update, Updater
from pipeline.services.outlook import stored_recent, updated_recent
from pipeline.services.scoring import score
from pipeline.services.sifting import read_sifted
from pipeline.workspace import LogVersion, Project, Run, Training, Workspace

AS_STORED = IntakeOptions()


@dataclass(frozen=True)
class Scored:
    run: Run
    """Published with the first kind of model; `publish_pending` adds the others."""
    warnings: list[str]
    change: Change
    must_retrain: bool = False
    """Whether its models have learnt from a column that has proved to be overwritten."""


class Preview(BaseModel, frozen=True):
    change: Change | None
    """None if a file cannot be read until its columns are mapped."""
    suspicions: list[Suspicion]
    warnings: list[str]
    new_columns: list[str]
    lacking_columns: list[str]

    @classmethod
    def of(
        cls, change: Change | None, suspicions: list[Suspicion], warnings: list[str], headings: list[Headings]
    ) -> Self:
        return cls(
            change=change,
            suspicions=suspicions,
            warnings=warnings,
            new_columns=list(dict.fromkeys(name for one in headings for name in one.new)),
            lacking_columns=list(dict.fromkeys(name for one in headings for name in one.lacking)),
        )


def require_run(workspace: Workspace, project: Project) -> Run:
    if run := workspace.latest_run(project):
        return run
    raise InputError(f"The project {project.name!r} has no trained model yet. Train it first.")


def memory_of(workspace: Workspace, run: Run) -> Memory:
    if run.log.memory:
        return Memory.model_validate(run.log.memory)
    return Memory.inferred(_first_reading(run), workspace.log_store.whole(run.log).events["activity"].unique())


def read_export(
    workspace: Workspace,
    project: Project,
    files: LogFiles,
    changes: ReadOptions = AS_STORED.reading,
    progress: Progress = silent,
    *,
    renames: Renames = NO_RENAMES,
    lists_running: bool = False,
) -> Export:
    """Read a later export the way the project's first one was read, but for the changes."""
    run = require_run(workspace, project)
    first, memory = _first_reading(run), memory_of(workspace, run)
    sifting = partial(read_sifted, workspace.log_store, run.log, memory.renames.then(renames).activities)
    read = read_log if lists_running else sifting  # Such a list reopens the finished cases that it names.
    export = read_later(
        files.log, first, memory, changes, renames, case_table=files.case_table, progress=progress, read=read
    )
    return replace(export, lists_running=lists_running)


def preview_events(
    workspace: Workspace, project: Project, exports: Sequence[Export], options: IntakeOptions = AS_STORED
) -> Preview:
    """Say what `add_events` would do if it were forced, and why it would have to be."""
    run = require_run(workspace, project)
    update = _updater(workspace, run, exports).with_events(options, force=True)
    headings = [export.headings for export in exports]
    return Preview.of(update.change, update.suspicions, _warnings(run, exports, update), headings)


def add_events(
    workspace: Workspace,
    project: Project,
    exports: Sequence[Export],
    options: IntakeOptions = AS_STORED,
    progress: Progress = silent,
    *,
    force: bool = False,
) -> Scored:
    """Add events or newer exports, counting overlapping rows once, and rescore the running cases.

    A suspect export raises RejectedExports, unless it is forced.
    """
    return _publish(workspace, project, exports, lambda updater: updater.with_events(options, force=force), progress)


def add_each(
    workspace: Workspace,
    project: Project,
    exports: dict[str, Export],
    options: IntakeOptions = AS_STORED,
    progress: Progress = silent,
    *,
    force: bool = False,
) -> tuple[Scored | None, dict[str, InputError]]:
    """Add those of the exports that fit, and say why each other was refused. If all are, there is no run."""
    refusals: dict[str, InputError] = {}
    while (left := [name for name in exports if name not in refusals]) or not refusals:
        try:
            fitting = [exports[name] for name in left]
            return add_events(workspace, project, fitting, options, progress, force=force), refusals
        except RejectedExports as rejected:
            refusals |= {left[position]: reason for position, reason in rejected.reasons.items()}
    return None, refusals


def score_snapshot(
    workspace: Workspace,
    project: Project,
    export: Export,
    options: IntakeOptions = AS_STORED,
    progress: Progress = silent,
    *,
    force: bool = False,
) -> Scored:
    """Publish the forecasts of this export's running cases, and of no others."""
    return _publish(workspace, project, [export], lambda updater: updater.with_snapshot(options, force=force), progress)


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
        if publish_run(workspace, training, log, latest):
            raise_alerts(workspace, project)


def _publish(
    workspace: Workspace,
    project: Project,
    exports: Sequence[Export],
    update_of: Callable[[Updater], Update],
    progress: Progress,
) -> Scored:
    while True:
        progress("Updating the cases", 0)
        run = require_run(workspace, project)
        update = update_of(_updater(workspace, run, exports))
        warnings = [f"Accepted as it is: {one.text}" for one in update.suspicions] + _warnings(run, exports, update)
        must_retrain = learnt_from(workspace, run, update.current.schema.overwritten)
        if update.changes_nothing:
            warnings += raise_alerts(workspace, project)  # An earlier attempt may have stopped just short.
            warnings.append("Nothing is new, so the forecasts stay as they were.")
            return Scored(run, warnings, update.change, must_retrain)
        models = [model for model in workspace.run_store.models(run.training) if model.model == run.training.models[0]]
        reports = [run.log.report, *(export.report.model_dump(mode="json") for export in exports if export.report)]
        forecasts = {}
        for model, share in shares(models, within(progress, 0.1, 1)):
            earlier = workspace.forecast_set(run, model.kpi, model.model)
            feedback = Feedback(update.archived, earlier.info.latest_errors)
            made = score(
                workspace,
                project.id,
                earlier.model,
                update.current,
                update.clock,
                share,
                feedback,
                earlier=earlier.running,
            )
            forecasts[model] = made.with_flow(updated_recent(workspace.log_store, run.log, earlier, update))
        log = workspace.log_store.add(
            project.id,
            update.current,
            update.archived,
            update.clock,
            base=run.log,
            left_out=update.left_out,
            memory=update.memory.model_dump(mode="json"),
            change=update.change.model_dump(mode="json"),
            **findings(reports[-1], update.rules, update.counts),
        )
        for model, made in forecasts.items():
            workspace.run_store.add_forecast_set(run.training, log, model, partial(save_forecasts, made))
        if published := publish_run(workspace, run.training, log, run, [update.archived, update.current]):
            warnings += raise_alerts(workspace, project)
            return Scored(workspace.run(published), warnings, update.change, must_retrain)


def _first_reading(run: Run) -> ReadOptions:
    return ReadOptions.model_validate(run.training.settings["intake"]["reading"])


def _updater(workspace: Workspace, run: Run, exports: Sequence[Export]) -> Updater:
    first = _first_reading(run)
    if any(export.options.kinds != first.kinds for export in exports):
        raise InputError("The project was given another log meanwhile, with other columns. Add this file again.")
    return Updater(workspace.log_store, run.log, memory_of(workspace, run), first, exports)


def learnt_from(workspace: Workspace, run: Run, columns: Sequence[str]) -> bool:
    """Tell whether a model reads any of these columns, and would not if it were trained again."""
    keep = run.training.settings["learning"]["keep"]
    for kpi in run.kpis if columns else ():
        model = workspace.forecast_set(run, kpi).model
        if set(columns).intersection(model.quality.used) - trusted_columns(model.past, model.info.kpi, keep):
            return True
    return False


def _warnings(run: Run, exports: Sequence[Export], update: Update) -> list[str]:
    warnings, change = [warning for export in exports for warning in export.warnings], update.change
    if exports and not any(export.log for export in exports):
        warnings.append("The file holds no events for this project, which is taken as a quiet day.")
    if change.absent_cases and not any(export.lists_running for export in exports):
        warnings.append(
            f"The file is taken as the list of all running cases. {change.absent_cases:,} are not in it, and have "
            "left the run until there is news of them."
        )
    warnings += [
        f"{name!r} now has other values on old rows, so its source overwrites it. Models are trained without it."
        for name in change.overwritten
    ]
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
            trained = open_model(store.model_folder(training, model))
            made = score(workspace, training.project_id, trained, cases, log.clock, share)
            made = made.with_flow(stored_recent(workspace.log_store, log, made.info))
            store.add_forecast_set(training, log, model, partial(save_forecasts, made))
