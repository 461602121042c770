"""Runs the use cases in the background: `Jobs` submits and follows them, and a `Worker` does them."""

from pipeline.services.jobs.client import Jobs
from pipeline.services.jobs.status import JobStatus
from pipeline.services.jobs.worker import Worker
from pipeline.workspace.job_store import State

__all__ = ["JobStatus", "Jobs", "State", "Worker"]
