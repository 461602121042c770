"""Forecasting the running cases slice by slice, with the help of any idle workers.

The process that wants the forecasts offers all slices but the first as jobs. It works from the front and takes back
each offer that nobody has started, while workers take them from the back. So it never waits for a worker to be free,
and does itself whatever a helper fails at.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import sqlalchemy as sa

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.progress import Progress, shares
from pipeline.logs.sampling import without_unused_values
from pipeline.results.files import open_forecasts, open_model, save_forecasts, save_model
from pipeline.results.forecast_set import Feedback, ForecastSet, forecast
from pipeline.results.slices import joined, slices
from pipeline.results.trained_model import TrainedModel
from pipeline.workspace import Workspace
from pipeline.workspace.database import new_id, now
from pipeline.workspace.job_store import Job, State
from pipeline.workspace.trash import discard

SLICE = "slice"
"""The kind of job. It belongs to no project, so that it need not wait in its line."""
FOLDERS = ("model", "cases", "forecasts")
SECONDS_BETWEEN_LOOKS = 0.2


def score(
    workspace: Workspace,
    project_id: str,
    model: TrainedModel,
    log: EventLog,
    clock: pd.Timestamp,
    progress: Progress,
    feedback: Feedback | None = None,
    **more: Any,
) -> ForecastSet:
    """Return what `forecast` does, in memory that does not grow with the running cases."""
    if len(cases := slices(log, clock)) == 1:
        return forecast(model, log, clock, progress, feedback, **more)

    def parts() -> Generator[ForecastSet, None, None]:
        offers = _Offers(workspace, project_id)
        try:
            if _is_in_a_job(workspace, project_id):
                offers.make(model, log, clock, cases)
            for number, share in shares(range(len(cases)), progress):
                yield offers.result(number, share) or forecast(
                    model, _slice(log, cases[number]), clock, share, None if number else feedback, **more
                )
        finally:
            withdraw(workspace, list(offers.jobs.values()))

    with closing(parts()) as made:
        return joined(made, log, clock)


def score_slice(workspace: Workspace, job: Job, progress: Progress) -> None:
    owner, storage = job.arguments["project"], workspace.storage
    model, log = open_model(storage.local(owner, job.arguments["model"])), storage.local(owner, job.arguments["cases"])
    made = forecast(model, EventLog.load(log), pd.Timestamp(job.arguments["clock"]).as_unit("us"), progress)
    progress("Storing the forecasts", 1)  # Ends here if the offer has been withdrawn.
    _put(workspace, owner, partial(save_forecasts, made), job.arguments["forecasts"])


def withdraw(workspace: Workspace, offers: list[Job]) -> None:
    """Remove these jobs, which stops them, and put their folders in the trash."""
    if offers:
        with workspace.database.write() as session:
            session.execute(sa.delete(Job).where(Job.id.in_([job.id for job in offers])))
            for owner, folder in {
                (job.arguments["project"], job.arguments[name]) for job in offers for name in FOLDERS
            }:
                discard(session, owner, [folder])


def orphaned_offers(workspace: Workspace) -> list[Job]:
    """Return those whose process was cancelled or killed."""
    offers = workspace.job_store.find(Job.kind == SLICE)
    return [job for job in offers if not _is_in_a_job(workspace, job.arguments["project"])]


class _Offers:
    def __init__(self, workspace: Workspace, project_id: str) -> None:
        self._workspace, self._owner = workspace, project_id
        self.jobs: dict[int, Job] = {}

    def make(self, model: TrainedModel, log: EventLog, clock: pd.Timestamp, cases: list[Array]) -> None:
        common = {"project": self._owner, "clock": clock.isoformat()}
        common["model"] = _put(self._workspace, self._owner, partial(save_model, model))
        for number in reversed(range(1, len(cases))):
            own = {"cases": _put(self._workspace, self._owner, _slice(log, cases[number]).save), "forecasts": new_id()}
            job = Job(kind=SLICE, title="Forecast some running cases", arguments=common | own)
            self.jobs[number] = self._workspace.job_store.add(job)

    def result(self, number: int, progress: Progress) -> ForecastSet | None:
        """Return a helper's forecasts, waiting if it is at work; or None, after making sure that none will start."""
        if not (offer := self.jobs.get(number)):
            return None
        store, patience = self._workspace.job_store, pd.Timedelta(seconds=self._workspace.settings.job_timeout_seconds)
        while store.find(Job.id == offer.id, Job.state == State.RUNNING, Job.updated_at > now() - patience):
            progress("Waiting for another worker's forecasts", 0)
            time.sleep(SECONDS_BETWEEN_LOOKS)
        store.cancel(offer)
        if not store.find(Job.id == offer.id, Job.state == State.DONE):
            return None
        folders = (self._workspace.storage.local(self._owner, offer.arguments[name]) for name in ("forecasts", "model"))
        return open_forecasts(*folders)


def _is_in_a_job(workspace: Workspace, project_id: str) -> bool:
    """Where a job runs there are workers. A command has none, and is spared the storing."""
    return bool(workspace.job_store.find(Job.project_id == project_id, Job.state == State.RUNNING))


def _slice(log: EventLog, cases: Array) -> EventLog:
    return without_unused_values(log.select(cases))


def _put(workspace: Workspace, owner: str, save: Callable[[Path], object], folder: str | None = None) -> str:
    with TemporaryDirectory() as scratch:
        save(Path(scratch))
        return workspace.storage.put(owner, Path(scratch), folder)
