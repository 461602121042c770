"""Use case: removing a project, and whatever is no longer needed."""

import sqlalchemy as sa

from pipeline.workspace import Project, Workspace
from pipeline.workspace.job_store import ACTIVE, Job


def delete_project(workspace: Workspace, project: Project) -> None:
    """Remove a project with its files, uploads and cached pages, which also stops its jobs."""
    uploads = workspace.job_store.uploads_of(Job.project_id == project.id)
    with workspace.database.write() as session:
        session.execute(sa.delete(Project).filter_by(id=project.id))
        # Jobs that only read a log belong to no project, yet quote its values. They can be done again.
        session.execute(sa.delete(Job).where(Job.project_id.is_(None), Job.state.not_in(ACTIVE)))
    workspace.uploads.remove(uploads - workspace.job_store.uploads_of(Job.state.in_(ACTIVE)))
    workspace.storage.remove(project.id, workspace.storage.folders(project.id))
    workspace.cache.clear()


def clean_up(workspace: Workspace) -> None:
    """Remove old jobs, and old uploads that no job is waiting to read."""
    workspace.job_store.forget_old()
    workspace.uploads.remove(workspace.uploads.expired() - workspace.job_store.uploads_of(Job.state.in_(ACTIVE)))
