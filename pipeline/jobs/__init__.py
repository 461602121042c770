"""Runs the use cases in the background: `Jobs` submits and follows them, and a `Worker` does them."""

from pipeline.jobs.desk import Jobs
from pipeline.jobs.status import JobStatus
from pipeline.jobs.worker import Worker
from pipeline.workspace.job_store import State

__all__ = ["JobStatus", "Jobs", "State", "Worker"]
