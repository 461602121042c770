"""A model that cannot know what it is asked says so wherever its forecasts are used."""

from functools import cache

import numpy as np
import pytest

from dashboard.app import create_app
from dashboard.cli import main
from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, CAUSES, LEVERS, REPORT, RESULTS
from dashboard.pages import PAGES
from pipeline import api
from pipeline.kpis import KpiOptions
from pipeline.quality.report import Flagging, Quality
from pipeline.services.alerts.checking import add_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.sending import add_destination, deliver
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_pages import text_at
from tests.exports import QUICKLY, forecasts, latest, saved, train_on
from tests.handmade import day, two_steps

pytestmark = pytest.mark.slow

KPI, WARNING = "final:Luck", "no better than a simple guess"


@cache
def lottery():
    rng = np.random.default_rng(0)
    rows = two_steps(rng.uniform(0, 300, 1000), rng.gamma(8, 1, 1000))
    rows = rows.assign(Luck=np.where(rows["Activity"] == "Close", rng.normal(size=len(rows)), np.nan))
    return rows[rows["Timestamp"] <= day(300)]


@pytest.fixture(scope="module")
def weak(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weak")
    settings = QUICKLY.model_copy(update={"kpis": {KPI: KpiOptions()}})
    train_on(workspace := Workspace(folder / "workspace"), saved(lottery(), folder / "log.csv"), settings)
    return workspace


@pytest.mark.parametrize("page", [page for page in PAGES if page.scope in ("kpi", "view")], ids=lambda page: page.path)
def test_every_page_with_forecasts(weak, page):
    case = {"case": forecasts(weak).index[0]} if page.path == CASE else {}
    text = text_at(AppContext(weak), path=page.path, **case)
    assert text.count(WARNING) == {CAUSES, LEVERS, RESULTS}.isdisjoint((page.path, page.under))


def test_the_report_and_the_http_api(weak):
    client = create_app(weak).server.test_client()
    assert WARNING in client.get(f"{REPORT}?project=Loans").text
    for name in ("forecasts", "influencers", "summary", "quality"):
        assert WARNING in client.get(f"/api/v1/projects/Loans/{name}").json["weakness"]
    assert WARNING in client.get("/api/v1/projects/Loans/outlook").json["warnings"][0]


@pytest.mark.parametrize("command", ["predict", "today", "outlook"])
def test_the_commands(weak, command, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([command, "Loans", "--out", str(tmp_path / "out.csv"), "--workspace", str(weak.folder)])
    assert WARNING in capsys.readouterr().err


def test_a_digest(weak, webhook):
    add_destination(weak, weak.project("Loans"), webhook.destination)
    add_rule(weak, latest(weak), Condition(kpi=KPI, test="above", threshold=-9))
    deliver(weak, weak.project("Loans"))
    assert WARNING in webhook.messages[-1][1]


def test_python():
    log = api.read_log(lottery())
    assert WARNING in api.train(log, KPI, effort="quick").forecast(log).warnings[-1]


def flags(flagged, right):
    return Flagging(flagged=flagged, right=right, oldest_first_right=0, warning_days=None, cases=500, went_wrong=100)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, None),
        ({"cases": 12}, "only 12 past cases"),
        ({"cut_off": 0.9}, "still open"),
        ({"baseline_error": 0.08}, "worse than a look-up table"),
        ({"flags": flags(100, 20)}, "no better than chance"),
        ({"flags": flags(6, 5)}, "only 5 of the 100"),
    ],
)
def test_each_kind_of_weakness_is_named(changes, cause):
    sound = {"error": 0.1, "baseline_error": 0.1, "naive_error": 0.2, "cases": 500, "flags": flags(100, 60)}
    weakness = Quality(metric="Brier score", moments=900, held_out_from=day(0), **sound | changes).weakness
    assert cause in weakness if cause else weakness is None
