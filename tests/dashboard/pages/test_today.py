"""Today in a replay, against the export and the forecasts' own file, by every door."""

import io
import shutil
from dataclasses import replace
from functools import cache

import pandas as pd
import pyarrow as pa
import pytest

from dashboard.app import create_app
from dashboard.cli import main
from dashboard.frame.context import AppContext
from dashboard.frame.forms import Submission
from dashboard.frame.selection import CASE, CHANGES, TODAY, WORK
from dashboard.pages.today import workload
from dashboard.ui.day_words import day_sentences
from dashboard.ui.wording import write_time
from pipeline.analysis.cases import Cases
from pipeline.analysis.day_list import DayList
from pipeline.analysis.workload import Workload
from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions, Sla
from pipeline.logs.intake import IntakeOptions
from pipeline.logs.simulator import CANCELLED, CUT_OFF, OUTCOMES, simulate
from pipeline.results.advice import ADVICE
from pipeline.results.table import Table
from pipeline.services.changes import day_before
from pipeline.services.refresh import add_events
from pipeline.services.today import change_workload, day_list, work_columns, would_be_listed
from pipeline.services.undo import undo
from pipeline.workspace import Workspace
from pipeline.workspace.settings import Settings
from tests.dashboard.pages.test_pages import text_at
from tests.exports import QUICKLY, latest, train_on
from tests.team import client_of, join

pytestmark = pytest.mark.slow

DAY, HOUR, ZONE = pd.Timedelta(days=1), pd.Timedelta(hours=1), "Pacific/Auckland"
CLOCK = (CUT_OFF - 96 * DAY).tz_convert(ZONE).normalize() + 7 * HOUR
"""In UTC, that is still the day before."""
ALLOWED = 25 * DAY
TIME, COST, OCCURS = "remaining-time", "total-cost:Cost", f"occurs:{CANCELLED}"


@cache
def export():
    return simulate(1600, seed=2).astype({"Case ID": str})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, kpis = tmp_path_factory.mktemp("today"), dict.fromkeys((TIME, COST, OCCURS), KpiOptions())
    settings = QUICKLY.model_copy(update={"kpis": kpis, "sla": Sla(target=["25d"])})
    options = {"as_of": CLOCK.isoformat(), "endings": {"end_activities": OUTCOMES}, "reading": {"timezone": ZONE}}
    train_on(Workspace(folder), export(), settings, **options)
    return folder


@pytest.fixture
def desk(trained, tmp_path):
    return Workspace(Settings(folder=shutil.copytree(trained, tmp_path / "workspace"), keep_runs=2))


@cache
def raw_cases():
    rows = export()
    cases = rows.groupby("Case ID").agg(start=("Start", "min"), amount=("Amount", "first"), region=("Region", "first"))
    ends = rows[rows["Activity"].isin(OUTCOMES)].groupby("Case ID")["End"].max()
    return cases.assign(end=ends, due=cases["start"] + ALLOWED)


def running(desk, kpi=TIME):
    """Return the open cases by the export, with their chances, the most pressing first."""
    cases = raw_cases()[(raw_cases()["start"] <= CLOCK) & ~(raw_cases()["end"] <= CLOCK)]
    forecasts = desk.forecast_set(latest(desk), kpi).view().forecasts().set_index("case_id")
    cases = cases.assign(chance=forecasts["chance_over"], status=forecasts["status"])
    share = (
        (forecasts["expected_end"] - cases["start"]) / ALLOWED if kpi == TIME else forecasts.eval("prediction / target")
    )
    cases["hopeless"] = (cases["chance"] >= 0.99) | ((cases["chance"] >= 0.9) & (share > 3) & (kpi != OCCURS))
    days = ((cases["due"] - CLOCK) / DAY).clip(lower=0) * (kpi == TIME)
    priority = cases["chance"] ** 2 * cases["amount"] ** 0.5 / (1 + days / 7)
    return cases.loc[priority.sort_values(ascending=False).index]


def candidates(desk):
    cases = running(desk)
    return cases[(cases["due"] >= CLOCK) & (cases["chance"] >= 0.2) & ~cases["hopeless"]]


def listed(desk, **choices):
    return day_list(desk, latest(desk), **choices).table()["case_id"].tolist()


def page(desk, **selected):
    return text_at(AppContext(desk), **{"path": TODAY} | selected)


def advance(desk, by):
    add_events(desk, desk.project("Loans"), [], IntakeOptions(as_of=(CLOCK + by).isoformat()))


def test_every_figure_follows_from_the_export(desk):
    cases, queue, text = running(desk), candidates(desk), page(desk)
    top, midnight = queue[:30], CLOCK.normalize() + DAY
    today, week = (top["due"] < midnight).sum(), top["due"].between(midnight, midnight + 6 * DAY, "left").sum()
    late, hopeless = cases["due"] < CLOCK, cases["hopeless"]
    assert listed(desk) == list(top.index)
    assert len(queue) > 30 and week > 0 and (hopeless & ~late).any()
    assert "30 cases to work on today" in text and f"with {top['amount'].sum():,.0f} at stake (Amount)" in text
    assert f"about {top['chance'].sum():.0f} of the 30 would miss the deadline. {len(queue) - 30} other cases" in text
    for tab, count in {
        "Due today": today,
        "Due this week": week,
        "Later": 30 - today - week,
        "Next in line": len(queue) - 30,
        "Unlikely to be saved": (hopeless & ~late).sum(),
        "Already late": late.sum(),
        "All open": len(cases),
    }.items():
        assert f"{tab} ({count})" in text
    for case in top.itertuples():
        assert f"{write_time(case.due, ZONE)} | {case.chance:.0%} | {case.amount:,.0f} | Needs about" in text
    assert f"Due today ({today})" in text_at(AppContext(desk), path=CHANGES)
    assert "2 of 30" in text_at(AppContext(desk), path=CASE, case=top.index[1], back=TODAY)


def test_days_count_from_the_project_s_clock_in_its_zone_and_a_paused_case_waits(desk):
    forecasts, cases = desk.forecast_set(latest(desk)), running(desk).query("due >= @CLOCK")
    paused, rows = cases["due"][cases["due"] > CLOCK + DAY].idxmin(), forecasts.running.cases.read()
    even = Table.of(rows.assign(chance_over=0.5, paused=rows["case_id"] == paused))
    day = DayList(Cases(replace(forecasts, running=replace(forecasts.running, cases=even))), Workload(capacity=9999))
    days = (cases["due"].dt.tz_convert(ZONE).dt.date - CLOCK.date()).map(lambda span: span.days)
    wanted = pd.cut(days, [-1, 0, 6, 999], labels=["today", "week", "later"]).astype(str).to_dict() | {paused: "later"}
    assert day.table().set_index("case_id")["section"].to_dict() == wanted
    soon = list(wanted.values()).count("today")
    assert (
        soon
        and f"{len(cases)} cases to work on today, {soon} of them due" in day_sentences(day, day.counts(), day.kpi)[0]
    )


def test_listed_cases_go_on_to_miss_more_often_than_the_others_and_about_as_often_as_stated(desk):
    in_time = running(desk).query("due >= @CLOCK and not hopeless")
    missed, top = ~(in_time["end"] <= in_time["due"]), listed(desk)
    assert missed[top].mean() > missed.drop(top).mean() + 0.2
    assert missed[top].mean() == pytest.approx(in_time["chance"][top].mean(), abs=0.2)


def test_a_reason_is_true_of_its_case(desk):
    table, checked = day_list(desk, latest(desk), COST).table(), 0
    for case in table.itertuples():
        rows = export().query("`Case ID` == @case.case_id and End <= @CLOCK")
        for clause in case.reason.removesuffix(".").partition("because ")[2].split(" and "):
            if (column := clause.partition(" is ")[0]) in ("Loan type", "Channel", "Region", "Campaign"):
                assert clause == f"{column} is {rows[column].iloc[0]}"
                checked += 1
            elif " was done" in clause:
                assert clause.partition(" was done")[0] in set(rows["Activity"])
                checked += 1
    assert checked >= len(table) / 2 > 0


@pytest.mark.parametrize("kpi", [COST, OCCURS])
def test_without_a_due_time_chance_and_amount_decide(desk, kpi):
    cases, top = running(desk, kpi), listed(desk, kpi=kpi, capacity=5)
    assert top == [case for case in cases.index if case in top] and len(top) == 5
    flagged = cases.query("status == 'heading' and not hopeless")
    assert set(flagged.index) <= set(listed(desk, kpi=kpi, capacity=len(cases)))
    assert "Due" not in page(desk, kpi=kpi) and "to work on today" in page(desk, kpi=kpi)


def test_a_handled_case_keeps_its_place_for_the_day_and_a_snoozed_one_does_not(desk):
    store, project, queue = desk.work_store, desk.project("Loans"), list(candidates(desk).index)
    store.mark_handled(project, [queue[0], queue[-1], running(desk).query("due < @CLOCK").index[0]])
    assert listed(desk) == queue[1:30]
    store.snooze(project, [queue[1]], 1)
    assert listed(desk) == queue[2:31]
    assert all(
        part in page(desk) for part in ("29 cases to work on", "1 more is handled", "Handled (3)", "Snoozed (1)")
    )

    still_open = raw_cases().index[raw_cases()[["end", "due"]].min(axis=1) > CLOCK + 2 * DAY]
    store.mark_handled(project, still_open.intersection(queue[2:31]).tolist())
    advance(desk, HOUR)
    assert len(listed(desk, capacity=10)) < 10
    advance(desk, DAY)
    assert len(listed(desk, capacity=10)) == 10 and queue[0] not in listed(desk)


def test_a_case_handled_yesterday_takes_no_place_though_no_new_events_came(desk):
    queue, yesterday = list(candidates(desk).index), pd.Timestamp.now("UTC") - 26 * HOUR
    desk.work_store.mark_handled(desk.project("Loans"), queue[:2], taken_at=yesterday)
    assert listed(desk, capacity=5) == queue[2:7]


def test_teams_and_owners_see_their_part_of_one_list(desk):
    queue, project = candidates(desk), desk.project("Loans")
    change_workload(desk, latest(desk), team="Region", owner="")
    assert listed(desk, team="North") == list(queue[:30].query("region == 'North'").index) != []
    assert f"North ({len(listed(desk, team='North'))})" in page(desk)
    change_workload(desk, latest(desk), capacity=2, per="team")
    assert listed(desk) == list(queue.groupby("region", observed=True).head(2).index)

    desk.work_store.assign(project, list(queue.index[5:9]), "Ann")
    change_workload(desk, latest(desk), per="owner")
    assert listed(desk, owner="Ann") == list(queue.index[5:7]) and listed(desk, owner="") == list(queue.index[:2])
    assert "To do (2)" in page(desk, owner="Ann") and "All open (4)" in page(desk, owner="Ann")


def test_held_out_cases_are_on_no_tab_and_their_places_are_filled(desk):
    store, project, queue = desk.work_store, desk.project("Loans"), list(candidates(desk).index)
    store.set_hold_out(project, 0.3, seed="test")
    held = [case for case in running(desk).index if case in store.hold_out(project)]
    available = [case for case in queue if case not in held]
    assert listed(desk, capacity=10) == available[:10] != queue[:10]
    change_workload(desk, latest(desk), capacity=10)
    reached = would_be_listed(desk, project, desk.forecast_set(latest(desk)))
    assert reached == queue[: queue.index(available[9]) + 1]
    assert f"All ({len(running(desk)) - len(held)})" in page(desk, work="all") and "30% of the cases" in page(desk)
    shown = page(desk) + page(desk, work="late")
    assert not [case for case in held if case in shown]


def test_the_export_has_the_list_in_order_with_marks_and_other_kpis(desk):
    queue = candidates(desk)
    desk.work_store.add_note(desk.project("Loans"), [queue.index[1]], "=Call back")
    desk.work_store.mark_handled(desk.project("Loans"), [queue.index[0]], "Done", name="Called", who="Ann")
    client = create_app(desk).server.test_client()
    to_do, done = (
        pd.read_csv(io.BytesIO(client.get(f"/export/work.csv?work={tab}").data)) for tab in ("list", "handled")
    )
    assert list(to_do["Case"]) == list(queue.index[1:30]) and to_do["Notes"][0] == "'=Call back"
    assert list(pd.to_datetime(to_do["Due"], utc=True)) == list(queue["due"][1:30])
    costs = desk.forecast_set(latest(desk), COST).view().forecasts().set_index("case_id")["prediction"]
    assert list(to_do["Total cost"]) == pytest.approx(list(costs[to_do["Case"]]))
    assert done[["Mark", "Done", "Marked by", "Notes"]].to_numpy().tolist() == [["handled", "Called", "Ann", "Done"]]
    cost = desk.forecast_set(latest(desk), COST).info.kpi.write(costs[queue.index[1]])
    assert f"{queue.index[1]} | {cost}" in page(desk, column=f"kpi:{COST}")
    assert client.get("/export/work.xlsx?work=snoozed").status_code == 200


def test_the_command_and_the_api_give_the_same_list_and_refuse_bad_choices(desk, tmp_path, capsys):
    def today(*words):
        with pytest.raises(SystemExit) as ended:
            main(["today", "Loans", "--workspace", str(desk.folder), *words])
        return ended.value.code

    queue, out = candidates(desk), tmp_path / "today.csv"
    for wrong in (["--capacity", "0"], ["--by", "Regoin"], ["--amount-column", "Region"], ["--kpi", "late"]):
        assert today(*wrong, "--save", "--out", str(out)) == 2 and not out.exists()
    assert "Region" in capsys.readouterr().err and listed(desk) == list(queue.index[:30])
    assert today("--capacity", "2", "--by", "Region", "--out", str(out)) == 0
    written, each = pd.read_csv(out), list(queue.groupby("region", observed=True).head(2).index)
    assert list(written)[:4] == ["case_id", "due", "chance", "reason"] and list(written["case_id"]) == each
    assert len(listed(desk)) == 30 and today("--capacity", "3", "--save") == 0 and len(listed(desk)) == 3

    join(desk, "robot", "editor")
    client, loans = client_of(create_app(desk), desk, "robot"), "/api/v1/projects/Loans"
    items = client.get(f"{loans}/today?capacity=2&by=Region").json["items"]
    assert [(one["case_id"], one["reason"]) for one in items] == list(zip(each, written["reason"], strict=True))
    assert client.patch(f"{loans}/workload", json={"capacity": 9, "team": "Nope"}).status_code == 400
    assert client.patch(f"{loans}/workload", json={"amount": ""}).json["capacity"] == 3
    assert work_columns(desk, latest(desk)).amount is None


def test_the_form_keeps_guesses_as_guesses(desk):
    shown = {kind: name or "" for kind, name in work_columns(desk, latest(desk))}

    def save(**fields):
        workload.save(Submission(AppContext(desk), TODAY, "editor", "", shown | {"per": "all"} | fields))

    for capacity in ("", "2.5", "-1", "many"):
        with pytest.raises(InputError):
            save(capacity=capacity)
    save(capacity="12", team="Region")
    assert desk.workload_store.choices(desk.project("Loans").id) == {
        "capacity": 12, "per": "all", "team": "Region", "owner": None, "amount": None
    }  # fmt: skip


def test_the_work_list_s_addresses_and_saved_views_still_show_all_open_cases(desk):
    desk.work_store.save_view(desk.project("Loans"), "Late ones", {"status": ["over"]})
    late = running(desk).query("due < @CLOCK")
    assert f"of {len(late)}" in page(desk, path=WORK, status=("over",))
    assert "View: Late ones" in page(desk, work="open", status=("over",))
    assert "View: Late ones" not in page(desk, status=("over",))


def test_changes_compares_with_the_day_before_however_many_runs_follow_and_says_how_cases_ended(desk):
    first, before = latest(desk), running(desk)
    for hours in range(4):
        advance(desk, 5 * DAY + hours * HOUR)
    now = CLOCK + 5 * DAY + 3 * HOUR
    assert [run.number for run in desk.runs(desk.project("Loans"))] == [5, 4, 1]
    assert day_before(desk, latest(desk), TIME, "catboost").id == first.id

    ended, text = before[before["end"] <= now], text_at(AppContext(desk), path=CHANGES, listing="left")
    missed, new = ended[ended["end"] > ended["due"]], raw_cases().query("@CLOCK < start <= @now and not end <= @now")
    assert f"Since {write_time(CLOCK, ZONE)}" in text and f"and {len(new)} are new" in text
    assert f"{len(ended)} cases ended: {len(ended) - len(missed)} met the deadline, and {len(missed)} missed" in text
    flagged = (missed["status"] == "heading").sum()
    assert f"{(missed['due'] < CLOCK).sum()} already had in the earlier run, and {flagged} were flagged" in text
    last = missed["end"].idxmax()
    assert f"{write_time(missed['end'][last], ZONE)}" in text.partition(last)[2][:80]
    north = text_at(AppContext(desk), path=CHANGES, attribute=("Region",), value=("North",))
    assert f"{(ended['region'] == 'North').sum()} cases ended" in north
    rows = export().query("Activity == @CANCELLED and @CLOCK < End <= @now")
    cancelled = len(set(rows["Case ID"]) & set(before.index))
    assert f"{cancelled} went wrong" in text_at(AppContext(desk), path=CHANGES, kpi=OCCURS)

    undo(desk, desk.project("Loans"))
    with pytest.raises(InputError, match="nothing to undo"):  # It would take back three updates at once.
        undo(desk, desk.project("Loans"))


def test_advice_ranks_by_gain_and_brings_in_a_safe_case_only_where_more_than_time_is_gained(desk):
    for kpi in (TIME, COST):
        cases, queue = running(desk, kpi), listed(desk, kpi=kpi, capacity=5)
        safe, lost = cases["chance"].idxmin(), running(desk).query("due < @CLOCK").index[0]
        gains = [(queue[4], 3.0), (queue[3], 1.0), (queue[3], 2.0), (safe, 9.0), *[(lost, 20.0)] * (kpi == TIME)]
        rows = [
            {
                "case_id": case,
                "lever": f"L{gain}",
                "action": "Call",
                "gain": 50 - gain,
                "added_gain": gain,
                "added_low": 0.5,
                "added_high": 30.0,
                "column": "",
            }
            for case, gain in gains
        ]
        forecasts = replace(desk.forecast_set(latest(desk), kpi), advice=Table(pa.Table.from_pylist(rows, ADVICE)))
        table = DayList(Cases(forecasts), Workload(capacity=4)).table()
        assert list(table["case_id"]) == [*[safe] * (kpi == COST), queue[4], queue[3], *queue[:2]][:4]
        advised = table.set_index("case_id").loc[queue[3]]
        assert advised["gain"] == 2 and advised["advice"].startswith("Call (") and table["advice"].iloc[-1] == ""


def test_an_earlier_version_s_workspace_has_a_list_whose_reasons_are_true(stored):
    table = day_list(stored, latest(stored)).table()
    assert table["amount"].notna().all() and table["due"].notna().all()
    assert table["reason"].str.contains("Amount is [0-9]").any() and "missing" not in " ".join(table["reason"])
    assert f"To do ({len(table)})" in page(stored)
