"""Logs as plain tables, read without Casecast, for working its figures out a second way."""

from dataclasses import dataclass

import pandas as pd
import pytest

from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import simulate
from pipeline.services import demo
from pipeline.services.train import train
from pipeline.workspace import Workspace
from tests.exports import QUICKLY
from tests.workspaces import part_of

DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class RawLog:
    """A workspace, and its log with the columns case, activity, start and end, by case and then by completion."""

    workspace: Workspace
    whole: pd.DataFrame

    @property
    def forecast_set(self):
        return part_of(self.workspace, "remaining-time")

    @property
    def events(self):
        """Those of the cases that Causes and the map are drawn from."""
        return self.whole[self.whole["case"].isin(self.forecast_set.model.cohort.whole.cases["id"])]

    @property
    def cases(self):
        cases = self.events.groupby("case").agg(start=("start", "min"), end=("end", "max"), route=("activity", tuple))
        return cases.assign(days=(cases["end"] - cases["start"]) / DAY)


def _plain(table, case, activity, start, end):
    table = table.rename(columns={case: "case", activity: "activity", start: "start", end: "end"})
    times = {name: pd.to_datetime(table[name], utc=True) for name in ("start", "end")}
    return table.astype({"case": str, "activity": str}).assign(**times).sort_values(["case", "end", "start"])


@pytest.fixture(scope="session")
def raw_demo(demo_workspace):
    return RawLog(demo_workspace, _plain(simulate(demo.CASES), "Case ID", "Activity", "Start", "End"))


@pytest.fixture(scope="session")
def raw_purchasing(real_logs, tmp_path_factory):
    file, workspace = real_logs / "purchasing_example.csv.gz", Workspace(tmp_path_factory.mktemp("purchasing"))
    train(workspace, "Purchasing", ingest(LogFiles(file), IntakeOptions()), QUICKLY)
    return RawLog(workspace, _plain(pd.read_csv(file), "Case ID", "Activity", "Start Timestamp", "Complete Timestamp"))


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.slow) for name in ("raw_demo", "raw_purchasing")])
def raw(request):
    return request.getfixturevalue(request.param)
