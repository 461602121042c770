"""Pages drawn without a browser: every kind of KPI in every view, and what is said when something is missing."""

import io
import json
import re
import shutil
import signal
from typing import get_args

import pandas as pd
import pytest
from plotly.io.json import to_json_plotly

from dashboard.app import create_app
from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, OVERVIEW, Selection
from dashboard.frame.shell import draw
from dashboard.pages import PAGES
from dashboard.pages.overview.evidence import evidence_card
from pipeline.analysis.cases import Cases
from pipeline.kpis import KpiOptions
from pipeline.results.files import open_forecasts, save_forecasts
from pipeline.results.forecast_set import forecast
from pipeline.results.view import ViewName
from pipeline.services import demo
from pipeline.services.projects import delete_project
from pipeline.workspace import Workspace
from tests.exports import DAYS, QUICKLY, export_at, running_in, saved, train_on
from tests.servers import wait_until
from tests.workspaces import LONG_CASE, ODD_COLUMN, ODD_VALUE, OUTCOME, SCORE, SHORT_CASE, rewrite


def site_of(workspace):
    return AppContext(workspace)


def text_at(app_context, **selected):
    """Return all that a reader could see on a page, tooltips included."""

    def texts(node, is_shown=False):
        if isinstance(node, dict):
            return [
                text
                for key, value in node.items()
                for text in texts(value, key in ("children", "data-tip", "hovertext"))
            ]
        if isinstance(node, list):
            return [text for child in node for text in texts(child, is_shown)]
        return [str(node)] if is_shown and node is not None else []

    drawn = draw(app_context, PAGES, Selection(**{"path": OVERVIEW} | selected).link())
    return " | ".join(texts(json.loads(to_json_plotly(drawn))))


@pytest.mark.parametrize("view", get_args(ViewName))
@pytest.mark.parametrize("name", ["demo_workspace", "odd_workspace"])
@pytest.mark.slow
def test_every_kpi_reads_well(request, name, view):
    app_context = site_of(request.getfixturevalue(name))
    for kpi in app_context.open(Selection()).run.kpis:
        context = app_context.open(Selection(kpi=kpi, view=view))
        case = context.forecast_set.view(view).forecasts().iloc[-1]
        overview = text_at(app_context, kpi=kpi, view=view)
        case_page = text_at(app_context, path=CASE, kpi=kpi, view=view, case=case["case_id"])
        assert "What drives the forecasts" in overview
        assert f"This case | {context.kpi.write(case['prediction'])}" in case_page
        assert ("Actual |" in overview) == ("Actual |" in case_page) == (view != "running" or name == "odd_workspace")
        assert not re.findall(r"\b(nan|NaT|None(?! of)|inf)\b|\d\.\d{7}", overview + case_page)


def test_a_case_that_may_be_late_shows_its_deadline(tmp_path):
    workspace, export = Workspace(tmp_path / "workspace"), export_at(DAYS[0]).assign(Due="2025-03-20")
    settings = QUICKLY.model_copy(update={"kpis": {"late": KpiOptions(due="Due")}})
    train_on(workspace, saved(export, tmp_path / "log.csv"), settings)
    assert "Deadline | 20 Mar 2025 23:59" in text_at(site_of(workspace), path=CASE, case=min(running_in(export)))


@pytest.mark.parametrize("case", [SHORT_CASE, LONG_CASE])
def test_the_last_events_and_the_attributes_of_a_case_can_be_reached(odd_workspace, case):
    app_context = site_of(odd_workspace)
    assert f"| {1800 if case == LONG_CASE else 1} |" in text_at(
        app_context, path=CASE, case=case, tab_page=999, axis="order"
    )
    assert ODD_COLUMN in text_at(app_context, path=CASE, case=case, tab="attributes")


def test_higher_is_better_turns_the_words_round(odd_workspace):
    text = text_at(site_of(odd_workspace), kpi=SCORE)
    assert "Raises (better)" in text
    assert "Heading below target" in text


def test_several_classes_have_no_target(odd_workspace):
    text = text_at(site_of(odd_workspace), kpi=OUTCOME)
    assert "Predicted outcomes" in text
    assert "target" not in text


@pytest.mark.parametrize(
    ("selected", "message"),
    [
        ({"project": "Loan applications"}, f"Did you mean {demo.NAME!r}?"),
        ({"kpi": "profit"}, "no KPI 'profit'"),
        ({"model": "lstm"}, "no 'lstm' model"),
        ({"path": CASE, "case": "gone"}, "no forecast for the case 'gone'"),
        ({"path": "/nowhere"}, "no page at this address"),
        ({"influencer": ["No such thing"]}, "No case passes these filters"),
        ({"attribute": ["Colour"], "value": ["red"]}, "no attribute 'Colour'"),
        ({"search": "(["}, "No influencer to show"),
    ],
)
def test_an_empty_view_says_why(demo_workspace, selected, message):
    assert message in text_at(site_of(demo_workspace), **selected)


def test_a_weak_model_and_drift_are_announced(demo_copy):
    app_context = site_of(demo_copy)
    forecast_set = app_context.open(Selection()).forecast_set
    rewrite(demo_copy, "part.json", drift=[])
    assert not re.search("no better than|has changed", text_at(app_context))
    rewrite(demo_copy, "quality.json", naive_error=forecast_set.model.quality.error / 2)
    rewrite(demo_copy, "part.json", drift=["Most cases now come from brokers."])
    assert "no better than a simple guess" in text_at(app_context)
    assert "Most cases now come from brokers." in text_at(app_context)


def test_without_running_cases_the_overview_offers_the_completed_ones(demo_copy):
    app_context = site_of(demo_copy)
    context = app_context.open(Selection())
    log, folder = demo_copy.log_store.whole(context.run.log), context.forecast_set.folder
    shutil.rmtree(folder / "running")
    save_forecasts(forecast(context.forecast_set.model, log.where(log.finished), context.run.clock), folder)
    open_forecasts.cache_clear()
    assert "No running cases to forecast" in text_at(app_context)
    assert "What drives the forecasts" in text_at(app_context, view="completed")


def test_answers_are_cached_by_part_and_filters(demo_copy):
    app_context, asked = site_of(demo_copy), []

    def count(cases):
        asked.append(cases)
        return int(Cases.summary(cases)["cases"].sum())

    selections = [Selection(), Selection(status=["ok"]), Selection(status=["ok"], kpi="remaining-time")]
    first, again = ([app_context.open(selection).ask(count) for selection in selections] for _ in range(2))
    assert first == again
    assert len(asked) == len(set(first)) == 3


@pytest.mark.parametrize("outage", ["stopped", "silent"])
def test_pages_do_without_the_cache_while_redis_is_down(loans, redis_server, outage, caplog):
    workspace = Workspace(loans.settings.model_copy(update={"redis_url": redis_server.url}))
    app_context = site_of(workspace)
    usual = text_at(app_context)
    if outage == "stopped":
        redis_server.stop()
    else:
        redis_server.process.send_signal(signal.SIGSTOP)
    try:
        assert text_at(app_context) == usual
        assert "The page cache is down" in caplog.text
        delete_project(workspace, workspace.projects()[0])
        assert not workspace.projects()
    finally:
        redis_server.start() if outage == "stopped" else redis_server.process.send_signal(signal.SIGCONT)
    wait_until(
        lambda: app_context.cache.set("key", "kept") or app_context.cache.get("key"), "the cache to be used again"
    )


def test_a_click_on_a_bar_finds_the_effects_for_its_evidence_in_the_cache(demo_copy):
    app_context, clicked = site_of(demo_copy), Selection(influencer=["Loan type = Mortgage"])
    text_at(app_context)
    app_context.open(clicked).forecast_set.view().effects.source.write_bytes(b"Unreadable, but ends in PAR1")
    assert evidence_card(app_context.open(clicked))


def test_an_excel_export_keeps_formulas_as_text(odd_workspace):
    address = Selection(path="/export/cases.xlsx", attribute=[ODD_COLUMN], value=[ODD_VALUE]).link()
    response = create_app(odd_workspace).server.test_client().get(address)
    assert re.fullmatch(r"attachment; filename=\w[\w.]+\.xlsx", response.headers["Content-Disposition"])
    assert set(pd.read_excel(io.BytesIO(response.data), engine="calamine")[ODD_COLUMN]) == {ODD_VALUE}


def test_an_empty_workspace_is_healthy_and_has_nothing_to_export(tmp_path):
    client = create_app(Workspace(tmp_path)).server.test_client()
    assert client.get("/health").status_code == 200
    refusal = client.get("/export/cases.csv?project=<b>")
    assert (refusal.status_code, refusal.mimetype) == (404, "text/plain")
