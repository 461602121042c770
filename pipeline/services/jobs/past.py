"""The cases that a job which has read a log leaves for the forms, to try an SLA on."""

from pipeline.analysis.sla_trial import Past
from pipeline.workspace import Workspace


def leave_past(workspace: Workspace, job_id: str, past: Past) -> None:
    workspace.cache.set(_key(job_id), past)


def recall_past(workspace: Workspace, job_id: str) -> Past | None:
    return workspace.cache.get(_key(job_id))


def _key(job_id: str) -> str:
    return f"past-{job_id}"
