"""Which finished cases are compared, and what is counted for each."""

import numpy as np
import pandas as pd
import pytest

from pipeline.causes import cohort as cohorts
from pipeline.causes.cohort import Cohort
from pipeline.causes.search import find_causes
from pipeline.kpis import define_kpi
from pipeline.logs.endings import EndingRules, mark_endings
from pipeline.logs.simulator import simulated_log
from tests.handmade import day, log_of, log_of_steps, two_steps


def cohort_of(log, kpi="remaining-time"):
    return Cohort.of(log, log.latest_time, define_kpi(kpi, log), ())


def steady_process(days_of_log):
    random = np.random.default_rng(0)
    return log_of(two_steps(random.uniform(0, days_of_log, 20_000), random.exponential(20, 20_000)))


def test_the_average_is_that_of_all_cases_and_not_of_the_quick_ones():
    log = steady_process(150).as_of(day(150))
    cohort, finished = cohort_of(log), log.cases[log.finished]
    assert (finished["end"] - finished["start"]).mean() < day(17.5) - day(0)
    assert cohort.values().mean() == pytest.approx(20, rel=0.07)
    early = log.cases["start"] <= cohort.coverage.started_by
    assert (len(cohort), cohort.coverage.still_open) == ((early & log.finished).sum(), (early & ~log.finished).sum())


def test_an_export_of_the_cases_closed_in_a_period_is_used_whole():
    log = steady_process(400)
    closed = log.where(log.cases["end"].between(day(300), day(400)))
    cohort = cohort_of(closed)
    assert len(cohort) == len(closed.cases) and cohort.values().mean() == pytest.approx(20, rel=0.05)
    assert cohort.dates.min() >= day(300).tz_localize(None)


def test_a_large_cohort_is_a_bounded_sample(monkeypatch):
    log = steady_process(2000)
    monkeypatch.setattr(cohorts, "MAX_EVENTS", 8000)
    cohort = cohort_of(log)
    assert len(cohort.whole.events) == 8000 and cohort.coverage.eligible > 19_000
    assert cohort.values().mean() == pytest.approx(20, rel=0.05)


def test_time_in_which_activities_overlap_counts_once():
    steps = [("Long", 0, 10), ("Inside", 4, 5), ("Beyond", 9, 12), ("Last", 15, 16)]
    log = log_of_steps(a=steps, **{name: [("Long", 0, number)] for number, name in enumerate("bcdef", 1)})
    cohort = cohort_of(mark_endings(log, EndingRules(all_finished=True))[0])
    spent = cohort.spending.head(4).set_axis(cohort.route(0)).T.to_dict("list")
    assert spent == {"Inside": [0, 0], "Long": [0, 10], "Beyond": [0, 2], "Last": [3, 1]}


def test_the_next_activity_is_explained_as_the_duration():
    log = simulated_log(100)
    assert list(cohort_of(log, "next-activity").values()) == list(cohort_of(log).values())


def test_a_milestone_that_only_the_latest_cases_reached_leaves_nothing_to_explain():
    starts = np.arange(200.0)
    rows = two_steps(starts, np.where(starts < 190, 20, 1 + starts % 3))
    reached = rows[rows["Activity"].eq("Close") & (rows["Case"] >= "00190")].assign(Activity="Notify")
    log = log_of(pd.concat([reached, rows])).as_of(day(205))
    cohort = cohort_of(log, "time-until:Notify")
    assert len(cohort.whole.cases) > 150 and not len(cohort) and find_causes(cohort) == []
