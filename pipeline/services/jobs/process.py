"""The process that does one job: python -m pipeline.services.jobs.process JOB ATTEMPT."""

import os
import sys
import time
import traceback
from contextlib import suppress

from pipeline.core.errors import InputError
from pipeline.core.process import tune
from pipeline.core.progress import Progress
from pipeline.services.jobs.kinds import KINDS
from pipeline.workspace import Settings, Workspace
from pipeline.workspace.faults import OUTAGES, as_fault, is_outage
from pipeline.workspace.job_store import Job

SECONDS_BETWEEN_REPORTS = 0.3


def do_job(workspace: Workspace, job: Job) -> None:
    """Do a claimed job and record how it ended. If nothing is recorded, the worker tries again."""
    try:
        outcome = KINDS[job.kind](workspace, job, _progress_of(workspace, job))
    except InputError as error:
        workspace.job_store.fail(job, error.cause, error.remedy)
    except MemoryError:
        workspace.job_store.fail(job, "The machine ran out of memory. Leave out old cases or unused columns.")
    except Exception as error:
        if is_outage(error):
            raise
        if fault := as_fault(error):
            workspace.job_store.fail(job, fault.cause)
            return
        # The message may quote the user's data, so it goes to the user and not into the log.
        print(f"Job {job.id}: {type(error).__name__}", *traceback.format_tb(error.__traceback__), file=sys.stderr)
        workspace.job_store.fail(job, f"Something went wrong in Casecast: {type(error).__name__}: {error}")
    else:
        workspace.job_store.finish(job, outcome.result, outcome.followers, outcome.spent)


def _progress_of(workspace: Workspace, job: Job) -> Progress:
    last_stage, last_time = "", 0.0

    def report(stage: str, done: float) -> None:
        nonlocal last_stage, last_time
        if stage == last_stage and time.monotonic() - last_time < SECONDS_BETWEEN_REPORTS:
            return
        last_stage, last_time = stage, time.monotonic()
        with suppress(*OUTAGES):
            if not workspace.job_store.report(job, stage=stage, progress=float(done)):
                raise SystemExit  # Cancelled, or given to another worker after ours died.

    return report


def main(job_id: str, attempt: str) -> None:
    workspace = Workspace(Settings.from_environment())
    job = workspace.job_store.get(job_id)
    job.attempt = int(attempt)
    if hasattr(os, "nice"):
        os.nice(19 if job.background else 10)  # Pages come first.
    do_job(workspace, job)


if __name__ == "__main__":
    tune()
    try:
        main(*sys.argv[1:])
    except Exception as error:  # Without its message, which may quote the user's data.
        sys.exit(f"Job {sys.argv[1]} was interrupted ({type(error).__name__})")
