"""Takes jobs from the queue and watches over the process that does each one."""

import itertools
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import sqlalchemy as sa

from pipeline.services.alerts.sending import keep_delivering
from pipeline.services.jobs.dispatch import Dispatcher
from pipeline.services.jobs.schedule import look_after_sources
from pipeline.services.projects import clean_up, clear_leftovers, scratch_folder
from pipeline.workspace import Workspace
from pipeline.workspace.faults import is_outage
from pipeline.workspace.health import answers
from pipeline.workspace.job_store import Job

logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0
TICKS_BETWEEN_SWEEPS, TICKS_BETWEEN_CLEAN_UPS = 30, 3600


class Worker:
    """Does up to `slots` jobs at once, and half as many in the background, for the length of a `with` block."""

    def __init__(self, workspace: Workspace, slots: int = 2) -> None:
        from huey.consumer import Worker as QueueReader

        self._workspace = workspace
        self._jobs = workspace.job_store
        self._tick = min(TICK_SECONDS, workspace.settings.job_timeout_seconds / 5)
        self._stopping = threading.Event()
        self._dispatcher = Dispatcher(workspace, self._run)
        readers = [
            QueueReader(queue, self._stopping, default_delay=0.1, max_delay=0.3, backoff=1.2)
            for background, queue in self._dispatcher.queues.items()
            for _ in range(max(1, slots // 2) if background else slots)
        ]
        self._threads = [threading.Thread(target=self._read, args=(reader.loop,), daemon=True) for reader in readers]
        self._threads.append(threading.Thread(target=self._supervise, daemon=True))
        self._threads.append(threading.Thread(target=keep_delivering, args=(workspace, self._stopping), daemon=True))

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Stop at once, and leave unfinished jobs in line for the next worker."""
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=10)

    def _read(self, take_one: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            take_one()

    def _supervise(self) -> None:
        for tick in itertools.count():
            try:
                self._jobs.requeue_lapsed(self._workspace.settings.job_timeout_seconds)
                self._dispatcher.announce_stranded(self._jobs.ready())
                look_after_sources(self._workspace)
                if tick % TICKS_BETWEEN_CLEAN_UPS == 0:
                    clean_up(self._workspace)
                elif tick % TICKS_BETWEEN_SWEEPS == 0:
                    clear_leftovers(self._workspace)
            except Exception as error:
                logger.warning("The database, queue or storage is down (%s); trying again", type(error).__name__)
            if self._stopping.wait(self._tick):
                return

    def _run(self, job_id: str) -> None:
        if self._storage_is_down():  # The job would only use up its attempts.
            logger.warning("The storage is down; job %s will start when it is back", job_id)
            return
        job = self._jobs.claim(job_id)
        if job is None:
            return
        logger.info("Job %s (%s) started, attempt %d", job.id, job.kind, job.attempt)
        # A killed process cannot clear up, so its temporary files go where `clear_leftovers` finds them.
        (scratch := scratch_folder(self._workspace, job)).mkdir(parents=True, exist_ok=True)
        status = self._watch(job, str(scratch))
        self._jobs.requeue(job, crashed=not self._stopping.is_set())
        logger.info("Job %s (%s) ended%s", job.id, job.kind, f" with exit status {status}" if status else "")
        self._dispatcher.announce_stranded(self._jobs.ready())
        answers(lambda: clear_leftovers(self._workspace))  # If the storage is down, a later sweep does it.

    def _storage_is_down(self) -> bool:
        """A fault that waiting will not mend, such as a missing bucket, is left for the job to report."""
        try:
            self._workspace.storage.owners()
        except Exception as error:
            return is_outage(error)
        return False

    def _watch(self, job: Job, scratch: str) -> int | None:
        """Return the process's exit status, or None if it was stopped from here."""
        command = [sys.executable, "-P", "-m", "pipeline.services.jobs.process", job.id, str(job.attempt)]
        environment = os.environ | self._workspace.settings.as_environment() | {"TMPDIR": scratch}
        # In a session of its own, Ctrl-C reaches only the worker, which knows that it is no crash.
        with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True) as process:
            try:
                while not self._stopping.is_set() and self._is_wanted(job):
                    with suppress(subprocess.TimeoutExpired):
                        return process.wait(self._tick)
            finally:
                process.kill()
        return None

    def _is_wanted(self, job: Job) -> bool:
        try:
            return self._jobs.report(job)
        except sa.exc.DBAPIError:
            return True  # The work may well outlast the outage.
