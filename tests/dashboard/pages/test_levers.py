"""One project with a lever, through every door."""

import shutil

import pandas as pd
import pytest
from dash import html

from benchmarks.advice.simulations import CLOCK, GAIN_DAYS, HELPED, simulate
from dashboard.app import create_app
from dashboard.cli import main
from dashboard.frame import actions
from dashboard.frame.context import AppContext
from dashboard.frame.forms import Submission
from dashboard.frame.selection import CASE, LEVERS, Selection
from dashboard.pages.levers import naming
from pipeline import api
from pipeline.core.errors import InputError
from pipeline.core.progress import silent
from pipeline.levers.words import gain_text
from pipeline.services.train import _lever_effects, resume
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_causes import page_at, parts, text
from tests.team import client_of
from tests.workspaces import part_of

pytestmark = pytest.mark.slow

SIMULATION = simulate("step", 1500, 0)
EARLIER = CLOCK - pd.Timedelta(days=10)
QUICK = ("--model", "catboost", "--effort", "quick")


def casecast(folder, *words, status=0):
    with pytest.raises(SystemExit) as ended:
        main([*map(str, words), "--workspace", str(folder)])
    assert ended.value.code == status


def export(clock):
    return SIMULATION.events[SIMULATION.events["Timestamp"] <= clock]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("levers")
    export(EARLIER).to_parquet(log := folder / "log.parquet")
    lever = ("--lever", "Call", "--lever-cost", "Call:12h")
    casecast(folder, "train", log, "--project", "Calls", "--kpi", "remaining-time", *lever, *QUICK)
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return Workspace(shutil.copytree(folder, tmp_path / "copy"))


def advised(folder, out):
    casecast(folder, "advise", "Calls", "--out", out / "advice.csv")
    return pd.read_csv(out / "advice.csv")


def check(advice, clock):
    cases = export(clock).sort_values("Timestamp").groupby("Case").last()
    waiting = cases.index[(cases["Activity"] == "Assess") & (cases["Segment"] == HELPED)]
    assert list(advice) == ["case_id", "lever", "action", "gain", "low", "high"]
    assert set(advice["case_id"]) <= set(waiting) and len(advice) >= max(len(waiting) // 2, 1)
    assert advice["gain"].mean() == pytest.approx(GAIN_DAYS - 0.5, abs=1.2) and (advice["low"] > 0).all()


def test_the_doors_give_the_same_advice(folder, tmp_path):
    check(advice := advised(folder, tmp_path), EARLIER)
    client, items, address = (
        create_app(Workspace(folder)).server.test_client(),
        [],
        "/api/v1/projects/Calls/advice?limit=2",
    )
    while address:
        page = client.get(address).json
        items, address = items + page["items"], page["next"]
    log = api.read_log(folder / "log.parquet")
    api.train(log, "remaining-time", levers="Call", lever_costs="Call:12h", effort="quick").save(tmp_path / "model")
    model = api.Model.load(tmp_path / "model")
    for other in (pd.DataFrame(items)[list(advice)], model.forecast(log).advice()):
        pd.testing.assert_frame_equal(other, advice, check_dtype=False)
    (lever,) = client.get("/api/v1/projects/Calls/levers").json["items"]
    assert [one["gain"] for one in lever["effects"]] == pytest.approx(model.effects()["gain"].tolist())


def test_advice_follows_new_events_and_levers_outlast_a_new_log(copy, tmp_path):
    export(CLOCK).to_parquet(later := tmp_path / "later.parquet")
    casecast(copy.folder, "add", "Calls", later)
    check(advised(copy.folder, tmp_path), CLOCK)
    casecast(copy.folder, "retrain", "Calls", "--lever", "Review", status=2)
    casecast(copy.folder, "train", later, "--project", "Calls", *QUICK)
    check(advised(copy.folder, tmp_path), CLOCK)


def test_another_kind_of_model_is_given_the_stored_effects(copy):
    plan = resume(copy, copy.latest_run(copy.project("Calls")).training)
    assert _lever_effects(copy, plan, "remaining-time", silent) is part_of(copy).model.levers


def test_the_pages_say_what_the_raw_log_says(folder):
    workspace, cases = Workspace(folder), SIMULATION.cases
    events = (
        export(EARLIER)
        .groupby("Case")
        .agg(steps=("Activity", list), first=("Timestamp", "min"), last=("Timestamp", "max"))
    )
    finished = events[events["steps"].map(lambda steps: "Close" in steps)]
    days, called = (finished["last"] - finished["first"]) / pd.Timedelta(days=1), cases["treated"][finished.index]
    page = text(page_at(workspace, Selection(path=LEVERS).link()))
    assert f"{days[called].mean():.0f} d in the {called.sum():,} with Call" in page
    assert f"It helps cases with Segment = {HELPED}," in page and "This assumes that" in page

    advice = part_of(workspace).advice.read().iloc[0]
    (tab,) = (
        one
        for one in parts(page_at(workspace, Selection(path=CASE).link(case=advice["case_id"])), html.Div)
        if getattr(one, "id", "") == "advice"
    )
    assert f"{advice['gain']:.0f} d sooner with Call than without it" in text(tab)
    assert f"{gain_text(part_of(workspace).info.kpi, advice['added_gain'])} than forecast" in text(tab)
    for rows, was_called in zip(parts(tab, html.Tbody), (True, False), strict=True):
        past = cases.loc[[text(row.children[0]) for row in rows.children]]
        assert len(past) and (past["treated"] == was_called).all() and (past["Segment"] == HELPED).all()


def test_a_lever_is_removed_and_added_on_the_page(copy):
    app = AppContext(copy)

    def press(handler, button, **fields):
        handler(Submission(app, LEVERS, "editor", button, fields))
        return actions.latest_settings(app.open(Selection()))

    add, change = naming.FORMS.values()
    assert press(change, "costs:Call", **{"Call:Call": "1d"}).lever_costs == ("Call:1d",)
    assert press(change, "remove:Call").levers == ()
    with pytest.raises(InputError, match="has been removed"):
        press(change, "costs:Call")
    with pytest.raises(InputError, match="always occurs"):
        press(add, "", step="Review")
    press(add, "candidate:Call")
    jobs = len(app.jobs.of(copy.project("Calls")))
    assert press(add, "", step="Call").levers == ("Call",) and len(app.jobs.of(copy.project("Calls"))) == jobs


def test_a_project_from_before_levers_says_what_to_do(stored):
    assert "no lever yet" in text(page_at(stored, Selection(path=LEVERS).link()))
    answer = client_of(create_app(stored), stored, "owner").get("/api/v1/projects/Loans/advice")
    assert answer.status_code == 400 and "lever" in answer.text
