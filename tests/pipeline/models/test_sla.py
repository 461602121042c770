"""Forecasts under an SLA clock, against what then happened at a simulated service desk."""

from functools import cache
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest

from pipeline.analysis.what_if import ScenarioForecast, WhatIf
from pipeline.core.arrays import DAY, NEVER, to_instant
from pipeline.core.moments import Moments
from pipeline.explain.scenario import Scenario
from pipeline.features.leaks import screen_columns
from pipeline.kpis import KpiOptions, Sla, define_kpis
from pipeline.models.fitting import LearningOptions
from pipeline.models.reopening import final_stops, reopening_chances
from pipeline.results.files import load_model, save_model
from pipeline.results.forecast_set import forecast
from pipeline.results.trained_model import Study
from tests.handmade import log_of
from tests.service_desk import SLA, tickets

NOW = pd.Timestamp("2024-05-15 12:00", tz="UTC")
ROWS, FACTS = tickets(3000)


@cache
def desk():
    return log_of(ROWS, ["Closed"])


def defined(sla, *specs):
    return define_kpis(sla.applied_to(dict.fromkeys(specs, KpiOptions())), desk().as_of(NOW)).values()


@pytest.fixture(scope="module")
def models():
    kpis = tuple(defined(SLA, "remaining-time", "late"))
    study = Study(desk(), NOW, LearningOptions(effort="quick"), kpis)
    return [study.train(kpi, "catboost") for kpi in kpis]


@pytest.fixture(scope="module")
def later():
    """The cases that could still be saved, on many later days."""
    (kpi,), clocks = defined(SLA, "late"), pd.date_range(NOW, periods=80, freq="19h")
    case = [desk().running_at(clock) for clock in clocks]
    moments = Moments.at(desk(), np.concatenate(case), np.repeat(list(map(to_instant, clocks)), list(map(len, case))))
    return moments[kpi.applies(moments) & ~kpi.certain(moments)]


def test_the_chance_of_a_breach_comes_true_although_later_pauses_are_unknown(models, later):
    forecaster, missed = models[1].explainer.forecaster, FACTS.loc[later.case_ids, "missed"].to_numpy()
    forecasts, deadline = forecaster.forecast(later), forecaster.kpi.deadline
    assert (forecaster.kpi.truth(later) == missed).all()
    errors = pd.Series(forecasts.values - missed)
    assert errors.groupby((forecasts.values * 4).astype(int)).mean().abs().max() < 0.08
    assert errors.groupby(deadline.paused(later)).mean().abs().max() < 0.08
    ends_after_due = forecasts.distribution.chance_over(deadline.days_left(later))
    assert (forecasts.values <= ends_after_due).all() and ends_after_due.mean() > missed.mean() + 0.2
    days = (FACTS.loc[later.case_ids, "resolved"].map(to_instant).to_numpy() - later.clock) / DAY
    low, high = map(forecasts.distribution.quantile, (0.1, 0.9))
    assert 0.72 < np.mean((low <= days) & (days <= high)) < 0.88


def test_what_only_brings_pauses_lengthens_the_time_and_is_no_reason_for_a_breach(models, later):
    def effects(model):
        some = later[::10]
        table = model.explainer.explain(some, np.zeros(len(some), dtype=int)).table()
        return table.groupby("influencer")["effect"].mean()

    time, late = map(effects, models)
    assert time["Category = Access"] > time["Category = Software"] + 1
    assert late["Category = Hardware"] > max(late["Category = Access"], 0) + 0.05


def test_running_cases_are_those_whose_clock_has_not_stopped(models, tmp_path):
    save_model(models[1], tmp_path)
    time, late = (
        forecast(model, desk(), NOW).running.cases.read().set_index("case_id")
        for model in (models[0], load_model(tmp_path))
    )
    steps = ROWS[ROWS["Timestamp"] <= NOW].groupby("Case")["Activity"]
    running = steps.last()[~steps.last().isin(["Resolved", "Closed"])]
    assert list(time.index) == list(late.index) == list(running.index) and (steps.last() == "Resolved").any()
    assert steps.agg(lambda names: "Resolved" in set(names))[running.index].any()
    assert time["paused"].tolist() == ((running == "Awaiting user").to_numpy() & (time["status"] != "over")).tolist()
    assert time["actual"].tolist() == pytest.approx((FACTS.loc[time.index, "resolved"] - NOW) / pd.Timedelta(days=1))
    assert time["chance_over"].tolist() == pytest.approx(late["prediction"].tolist())
    assert (time["status"] == "over").equals(time["due"] < NOW)
    assert (time["status"] != "ok").equals(time["chance_over"] > 0.5)


def test_causes_and_averages_end_at_the_stop(models):
    time, late = (model.cohort for model in models)
    ids, opened = time.log.cases["id"], ROWS.groupby("Case")["Timestamp"].min()
    days = (FACTS["resolved"] - opened) / pd.Timedelta(days=1)
    done = (FACTS["resolved"][ids] <= NOW).to_numpy()  # The others are yet to be reopened.
    assert done.mean() > 0.99 and time.values()[done] == pytest.approx(days[ids][done])
    assert np.bincount(time.log.case_of, time.amounts) == pytest.approx(time.values())
    assert (late.values() == FACTS["missed"][ids])[done].all()
    assert models[0].info.kpi.average == pytest.approx(days[FACTS["resolved"] <= NOW].mean(), rel=0.01)


def test_the_default_target_is_what_nine_in_ten_meet_on_the_clock():
    (late,) = defined(Sla(**dict(SLA.clock)), "late")
    assert np.mean(FACTS["hours"] <= late.deadline.nine_in_ten_days * 24) == pytest.approx(0.9, abs=0.02)


def test_as_many_stopped_cases_are_taken_to_be_reopened_as_then_were():
    (kpi,), expected, drawn, reopened = defined(SLA, "late"), 0, 0, 0
    for clock in pd.date_range(NOW, periods=50, freq="29h"):
        log, now = desk().as_of(clock), to_instant(clock)
        unsure = ((stops := kpi.stops(log)) < NEVER) & ~log.finished
        expected += reopening_chances(kpi, log, now, now - stops[unsure]).sum()
        drawn += (final_stops(kpi, log, now)[unsure] == NEVER).sum()
        reopened += (FACTS.loc[log.cases["id"][unsure], "resolved"] > clock).sum()
    assert reopened > 40 and [expected, drawn] == pytest.approx([reopened] * 2, rel=0.3)


def test_a_column_that_is_filled_in_at_the_stop_is_left_out():
    rows = ROWS[ROWS["Timestamp"] <= NOW]
    is_solved = rows.groupby("Case")["Activity"].transform("last").isin(["Resolved", "Closed"])
    log = log_of(rows.assign(Fix=rows["Case"].str[-1].map("fix {}".format).where(is_solved)), ["Closed"])
    (late,) = defined(SLA, "late")
    assert screen_columns(log, late) == (["Priority", "Category"], {"Fix": ANY})


def test_in_a_what_if_the_stop_ends_the_case(models):
    forecasts = forecast(models[0], desk(), NOW)
    case = forecasts.running.cases.read().query("last_activity == 'Active'")["case_id"].iloc[0]
    what_if = WhatIf.of(forecasts, forecasts.running.moments([case]))
    assert what_if.forecast(Scenario(step="Resolved", wait_days=2)) == ScenarioForecast(2, is_settled=True)
    after = what_if.next_steps().set_index("step")["actual"]
    assert 0 <= after["Resolved"] < 1 < after["Awaiting user"]
