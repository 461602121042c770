"""One SLA through the command line, the HTTP API and Python."""

import pandas as pd
import pytest

from dashboard.app import create_app
from pipeline import api
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Workspace
from tests.dashboard.cli.test_commands import QUICK, casecast, contents  # noqa: F401
from tests.exports import do_jobs, latest
from tests.service_desk import tickets
from tests.team import client_of, join

pytestmark = pytest.mark.slow
NOW, DAY_OFF = "2024-02-20T12:00", "2024-02-21"
TRAIN = f"train desk.csv --project Loans --as-of {NOW} {QUICK}"


def due_times(workspace):
    return workspace.forecast_set(latest(workspace), "late").view().forecasts().set_index("case_id")["due"]


def test_all_doors_keep_the_same_clock(casecast, tmp_path):  # noqa: F811
    tickets(300, weeks=10)[0].to_csv("desk.csv", index=False)
    (days := tmp_path / "days.txt").write_text(f"{DAY_OFF}\n")
    clock = {"stops_at": "Resolved", "pauses_during": "Awaiting user", "working_hours": "Mon-Fri 9-17"}
    model = api.train(api.read_log("desk.csv", as_of=NOW), "late", effort="quick", target="2d", holidays=days, **clock)
    expected = model.forecast("desk.csv", as_of=NOW).cases.set_index("case_id")["due"]
    ahead = expected[expected > pd.Timestamp(NOW, tz="UTC")]
    assert set(ahead.dt.day) == {20, 22, 23} and ahead.dt.hour.between(9, 17).all()

    assert "--stops-at Resolved." in " ".join(casecast(f"{TRAIN} --kpi remaining-time --target 2d").out.split())
    options = [f"--{name.replace('_', '-')}={value}" for name, value in clock.items()]
    casecast(f"{TRAIN} --kpi late --holidays days.txt", *options)
    days.unlink()
    workspace = Workspace(tmp_path / "workspace")
    assert due_times(workspace).to_dict() == expected.to_dict()

    before = contents(tmp_path / "workspace" / "files")
    for wrong, cause in {
        "--stops-at=Solved": "Did you mean",
        "--holidays=XX": "XX",
        "--working-hours=": "no hours",
    }.items():
        assert cause in casecast(TRAIN, wrong, status=2).err
    assert "Cannot open" in casecast(TRAIN, "--holidays=days.txt", status=2).err
    assert contents(tmp_path / "workspace" / "files") == before

    join(workspace, "robot", "editor")
    client, address = client_of(create_app(workspace), workspace, "robot"), "/api/v1/projects/Loans/trainings"
    for wrong in ({"holidays": ["desk.csv"]}, {"working_hours": ""}, {"stop_at": ["Resolved"]}):
        assert client.post(address, json={"sla": wrong}).status_code == 400
    assert client.post(address, json={"sla": {"target": ["16h"]}}).status_code == 202
    do_jobs(workspace)
    assert TrainingSettings.of(latest(workspace).training).sla.target[0].in_hours
    assert due_times(workspace).to_dict() == expected.to_dict()
