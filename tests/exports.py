"""One simulated bank as it would have exported its log on different days, and a project trained on the first."""

import io
import shutil
from functools import cache

import pandas as pd
import pytest

from pipeline.kpis import KpiOptions
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import OUTCOMES, simulate
from pipeline.models.fitting import LearningOptions
from pipeline.services.jobs.process import do_job
from pipeline.services.projects import clear_leftovers
from pipeline.services.train import TrainingSettings, train
from pipeline.workspace import Workspace

DAYS = list(pd.date_range("2025-05-12 11:00", periods=4, freq="7D", tz="UTC"))
QUICKLY = TrainingSettings(
    kpis={"remaining-time": KpiOptions()}, models=("catboost",), learning=LearningOptions(effort="quick")
)


@cache
def whole_export():
    return simulate(150, seed=4).astype({"Case ID": str})


def export_at(day, since=None):
    """Return the rows known on a day, or only those that have started or ended since another."""
    rows = whole_export().query("Start <= @day")
    if since is not None:
        rows = rows[~(rows["End"] <= since)]
    return rows.assign(End=rows["End"].where(rows["End"] <= day), Cost=rows["Cost"].where(rows["End"] <= day))


def renaming(export, activity, name):
    return export.assign(Activity=export["Activity"].cat.rename_categories({activity: name}))


def running_in(export):
    finished = export.loc[export["Activity"].isin(OUTCOMES) & export["End"].notna(), "Case ID"]
    return set(export["Case ID"]) - set(finished)


def saved(export, path):
    export.to_csv(path, index=False)
    return path


def uploaded(workspace, export, name="export.csv"):
    return workspace.uploads.add(name, io.BytesIO(export.to_csv(index=False).encode()))


def do_jobs(workspace, limit=99):
    """Do the waiting jobs in this process."""
    for _ in range(limit):
        if not (ready := workspace.job_store.ready()):
            return
        do_job(workspace, workspace.job_store.claim(ready[0].id))
        clear_leftovers(workspace)


def train_on(workspace, path, settings=QUICKLY, **options):
    return train(workspace, "Loans", ingest(LogFiles(path), IntakeOptions(**options)), settings)


def latest(workspace):
    return workspace.latest_run(workspace.project("Loans"))


def forecasts(workspace, run=None):
    return workspace.forecast_set(run or latest(workspace)).view().forecasts().set_index("case_id")


def stored_events(workspace):
    return len(workspace.log_store.whole(latest(workspace).log).events)


@pytest.fixture(scope="session")
def first_training(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train_on(Workspace(folder / "workspace"), saved(export_at(DAYS[0]), folder / "log.csv"))
    return folder / "workspace"


@pytest.fixture
def loans(first_training, tmp_path):
    """A workspace of this test's own, with the project Loans trained on the first day's export."""
    return Workspace(shutil.copytree(first_training, tmp_path / "workspace"))
