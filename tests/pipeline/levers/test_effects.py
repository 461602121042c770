"""Planted effects, where risky cases get the treatment. benchmarks/advice has the same over many seeds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.advice.coverage import average_of, double_ml, trial
from benchmarks.advice.simulations import CLOCK, GAIN_DAYS, HELPED, estimate, simulate
from pipeline.core.arrays import to_instant
from pipeline.core.moments import Moments
from pipeline.kpis import define_kpi
from pipeline.levers.decisions import Decisions
from pipeline.levers.judging import judge, over_forecast
from pipeline.levers.lever import define_lever
from pipeline.levers.words import findings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def calls():
    simulation = simulate("step", 2000, 0)
    return simulation, *estimate(simulation)


@pytest.mark.parametrize("design", ["step", "step at any time", "step, yes or no", "choice", "value"])
def test_advice_has_the_right_sign_and_finds_the_group(design):
    found = trial(design, 4000 if "yes" in design else 2000, seed=1, strength=1)
    assert found["Plain difference"] < 0 < found["True gain"]
    assert found["Estimate"] == pytest.approx(found["True gain"], rel=0.45)
    assert found["Helped, advised"] > 0.8 and found["Others, advised"] < 0.1


def test_the_wait_for_a_useless_call_is_not_taken_for_its_effect():
    found = pd.DataFrame([trial("step at any time", 1500, seed, strength=0) for seed in range(5)]).mean()
    assert found["Plain difference"] < -5 and abs(found["Estimate"]) < 0.4
    assert found["Average held"] >= 0.6 and found["Others, advised"] <= 0.05


def test_the_average_effect_agrees_with_double_ml(calls):
    simulation, effect, _ = calls
    ours, theirs = average_of(effect), double_ml(simulation)
    assert abs(ours.gain - theirs.gain) < 1.5 * theirs.error and 0.6 < ours.error / theirs.error < 1.5
    assert f"helps cases with Segment = {HELPED}," in findings(effect, define_kpi("remaining-time", simulation.log))[0]


@pytest.mark.parametrize("design", ["step, yes or no", "choice"])
def test_the_gain_against_a_forecast_is_what_treating_everyone_would_add(design):
    simulation = simulate(design, 4000, 1)
    log, judged = simulation.log, estimate(simulation)[1]
    kpi, moments = define_kpi(simulation.kpi, log), Moments.after(log, log.rows_of("Assess"))
    helped = (judged["verdict"] == "advised") & (judged["gain_true"] > 0)
    as_usual = judged["outcome"].groupby([judged["Segment"], judged["Risk"] // 0.25]).transform("mean").to_numpy()
    added = over_forecast(judged, kpi, moments, as_usual)[helped]
    untreated = 1 - judged["treated"][helped].mean()
    assert added["gain"].mean() / judged["gain"][helped].mean() == pytest.approx(untreated, abs=0.1)

    safe = over_forecast(judged, kpi, moments, np.full(len(moments), 0.02))[helped]
    assert (safe["low"] > 0).all() and (safe["gain"] <= safe["high"]).all() and (safe["high"] <= 0.02).all()


def test_a_choice_whose_gain_rises_with_two_numbers_changes_where_the_gain_is_nil():
    simulation = simulate("choice", 3000, 0, strength=0)
    events, cases = simulation.events.copy(), simulation.cases
    gain = 12 * (cases["Risk"] - 0.5) + 2 * (np.log(cases["Amount"]) - 8).clip(-2, 2)
    shift = pd.to_timedelta(events["Case"].map(gain * cases["treated"]), unit="D").dt.floor("s")
    events["Timestamp"] -= shift.where(events["Activity"] == "Close", pd.Timedelta(0))
    judged = estimate(replace(simulation, events=events))[1]
    changes = judged[judged["otherwise"] > 0.5]
    assert (changes["verdict"] == "advised").all() and (changes["gain"] > 0).all()
    truth = gain[changes.index] * (changes["option"] - changes["instead_of"])
    assert 0 < truth[changes["low"] < 0].mean() < truth[changes["low"] > 0].mean()


def test_a_cost_is_taken_off_and_can_outweigh_the_gain(calls):
    simulation, effect, free = calls
    log = simulation.log
    kpi, moments = define_kpi("remaining-time", log), Moments.after(log, log.rows_of("Assess"))
    cheap, dear = (judge(effect.model_copy(update={"costs": (0, cost)}), kpi, moments) for cost in (1, 2 * GAIN_DAYS))
    np.testing.assert_allclose(cheap[["gain", "low", "high"]], free[["gain", "low", "high"]] - 1)
    assert (cheap["verdict"] == "advised").any() and not (dear["verdict"] == "advised").any()


def test_the_choice_is_open_only_between_assessment_and_review_whatever_comes_later(calls):
    simulation, effect, _ = calls
    log, clock = simulation.log, CLOCK - pd.Timedelta(days=30)
    kpi, moments = define_kpi("remaining-time", log), Moments.running(log, clock)
    judged, then = judge(effect, kpi, moments), judge(effect, kpi, Moments.running(log.as_of(clock), clock))
    pd.testing.assert_frame_equal(judged, then)
    seen = simulation.events[simulation.events["Timestamp"] <= clock].sort_values("Timestamp")
    last = seen.groupby("Case")["Activity"].last()[moments.case_ids].to_numpy()
    assert (last == "Assess").any()
    assert (~judged["verdict"].isin(["made", "not-due"])).tolist() == (last == "Assess").tolist()


def without_calls(simulation, cases):
    events = simulation.events
    return replace(
        simulation, events=events[~(events["Case"].isin(cases.index[cases]) & (events["Activity"] == "Call"))]
    )


def test_a_group_that_never_gets_the_step_gets_no_advice(calls):
    simulation = calls[0]
    _, judged = estimate(without_calls(simulation, simulation.cases["Region"] == "N"))
    north = judged["Region"] == "N"
    assert (judged["verdict"][north] == "one-sided").mean() > 0.95
    assert (judged["verdict"][~north & (judged["Segment"] == HELPED)] == "advised").mean() > 0.9


def test_a_rule_that_settles_the_choice_gives_no_estimate():
    simulation = simulate("choice", 600, 0)
    events = simulation.events
    routes = np.where(events["Region"] == "N", "Fast route", "Standard route")
    events = events.assign(Activity=events["Activity"].mask(events["Activity"].str.endswith("route"), routes))
    effect, judged = estimate(replace(simulation, events=events))
    assert effect.obstacle == "no-overlap" and set(judged["verdict"]) == {"unknown"}


def test_censoring_weights_restore_the_slow_cases():
    simulation = simulate("choice", 20_000, 0)
    clock = CLOCK - pd.Timedelta(days=90)
    log = simulation.log.as_of(clock)
    lever, kpi = define_lever(simulation.lever, log), define_kpi("remaining-time", log)
    decisions = Decisions.of(lever, kpi, log, to_instant(clock), 20_000, 0)
    truth = simulation.cases["outcome"][decisions.moments.case_ids].mean()
    assert -decisions.outcome[decisions.weight > 0].mean() < truth - 0.6
    assert -np.average(decisions.outcome, weights=decisions.weight) == pytest.approx(truth, abs=0.2)
