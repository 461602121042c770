"""A log and KPIs in, trained models and a first run out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Literal, Self

import pandas as pd
from pydantic import Field

from pipeline.core.arrays import to_instant
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog, Schema
from pipeline.core.once import once
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.core.threads import share_out
from pipeline.kpis import AnyKpi, KpiOptions, KpiRequest, Sla, define_kpis
from pipeline.levers.effects import LeverEffect
from pipeline.levers.options import LeverOptions
from pipeline.logs.intake import Intake, IntakeOptions, ended_by
from pipeline.logs.sampling import Sample
from pipeline.models.fitting import LearningOptions
from pipeline.models.kinds import MODELS
from pipeline.models.predictor import ModelName
from pipeline.outlook.recent import Recent
from pipeline.results.census import recounted
from pipeline.results.files import open_model, save_forecasts, save_model
from pipeline.results.trained_model import Study
from pipeline.services.outlook import stored_recent
from pipeline.services.projects import delete_project
from pipeline.services.refresh import publish_pending, require_run
from pipeline.services.scoring import score
from pipeline.workspace import LogVersion, Project, Run, Training, Workspace


def models_named(choice: ModelName | Literal["both"]) -> tuple[ModelName, ...]:
    return ("catboost", "lstm") if choice == "both" else (choice,)


class TrainingSettings(LeverOptions, frozen=True):
    """Every choice that goes into a training. They are stored with it."""

    kpis: dict[str, KpiRequest | KpiOptions] = Field(min_length=1)
    """By the text that names each, which is parsed where only options are given. The first is the project's default."""
    sla: Sla = Sla()
    models: tuple[ModelName, ...] = Field(default=models_named("both"), min_length=1)
    """The first is published first, and the others join its run."""
    learning: LearningOptions = LearningOptions()
    intake: IntakeOptions = IntakeOptions()
    flags_as_in_the_paper: bool = False
    """The default targets and warning levels of a project that began in format 1, which it keeps for good."""

    @classmethod
    def of(cls, training: Training) -> Self:
        return cls.model_validate({"flags_as_in_the_paper": True} | training.settings)

    @property
    def choices(self) -> dict[str, KpiRequest | KpiOptions]:
        """The KPIs, with the project's SLA and defaults."""
        kpis = self.sla.applied_to(self.kpis)
        return {text: one.or_as_in_the_paper() if self.flags_as_in_the_paper else one for text, one in kpis.items()}

    def checked(self, history: EventLog, kept: LeverOptions | None = None) -> dict[str, AnyKpi]:
        """Return the KPIs, once they and the levers that are new have been checked against the log."""
        kpis = define_kpis(self.choices, history)
        self.check_levers(kpis.values(), history, kept)
        return kpis

    def following(self, run: Run | None) -> Self:
        """Return these settings with the defaults that the project has had so far."""
        as_before = run is not None and self.of(run.training).flags_as_in_the_paper
        return self.model_copy(update={"flags_as_in_the_paper": as_before})


@dataclass(frozen=True)
class TrainingPlan:
    """A stored training, with its log at hand and its KPIs checked against it."""

    training: Training
    log: EventLog
    """What the models learn from: of a large log, a random sample of its cases."""
    kpis: dict[str, AnyKpi]
    share: float
    """Each case's chance of being in `log`."""
    current: EventLog
    """All the cases that had not ended by the clock."""

    scoring: Lock = field(default_factory=Lock, kw_only=True)
    """KPIs train side by side, but take turns at the running cases, which may need a gigabyte."""

    @property
    @once
    def study(self) -> Study:
        options = TrainingSettings.of(self.training).learning
        return Study(self.log, self.training.log.clock, options, tuple(self.kpis.values()))


def start_training(
    workspace: Workspace, project: Project, intake: Intake, settings: TrainingSettings, progress: Progress = silent
) -> TrainingPlan:
    """Check the KPIs and store the log, leaving every model to `train_one`."""
    settings = settings.following(run := workspace.latest_run(project))
    kept = TrainingSettings.of(run.training) if run and settings.levers is None else None
    return _start(workspace, project, intake, settings, _checked(settings, intake.sample, intake.clock, kept), progress)


def _start(
    workspace: Workspace,
    project: Project,
    intake: Intake,
    settings: TrainingSettings,
    kpis: dict[str, AnyKpi],
    progress: Progress,
) -> TrainingPlan:
    log, current, clock = intake.sample.log, intake.current, intake.clock
    if run := workspace.latest_run(project):  # A single export cannot show again that a column is overwritten.
        proven = workspace.log_store.current(run.log).schema.overwritten
        schema = log.schema.model_copy(update={"overwritten": proven})
        log, current = replace(log, schema=schema), replace(current, schema=schema)
    version = workspace.log_store.add(
        project.id,
        current,
        _finished_partitions(intake, log.schema, progress),
        clock,
        left_out=intake.left_out,
        memory=intake.memory.model_dump(mode="json"),
        **intake.findings,
    )
    settings = settings.model_copy(update={"intake": intake.options})
    training = _add_training(workspace, version, settings, kpis, replaces_log=True)
    return TrainingPlan(training, log, kpis, intake.sample.share, current)


def _finished_partitions(intake: Intake, schema: Schema, progress: Progress) -> Iterator[EventLog]:
    for number, share in shares(intake.partitions.numbers, progress):
        share("Storing the log", 0)
        yield replace(ended_by(intake.partitions[number], intake.clock), schema=schema)


def _checked(
    settings: TrainingSettings, sample: Sample, clock: pd.Timestamp, kept: TrainingSettings | None = None
) -> dict[str, AnyKpi]:
    try:
        return settings.checked(sample.log.as_of(clock), kept)
    except InputError as error:
        if sample.share == 1:
            raise
        raise error.about(
            f"In the {len(sample.log.cases):,} random cases that a log this large is learned from"
        ) from None


def start_retraining(workspace: Workspace, project: Project, settings: TrainingSettings | None = None) -> TrainingPlan:
    """Like `start_training`, on the stored log and, unless others are given, with the stored settings."""
    run = require_run(workspace, project)
    stored = TrainingSettings.of(run.training)
    settings = settings.model_copy(update={"intake": stored.intake}).following(run) if settings else stored
    sample = workspace.log_store.sample(run.log)
    kpis = _checked(settings, sample, run.clock, kept=stored)
    training = _add_training(workspace, run.log, settings, kpis, replaces_log=False)
    return TrainingPlan(training, sample.log, kpis, sample.share, workspace.log_store.current(run.log))


def resume(workspace: Workspace, training: Training) -> TrainingPlan:
    """Return the plan of a training that another process started."""
    sample = workspace.log_store.sample(training.log)
    kpis = define_kpis(TrainingSettings.of(training).choices, sample.log.as_of(training.log.clock))
    return TrainingPlan(training, sample.log, kpis, sample.share, workspace.log_store.current(training.log))


def train_one(
    workspace: Workspace, plan: TrainingPlan, kpi: str, model: ModelName, progress: Progress = silent
) -> None:
    """Train one model of a training. The last of the first kind publishes the run; the others join it."""
    store, training, clock = workspace.run_store, plan.training, plan.training.log.clock

    def titled(stage: str, done: float) -> None:
        progress(f"{training.kpis[kpi]}, {MODELS[model].title}: {stage}", done)

    if store.is_superseded(training):
        return
    if (kpi, model) not in {(known.kpi, known.model) for known in store.models(training)}:
        trained = plan.study.train(plan.kpis[kpi], model, within(titled, 0, 0.8))
        trained = replace(trained, levers=_lever_effects(workspace, plan, kpi, within(titled, 0.8, 0.8)))
        if plan.share < 1:
            trained = recounted(trained, plan.share, workspace.log_store.spans(training.log))
        with plan.scoring:
            forecasts = score(workspace, training.project_id, trained, plan.current, clock, within(titled, 0.8, 1))
        if plan.share == 1:
            recent = Recent.of(plan.log, trained.info.kpi, trained.info.attributes, to_instant(clock))
        else:
            recent = stored_recent(workspace.log_store, training.log, trained.info)
        forecasts = forecasts.with_flow(recent)
        record = store.add_model(training, kpi, model, partial(save_model, trained))
        store.add_forecast_set(training, training.log, record, partial(save_forecasts, forecasts))
    publish_pending(workspace, training)


def train_together(
    workspace: Workspace, plan: TrainingPlan, kpis: Collection[str], model: ModelName, progress: Progress = silent
) -> None:
    share_out(lambda kpi, share: train_one(workspace, plan, kpi, model, share), kpis, progress)


def train_first(workspace: Workspace, plan: TrainingPlan, progress: Progress = silent) -> TrainingPlan:
    """Train the first kind of model for every KPI, which publishes the run."""
    try:
        train_together(workspace, plan, plan.kpis, TrainingSettings.of(plan.training).models[0], progress)
    except BaseException:
        workspace.run_store.abandon(plan.training)
        workspace.trash.empty()
        raise
    return plan


def train(
    workspace: Workspace, name: str, intake: Intake, settings: TrainingSettings, progress: Progress = silent
) -> TrainingPlan:
    """Start a training and publish its run. A new project is made once its KPIs are checked, and goes on failure."""
    storing, progress = within(progress, 0, 0.1), within(progress, 0.1, 1)
    if project := workspace.find_project(name):
        return train_first(workspace, start_training(workspace, project, intake, settings, storing), progress)
    kpis = _checked(settings, intake.sample, intake.clock)
    project = workspace.create_project(name, exist_ok=True)
    try:
        return train_first(workspace, _start(workspace, project, intake, settings, kpis, storing), progress)
    except BaseException:
        if not workspace.latest_run(project):
            delete_project(workspace, project)
        raise


def _lever_effects(workspace: Workspace, plan: TrainingPlan, kpi: str, progress: Progress) -> tuple[LeverEffect, ...]:
    """Estimate them once for a KPI: its other models, which other processes may train, take the first one's."""
    store, settings = workspace.run_store, TrainingSettings.of(plan.training)
    if not settings.levers:
        return ()
    if earlier := next((model for model in store.models(plan.training) if model.kpi == kpi), None):
        return open_model(store.model_folder(plan.training, earlier)).levers
    progress("Estimating the levers' effects", 0)
    return plan.study.effects(plan.kpis[kpi], settings)


def _add_training(
    workspace: Workspace, log: LogVersion, settings: TrainingSettings, kpis: dict[str, AnyKpi], *, replaces_log: bool
) -> Training:
    if run := workspace.latest_run(workspace.project_by_id(log.project_id)):
        settings = settings.keeping(TrainingSettings.of(run.training))
    training = Training(
        project_id=log.project_id,
        log_id=log.id,
        settings=settings.model_dump(mode="json"),
        kpis={text: kpi.title for text, kpi in kpis.items()},
        models=list(settings.models),
        replaces_log=replaces_log,
    )
    return workspace.run_store.add_training(training)
