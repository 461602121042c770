"""The pages that lead from a forecast to an action, drawn without a browser for every kind of KPI."""

import io
import re
import subprocess
import sys

import pandas as pd
import pytest

from dashboard.app import create_app
from dashboard.cli import main
from dashboard.frame.forms import Submission
from dashboard.frame.selection import ALERTS, CASE, CHANGES, PROCESS, TODAY, WORK, Selection
from dashboard.pages.alerts.destinations import change_destinations
from dashboard.pages.overview.report import report_html
from pipeline.analysis.assessment import assess
from pipeline.analysis.cases import Cases
from pipeline.analysis.ranking import rank
from pipeline.analysis.what_if import WhatIf
from pipeline.explain.scenario import Scenario
from pipeline.kpis import KpiOptions
from pipeline.logs.intake import IntakeOptions
from pipeline.logs.simulator import CANCELLED
from pipeline.services.alerts.checking import add_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.sending import deliver
from pipeline.services.projects import delete_project
from pipeline.services.refresh import add_events
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_pages import site_of, text_at
from tests.exports import DAYS, QUICKLY, forecasts, latest, train_on, whole_export
from tests.workspaces import LONG_CASE, ODD_ACTIVITY, ODD_VALUE

RAW = re.compile(r"\b(nan|NaN|None(?! of)|NaT|inf)\b|\d\.\d{7}|Nothing to show here")


@pytest.fixture(scope="module")
def other_kpis(tmp_path_factory):
    """A replay, run twice, of the kinds of KPI that the shared workspaces lack."""
    workspace = Workspace(tmp_path_factory.mktemp("kinds"))
    kpis = dict.fromkeys(("late", "time-until:Create offer", "next-activity", f"occurs:{CANCELLED}"), KpiOptions())
    train_on(workspace, whole_export(), QUICKLY.model_copy(update={"kpis": kpis}), as_of=DAYS[1].isoformat())
    add_events(workspace, workspace.project("Loans"), [], IntakeOptions(as_of=DAYS[2].isoformat()))
    return workspace


@pytest.mark.parametrize("name", ["odd_workspace", "other_kpis"])
@pytest.mark.slow
def test_every_kind_of_kpi_reads_well(request, name):
    app_context = site_of(request.getfixturevalue(name))
    for kpi in app_context.open(Selection()).run.kpis:
        context = app_context.open(Selection(kpi=kpi))
        case = context.cases.page("elapsed_days", False, 1, 1)["case_id"][0]
        influencer = rank(context.ask(Cases.influencers), "frequency")["influencer"].iloc[0]
        pages = {
            "Where the risk is": {"path": WORK},
            "To do": {"path": TODAY},
            "What changed|Nothing to compare": {"path": CHANGES, "listing": "movers"},
            "How it ended|Nothing to compare": {"path": CHANGES, "listing": "left"},
            "Where cases are": {"path": PROCESS, "case": case},
            "Alert when a case|Count the cases": {"path": ALERTS},
            "Evidence for": {"influencer": (influencer,)},
            "went through this combination": {
                "path": CASE,
                "case": case,
                "tab": "what-if",
                "step": "Assess risk",
                "wait": 1,
            },
            "most like this one": {"path": CASE, "case": case, "tab": "similar"},
        }
        for heading, selected in pages.items():
            text = text_at(app_context, kpi=kpi, **selected)
            assert re.search(heading, text), (kpi, heading)
            assert not RAW.search(text), (kpi, heading)


def test_completed_cases_have_evidence_a_map_and_similar_cases_but_no_what_if(demo_workspace):
    app_context, view = site_of(demo_workspace), "completed-halfway"
    case = app_context.open(Selection()).forecast_set.view(view).forecasts()["case_id"][0]
    assert "Mean effect | Completed cases" in text_at(app_context, view=view, influencer=("Loan type = Mortgage",))
    assert "Where cases are" in text_at(app_context, path=PROCESS, view=view, case=case)
    assert "What-if is for running cases" in text_at(app_context, path=CASE, view=view, case=case, tab="what-if")
    assert (
        f"| {case} |"
        not in text_at(app_context, path=CASE, view=view, case=case, tab="similar").partition("most like")[2]
    )


def test_the_sequence_model_answers_what_if_and_colours_the_report(lstm_workspace):
    app_context = site_of(lstm_workspace)
    context = app_context.open(Selection(model="lstm"))
    case = context.cases.page("elapsed_days", False, 5, 1).iloc[0]
    what_if = WhatIf.of(context.forecast_set, context.forecast_set.view().moments([case["case_id"]]))
    assert what_if.forecast(Scenario()).value == pytest.approx(case["prediction"], rel=1e-4)
    there = {"path": CASE, "model": "lstm", "case": case["case_id"]}
    assert "Effect before" in text_at(app_context, **there, tab="what-if", step="Assess risk")
    assert "most like this one" in text_at(app_context, **there, tab="similar")
    assert 'class="strip' in report_html(app_context.open(Selection(find=case["case_id"])))


def test_the_work_list_s_export_follows_the_marks(loans):
    first, *others = forecasts(loans).index
    loans.work_store.mark_handled(loans.project("Loans"), [first])
    client = create_app(loans).server.test_client()
    for state, wanted in (("open", others), ("handled", [first])):
        assert sorted(pd.read_csv(io.BytesIO(client.get(f"/export/work.csv?work={state}").data))["Case"]) == wanted


def test_marks_belong_to_one_project_and_go_with_it(loans):
    project, store = loans.project("Loans"), loans.work_store
    store.mark_handled(project, ["L1"], "Called")
    assert store.states(project) == {"L1": "handled"}
    assert store.states(loans.create_project("Other")) == {}
    delete_project(loans, project)
    assert store.states(project) == {}


def test_a_digest_links_to_the_address_that_users_open_even_after_a_renaming(loans, webhook):
    public = {"public_url": "https://casecast.example.com/"}
    app_context = site_of(Workspace(loans.settings.model_copy(update=public)))
    fields = {"kind": "webhook", "address": webhook.destination.address}
    change_destinations(Submission(app_context, ALERTS, "owner", "add", fields))
    project = loans.rename_project(loans.project("Loans"), "Loans & more")
    add_rule(loans, loans.latest_run(project), Condition(kpi="remaining-time", test="target"))
    deliver(loans)
    link = webhook.messages[0][1].splitlines()[-1]
    assert link == "https://casecast.example.com" + Selection(path=ALERTS, project=project.name).link()


def test_a_report_keeps_users_text_as_text(odd_workspace):
    app_context = site_of(odd_workspace)
    for selection in (Selection(find=LONG_CASE), Selection(kpi=list(app_context.open(Selection()).run.kpis)[1])):
        page = report_html(app_context.open(selection))
        assert not re.search(r"<(script|img|link)|<a href|<i>1|<b>Odd", page)
        assert ODD_ACTIVITY not in page and ODD_VALUE not in page and "&lt;b&gt;Odd" in page


def test_the_report_command(loans, tmp_path, capsys):
    def report(*words):
        with pytest.raises(SystemExit) as ended:
            main(["report", *words, "--workspace", str(loans.folder)])
        return ended.value.code

    out = tmp_path / "report.html"
    for wrong in (["Lones"], ["Loans", "--kpi", "late"], ["Loans", "--model", "lstm"]):
        assert report(*wrong, "--out", str(out)) == 2 and not out.exists()
    assert report("Loans", "--out", str(tmp_path / "log.csv")) == report("Loans", "--out", str(out / "a.html")) == 2
    assert report("Loans", "--out", str(out)) == 0
    cases, page = forecasts(loans).query("status == 'heading'"), out.read_text(encoding="utf-8")
    assert f"Case {(cases['prediction'] - cases['target']).idxmax()}" in page
    forecast_set = loans.forecast_set(latest(loans))
    assert assess(forecast_set).verdict[0] in page


def test_starting_up_does_not_import_pm4py():
    check = "import sys, dashboard.app, pipeline.api; assert 'pm4py' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
