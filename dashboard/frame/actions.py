"""What both the pages and the HTTP API do for a visitor. Each form and operation declares the role that it needs."""

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.selection import Selection
from pipeline.services import demo
from pipeline.services.jobs import JobStatus
from pipeline.services.jobs.adding import Adding
from pipeline.services.refresh import require_run
from pipeline.services.train import TrainingSettings
from pipeline.services.undo import Undoable, undo
from pipeline.workspace.uploads import Upload


def create_project(app: AppContext, name: str) -> PageContext:
    project = app.workspace.create_project(name, owner=app.visitor.account)
    app.visitor.roles[project.id] = "owner"  # The visitor's roles were read before it existed.
    return app.open(Selection(project=project.name))


def start_demo(app: AppContext) -> None:
    """Each account gets a demo of its own."""
    account = app.visitor.account
    app.jobs.start_demo(create_project(app, f"{demo.NAME}, {account.name[:100]}").project if account else None)


def latest_settings(context: PageContext) -> TrainingSettings:
    """Return the settings that the project will have once the trainings under way are done."""
    active = (job for job in context.app.jobs.of(context.project) if job.is_active)
    asked = (context.app.workspace.job_store.get(job.id).arguments.get("settings") for job in active)
    return TrainingSettings.model_validate(next(filter(None, asked), None) or context.run.training.settings)


def retrain(context: PageContext, settings: TrainingSettings | None = None) -> JobStatus:
    require_run(context.app.workspace, context.project)
    return context.app.jobs.retrain(context.project, settings)


def add_events(context: PageContext, files: dict[str, Upload], adding: Adding, *, is_feed: bool = False) -> JobStatus:
    """A program's requests may share a job with its account's others. A file from a page has a job of its own."""
    sender = context.app.visitor.id if is_feed else min(upload.id for upload in files.values())
    return context.app.jobs.add_events(context.project, adding=adding.model_copy(update={"sender": sender}), **files)


def undo_update(context: PageContext, latest_run: str, *, force: bool) -> Undoable:
    undone = undo(context.app.workspace, context.project, latest_run=latest_run, force=force)
    context.app.jobs.complete(undone.restored)
    return undone


def cancel_job(app: AppContext, job_id: str) -> None:
    app.jobs.cancel(app.job(job_id, "editor").id)
