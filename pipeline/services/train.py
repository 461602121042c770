"""Use case: a log and KPIs in, trained models and a first run out."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

import pandas as pd
from pydantic import BaseModel, Field

from pipeline.core.event_log import EventLog
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.kpis import AnyKpi, KpiOptions, KpiRequest, define_kpis
from pipeline.logs.intake import Intake, IntakeOptions, ended_by, not_ended_by
from pipeline.models.fitting import LearningOptions
from pipeline.models.predictor import ModelName
from pipeline.results.forecast_set import forecast
from pipeline.results.trained_model import learn
from pipeline.services.refresh import publish_pending, require_run
from pipeline.workspace import LogVersion, Project, Training, Workspace
from pipeline.workspace.workspace import project_name

MODEL_TITLES = {"catboost": "CatBoost", "lstm": "LSTM"}


def models_named(choice: ModelName | Literal["both"]) -> tuple[ModelName, ...]:
    return ("catboost", "lstm") if choice == "both" else (choice,)


class TrainingSettings(BaseModel, frozen=True):
    """Every choice that goes into a training. They are stored with it."""

    kpis: dict[str, KpiRequest | KpiOptions] = Field(min_length=1)
    """By the text that names each, which is parsed where only options are given. The first is the project's default."""
    models: tuple[ModelName, ...] = Field(default=models_named("both"), min_length=1)
    """The first is published first, and the others join its run."""
    learning: LearningOptions = LearningOptions()
    intake: IntakeOptions = IntakeOptions()

    @classmethod
    def of(cls, training: Training) -> Self:
        return cls.model_validate(training.settings)


@dataclass(frozen=True)
class TrainingPlan:
    """A log, with KPIs that have been checked against it. Nothing here touches a workspace."""

    log: EventLog
    clock: pd.Timestamp
    settings: TrainingSettings
    kpis: dict[str, AnyKpi]

    @classmethod
    def plan(cls, log: EventLog, clock: pd.Timestamp, settings: TrainingSettings) -> Self:
        return cls(log, clock, settings, define_kpis(settings.kpis, log.as_of(clock)))

    def fit(self, kpi: str, model: ModelName, folder: Path, progress: Progress) -> None:
        """Fill folder/model, and folder/part with its forecasts."""

        def titled(stage: str, done: float) -> None:
            progress(f"{self.kpis[kpi].title}, {MODEL_TITLES[model]}: {stage}", done)

        options = self.settings.learning
        learn(self.log, self.clock, self.kpis[kpi], model, options, folder / "model", within(titled, 0, 0.8))
        current = not_ended_by(self.log, self.clock)
        forecast(folder / "model", current, self.clock, folder / "part", within(titled, 0.8, 1))


def train(
    workspace: Workspace, name: str, intake: Intake, settings: TrainingSettings, progress: Progress = silent
) -> Training:
    """Train the first kind of model and publish its run, creating the project if need be.

    Nothing is stored until every KPI has been learnt. `train_model` adds the slower models.
    """
    name = project_name(name)
    plan = TrainingPlan.plan(intake.log, intake.clock, settings)
    with TemporaryDirectory() as scratch:
        folders = _fit_first_model(plan, Path(scratch), progress)
        training = _store_training(workspace, workspace.create_project(name, exist_ok=True), plan, intake)
        return _store_models(workspace, training, settings.models[0], folders)


def retrain(
    workspace: Workspace, project: Project, settings: TrainingSettings | None = None, progress: Progress = silent
) -> Training:
    """Like `train`, on the stored log and, unless others are given, with the stored settings."""
    plan, version = _plan_again(workspace, project, settings)
    with TemporaryDirectory() as scratch:
        folders = _fit_first_model(plan, Path(scratch), progress)
        training = _store_training(workspace, project, plan, version)
        return _store_models(workspace, training, plan.settings.models[0], folders)


def start_training(workspace: Workspace, project: Project, intake: Intake, settings: TrainingSettings) -> Training:
    """Check the KPIs and store the log, leaving every model to `train_model`."""
    return _store_training(workspace, project, TrainingPlan.plan(intake.log, intake.clock, settings), intake)


def start_retraining(workspace: Workspace, project: Project, settings: TrainingSettings | None = None) -> Training:
    return _store_training(workspace, project, *_plan_again(workspace, project, settings))


def train_model(
    workspace: Workspace, training: Training, kpi: str, model: ModelName, progress: Progress = silent
) -> None:
    """Train one model of a training. The last of the first kind publishes the run; the others join it."""
    if workspace.run_store.is_superseded(training):
        return
    if any((known.kpi, known.model) == (kpi, model) for known in workspace.run_store.models(training)):
        publish_pending(workspace, training, progress)  # An earlier attempt stopped just short.
        return
    progress("Loading the log", 0)
    settings = TrainingSettings.of(training)
    plan = TrainingPlan.plan(workspace.log_store.whole(training.log), training.log.clock, settings)
    with TemporaryDirectory() as scratch:
        plan.fit(kpi, model, Path(scratch), within(progress, 0.02, 1))
        _store_models(workspace, training, model, {kpi: Path(scratch)})


def _plan_again(
    workspace: Workspace, project: Project, settings: TrainingSettings | None
) -> tuple[TrainingPlan, LogVersion]:
    run = require_run(workspace, project)
    stored = TrainingSettings.of(run.training)
    settings = settings.model_copy(update={"intake": stored.intake}) if settings else stored
    return TrainingPlan.plan(workspace.log_store.whole(run.log), run.clock, settings), run.log


def _fit_first_model(plan: TrainingPlan, scratch: Path, progress: Progress) -> dict[str, Path]:
    folders = {kpi: scratch / str(number) for number, kpi in enumerate(plan.kpis)}
    for (kpi, folder), share in shares(folders.items(), progress):
        plan.fit(kpi, plan.settings.models[0], folder, share)
    return folders


def _store_training(
    workspace: Workspace, project: Project, plan: TrainingPlan, source: Intake | LogVersion
) -> Training:
    settings = plan.settings
    if isinstance(source, Intake):
        settings = settings.model_copy(update={"intake": source.options})
        current, finished = not_ended_by(source.log, source.clock), ended_by(source.log, source.clock)
        version = workspace.log_store.add(project.id, current, finished, source.clock, **source.findings)
    else:
        version = source
    training = Training(
        project_id=project.id,
        log_id=version.id,
        settings=settings.model_dump(mode="json"),
        kpis={text: kpi.title for text, kpi in plan.kpis.items()},
        models=list(settings.models),
        replaces_log=version is not source,
    )
    return workspace.run_store.add_training(training)


def _store_models(workspace: Workspace, training: Training, model: str, folders: dict[str, Path]) -> Training:
    for kpi, folder in folders.items():
        record = workspace.run_store.add_model(training, kpi, model, folder / "model")
        workspace.run_store.add_forecast_set(training, training.log, record, folder / "part")
    publish_pending(workspace, training)
    return training
