"""Sending data, training, and following the jobs that come of it."""

import json
from datetime import datetime
from typing import Annotated, Any, Self

from flask import request
from pydantic import Field, model_validator

from dashboard.api.operation import Answer, Given, operation
from dashboard.frame import actions
from dashboard.frame.context import AppContext, PageContext
from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions, Sla
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import IntakeOptions
from pipeline.logs.options import ReadOptions
from pipeline.models.fitting import LearningOptions
from pipeline.models.predictor import ModelName
from pipeline.services.jobs import JobStatus, State
from pipeline.services.replacing import kept_kpis, kept_reading, kept_sla
from pipeline.services.train import TrainingSettings
from pipeline.workspace import uploads


class FileName(Given, frozen=True):
    name: str = ""
    """With the ending that tells its format. A form's file brings its own."""


class Upload(Answer):
    id: str
    name: str
    size: int


class Training(Given, frozen=True):
    log: str | None = None
    """An upload's id. Without one, the stored log is used, and whatever else is left out stays as it was."""
    case_table: str | None = None
    running: str | None = None
    """An upload of the running cases, if `log` holds only finished ones."""
    kpis: Annotated[list[str], Field(min_length=1)] | Annotated[dict[str, KpiOptions], Field(min_length=1)] | None = (
        None
    )
    """Such as ["remaining-time"], or with options {"late": {"target": ["10d"]}}."""
    sla: Sla = Sla()
    """Shared by the time KPIs, such as {"stops_at": ["Resolved"], "target": ["2d"]}. What is left out is kept."""
    models: Annotated[tuple[ModelName, ...], Field(min_length=1)] | None = None
    levers: tuple[str, ...] | None = None
    """What the team controls, each like "Call customer", "Call|Email" or "Priority@Triage". Left out, they are kept."""
    lever_costs: tuple[str, ...] | None = None
    """Each like "Call customer:15", "Call customer:2h", "Call customer:5%" or "Priority=High:15"."""
    learning: LearningOptions | None = None
    reading: ReadOptions = ReadOptions()
    endings: EndingOptions = EndingOptions()
    as_of: str | None = None
    afresh: bool = False
    """With a `log`: forget the project's KPIs, targets, SLA, levers and exclusions, which are otherwise kept."""

    @model_validator(mode="after")
    def _has_finite_numbers(self) -> Self:
        json.dumps(self.model_dump(include={"kpis", "sla"}), allow_nan=False)  # PostgreSQL cannot store the others.
        return self

    @property
    def intake(self) -> IntakeOptions:
        return IntakeOptions(reading=self.reading, endings=self.endings, as_of=self.as_of)

    @property
    def choices(self) -> dict[str, Any]:
        kpis = dict.fromkeys(self.kpis, KpiOptions()) if isinstance(self.kpis, list) else self.kpis
        given = {"kpis": kpis, "models": tuple(dict.fromkeys(self.models or ())), "learning": self.learning}
        levers = {"levers": self.levers, "lever_costs": self.lever_costs}
        is_new = self.afresh and self.log
        levers = {name: texts or () for name, texts in levers.items() if texts is not None or is_new}
        return {name: value for name, value in given.items() if value} | levers

    def kept(self, earlier: TrainingSettings) -> dict[str, Any]:
        """Return the choices, with what they leave out of the project's KPIs and SLA."""
        kpis = self.choices.get("kpis")
        if self.log or not kpis:
            kpis = kept_kpis(earlier, kpis or dict.fromkeys(earlier.kpis, KpiOptions()), self.sla)
        return self.choices | {"kpis": kpis, "sla": kept_sla(earlier, self.sla, kpis)}


class Job(Answer):
    id: str
    project_id: str | None
    kind: str
    title: str
    state: State
    stage: str
    progress: float
    """From 0 to 1."""
    error: str | None
    result: dict[str, Any]
    """Its `warnings`, and for added events the `run` by number, the `change`, and why each upload was `refused`."""
    submitted_at: datetime
    updated_at: datetime


class Jobs(Answer):
    items: list[Job]


@operation("POST", "/uploads", None, 201, takes_file=True)
def upload_file(app: AppContext, query: FileName) -> Upload:
    """Store a file, to train on or to add.

    Only you can use it, and it is kept for a week, or until it has been imported with columns or cases left out.
    """
    if request.mimetype != "multipart/form-data":
        return Upload.model_validate(app.receive(query.name or "upload", request.stream, request.content_length))
    if (file := request.files.get("file")) is None:
        raise InputError("The form has no file in a field named `file`.")
    return Upload.model_validate(app.receive(query.name or file.filename or "upload", file.stream))


@operation("POST", "/projects/{project}/trainings", "editor", 202)
def train(app: AppContext, context: PageContext, body: Training) -> Job:
    """Train on an upload, which becomes the project's log, or retrain on the stored one.

    The job is done when the first forecasts are published. The LSTM's follow in jobs of their own.
    """
    files = named_uploads(app, log=body.log, case_table=body.case_table, running=body.running)
    if body.log:
        choices: dict[str, Any] = body.choices | {"sla": body.sla}
        intake = body.intake
        if (run := app.workspace.latest_run(context.project)) and not body.afresh:
            earlier = TrainingSettings.of(run.training)
            choices = body.kept(earlier)
            intake = intake.model_copy(update={"reading": kept_reading(earlier, intake.reading)})
        if "kpis" not in choices:
            raise InputError('Say what to forecast, such as "kpis": ["remaining-time"].')
        settings = TrainingSettings(intake=intake, **choices)
        return Job.model_validate(app.jobs.train(context.project, settings=settings, **files))
    if files or body.intake != IntakeOptions():
        raise InputError("case_table, running, reading, endings and as_of belong to a new `log`. Name its upload too.")
    stored, is_changed = actions.latest_settings(context), body.choices or body.sla.model_fields_set
    return Job.model_validate(
        actions.retrain(context, stored.model_copy(update=body.kept(stored)) if is_changed else None)
    )


@operation("GET", "/projects/{project}/jobs", "viewer")
def list_jobs(app: AppContext, context: PageContext) -> Jobs:
    """List a project's jobs of the last month, newest first."""
    return Jobs(items=[Job.model_validate(job) for job in app.jobs.of(context.project)])


@operation("GET", "/jobs/{job}", "viewer")
def get_job(job: JobStatus) -> Job:
    """Follow a job, until its state is done, failed or cancelled."""
    return Job.model_validate(job)


@operation("POST", "/jobs/{job}/cancel", "editor")
def cancel_job(app: AppContext, job: JobStatus) -> Job:
    """Stop a job. Runs that it has published stay."""
    actions.cancel_job(app, job.id)
    return Job.model_validate(app.job(job.id))


def named_uploads(app: AppContext, **ids: str | None) -> dict[str, uploads.Upload]:
    return {role: app.upload(upload_id) for role, upload_id in ids.items() if upload_id}


OPERATIONS = (upload_file, train, list_jobs, get_job, cancel_job)
