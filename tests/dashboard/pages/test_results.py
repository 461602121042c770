"""Results, a finished case's page, and the same through the HTTP API and the command line."""

import pandas as pd
import pytest

from benchmarks.results.operation import operate
from dashboard.app import create_app
from dashboard.cli import main
from dashboard.frame.selection import CASE, RESULTS
from pipeline.logs.intake import LogFiles
from pipeline.services.alerts.checking import add_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.services.refresh import add_events, read_export
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_pages import site_of, text_at
from tests.exports import DAYS, export_at, forecasts, latest, running_in

pytestmark = pytest.mark.slow
API = "/api/v1/projects/Loans"


def test_results_finds_the_planted_effect_of_calls_and_none_on_what_they_leave_alone(tmp_path, capsys):
    found = operate(tmp_path, days=32, step=4, arrivals=80, held_out=0.3, seed=1)
    assert found["truly without"].between(found["low"], found["high"]).all()
    assert found.groupby("outcome")["verdict"].agg(list).to_dict() == {
        "cancels": ["helped", "helped"],
        "refunded": ["unclear", "unclear"],
    }

    page = text_at(site_of(Workspace(tmp_path)), path=RESULTS)
    with pytest.raises(SystemExit, match="0"):
        main(["results", "Shop", "--workspace", str(tmp_path), "--actions", str(tmp_path / "actions.csv")])
    said, written = capsys.readouterr().out, pd.read_csv(tmp_path / "actions.csv")
    served = pd.DataFrame(
        create_app(Workspace(tmp_path)).server.test_client().get("/api/v1/projects/Shop/results").json["effects"]
    )
    for place, row in enumerate(found[:2].itertuples()):
        for text in (page, said):
            assert f"Of {row.compared:,} cases, {row.happened:,} reached “Cancel order”" in text
            assert f"{row.without:,.0f} would have ({row.low:,.0f} to {row.high:,.0f})" in text
        assert [written["without"][place], served["without"][place]] == pytest.approx([row.without] * 2)


def test_a_finished_case_keeps_its_story_when_its_runs_are_gone(loans):
    workspace = Workspace(loans.settings.model_copy(update={"keep_runs": 1}))
    project, client = workspace.project("Loans"), create_app(workspace).server.test_client()
    case = min(running_in(export_at(DAYS[0])) - running_in(export_at(DAYS[1])))
    predicted = forecasts(workspace)["prediction"][case]
    call = {"cases": [case], "name": "Called", "note": "No <b>answer</b>"}
    assert client.post(f"{API}/actions", json=call).json == client.post(f"{API}/actions", json=call).json
    (mistake,) = client.post(f"{API}/actions", json={"cases": [case], "kind": "assigned", "name": "Bob"}).json[
        "actions"
    ]
    assert client.delete(f"{API}/actions?id={mistake['id']}").status_code == 204
    for day in DAYS[1:]:
        add_events(workspace, project, [read_export(workspace, project, LogFiles(export_at(day)))])

    rows, story = export_at(DAYS[3]).query("`Case ID` == @case"), client.get(f"{API}/history?case={case}").json
    assert [event["activity"] for event in story["events"]] == rows["Activity"].tolist()
    assert pd.Timestamp(story["ended_at"]) == rows["End"].max()
    assert [one["prediction"] for one in story["forecasts"]] == [predicted]
    assert [(one["name"], one["note"]) for one in story["actions"]] == [("Called", "No <b>answer</b>")]
    page = text_at(site_of(workspace), path=CASE, case=case)
    assert f"It ended with “{rows['Activity'].iloc[-1]}”" in page and "No <b>answer</b>" in page
    assert f"was {workspace.forecast_set(latest(workspace)).info.kpi.write(predicted)} more" in page
    assert "Too early to tell" in text_at(site_of(workspace), path=RESULTS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cases": ["L00001", "typo"]}, "no case 'typo'"),
        ({"kind": "snoozed"}, "give `days`"),
        ({"kind": "noted"}, "Write the note"),
        ({"taken_at": "2999-01-01T00:00:00Z"}, "in the future"),
        ({"name": "x" * 201}, "Shorten it"),
    ],
)
def test_a_bad_action_is_refused_whole(loans, changes, message):
    client = create_app(loans).server.test_client()
    assert message in client.post(f"{API}/actions", json={"cases": ["L00001"]} | changes).text
    assert client.get(f"{API}/actions").json == {"actions": []}


def test_held_out_cases_raise_no_alerts(loans):
    project, cases = loans.project("Loans"), forecasts(loans).index
    loans.work_store.set_hold_out(project, 0.5, seed="1")
    add_rule(loans, latest(loans), Condition(kpi="remaining-time", test="above", threshold=0))
    held = loans.work_store.hold_out(project).holds(cases)
    assert 0 < held.sum() < len(cases)
    assert {alert.case_id for alert in loans.alert_store.alerts(project, closed=False)} == set(cases[~held])
    assert "Held out" in text_at(site_of(loans), path=CASE, case=cases[held][0])


def test_each_kind_of_kpi_has_results_and_a_history(odd_workspace):
    run = odd_workspace.latest_run(odd_workspace.projects()[0])
    for kpi in run.kpis:
        assert "too early to tell" in text_at(site_of(odd_workspace), path=RESULTS, kpi=kpi)
        assert "Run of" in text_at(site_of(odd_workspace), path=CASE, case="007", tab="history", kpi=kpi)
