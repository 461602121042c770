"""What the pages say about a replay near a log's end, against the export itself."""

import json
import re
from functools import cache

import pandas as pd
import pytest

from dashboard.app import create_app
from dashboard.cli import main
from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, QUALITY, Selection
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
    # With next to no warning level every case is flagged, so the export alone tells which flags are right.
    kpis = {TIME: KpiOptions(), "late": KpiOptions(), OCCURS: KpiOptions(warning_level=1e-9)}
    settings = QUICKLY.model_copy(update={"kpis": kpis})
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
    cases["first_rework"] = rows[rows["Activity"] == REWORK].groupby("Case ID")["End"].min()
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
    assert f"{longer.sum()} of {len(cases)} expected above" in text_at(app, kpi=TIME)
    assert (cases["status"] != "ok").sum() < longer.sum() / 2


def test_the_chance_of_what_has_already_happened_is_that_of_a_repeat(app):
    cases = open_cases(app, OCCURS)
    once = cases[cases["reworked"] & ~cases["reworks"] & cases["end"].notna()].index[0]
    assert re.search(r"% \| again \|.* Not again", text_at(app, kpi=OCCURS, find=once))
    assert re.search(r"that it happens again.*Actual \| Not again", text_at(app, path=CASE, kpi=OCCURS, case=once))
    assert "happens again" not in text_at(app, path=CASE, kpi=OCCURS, case=cases[~cases["reworked"]].index[0])


def test_quality_leads_with_the_real_error_in_every_door(app, capsys):
    cases, write = open_cases(app, TIME), app.open(Selection(kpi=TIME)).kpi.write
    ended = cases[cases["end"].notna()]
    error, held = (ended["prediction"] - ended["left"]).abs().mean(), ended["left"].between(ended["low"], ended["high"])
    page = text_at(app, path=QUALITY, kpi=TIME)
    assert page.index(f"really off by {write(error)} on average") < page.index("was to be expected")
    assert f"the {len(ended)} of {len(cases)} open cases" in page
    assert f"{held.mean():.0%} | in this replay" in page

    with pytest.raises(SystemExit):
        main(["quality", "Loans", "--json", "--workspace", str(app.workspace.folder)])
    printed = json.loads(capsys.readouterr().out)
    served = create_app(app.workspace).server.test_client().get("/api/v1/projects/Loans/quality").json
    assert printed == served
    assert (printed["replay"]["error"], printed["replay"]["coverage"]) == pytest.approx((error, held.mean()))
    assert printed["error_low"] < printed["error"] < printed["error_high"]
    assert printed["error"] < printed["baseline_error"] and 0.7 < printed["coverage"] < 0.9
    assert f"{write(printed['error'])} | likely {write(printed['error_low'])} to {write(printed['error_high'])}" in page


def test_the_flags_of_a_replay_stand_beside_flagging_all_and_the_oldest(app):
    cases = open_cases(app, "late").query("due >= @CLOCK and (end.notna() or due < @CUT_OFF)")
    cases = cases.assign(late=~(cases["end"] <= cases["due"]))
    flagged, wrong = cases[cases["prediction"] > cases["target"]], cases["late"].sum()
    right, oldest = flagged["late"].sum(), cases.nlargest(len(flagged), "age")["late"].sum()
    assert 0 < right < len(flagged)
    assert (
        f"These forecasts | {len(flagged)} | {right} | {wrong - right} | "
        f"As many, oldest first | {len(flagged)} | {oldest} | {wrong - oldest} | "
        f"Flagging all | {len(cases)} | {wrong} | 0"
    ) in text_at(app, path=QUALITY, kpi="late")


def open_at_past_clocks(quality):
    cases = raw_cases().assign(end=raw_cases()["end"].where(raw_cases()["end"] <= CLOCK))
    days = [pd.Timestamp(check.clock) for check in quality.backtests]
    return pd.concat(cases[(cases["start"] <= day) & ~(cases["end"] <= day)].assign(day=day) for day in days)


@pytest.mark.parametrize("kpi", [TIME, "late"])
def test_past_flags_count_the_late_cases_that_are_still_open(app, kpi):
    context = app.open(Selection(kpi=kpi))
    cases = open_at_past_clocks(context.quality)
    due = cases["start"] + context.kpi.deadline.nine_in_ten_days * DAY
    judged = (cases["day"] <= due) & (due < CLOCK)
    flags = context.quality.flags
    assert (flags.cases, flags.went_wrong) == (judged.sum(), (judged & ~(cases["end"] <= due)).sum())


def test_days_of_warning_run_to_the_event_and_not_to_the_end(app):
    quality = app.open(Selection(kpi=OCCURS)).quality
    cases = open_at_past_clocks(quality)
    cases = cases[cases["end"].notna() & ~(cases["first_rework"] <= cases["day"])]
    warned = cases[cases["first_rework"].notna()]
    assert (quality.flags.cases, quality.flags.went_wrong) == (len(cases), len(warned))
    to_event, to_end = ((warned[name] - warned["day"]) / DAY for name in ("first_rework", "end"))
    assert quality.flags.warning_days == pytest.approx(to_event.median())
    assert to_event.median() < to_end.median() / 2


def test_the_chance_of_missing_the_target_is_on_the_pages(app):
    case = open_cases(app, TIME).query("status != 'over' and 0.2 < chance_over < 0.8").iloc[0]
    row = text_at(app, kpi=TIME, find=case.name)
    assert "Chance of missing" in row and f"| {case['chance_over']:.0%} |" in row
    assert f"{case['chance_over']:.0%} risk of missing it" in text_at(app, path=CASE, kpi=TIME, case=case.name)
