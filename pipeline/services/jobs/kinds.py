"""What each kind of job does, in the job's own process. Any of them may be done twice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pipeline.analysis.log_profile import LogProfile
from pipeline.analysis.sla_trial import Past
from pipeline.core.progress import Progress, within
from pipeline.logs.intake import Intake, IntakeOptions, LogFiles, ingest
from pipeline.logs.options import Question
from pipeline.models.kinds import MODELS
from pipeline.services import demo, scoring
from pipeline.services.jobs.adding import add_uploads, preview_uploads
from pipeline.services.jobs.client import Jobs, after_update
from pipeline.services.jobs.past import leave_past
from pipeline.services.refresh import publish_pending
from pipeline.services.sources import pulling
from pipeline.services.train import (
    TrainingPlan,
    TrainingSettings,
    resume,
    start_retraining,
    start_training,
    train_together,
)
from pipeline.workspace import Project, Training, Workspace
from pipeline.workspace.job_store import PREVIEW, Job


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any] = field(default_factory=dict)
    followers: list[Job] = field(default_factory=list)
    spent: list[str] = field(default_factory=list)
    """Uploads that must not be kept: they have been imported, and hold something that the project leaves out."""


def read(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    try:
        intake = _ingest(workspace, job, IntakeOptions.model_validate(job.arguments["options"]), progress)
    except Question as question:
        return Outcome({"question": question.as_dict()})
    leave_past(workspace, job.id, Past.of(intake.sample.log, intake.clock, is_sample=intake.sample.share < 1))
    facts = {
        "options": intake.options.model_dump(mode="json"),
        "clock": intake.clock.isoformat(),
        "running_cases": intake.running_cases,
        "finished_cases": intake.finished_cases,
        "profile": LogProfile.of(intake.sample.log).model_dump(),
    }
    return Outcome(intake.findings | facts)


def profile_log(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    progress("Loading the log", 0)
    run = workspace.run(job.arguments["run"])
    sample = workspace.log_store.sample(run.log)
    leave_past(workspace, job.id, Past.of(sample.log, run.clock, is_sample=sample.share < 1))
    return Outcome({"profile": LogProfile.of(sample.log).model_dump()})


def train(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    settings = TrainingSettings.model_validate(job.arguments["settings"])
    intake = _ingest(workspace, job, settings.intake, within(progress, 0, 0.8))
    progress("Checking the KPIs and storing the log", 0.8)
    return _spread(start_training(workspace, _project(workspace, job), intake, settings, within(progress, 0.8, 1)))


def train_demo(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    demo.replay_past(workspace, project := _project(workspace, job), within(progress, 0, 0.9))
    return _spread(start_training(workspace, project, demo.demo_log(within(progress, 0.9, 1)), demo.SETTINGS))


def retrain(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    progress("Loading the log", 0)
    settings = job.arguments["settings"] and TrainingSettings.model_validate(job.arguments["settings"])
    return _spread(start_retraining(workspace, _project(workspace, job), settings))


def learn(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    progress("Loading the log", 0)
    plan = resume(workspace, workspace.run_store.training(job.arguments["training"]))
    kpis = [job.arguments["kpi"]] if job.arguments["kpi"] else plan.kpis
    train_together(workspace, plan, kpis, job.arguments["model"], progress)
    training = workspace.run_store.training(job.arguments["training"])
    uploads = workspace.job_store.get(job.family).uploads
    if job.background or not (uploads and training.published and _leaves_out(training)):
        return Outcome()
    workspace.cache.clear()  # It holds the first rows of the file, as the forms showed them.
    return Outcome(spent=uploads)


def add(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    project = _project(workspace, job)
    scored, refusals = add_uploads(workspace, project, job, progress)
    if scored.must_retrain:
        Jobs(workspace).retrain(project)
    # A burst's files tend to be alike.
    warnings = list(dict.fromkeys([*(error.cause for error in refusals.values()), *scored.warnings]))
    refused = {upload_id: str(error) for upload_id, error in refusals.items()}
    change = scored.change.model_dump(mode="json")
    result = {"run": scored.run.number, "change": change, "refused": refused, "warnings": warnings}
    spent = [name for name in job.uploads if name not in refusals and _leaves_out(scored.run.training)]
    return Outcome(result, after_update(workspace, scored.run), spent)


def pull(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    project = _project(workspace, job)
    pulled = pulling.pull(workspace, project, pulling.PullOptions.model_validate(job.arguments), progress)
    if reason := pulling.reason_to_retrain(workspace, project):
        Jobs(workspace).retrain(project)
        pulled.warnings.append(f"{reason} Retraining.")
    warnings = [*(refusal.cause for refusal in pulled.refusals), *pulled.warnings]
    result = {"run": pulled.run.number, "rows": pulled.rows, "warnings": warnings}
    return Outcome(result, after_update(workspace, pulled.run))


def preview(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    return Outcome(preview_uploads(workspace, _project(workspace, job), job, progress).model_dump(mode="json"))


def score(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    publish_pending(workspace, workspace.run_store.training(job.arguments["training"]), progress)
    return Outcome()


def score_slice(workspace: Workspace, job: Job, progress: Progress) -> Outcome:
    scoring.score_slice(workspace, job, progress)
    return Outcome()


KINDS: dict[str, Callable[[Workspace, Job, Progress], Outcome]] = {
    "read": read,
    "outline": profile_log,
    "train": train,
    "demo": train_demo,
    "retrain": retrain,
    "learn": learn,
    "add": add,
    "pull": pull,
    PREVIEW: preview,
    "score": score,
    scoring.SLICE: score_slice,
}


def _spread(plan: TrainingPlan) -> Outcome:
    """Return a job for the first kind of model, whose KPIs share much work, and one for each slower model."""
    training = plan.training
    first, *slower = training.models

    def learning(model: str, kpi: str | None) -> Job:
        title = f"Train the {MODELS[model].title}" + (f" for {training.kpis[kpi]}" if kpi else "")
        arguments = {"training": training.id, "kpi": kpi, "model": model}
        return Job(kind="learn", title=title, arguments=arguments, background=model != first)

    jobs = [learning(first, None), *(learning(model, kpi) for model in slower for kpi in training.kpis)]
    return Outcome({"warnings": training.log.report["warnings"]}, jobs)


def _leaves_out(training: Training) -> bool:
    reading = TrainingSettings.of(training).intake.reading
    return bool(reading.ignore or reading.exclude_cases or reading.exclude_where)


def _project(workspace: Workspace, job: Job) -> Project:
    return workspace.project_by_id(job.project_id or "")


def _files(workspace: Workspace, uploads: dict[str, str | None]) -> LogFiles:
    paths = {role: workspace.uploads.path(workspace.uploads.get(name)) for role, name in uploads.items() if name}
    return LogFiles(**paths)


def _ingest(workspace: Workspace, job: Job, options: IntakeOptions, progress: Progress) -> Intake:
    return ingest(_files(workspace, job.arguments["files"]), options, progress)
