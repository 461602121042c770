"""Workspaces that are trained once, for all the tests that only need something to look at."""

import json
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from pipeline.kpis import KpiOptions
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import CANCELLED, CUT_OFF, DECLINED, OUTCOMES, PAID_OUT, simulate
from pipeline.models.fitting import LearningOptions
from pipeline.results.files import open_forecasts, open_model
from pipeline.services import demo
from pipeline.services.train import TrainingSettings, train
from pipeline.workspace import Workspace

BANK = TrainingSettings(
    kpis={
        "total-cost:Cost": KpiOptions(currency="€"),
        "remaining-time": KpiOptions(),
        f"occurs:{CANCELLED}": KpiOptions(),
    },
    models=("catboost",),
    learning=LearningOptions(effort="quick"),
)


@pytest.fixture(scope="session")
def demo_workspace(tmp_path_factory):
    """The demo's bank without its SLA and calls, with a cost, a time and an outcome. To change it, take `demo_copy`."""
    workspace, export = Workspace(tmp_path_factory.mktemp("demo")), tmp_path_factory.mktemp("export") / "loans.parquet"
    simulate(demo.CASES).to_parquet(export)
    intake = ingest(LogFiles(export), IntakeOptions(endings=EndingOptions(end_activities=OUTCOMES)))
    train(workspace, demo.NAME, intake, BANK)
    return workspace


def part_of(workspace, kpi=None):
    """Return the latest forecasts of a workspace's only project."""
    return workspace.forecast_set(workspace.latest_run(workspace.projects()[0]), kpi)


@pytest.fixture
def demo_copy(demo_workspace, tmp_path):
    source, copy = demo_workspace.folder, tmp_path / "workspace"
    shutil.copytree(source / "files", copy / "files", ignore=shutil.ignore_patterns(".manifest"))  # Tests edit them.
    with closing(sqlite3.connect(source / "casecast.db")) as old, closing(sqlite3.connect(copy / "casecast.db")) as new:
        old.backup(new)
    return Workspace(copy)


ODD_PROJECT = '../<b>Odd</b> & "sons" #1?'
ODD_COLUMN, ODD_VALUE = "type.'of' \"loan\"", "=1+1 <img src=x> $cases_file"
ODD_ACTIVITY = '<a href="https://example.com">Check</a> & sign'
LONG_CASE, SHORT_CASE = "long/../<i>1</i>&x=%20", "007"
OUTCOME, SCORE = f"outcome:{PAID_OUT},{DECLINED}", "final:Score"
REPLAYED_AT = CUT_OFF - pd.Timedelta(days=20)


@pytest.fixture(scope="session")
def odd_workspace(tmp_path_factory):
    """A replay with the KPIs that the demo lacks, awkward names, and running cases of 1 and of 1,800 events."""
    log = simulate(400).rename(columns={"Case ID": "Case"}).astype({"Case": str, "Activity": str, "Loan type": str})
    log = log.replace({"Activity": {"Check documents": ODD_ACTIVITY}, "Loan type": {"Mortgage": ODD_VALUE}})
    log["Score"] = (log["Cost"] // 10 + 5 * (log["Loan type"] == "Car")).round()
    times = pd.date_range(end=REPLAYED_AT - pd.Timedelta(hours=1), periods=1800, freq="30min")
    steps = log[~log["Activity"].isin(OUTCOMES)].dropna().sample(1800, random_state=0)
    long = steps.assign(
        **{name: steps[name].iloc[0] for name in ("Loan type", "Channel", "Campaign", "Amount", "Credit score")}
    )
    long = long.assign(Case=LONG_CASE, Start=times, End=times)
    log = pd.concat([log, long, long.tail(1).assign(Case=SHORT_CASE, Activity="Submit application")])

    folder = tmp_path_factory.mktemp("odd")
    log.rename(columns={"Loan type": ODD_COLUMN}).to_parquet(folder / "log.parquet", index=False)
    options = IntakeOptions(endings=EndingOptions(end_activities=OUTCOMES), as_of=REPLAYED_AT.isoformat())
    kpis = {"remaining-time": KpiOptions(), OUTCOME: KpiOptions(), SCORE: KpiOptions(higher_is_better=True)}
    settings = BANK.model_copy(update={"kpis": kpis})
    workspace = Workspace(folder / "a=[b]")
    train(workspace, ODD_PROJECT, ingest(LogFiles(folder / "log.parquet"), options), settings)
    return workspace


def rewrite(workspace, name, **changes):
    """Change a JSON file in all of a workspace's stored results."""
    for path in (workspace.folder / "files").rglob(name):
        path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8")
    open_model.cache_clear()
    open_forecasts.cache_clear()
