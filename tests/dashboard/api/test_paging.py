import pandas as pd

from dashboard.api import results
from dashboard.app import create_app
from pipeline.workspace import Settings, Workspace
from tests.exports import latest

FORECASTS = "/api/v1/projects/Loans/forecasts"


def ids(page):
    return [case["case_id"] for case in page["items"]]


def test_descending_reverses_the_default_order(loans):
    client = create_app(loans).server.test_client()
    usual, backwards = (ids(client.get(f"{FORECASTS}?descending={flag}").json) for flag in ("false", "true"))
    assert len(usual) > 3
    assert backwards == usual[::-1]


def test_next_outlives_the_runs_that_are_kept(loans, monkeypatch):
    workspace = Workspace(Settings(folder=loans.folder, keep_runs=2))
    client = create_app(workspace).server.test_client()

    def publish_three_runs():
        for _ in range(3):
            run = latest(workspace)
            workspace.run_store.publish(run.training, run.log, after=run)

    everything, found, address = ids(client.get(FORECASTS).json), [], f"{FORECASTS}?limit=4"
    while address:
        page = client.get(address).json
        found, address = found + ids(page), page["next"]
        publish_three_runs()
    assert found == everything

    monkeypatch.setattr(results, "NEXT_PAGE_WITHIN", pd.Timedelta(0))
    address = client.get(f"{FORECASTS}?limit=4").json["next"]
    publish_three_runs()
    assert client.get(address).status_code == 404
