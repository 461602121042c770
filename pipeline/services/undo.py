"""Use case: taking back the latest update of a project's log, with its run and its alerts."""

from dataclasses import dataclass

import sqlalchemy as sa

from pipeline.core.errors import InputError
from pipeline.logs.merging.change import Change
from pipeline.services.alerts.checking import check_rules
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.alert_store import rewind_alerts
from pipeline.workspace.job_store import ACTIVE, PREVIEW, Job, State
from pipeline.workspace.records import changing
from pipeline.workspace.run_store import newest_first, take_back
from pipeline.workspace.work_store import rewind_hold_out


@dataclass(frozen=True)
class Undoable:
    runs: list[Run]
    """Newest first: any retrainings that learnt from the update, and then its own run."""
    restored: Run

    @property
    def change(self) -> Change | None:
        """Version 0.1.0 did not store it."""
        stored = self.runs[-1].log.change
        return Change.model_validate(stored) if stored else None

    @property
    def loses_choices(self) -> bool:
        return self.runs[0].training.settings != self.restored.training.settings


def undoable(runs: list[Run]) -> Undoable | None:
    """Return what `undo` would take back, given a project's runs from the newest."""
    for place, run in enumerate(runs):
        if run.number != runs[0].number - place:
            return None  # The runs in between are gone, and their updates would be taken back unseen.
        if run.log_id != runs[0].log_id:
            return Undoable(runs[:place], run) if run.log.origin == runs[0].log.origin else None
    return None


def undo(workspace: Workspace, project: Project, *, latest_run: str | None = None, force: bool = False) -> Undoable:
    """Put the project back as it was before its latest update, in one transaction.

    With `latest_run`, only if that is still the latest run's id, so that a repeated request takes back no second one.
    """
    with changing(workspace.database, project.id) as session:
        runs = list(session.scalars(newest_first(project.id)))
        if latest_run and not (runs and runs[0].id == latest_run):
            raise InputError("The project has changed since you last looked, so nothing was undone. Look again.")
        if not (found := undoable(runs)):
            raise InputError(f"There is nothing to undo: the runs that {project.name!r} keeps hold no added events.")
        if found.loses_choices and not force:
            raise InputError(
                "The KPIs or the training's settings have been changed since the latest update.",
                "To take that change back with it, give {force}.",
            )
        active = Job.project_id == project.id, Job.state.in_(ACTIVE), Job.kind != PREVIEW
        jobs = session.scalars(sa.select(Job).where(*active)).all()
        if busy := next((job for job in jobs if not job.background), None):
            raise InputError(f"The job {busy.title!r} has not finished. Wait for it or cancel it, and then undo.")
        for job in jobs:
            if job.kind == "score" or job.arguments["training"] != found.restored.training_id:
                job.state, job.stage = State.CANCELLED, "Cancelled"
        rewind_alerts(session, found.restored, since=found.runs[-1].created_at)
        rewind_hold_out(session, found.restored)
        take_back(session, found.runs, found.restored)
    workspace.cache.clear()  # The wrong file may have been wrong for what it disclosed.
    workspace.trash.empty()
    check_rules(workspace, project)
    return found
