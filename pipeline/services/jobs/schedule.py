"""What a worker starts unasked."""

from pipeline.services.jobs.client import Jobs
from pipeline.services.sources.freshness import OVERDUE_AFTER, Freshness, announce_state
from pipeline.services.sources.settings import SourceSettings, length
from pipeline.workspace import Workspace
from pipeline.workspace.database import now
from pipeline.workspace.job_store import ACTIVE, Job
from pipeline.workspace.source_store import Source


def look_after_sources(workspace: Workspace) -> None:
    """Queue each pull that is due, and announce the sources that have gone stale. Any number of workers may do so."""
    for source in workspace.source_store.all():
        every = length(SourceSettings.of(source).every)
        is_due = every and source.due_at and source.due_at <= now()
        if is_due and workspace.source_store.take_turn(source, now() + every):
            Jobs(workspace).pull(workspace.project_by_id(source.project_id))
        elif Freshness.of(source).state != source.announced and not _is_pulling(workspace, source):
            announce_state(workspace, workspace.project_by_id(source.project_id))


def _is_pulling(workspace: Workspace, source: Source) -> bool:
    """A worker that has been off overnight finds its sources overdue, and is about to mend that."""
    pulls = Job.project_id == source.project_id, Job.kind == "pull", Job.state.in_(ACTIVE)
    return bool(workspace.job_store.find(*pulls, Job.submitted_at > now() - OVERDUE_AFTER))
