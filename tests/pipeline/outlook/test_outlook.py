"""A desk whose teams work at planted paces, on weekdays only, and all faster or slower from week to week."""

import re
from dataclasses import replace
from functools import cache, reduce

import numpy as np
import pandas as pd
import pytest

from dashboard.ui.outlook_words import capacity_sentence
from pipeline import api
from pipeline.analysis.cases import Cases
from pipeline.analysis.outlook import Outlook, paces_of
from pipeline.core.arrays import to_instant
from pipeline.core.errors import InputError
from pipeline.outlook import recent as recent_module
from pipeline.outlook.recent import Recent
from pipeline.results.forecast_set import forecast
from tests.handmade import day, log_of, two_steps
from tests.raw_flows import DAY, assert_past_is_true, day_counts, open_at

pytestmark = pytest.mark.slow

HAZARDS = {"Quick": 0.3, "Slow": 0.05, "Stuck": 0.0}
CLOCK, ALLOWED = day(140), 10 * DAY
"""A Monday, at midnight."""
COLUMNS = [
    "day", "group", "cleared", "cleared_low", "cleared_high", "arrivals", "breaches", "backlog", "backlog_low",
    "backlog_high",
]  # fmt: skip


@cache
def desk(pace_sd=0.0):
    random, days = np.random.default_rng(1), np.arange(420)
    works = days % 7 < 5
    start = np.repeat(days, random.poisson(40 * works))
    team = np.where(start < 100, random.choice(["Quick", "Slow"], len(start)), "")
    team = np.where(team == "", random.choice(list(HAZARDS), len(start), p=[0.47, 0.47, 0.06]), team)
    pace = np.exp(random.normal(0, pace_sd, 60)).repeat(7) * works
    hazards = pd.Series(team).map(HAZARDS).to_numpy()[:, None] * pace * (days > start[:, None])
    ends = random.random(hazards.shape) < hazards
    start, end = start + random.uniform(0.3, 0.7, len(start)), np.where(ends.any(axis=1), ends.argmax(axis=1), np.nan)
    rows = two_steps(start, end + 0.5 - start, Team=team).dropna()
    return pd.DataFrame({"start": day(start), "end": day(end + 0.5), "group": team}), rows


def read(rows, **options):
    return api.read_log(rows, end_activities="Close", **options)


@pytest.fixture(scope="module")
def model():
    return api.train(read(desk()[1], as_of=CLOCK), "late", target="10d", effort="quick")


@pytest.fixture(scope="module")
def replay(model):
    return model.forecast(read(desk()[1], as_of=CLOCK))


def outlook_at(model, log, clock, by=None):
    made = forecast(model._trained, log.select(log.running_at(clock)), clock)
    return Outlook.of(Cases(made.with_flow(Recent.of(log, made.info.kpi, ("Team",), to_instant(clock)))), by, 7)


def test_the_past_days_are_those_of_the_raw_log(replay):
    history = replay.past_days("Team")
    assert history["day"].min() == -55
    assert_past_is_true(history, desk()[0], CLOCK, ALLOWED)


def test_nothing_after_the_clock_is_read(model, replay):
    rows = desk()[1]
    live = model.forecast(read(rows[rows["Timestamp"] <= CLOCK], as_of=CLOCK))
    pd.testing.assert_frame_equal(live.outlook(30, "Team"), replay.outlook(30, "Team"))


@pytest.mark.parametrize("days", [3, 7, 28])
def test_each_figure_is_near_what_happened(replay, days):
    cases, found = desk()[0], replay.outlook(days, "Team").query("day == @days").set_index("group")
    daily = [day_counts(cases, CLOCK, one, ALLOWED) for one in range(1, days + 1)]
    cleared = (open_at(cases, CLOCK) & (cases["end"] <= CLOCK + days * DAY)).groupby(cases["group"]).sum()
    real = sum(daily).assign(backlog=daily[-1]["backlog"], cleared=cleared)
    for name, counts in real.items():
        assert ((found[name] - counts).abs() <= 3 * np.sqrt(counts) + 0.1 * counts + 4).all(), (name, found, counts)


def test_nothing_arrives_or_finishes_at_the_weekend(replay):
    daily = replay.outlook(14).set_index("day")[["arrivals", "completions"]].diff()
    assert (daily.loc[[6, 7, 13, 14]] < 8).all(axis=None)
    assert (daily.loc[[2, 5, 8, 12]] > 25).all(axis=None)


def test_groups_add_up_and_ranges_hold_their_forecasts(replay):
    teams, whole = replay.outlook(30, "Team"), replay.outlook(30).set_index("day")
    assert list(teams)[: len(COLUMNS)] == COLUMNS
    assert set(whole["group"]) == {"all"}
    for name in ("cleared", "arrivals", "breaches", "backlog"):
        assert teams.groupby("day")[name].sum().to_numpy() == pytest.approx(whole[name].to_numpy())
        assert teams[name].between(teams[f"{name}_low"], teams[f"{name}_high"]).all()
    assert (teams.groupby("group")[["cleared", "arrivals", "breaches"]].diff().dropna() > -1e-3).all(axis=None)


def test_breaches_of_running_cases_are_the_sum_of_their_chances(replay):
    cases = replay.cases
    due_soon = cases[cases["due"].between(CLOCK, CLOCK + 4 * DAY)]
    assert replay.outlook(4)["running_breaches"].iloc[-1] == pytest.approx(due_soon["chance_over"].sum())


def test_each_teams_pace_is_that_of_its_last_four_weeks(replay):
    cases, found = desk()[0], replay.groups("Team").set_index("group").sort_index()
    weekly = sum(day_counts(cases, CLOCK, -ago, ALLOWED) for ago in range(28)) / 4
    running = open_at(cases, CLOCK).groupby(cases["group"]).sum()
    late = (open_at(cases, CLOCK) & (cases["start"] + ALLOWED < CLOCK)).groupby(cases["group"]).sum()
    expected = weekly[["arrivals", "completions"]].assign(open=running, late=late)
    assert found[list(expected)].to_dict() == expected.to_dict()
    lasts = (running / weekly["completions"]).replace(np.inf, np.nan)
    assert found["weeks_of_backlog"].to_numpy() == pytest.approx(lasts.to_numpy(), nan_ok=True)
    assert found["trend"].to_dict() == {"Quick": "", "Slow": "", "Stuck": "growing"}


@pytest.mark.parametrize(("arrivals", "capacity"), [(20, 0), (0, -10), (-30, 50)])
def test_a_change_works_through_a_queue_day_by_day(replay, arrivals, capacity):
    table = replay.outlook(56, arrivals_change=arrivals, capacity_change=capacity)
    backlog, expected = len(replay.cases), []
    for came, left in np.diff(table[["arrivals", "completions"]], axis=0, prepend=0):
        expected.append(backlog := max(backlog + came * (1 + arrivals / 100) - left * (1 + capacity / 100), 0))
    assert table["backlog_if"].to_numpy() == pytest.approx(expected, abs=3)


def test_ranges_widen_where_cases_speed_up_and_slow_down_together(model):
    widths = []
    for pace_sd in (0.0, 0.4):
        cases, rows = desk(pace_sd)
        log, held, width = log_of(rows[rows["Team"] != "Stuck"]), [], []
        for clock in day(np.arange(140, 400, 21)):
            ahead = outlook_at(model, log, clock).table().iloc[-1]
            real = (open_at(cases, clock) & (cases["end"] <= clock + 7 * DAY)).sum()
            held.append(ahead["cleared_low"] <= real <= ahead["cleared_high"])
            width.append(ahead["cleared_high"] - ahead["cleared_low"])
        assert np.mean(held) > 0.65
        widths.append(np.mean(width))
    assert widths[1] > 1.5 * widths[0]


def test_a_large_log_is_counted_whole_from_its_parts_and_only_its_pace_is_sampled(model, monkeypatch):
    monkeypatch.setattr(recent_module, "MAX_STAYS", 1500)
    log, kpi, now = log_of(desk()[1]), model._trained.info.kpi, to_instant(CLOCK)
    first, *others = (log.select(np.arange(part, len(log.cases), 3)) for part in range(3))
    recent = reduce(Recent.adding, others, Recent.of(first, kpi, ("Team",), now))
    assert len(recent.stays) == pytest.approx(1500, abs=2)
    assert set(recent.stays["case"].to_pylist()) == set(Recent.of(log, kpi, ("Team",), now).stays["case"].to_pylist())
    found = Outlook.of(Cases(forecast(model._trained, log, CLOCK).with_flow(recent)), "Team")
    assert_past_is_true(found.history(), desk()[0], CLOCK, ALLOWED)


def test_small_groups_are_joined_and_still_add_up(replay):
    found = Outlook.of(replay._with_flow, "Team", 7, most_groups=1)
    assert found.names == ["Slow", "(others)"]
    assert found.paces()["open"].sum() == len(replay.cases)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"days": 0}, "from 1 to 91"),
        ({"days": 92}, "from 1 to 91"),
        ({"by": "Teem"}, "Did you mean 'Team'"),
        ({"capacity_change": -101}, "from -100"),
        ({"arrivals_change": float("nan")}, "from -100"),
    ],
)
def test_bad_options_are_refused(replay, options, message):
    with pytest.raises(InputError, match=message):
        replay.outlook(**options)


def test_running_cases_alone_give_no_outlook(model):
    rows = desk()[1]
    with pytest.raises(InputError, match="finished cases"):
        model.forecast(rows[(rows["Team"] == "Stuck") & (rows["Timestamp"] <= CLOCK)], force=True).outlook()


def test_a_backlog_that_has_grown_is_only_growing_if_it_goes_on_to(replay):
    parts = Outlook.of(replay._with_flow, "Team").parts
    (stuck,) = np.flatnonzero(paces_of(parts)["trend"] == "growing")
    levelling = paces_of(replace(parts, new_backlog=parts.cleared + 0.3))
    assert levelling.eval("4 * (arrivals - completions)")[stuck] > 3 * np.sqrt(parts.open[stuck, 0])
    assert set(levelling["trend"]) == {""}


def test_holding_a_stuck_queue_takes_as_many_completions_as_arrive(replay):
    found, cases = Outlook.of(replay._with_flow, "Team"), desk()[0]
    said = capacity_sentence(found.parts, found.groups.index("Stuck"), 28)
    backlog, _, finishing, running, needed = map(float, re.findall(r"[\d.]*\d", said))
    arrived = cases["start"][cases["group"] == "Stuck"].between(CLOCK - 28 * DAY, CLOCK).sum()
    assert needed == pytest.approx(arrived / 4, rel=0.35)
    assert backlog - running == pytest.approx(4 * (needed - finishing), abs=3)
