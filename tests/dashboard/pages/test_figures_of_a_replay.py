"""What the pages say about a replay near a log's end, against the export itself."""

import re
from functools import cache

import pandas as pd
import pytest

from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, Selection
from pipeline.kpis import KpiOptions
from pipeline.logs.simulator import CUT_OFF, OUTCOMES, simulate
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_pages import text_at
from tests.exports import QUICKLY, saved, train_on

pytestmark = pytest.mark.slow

DAY = pd.Timedelta(days=1)
CLOCK = CUT_OFF - 15 * DAY
REWORK = "Request documents"
TIME, OCCURS = "remaining-time", f"occurs:{REWORK}"


@cache
def export():
    return simulate(1500, seed=1).astype({"Case ID": str})


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    settings = QUICKLY.model_copy(update={"kpis": dict.fromkeys((TIME, OCCURS), KpiOptions())})
    options = {"as_of": CLOCK.isoformat(), "endings": {"end_activities": OUTCOMES}}
    train_on(workspace := Workspace(folder / "workspace"), saved(export(), folder / "log.csv"), settings, **options)
    return AppContext(workspace)


@cache
def raw_cases():
    rows, last = export(), export()[export()["Activity"].isin(OUTCOMES)]
    rework = rows[rows["Activity"] == REWORK].assign(done=lambda rows: rows["End"] <= CLOCK).groupby("Case ID")["done"]
    cases = pd.DataFrame(
        {"start": rows.groupby("Case ID")["Start"].min(), "end": last.groupby("Case ID")["End"].max()}
    ).assign(reworked=rework.any(), reworks=~rework.all())
    return cases.fillna({"reworked": False, "reworks": False}).astype({"reworked": bool, "reworks": bool})


def open_cases(app, kpi):
    """Return the cases that were open at the clock, by the export, with their forecasts."""
    cases = raw_cases()[(raw_cases()["start"] <= CLOCK) & ~(raw_cases()["end"] <= CLOCK)]
    forecasts = app.open(Selection(kpi=kpi)).forecast_set.view().forecasts().set_index("case_id")
    assert set(forecasts.index) == set(cases.index)
    return cases.assign(left=(cases["end"] - CLOCK) / DAY, age=(CLOCK - cases["start"]) / DAY).join(forecasts)


def test_the_actual_average_stands_beside_the_forecast_for_the_same_cases(app):
    cases, write = open_cases(app, TIME), app.open(Selection(kpi=TIME)).kpi.write
    ended = cases[cases["end"].notna()]
    assert write(ended["prediction"].mean()) != write(cases["prediction"].mean())
    assert (
        f"{write(ended['left'].mean())} | for the {len(ended)} of {len(cases)} whose outcome is known | "
        f"{write(ended['prediction'].mean())} was forecast"
    ) in text_at(app, kpi=TIME)


def test_the_overview_keeps_the_comparison_with_the_average(app):
    cases, finished = open_cases(app, TIME), raw_cases()[raw_cases()["end"] <= CLOCK]
    longer = cases["age"] + cases["prediction"] > (finished["end"] - finished["start"]).mean() / DAY
    assert f"{longer.sum()} of these {len(cases)} are expected to take longer" in text_at(app, kpi=TIME)
    assert (cases["status"] != "ok").sum() < longer.sum() / 2


def test_the_chance_of_what_has_already_happened_is_that_of_a_repeat(app):
    cases = open_cases(app, OCCURS)
    once = cases[cases["reworked"] & ~cases["reworks"] & cases["end"].notna()].index[0]
    assert re.search(r"% \| again \|.* Not again", text_at(app, kpi=OCCURS, find=once))
    assert re.search(r"that it happens again.*Actual \| Not again", text_at(app, path=CASE, kpi=OCCURS, case=once))
    assert "happens again" not in text_at(app, path=CASE, kpi=OCCURS, case=cases[~cases["reworked"]].index[0])
