from functools import cache

import numpy as np
import pandas as pd
import pytest

from pipeline.features.leaks import screen_columns
from pipeline.kpis import define_kpi
from pipeline.logs.endings import learn_endings, mark_endings
from pipeline.logs.reading import read_log
from pipeline.logs.simulator import OUTCOMES, simulate
from pipeline.quality.evaluation import Question
from tests.handmade import day, log_of, two_steps


@pytest.fixture(scope="module")
def planted():
    """A simulated bank's log, with the names of the leaks and of the honest columns that were added to it."""
    export = simulate(500, seed=3)
    cases = export.groupby("Case ID", observed=True)
    start, end = cases["Start"].transform("min"), cases["End"].transform("max")
    last = cases["Activity"].transform("last")
    leaks = {
        "Stamp": end,
        "Final state": np.where(last == OUTCOMES[0], "won", "other"),
        "Code": last.astype(str).str.lower(),
        "Measure": (end - start).dt.total_seconds() / 7,
        "SLA": np.where(pd.Timedelta(days=20) < end - start, "missed", "met"),
        "Size": pd.qcut(cases["Cost"].transform("sum"), 3, labels=["S", "M", "L"]),
        "Sum": cases["Cost"].transform("sum"),
        "Survey": export["Region"].where(last.isin(OUTCOMES) & cases["End"].transform("last", skipna=False).notna()),
        "Reference": "R-" + export["Case ID"].astype(str),
        "Row": np.arange(len(export)),
    }
    honest = {
        "Planned end": start + pd.to_timedelta(np.where(export["Loan type"] == "Mortgage", 40, 15), unit="D"),
        "Status": export["Role"],
        "State": export["Region"],
        "Marital status": export["Channel"],
        "End customer": export["Loan type"],
        "Contract end": start + pd.to_timedelta(export["Credit score"], unit="D"),
        "Order value": export["Amount"].round() + cases.ngroup() % 97,
    }
    return log_of(export.assign(**leaks, **honest), OUTCOMES), set(leaks), set(honest)


def test_leaks_and_ids_are_left_out_and_honest_columns_stay(planted):
    log, leaks, honest = planted
    usable, left_out = screen_columns(log, define_kpi("total-cost:Cost", log))
    assert set(left_out) == leaks
    assert {*honest, "Loan type", "Amount", "Credit score", "Resource"} <= set(usable)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("quick_days", [0.001, 1, 8])
def test_an_attribute_that_parts_quick_from_slow_cases_stays_unless_it_was_cut_from_their_times(seed, quick_days):
    rng = np.random.default_rng(seed)
    is_quick = rng.random(400) < 0.7
    days = np.where(is_quick, quick_days, 20) * rng.lognormal(0, 0.15, 400)
    band = np.where(days > np.median(days[~is_quick]), "late", "on time")
    log = log_of(two_steps(np.arange(400), days, Product=np.where(is_quick, "Card", "Mortgage"), Band=band))
    usable, left_out = screen_columns(log, define_kpi("remaining-time", log))
    assert (usable, list(left_out)) == (["Product"], ["Band"])


@cache
def tickets(cases=2000):
    """Tickets over 40 days, each open for a day or two. A third are escalated halfway, and three people handle each."""
    rng = np.random.default_rng(0)
    opened = pd.DataFrame({"Case": np.arange(cases), "Activity": "Open", "Day": rng.uniform(0, 40, cases)})
    is_escalated, (first_wait, second_wait) = rng.random(cases) < 1 / 3, rng.gamma(4, 0.25, (2, cases))
    middle = opened.assign(Activity=np.where(is_escalated, "Escalate", "Check"), Day=opened["Day"] + first_wait)
    rows = pd.concat([opened, middle, middle.assign(Activity="Close", Day=middle["Day"] + second_wait)])
    rows = rows.assign(Team=rng.choice(list("ABCDEF"), len(rows)), Cost=rng.gamma(4, 5, len(rows)))
    return rows.assign(Luck=rng.random(cases)[rows["Case"]]).reset_index(drop=True)


def of_case(rows, values, how):
    return values.groupby(rows["Case"]).transform(how)


def start_of(rows):
    return of_case(rows, rows["Day"], "min")


def end_of(rows):
    return of_case(rows, rows["Day"], "max")


def has(rows, activity):
    return of_case(rows, rows["Activity"] == activity, "any")


def reason_against(rows, values, spec="remaining-time", name="Extra"):
    """Return why a column of an export made on day 38 is left out, or None."""
    rows = rows.assign(Timestamp=day(rows["Day"]), **{name: values})[rows["Day"] <= 38]
    log = log_of(rows.drop(columns=["Day", "Luck"]))
    return screen_columns(log, define_kpi(spec, log))[1].get(name)


@pytest.mark.parametrize(
    ("leak", "reason"),
    [
        (lambda rows: day(end_of(rows)).dt.floor("D"), "the day of the case's end"),
        (lambda rows: day(of_case(rows, rows["Day"].where(rows["Activity"] == "Check"), "max") // 1), "day of Check"),
        (lambda rows: day(end_of(rows) + rows["Luck"] / 2), "just after the case's end"),
        (lambda rows: (end_of(rows) - start_of(rows)) * 24 * (0.8 + 0.4 * rows["Luck"]), "about how long"),
        (lambda rows: of_case(rows, rows["Cost"], "sum").round(2), "sum of Cost"),
        (lambda rows: np.where(has(rows, "Close") & (rows["Luck"] < 0.3), "Y", "N"), "set afterwards"),
        (lambda rows: np.where(has(rows, "Close"), np.where(rows["Luck"] < 0.5, "a", "b"), "c"), "set afterwards"),
        (lambda rows: np.where(has(rows, "Escalate"), "Y", "N"), "once Escalate has happened"),
        (lambda rows: of_case(rows, rows["Team"], "last"), "latest Team"),
    ],
)
def test_what_an_export_writes_on_every_row_is_left_out_whatever_its_name(leak, reason):
    rows = tickets()[tickets()["Day"] <= 38]
    assert reason in reason_against(rows, leak(rows))


@pytest.mark.parametrize(
    "honest",
    [
        pytest.param(lambda rows: day(start_of(rows) + 2).dt.floor("D"), id="a due day"),
        pytest.param(lambda rows: day(end_of(rows) + rows["Luck"] - 0.3), id="a due time that cases end near"),
        pytest.param(lambda rows: (end_of(rows) - start_of(rows)) * 300 * (2 + rows["Luck"]), id="a telling amount"),
        pytest.param(lambda rows: np.where(has(rows, "Escalate"), "Y", "N"), id="what decides on an activity"),
        pytest.param(lambda rows: of_case(rows, rows["Team"], "last"), id="a destination"),
        pytest.param(lambda rows: np.where((start_of(rows) < 25) & (rows["Luck"] < 0.5), "Y", "N"), id="out of use"),
    ],
)
def test_what_running_cases_know_ahead_of_time_stays(honest):
    assert reason_against(tickets(), honest(tickets())) is None


@pytest.mark.parametrize("name", ["Closed by", "Outcome", "Case status", "State", "Last name", "Final destination"])
def test_a_name_alone_excludes_nothing(name):
    rows = tickets()
    assert reason_against(rows, (rows["Luck"] * 6).astype(int).astype(str) + "x", name=name) is None


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("closed_code", lambda rows: of_case(rows, rows["Team"], "last").where(rows["Luck"] < 0.5, "X"), "last Team"),
        ("SLA breached", lambda rows: (end_of(rows) - start_of(rows) > 1 + 2 * rows["Luck"]).map(str), "how long"),
        ("End date", lambda rows: day(end_of(rows) + rows["Luck"] - 0.3), "moves with it"),
    ],
)
def test_a_name_raises_a_question_that_the_data_answers(name, values, reason):
    rows = tickets()
    assert reason in reason_against(rows, values(rows), name=name)
    assert reason_against(rows, values(rows)) is None


def test_a_numbered_copy_of_a_leaking_date_goes_with_it():
    rows = tickets()
    rare = day(start_of(rows) + 40).where(rows["Luck"] < 0.03)
    assert reason_against(rows, rare, name="End date:2") is None
    rows = rows.assign(**{"End date:1": day(end_of(rows) + rows["Luck"] - 0.3)})
    assert "like End date:1" in reason_against(rows, rare, name="End date:2")


@pytest.mark.parametrize(("agreement", "stays"), [(0.85, True), (0.97, False)])
def test_a_vague_name_must_nearly_follow_from_the_ending(agreement, stays):
    rows = tickets()
    is_lost = rows["Case"] % 2 == 0
    rows = rows.assign(Activity=rows["Activity"].mask(is_lost & (rows["Activity"] == "Close"), "Drop"))
    rows = rows.assign(Timestamp=day(rows["Day"]), Status=np.where(is_lost == (rows["Luck"] < agreement), "a", "b"))
    log = log_of(rows.drop(columns=["Day", "Luck"]), ("Close", "Drop"))
    assert ("Status" in screen_columns(log, define_kpi("remaining-time", log))[0]) == stays


def test_a_variant_is_left_out_whatever_its_name():
    export = simulate(500, seed=3)
    paths = export["Activity"].astype(str).groupby(export["Case ID"], observed=True).transform(">".join)
    log = log_of(export.assign(Group=paths), OUTCOMES)
    assert "every step" in screen_columns(log, define_kpi("remaining-time", log))[1]["Group"]


def test_payment_terms_stay_although_cases_take_about_that_long():
    rng = np.random.default_rng(0)
    terms = rng.choice([7, 14, 30, 45, 60, 90], 500)
    log = log_of(two_steps(np.arange(500), terms * rng.lognormal(0, 0.1, 500), Terms=terms))
    assert screen_columns(log, define_kpi("remaining-time", log)) == (["Terms"], {})


def test_an_attribute_stays_when_only_the_running_cases_with_one_value_are_exported():
    rows = tickets()[(end_of(tickets()) <= 38) | (tickets()["Luck"] < 0.5)]
    assert reason_against(rows, np.where(rows["Luck"] < 0.5, "Card", "Mortgage")) is None


def test_what_decides_on_an_activity_stays_when_all_running_cases_are_past_it():
    rows = tickets()[start_of(tickets()) < 30]
    rows = rows.assign(Day=rows["Day"] + 10 * (rows["Activity"] == "Close"))
    assert reason_against(rows, np.where(has(rows, "Escalate"), "Y", "N")) is None


def test_a_rare_flag_is_no_copy_of_another_that_is_off_in_all_running_cases():
    rows = tickets().assign(Team=np.where((end_of(tickets()) < 30) & (tickets()["Activity"] != "Close"), "Y", "N"))
    assert reason_against(rows, np.where(rows["Luck"] < 0.002, "Y", "N")) is None


def test_an_attribute_that_routes_cases_stays_for_the_next_activity():
    assert reason_against(tickets(), np.where(has(tickets(), "Escalate"), "Gold", "Basic"), "next-activity") is None


def test_a_code_for_a_rare_outcome_is_left_out():
    rows = tickets(800)
    rows = rows.assign(Activity=rows["Activity"].mask((rows["Activity"] == "Check") & (rows["Luck"] < 0.025), "Sue"))
    assert "KPI's final value" in reason_against(rows, np.where(has(rows, "Sue"), "x", "y"), "occurs:Sue")


def test_a_case_attribute_is_no_feature_for_its_own_forecast_however_small_the_log(planted):
    small = planted[0].sample(12)
    assert "Region" in screen_columns(small, define_kpi("final:Region", small))[1]


def test_a_user_can_keep_a_column(planted):
    log = planted[0]
    assert "Final state" in screen_columns(log, define_kpi("total-cost:Cost", log), keep=["Final state"])[0]


@pytest.mark.parametrize(
    ("file", "leaks", "honest"),
    [
        ("helpdesk.csv.gz", {"Variant", "Variant (2)", "Variant index"}, {"product", "customer"}),
        ("bac_sample.csv.gz", {"WORKING_STATE"}, {"CLOSURE_TYPE"}),
        ("servicenow_incidents.csv.gz", {"closed_at", "resolved_at", "resolved_by", "closed_code"}, {"priority"}),
        ("bpic2015_1.xes.gz", {"caseStatus", "endDate", "dateFinished"}, {"endDatePlanned"}),
        ("bpic2017_w.csv.gz", {"variant", "variant_index"}, {"resource"}),
        ("bpic2017_sample.csv.gz", {"outcome"}, {"Resource"}),
        ("bpic2020_domestic.xes.gz", {"id", "case:id", "DeclarationNumber"}, {"Amount"}),
        ("bpic2012.xes.gz", set(), {"AMOUNT_REQ"}),
    ],
)
def test_the_known_leaks_of_real_logs_are_reported_and_reach_no_feature(real_logs, file, leaks, honest):
    log = read_log(real_logs / file).log
    log = mark_endings(log, learn_endings(log))[0]
    for clock in (log.cases["start"].median(), log.latest_time):
        plan, left_out = Question("remaining-time").plan(log.as_of(clock))
        used = {feature.attribute for feature in plan.features()}
        assert leaks <= set(left_out)
        assert honest <= used
        assert not leaks & used
