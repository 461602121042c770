"""Causes against planted effects: what must be found, at what size, and what must not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from pipeline.causes.cohort import Cohort
from pipeline.causes.search import find_causes
from pipeline.kpis import KpiOptions, define_kpi
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import CANCELLED, NO_EFFECT, OUTCOMES, PLANTED_EFFECTS, simulate, simulated_log
from tests.handmade import day, log_of, two_steps

CASES = 3000


def cohort_of(log, kpi="remaining-time", columns=None, **options):
    defined = define_kpi(kpi, log, KpiOptions(**options))
    return Cohort.of(log, log.latest_time, defined, log.attributes.columns if columns is None else columns)


def causes_of(log, kpi="remaining-time", outcome="", **options):
    return {cause.condition.text: cause for cause in find_causes(cohort_of(log, kpi, **options), outcome)}


def process(*steps, seed=0, ends=("Close",), **attributes):
    """Return a log from steps of (activity, mean days, which cases take it) and optionally each case's resource."""
    random = np.random.default_rng(seed)
    clock, tables = random.uniform(0, 700, CASES), []
    for activity, days, taken, *resource in [("Open", 0, True), *steps]:
        clock = clock + taken * random.gamma(4, np.divide(days, 4), CASES)
        table = pd.DataFrame({"Case": np.arange(CASES), "Activity": activity, "Timestamp": day(clock), **attributes})
        table["Resource"] = resource[0] if resource else random.choice(list("pqrstu"), CASES)
        tables.append(table[np.broadcast_to(taken, CASES)])
    return log_of(pd.concat(tables, ignore_index=True), ends)


def some(share, seed):
    return np.random.default_rng(1000 + seed).random(CASES) < share


@cache
def loans(seed):
    return simulated_log(1500, seed)


@cache
def true_effect(effect):
    """The simulator draws its traits and detours independently, so the plain difference in many cases is the effect."""
    export = simulate(30_000, seed=99, running_share=0).assign(cancels=lambda table: table["Activity"] == CANCELLED)
    by_case = export.groupby("Case ID")
    values = {
        "remaining-time": (by_case["End"].max() - by_case["Start"].min()) / pd.Timedelta(days=1),
        "total-cost:Cost": by_case["Cost"].sum(),
    }.get(effect.kpi, by_case["cancels"].any())
    has_it = (export[effect.attribute] == effect.value).groupby(export["Case ID"]).any()
    return values[has_it].mean() - values[~has_it].mean()


@pytest.mark.slow
def test_the_simulator_s_effects_are_found_within_their_intervals_and_nothing_that_it_lacks():
    covered = []
    for seed in range(5):
        found = {kpi: causes_of(loans(seed), kpi) for kpi in {effect.kpi for effect in PLANTED_EFFECTS}}
        for effect in PLANTED_EFFECTS:
            is_step = effect.attribute == "Activity"
            cause = found[effect.kpi][f"{effect.value} happens" if is_step else f"{effect.attribute} = {effect.value}"]
            assert np.sign(cause.effect) == effect.sign
            covered.append(cause.low <= true_effect(effect) <= cause.high)
        conditions = [cause.condition for causes in found.values() for cause in causes.values()]
        # Amount follows the type of loan, and a longer case meets more people, but neither changes anything.
        assert not {NO_EFFECT, "Amount", "Resource", "Role", "Cost"} & {one.column for one in conditions}
        assert not {*OUTCOMES, "Sign contract", "Create offer"} & {getattr(one, "activity", "") for one in conditions}
        assert next(iter(found[f"occurs:{CANCELLED}"])) == "Refuse better terms happens"
    assert np.mean(covered) >= 0.85


def test_steps_that_come_together_are_one_cause_named_after_where_the_time_goes():
    missing = some(0.25, 1)
    log = process(
        ("Check", 1, True), ("Ask", 0.2, missing), ("Receive", 8, missing), ("Check", 0.5, missing), ("Close", 1, True)
    )
    (cause,) = causes_of(log).values()
    assert cause.condition.text == "Receive happens" and cause.low < 8.7 < cause.high
    assert {twin.text for twin in cause.twins} == {"Ask happens", "Check is repeated"}
    assert cause.saving == pytest.approx(8.7 * 0.25, rel=0.1)


def test_what_only_goes_with_a_cause_is_not_one_and_what_a_cause_masks_is():
    complex_ = some(0.4, 1)
    called, by_post = some(np.where(complex_, 0.7, 0.2), 2), some(np.where(complex_, 0.1, 0.5), 3)
    columns = {"Kind": np.where(complex_, "complex", "plain"), "Channel": np.where(by_post, "post", "web")}
    log = process(
        ("Call", 1e-3, called), ("Work", 2 + 10 * complex_ + 2 * by_post, True), ("Close", 1, True), **columns
    )
    found = causes_of(log)
    assert list(found) == ["Kind = complex", "Channel = post"]
    masked = found["Channel = post"]
    assert masked.mean_with < masked.mean_without and masked.low < 2 < masked.high


def test_a_slow_person_a_hand_over_and_a_limit_on_a_number_are_found():
    random, passed_on = np.random.default_rng(5), some(0.3, 1)
    owner, amount = random.choice(["Ann", "Bo", "Cy", "Di"], CASES), random.uniform(0, 10_000, CASES).round()
    work = 3 + 5 * (owner == "Bo") + 4 * (amount >= 7000)
    found = causes_of(process(("Work", work, True, owner), ("Close", 1, True), Amount=amount))
    assert set(found) == {"Handled by Bo (Resource)", "Amount ≥ 7,000"}
    assert found["Handled by Bo (Resource)"].effect == pytest.approx(5, rel=0.1)

    log = process(
        ("Work", 1, True, owner), ("Close", 1 + 4 * passed_on, True, np.where(passed_on, np.roll(owner, 1), owner))
    )
    opens = log.events["activity"] == "Open"
    log = replace(log, attributes=log.attributes.assign(Resource=log.attributes["Resource"].mask(opens)))
    assert next(iter(causes_of(log))) == "Resource changes along the way"


def test_the_exception_is_named_and_not_the_rule_and_so_is_a_missing_value():
    is_normal, lacks_order = some(0.9, 1), some(0.15, 2)
    priority = np.where(is_normal, "normal", np.random.default_rng(7).choice(list("abcdefgh"), CASES))
    order = pd.Series(np.where(some(0.5, 3), "paper", "portal")).mask(lacks_order)
    found = causes_of(process(("Close", 2 + 3 * is_normal + 4 * lacks_order, True), Priority=priority, Order=order))
    assert {name: round(cause.effect) for name, cause in found.items()} == {
        "Order is missing": 4,
        "Priority ≠ normal": -3,
    }


def test_what_was_common_in_a_slow_period_is_not_blamed_for_it():
    random = np.random.default_rng(0)
    starts = np.sort(random.uniform(0, 600, CASES))
    is_late = starts > 300
    product = np.where(some(np.where(is_late, 0.8, 0.2), 1), "new", "old")
    assert not causes_of(log_of(two_steps(starts, random.gamma(4, 1 + is_late), Product=product)))


def test_an_outcome_s_consequences_and_whoever_records_it_are_not_its_causes():
    unchecked = some(0.15, 1)
    lost = some(np.where(unchecked, 0.6, 0.1), 2)
    steps = [
        ("Check", 1, ~unchecked),
        ("Work", 1, True),
        ("Complaint", 1, lost, "p"),
        ("Apologise", 1, lost & some(0.5, 3)),
    ]
    found = causes_of(process(*steps, ("Close", 1, True)), "occurs:Complaint")
    assert list(found) == ["Check is skipped"] and found["Check is skipped"].effect == pytest.approx(0.5, abs=0.06)


def test_getting_further_is_no_cause_and_each_class_has_its_own():
    rejected, escalated = some(0.3, 1), some(0.2, 2)
    withdrawn = ~rejected & some(np.where(escalated, 0.7, 0.2), 3)
    steps = [("Assess", 5, ~rejected), ("Escalate", 3, ~rejected & escalated), ("Decide", 2, ~rejected)]
    ends = [("Reject", 1, rejected), ("Withdraw", 1, withdrawn), ("Pay", 1, ~rejected & ~withdrawn)]
    log = process(*steps, *ends, ends=("Reject", "Withdraw", "Pay"))
    (slower,) = causes_of(log).values()
    assert slower.condition.text == "Escalate happens" and slower.effect == pytest.approx(3, abs=0.4)
    among_assessed = withdrawn[~rejected & escalated].mean() - withdrawn[~rejected & ~escalated].mean()
    for outcome, effect in (("Withdraw", among_assessed), ("Pay", -among_assessed)):
        (cause,) = causes_of(log, "outcome:Pay,Withdraw,Reject", outcome).values()
        assert cause.condition == slower.condition and cause.effect == pytest.approx(effect, abs=0.02)


def test_a_slow_last_step_is_a_cause_unless_it_is_how_the_case_ends():
    chosen = some(0.25, 1)
    log = process(("Work", 2, True), ("Review", 9, chosen), ("Close", 1e-4, True))
    assert list(causes_of(log)) == ["Review happens"]
    assert not causes_of(
        process(("Work", 2, True), ("Reject", 9, chosen), ("Accept", 1, ~chosen), ("Close", 1e-4, True))
    )


def test_only_what_comes_before_a_milestone_counts_and_more_can_be_better():
    early, late = some(0.3, 1), some(0.3, 2)
    log = process(("Query", 4, early), ("Offer", 2, True), ("Dispute", 9, late), ("Close", 1, True))
    assert list(causes_of(log, "time-until:Offer")) == ["Query happens"]
    assert [cause.saving < 0 for cause in causes_of(log, higher_is_better=True).values()] == [True, True]


def test_columns_that_were_left_out_and_tiny_logs_give_nothing():
    log = loans(0)
    assert {cause.condition.column for cause in find_causes(cohort_of(log, columns=()))} == {"Activity"}
    assert not causes_of(log_of(two_steps(np.arange(8.0), np.arange(1, 9), Kind=list("aaaabbbb"))))


def real_log(real_logs, name):
    return ingest(LogFiles(real_logs / name), IntakeOptions()).log


def test_the_known_causes_of_the_purchasing_log_and_the_bank_sample(real_logs):
    purchasing = causes_of(real_log(real_logs, "purchasing_example.csv.gz"))
    assert next(iter(purchasing)) == "Analyze Request for Quotation is repeated"
    bank = causes_of(
        real_log(real_logs, "bac_sample.csv.gz"), columns=["CE_UO", "ROLE", "CLOSURE_TYPE", "CLOSURE_REASON"]
    )
    assert set(list(bank)[:2]) == {"CLOSURE_TYPE = Inheritance", "Network Adjustment Requested happens"}


@pytest.mark.parametrize("name", ["bac_sample.csv.gz", "helpdesk.csv.gz"])
def test_noise_columns_in_a_real_log_are_never_named(real_logs, name):
    log = real_log(real_logs, name)
    for seed in range(5):
        random, cases = np.random.default_rng(seed), len(log.cases)
        noise = {
            "Letter": pd.Categorical(random.choice(list("abcd"), cases)[log.case_of]),
            "Skewed": random.lognormal(size=cases)[log.case_of],
            "Many": pd.Categorical(random.zipf(1.4, cases).clip(max=80).astype(str)[log.case_of]),
            "Team": pd.Categorical(random.integers(12, size=len(log.events)).astype(str)),
        }
        found = find_causes(cohort_of(replace(log, attributes=pd.DataFrame(noise))))
        assert {cause.condition.column for cause in found} == {log.schema.activity}
