"""Use case: removing a project, and whatever is no longer needed."""

import shutil
from pathlib import Path

import sqlalchemy as sa

from pipeline.services.scoring import orphaned_offers, withdraw
from pipeline.workspace import LogVersion, Project, Run, Workspace
from pipeline.workspace.database import now
from pipeline.workspace.job_store import ACTIVE, Job, State, release_uploads, uploads_of
from pipeline.workspace.trash import EVERY_FOLDER, discard
from pipeline.workspace.uploads import KEPT_FOR


def delete_project(workspace: Workspace, project: Project) -> None:
    """Remove a project with its files, uploads and cached pages, which also stops its jobs.

    If this is cut short, either the project is whole, or its files are in the trash.
    """
    workspace.cache.clear()
    with workspace.database.write() as session:
        uploads = uploads_of(session, Job.project_id == project.id)
        session.execute(sa.delete(Project).filter_by(id=project.id))
        # Jobs that only read a log belong to no project, yet quote its values. They can be done again.
        session.execute(sa.delete(Job).where(Job.project_id.is_(None), Job.state.not_in(ACTIVE)))
        release_uploads(session, uploads)
        discard(session, project.id, [EVERY_FOLDER])
    workspace.cache.clear()  # A page may have been drawn meanwhile.
    workspace.trash.empty()


def scratch_folder(workspace: Workspace, job: Job) -> Path:
    """Return where one attempt at a job keeps its temporary files."""
    return workspace.folder / "scratch" / f"{job.id}-{job.attempt}"


def clear_leftovers(workspace: Workspace) -> None:
    """Remove what failed, cancelled or killed work has left. This is cheap, so it follows every job."""
    # Listed before the jobs are, so that the folder of a job that starts meanwhile is not among them.
    scratch = set(workspace.folder.glob("scratch/*"))
    scratch -= {scratch_folder(workspace, job) for job in workspace.job_store.find(Job.state == State.RUNNING)}
    for folder in scratch:
        shutil.rmtree(folder, ignore_errors=True)
    for training in workspace.run_store.unpublished():
        learning = workspace.job_store.find(Job.project_id == training.project_id, Job.kind == "learn")
        states = {job.state for job in learning if job.arguments["training"] == training.id}
        if states and states.isdisjoint(ACTIVE):
            workspace.run_store.abandon(training)
    withdraw(workspace, orphaned_offers(workspace))
    workspace.trash.empty()


def clean_up(workspace: Workspace) -> None:
    """Remove old jobs, old uploads that no job is waiting to read, and projects whose first training failed."""
    for project in _never_trained(workspace):
        delete_project(workspace, project)
    workspace.job_store.forget_old()
    expired = workspace.uploads.expired()
    with workspace.database.write() as session:
        release_uploads(session, expired)
    clear_leftovers(workspace)
    workspace.storage.drop_stale_copies()


def _never_trained(workspace: Workspace) -> list[Project]:
    """Such a project stays as long as its upload, so that the user can read the error and try other choices."""
    long_ago, its_job, its_log = now() - KEPT_FOR, Job.project_id == Project.id, LogVersion.project_id == Project.id
    query = sa.select(Project).where(
        sa.exists().where(its_job) | sa.exists().where(its_log),
        ~sa.exists().where(Run.project_id == Project.id),
        ~sa.exists().where(its_job, Job.state.in_(ACTIVE) | (Job.updated_at > long_ago)),
        ~sa.exists().where(its_log, LogVersion.created_at > long_ago),
    )
    with workspace.database.read() as session:
        return list(session.scalars(query))
