"""Default targets and warning levels, against how the same cases turned out later."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.kpis import KpiOptions, define_kpi
from pipeline.kpis.base import at_start
from tests.handmade import day, log_of

CLOCK = day(100)


@cache
def cases():
    """Cases of about 20 days that arrive over 100. Slow ones cost more, and are the ones to be rejected."""
    rng = np.random.default_rng(0)
    days = 20 * rng.lognormal(0, 0.6, 6000)
    frame = pd.DataFrame({"start": rng.uniform(0, 100, len(days)), "days": days, "cost": 3 * days + rng.random(6000)})
    return frame.assign(rejected=(days > 35) & (rng.random(len(days)) < 0.6))


@cache
def rows():
    made = cases().rename_axis("Case").reset_index()
    steps = [
        made.assign(Activity="Open", Day=made["start"], Cost=0.0),
        made.assign(Activity=np.where(made["rejected"], "Reject", "Accept"), Day=made["start"] + 0.9 * made["days"]),
        made.assign(Activity="Close", Day=made["start"] + made["days"], Cost=made["cost"]),
    ]
    return pd.concat(steps).assign(Timestamp=lambda all: day(all["Day"]))[["Case", "Activity", "Timestamp", "Cost"]]


@cache
def history():
    return log_of(rows().reset_index(drop=True)).as_of(CLOCK)


def default_target(spec, **options):
    return define_kpi(spec, history(), KpiOptions(**options)).target(at_start(history()))[0]


@pytest.mark.parametrize(
    ("spec", "column", "share"),
    [("remaining-time", "days", 1), ("time-until:Accept|Reject", "days", 0.9), ("total-cost:Cost", "cost", 1)],
)
def test_nine_cases_in_ten_meet_the_default_target_although_the_slow_ones_are_still_open(spec, column, share):
    values, finished = share * cases()[column], cases()["start"] + cases()["days"] <= 100
    assert (values <= default_target(spec)).mean() == pytest.approx(0.9, abs=0.012)
    assert (values <= values[finished].quantile(0.9)).mean() < 0.86
    assert default_target(spec, target=("average",)) == pytest.approx(values[finished].mean())


def test_nine_cases_in_ten_reach_the_default_target_when_higher_is_better():
    target = default_target("total-cost:Cost", higher_is_better=True)
    assert (cases()["cost"] >= target).mean() == pytest.approx(0.9, abs=0.012)


def test_the_warning_level_is_three_times_the_usual_rate_up_to_an_even_chance():
    rejected = define_kpi("occurs:Reject", history())
    assert rejected.warning_level == pytest.approx(3 * cases()["rejected"].mean(), rel=0.1)
    assert rejected.average < 0.75 * cases()["rejected"].mean()
    assert define_kpi("late", history()).warning_level == pytest.approx(0.3, abs=0.005)
    assert define_kpi("occurs:Accept", history()).warning_level == 0.5


@pytest.mark.parametrize(("given", "level"), [("25%", 0.25), (0.25, 0.25), ("0.7", 0.7), ("best-f1", None)])
def test_a_warning_level_can_be_set(given, level):
    assert define_kpi("occurs:Reject", history(), KpiOptions(warning_level=given)).warning_level == level


@pytest.mark.slow
def test_the_cases_that_break_a_rule_are_the_ones_at_risk():
    log = api.read_log(rows()[rows()["Case"] < 1500], end_activities="Close", as_of=CLOCK)
    running = api.train(log, "follows:Open->Accept", effort="quick").forecast(log).cases
    assert set(running.loc[running["last_activity"] == "Accept", "status"]) == {"ok"}
    assert set(running.loc[running["last_activity"] == "Reject", "status"]) == {"heading"}
    assert running["target"].iloc[0] == pytest.approx(1 - 3 * cases()["rejected"].mean(), abs=0.08)
