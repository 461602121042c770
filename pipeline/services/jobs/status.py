"""Jobs as a user sees them."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from pipeline.core.errors import InputError
from pipeline.workspace.job_store import ACTIVE, Job, State

PREPARATION_SHARE = 0.15
"""How much of the progress bar a job fills if others follow it to do the learning."""

FOLLOWED = ("train", "retrain", "demo")


@dataclass(frozen=True)
class JobStatus:
    """A submitted job together with those that follow it up to a published run, or one background job."""

    id: str
    project_id: str | None
    kind: str
    title: str
    background: bool
    state: State
    stage: str
    progress: float
    failure: InputError | None
    result: dict[str, Any]
    submitted_at: pd.Timestamp
    updated_at: pd.Timestamp

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    @property
    def error(self) -> str | None:
        return str(self.failure) if self.failure else None

    @classmethod
    def of(cls, job: Job, relatives: list[Job]) -> Self:
        followers = [other for other in relatives if other.family == job.id != other.id and not other.background]
        by_urgency = [State.FAILED, State.CANCELLED, State.RUNNING, State.QUEUED, State.DONE]
        leading = min(followers or [job], key=lambda other: by_urgency.index(State(other.state)))
        progress = job.progress
        if job.kind in FOLLOWED:
            learnt = sum(other.progress for other in followers) / max(1, len(followers))
            progress = PREPARATION_SHARE * progress + (1 - PREPARATION_SHARE) * learnt
        return cls(
            id=job.id,
            project_id=job.project_id,
            kind=job.kind,
            title=job.title,
            background=job.background,
            state=State.RUNNING if followers and leading.state == State.QUEUED else State(leading.state),
            stage=leading.stage,
            progress=progress,
            failure=InputError(leading.error, leading.result.get("remedy", "")) if leading.error else None,
            result={} if job.error else job.result,
            submitted_at=job.submitted_at,
            updated_at=max(other.updated_at for other in (job, *followers)),
        )
