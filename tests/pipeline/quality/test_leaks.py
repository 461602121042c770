import numpy as np
import pandas as pd
import pytest

from pipeline.evaluation import Question
from pipeline.kpis import define_kpi
from pipeline.logs.endings import learn_endings, mark_endings
from pipeline.logs.reading import read_log
from pipeline.logs.simulator import OUTCOMES, simulate
from pipeline.quality.leaks import screen_columns
from tests.handmade import log_of, two_steps

EXPORT = simulate(500, seed=3)
CASES = EXPORT.groupby("Case ID", observed=True)
START, END, LAST = CASES["Start"].transform("min"), CASES["End"].transform("max"), CASES["Activity"].transform("last")
LEAKS = {
    "Stamp": END,
    "Final state": EXPORT["Region"],
    "Code": LAST.astype(str).str.lower(),
    "Measure": (END - START).dt.total_seconds() / 7,
    "SLA": np.where(pd.Timedelta(days=20) < END - START, "missed", "met"),
    "Size": pd.qcut(CASES["Cost"].transform("sum"), 3, labels=["S", "M", "L"]),
    "Sum": CASES["Cost"].transform("sum"),
    "Survey": EXPORT["Region"].where(LAST.isin(OUTCOMES) & CASES["End"].transform("last", skipna=False).notna()),
    "Reference": "R-" + EXPORT["Case ID"].astype(str),
    "Row": np.arange(len(EXPORT)),
}
HONEST = {
    "Planned end": START + pd.to_timedelta(np.where(EXPORT["Loan type"] == "Mortgage", 40, 15), unit="D"),
    "Status": EXPORT["Role"],
}
LOG = log_of(EXPORT.assign(**LEAKS, **HONEST), OUTCOMES)
COST = define_kpi("total-cost:Cost", LOG)


def test_leaks_and_ids_are_left_out_and_honest_columns_stay():
    usable, left_out = screen_columns(LOG, COST)
    assert set(left_out) == set(LEAKS)
    assert {*HONEST, "Loan type", "Amount", "Credit score", "Resource"} <= set(usable)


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


def test_a_case_attribute_is_no_feature_for_its_own_forecast_however_small_the_log():
    small = LOG.sample(12)
    assert "Region" in screen_columns(small, define_kpi("final:Region", small))[1]


def test_a_user_can_keep_a_column():
    assert "Final state" in screen_columns(LOG, COST, keep=["Final state"])[0]


@pytest.mark.parametrize(
    ("file", "leaks", "honest"),
    [
        ("helpdesk.csv.gz", {"Variant", "Variant (2)", "Variant index"}, {"product", "customer"}),
        ("bac_sample.csv.gz", {"WORKING_STATE"}, {"CLOSURE_TYPE"}),
        ("servicenow_incidents.csv.gz", {"closed_at", "resolved_at", "resolved_by", "closed_code"}, {"priority"}),
        ("bpic2015_1.xes.gz", {"caseStatus", "endDate"}, {"endDatePlanned"}),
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
