"""The rows that are the truth about jobs. The queue only says which row to look at."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, aliased, mapped_column

from pipeline.workspace.database import Database, Record, changed_rows, fetch, new_id, now
from pipeline.workspace.records import Identified, Project, belongs_to
from pipeline.workspace.uploads import discard_uploads

MAX_CRASHES = 3
KEPT_FOR = pd.Timedelta(days=30)
PULLS_KEPT_FOR = pd.Timedelta(days=2)
"""A schedule may bring one every minute."""
PREVIEW = "preview"
"""The one kind of a project's jobs that changes nothing, and so needs no turn."""
KEEPS_CRASHING = (
    f"This job stopped unexpectedly {MAX_CRASHES} times. If the machine ran out of memory, "
    "leave out old cases or unused columns; otherwise see the worker's log."
)


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (State.QUEUED, State.RUNNING)


class Job(Identified, Record):
    """One process's worth of work. A project's jobs take turns, except that those of one family run side by side."""

    __tablename__ = "jobs"

    project_id: Mapped[str | None] = belongs_to("projects")
    family: Mapped[str] = mapped_column(index=True)
    """The id of the job that a user submitted: this one, or the one that it follows from."""
    submitted_at: Mapped[pd.Timestamp]
    """The family's place in its project's line."""
    background: Mapped[bool] = mapped_column(default=False)
    """Starts after the rest of its family, and holds up nobody."""
    kind: Mapped[str]
    title: Mapped[str]
    arguments: Mapped[dict[str, Any]] = mapped_column(default=dict)
    uploads: Mapped[list[str]] = mapped_column(default=list)
    state: Mapped[str] = mapped_column(default=State.QUEUED, index=True)
    stage: Mapped[str] = mapped_column(default="Waiting to start")
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[str | None]
    result: Mapped[dict[str, Any]] = mapped_column(default=dict)
    attempt: Mapped[int] = mapped_column(default=0)
    """Rises with each claim, so that a process which was given up for dead can change nothing."""
    crashes: Mapped[int] = mapped_column(default=0)
    updated_at: Mapped[pd.Timestamp] = mapped_column(default=now, onupdate=now)
    """While it runs, the heartbeat."""


class JobStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, job: Job, *, merge: bool = False) -> Job:
        """Queue a job. With `merge`, return a like job instead, if one can stand for it."""
        with self._database.write() as session:
            if job.project_id:
                fetch(session, Project, job.project_id, lock=True)
            if merge and (like := _like_job(session, job)):
                like.uploads = list(dict.fromkeys([*like.uploads, *(job.uploads or ())]))
                return like
            job.id = job.family = new_id()
            job.submitted_at = now()
            session.add(job)
        return job

    def get(self, job_id: str) -> Job:
        return self._database.get(Job, job_id)

    def find(self, *conditions: sa.ColumnElement[bool]) -> list[Job]:
        """Return the jobs that meet the conditions, oldest first."""
        with self._database.read() as session:
            return list(session.scalars(sa.select(Job).where(*conditions).order_by(Job.submitted_at, Job.created_at)))

    def ready(self) -> list[Job]:
        return self.find(_is_ready())

    def claim(self, job_id: str) -> Job | None:
        """Start a job, unless it has been started or must still wait."""
        with self._database.write() as session:
            started = {"state": State.RUNNING, "stage": "Starting", "progress": 0, "attempt": Job.attempt + 1}
            is_ours = changed_rows(session, sa.update(Job).where(Job.id == job_id, _is_ready()).values(started))
            return session.get(Job, job_id) if is_ours else None

    def report(self, job: Job, **news: Any) -> bool:
        """Record a heartbeat and any news. False means that this attempt is over."""
        with self._database.write() as session:
            return _update(session, job, updated_at=now(), **news)

    def finish(
        self, job: Job, result: dict[str, Any], followers: Sequence[Job] = (), spent: Collection[str] = ()
    ) -> None:
        """Record a job's result, queue its followers, and remove the `spent` uploads."""
        with self._database.write() as session:
            if _update(session, job, state=State.DONE, stage="Done", progress=1, result=result):
                release_uploads(session, spent)
                for follower in followers:
                    follower.project_id, follower.family = job.project_id, job.family
                    follower.submitted_at = job.submitted_at
                    session.add(follower)
                    session.flush()

    def fail(self, job: Job, error: str, remedy: str = "") -> None:
        """The remedy is kept as InputError's template, so that whoever shows it can word it."""
        with self._database.write() as session:
            if _update(session, job, state=State.FAILED, stage="Failed", error=error, result={"remedy": remedy}):
                _cancel_with_dependants(session, job)

    def cancel(self, job: Job) -> None:
        with self._database.write() as session:
            # Waits for a job that is just finishing, so that its followers are seen below.
            session.get(Job, job.id, with_for_update=True)
            _cancel_with_dependants(session, job)

    def requeue(self, job: Job, *, crashed: bool) -> None:
        """Put a job back in line, if this attempt has left it running."""
        if job.crashes + crashed >= MAX_CRASHES:
            self.fail(job, KEEPS_CRASHING)
        else:
            self.report(job, state=State.QUEUED, stage="Waiting to start again", crashes=job.crashes + crashed)

    def requeue_lapsed(self, timeout_seconds: float) -> None:
        for job in self.find(
            Job.state == State.RUNNING, Job.updated_at < now() - pd.Timedelta(seconds=timeout_seconds)
        ):
            self.requeue(job, crashed=True)

    def forget_old(self) -> None:
        is_recent = (Job.updated_at > now() - PULLS_KEPT_FOR) | (
            (Job.kind != "pull") & (Job.updated_at > now() - KEPT_FOR)
        )
        recent = sa.select(Job.family).where(Job.state.in_(ACTIVE) | is_recent)
        with self._database.write() as session:
            session.execute(sa.delete(Job).where(Job.family.not_in(recent.correlate(None))))


def uploads_of(session: Session, jobs: sa.ColumnElement[bool]) -> set[str]:
    return {upload for uploads in session.scalars(sa.select(Job.uploads).where(jobs)) for upload in uploads}


def release_uploads(session: Session, upload_ids: Collection[str]) -> None:
    """Remove those of the uploads that no job is waiting for, and the results of reading them, which quote values."""
    if upload_ids and (unused := set(upload_ids) - uploads_of(session, Job.state.in_(ACTIVE))):
        discard_uploads(session, unused)
        readings = session.execute(sa.select(Job.id, Job.uploads).where(Job.project_id.is_(None)))
        session.execute(sa.delete(Job).where(Job.id.in_([row.id for row in readings if unused & set(row.uploads)])))


def _like_job(session: Session, job: Job) -> Job | None:
    """Return the job of the same kind and arguments at the end of the project's line, if it can still take the uploads.

    Other senders' added events do not count as the end, since their order makes no difference.
    """
    line = sa.select(Job.family).where(Job.project_id == job.project_id, Job.state.in_(ACTIVE), ~Job.background)
    for family in dict.fromkeys(session.scalars(line.where(Job.kind != PREVIEW).order_by(Job.submitted_at.desc()))):
        other = fetch(session, Job, family, lock=True)
        if (other.kind, other.arguments) == (job.kind, job.arguments):
            return other if other.state == State.QUEUED or set(job.uploads or ()) <= set(other.uploads) else None
        if not other.kind == job.kind == "add":
            break
    return None


def _is_ready() -> sa.ColumnElement[bool]:
    other = aliased(Job)
    comes_first = sa.case((Job.background, other.family == Job.family), else_=other.submitted_at < Job.submitted_at)
    in_the_way = sa.exists().where(
        other.project_id == Job.project_id,
        other.state.in_(ACTIVE),
        ~other.background,
        other.kind != PREVIEW,
        comes_first,
    )
    return (Job.state == State.QUEUED) & ((Job.kind == PREVIEW) | ~in_the_way)


def _update(session: Session, job: Job, **values: Any) -> bool:
    attempt = sa.update(Job).filter_by(id=job.id, state=State.RUNNING, attempt=job.attempt)
    return changed_rows(session, attempt.values(values)) > 0


def _cancel_with_dependants(session: Session, job: Job) -> None:
    affected = Job.id == job.id if job.background else Job.family == job.family
    session.execute(
        sa.update(Job).where(affected, Job.state.in_(ACTIVE)).values(state=State.CANCELLED, stage="Cancelled")
    )
