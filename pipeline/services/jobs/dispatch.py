"""Telling workers that a job is ready."""

import logging
from collections.abc import Callable

from pipeline.workspace import Workspace
from pipeline.workspace.job_store import Job

logger = logging.getLogger(__name__)

QUEUES = {False: "casecast", True: "casecastbackground"}
"""Background jobs have their own queue and threads, so that nobody waits behind an LSTM."""


class Dispatcher:
    """A message may be lost or repeated: workers look for stranded jobs, and only one can claim a job."""

    def __init__(self, workspace: Workspace, run_job: Callable[[str], None] = lambda job_id: None) -> None:
        self.queues = {background: workspace.open_queue(name) for background, name in QUEUES.items()}

        def look_at(job_id: str) -> None:
            run_job(job_id)

        self._tasks = {background: queue.task()(look_at) for background, queue in self.queues.items()}

    def announce(self, job: Job) -> None:
        try:
            self._tasks[job.background](job.id)
        except Exception as error:
            logger.warning("The queue is down (%s); job %s will start when it is back", type(error).__name__, job.id)

    def announce_stranded(self, ready: list[Job]) -> None:
        drained = {background for background, queue in self.queues.items() if not queue.pending_count()}
        for job in ready:
            if job.background in drained:
                self.announce(job)
