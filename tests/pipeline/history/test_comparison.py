"""The estimators alone, on cases whose outcome without the action is known."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.results.coverage import coverage
from pipeline.history.comparison import compare_action
from pipeline.history.hold_out import HoldOut
from pipeline.history.matching import match

START, DAY = pd.Timestamp("2025-03-03", tz="UTC").as_unit("us"), pd.Timedelta(days=1)


@pytest.mark.slow
def test_the_ranges_hold_the_truth_where_the_plain_difference_has_the_wrong_sign():
    found = coverage(20)
    assert found.loc[("planted", "matched"), "called minus uncalled"] > 0
    assert found["range holds"].min() >= 0.8 and found["range holds"].mean() >= 0.9
    assert (found["found points"] - found["true points"]).abs().max() < 3
    assert found.loc["planted", "says helped"].min() >= 0.7


def one_run(days_open, wrong, called, clock, *, recorded=START, chance=0.5):
    """Compare the calls on one run's cases, which stay open for so many days."""
    ids = pd.array([f"C{number}" for number in range(len(wrong))], dtype="str")
    cases = pd.DataFrame({"case_id": ids, "kpi": "", "state": "running", "settled_at": pd.NaT, "last_chance": chance})
    calls = pd.DataFrame({"id": ids[called], "case_id": ids[called], "name": "", "run_id": "1", "clock": START})
    calls = calls.assign(created_at=recorded, taken_at=pd.Series(dtype="datetime64[us, UTC]"))
    matches = match(cases.assign(last_activity="A", last_status="ok"), calls, "1", START + 7 * DAY)
    ends = pd.Series(START + pd.to_timedelta(days_open, "D")).dt.as_unit("us")
    cases = cases.assign(settled_at=ends.where(ends <= clock), went_wrong=np.where(ends <= clock, wrong, np.nan))
    return compare_action(matches, cases.set_index("case_id"), clock, called.sum())


def test_a_call_days_after_the_run_is_compared_with_cases_that_were_open_as_long():
    random = np.random.default_rng(0)
    days_open = random.uniform(0, 10, 4000)
    wrong, called = random.random(4000) < days_open / 10, (days_open > 5) & (random.random(4000) < 0.2)
    live = one_run(days_open, wrong, called, START + 20 * DAY, recorded=START + 5 * DAY)
    assert live.verdict == "unclear" and live.low < wrong[called].sum() < live.high
    assert one_run(days_open, wrong, called, START + 20 * DAY).verdict == "harmed"


def test_it_is_too_early_while_only_the_quick_cases_have_ended():
    wrong, called = np.arange(1000) % 2 == 0, np.arange(1000) % 5 == 0
    early, later = (one_run(np.where(wrong, 30, 2), wrong, called, START + days * DAY) for days in (29, 31))
    assert (early.verdict, early.recent, early.happened) == ("too early", 200, None)
    assert (later.verdict, later.happened) == ("unclear", 100)


def test_nothing_is_claimed_if_every_risky_case_got_the_action():
    risky = np.arange(1000) < 200
    found = one_run(np.ones(1000), risky, risky, START + 9 * DAY, chance=np.where(risky, 0.8, 0.2))
    assert (found.verdict, found.without) == ("no comparison", None)


def test_a_larger_share_keeps_every_case_that_was_held_out_and_a_period_knows_its_shares():
    ids, shares = [f"C{number}" for number in range(10_000)], ((START, 0.1), (START + 10 * DAY, 0.3))
    fewer, more = HoldOut("a", shares[:1]).holds(ids), HoldOut("a", shares).holds(ids)
    assert more[fewer].all() and [fewer.mean(), more.mean()] == pytest.approx([0.1, 0.3], abs=0.015)
    assert HoldOut("b", shares).holds(ids)[fewer].mean() == pytest.approx(0.3, abs=0.05)
    starts = pd.Series([START + days * DAY for days in (-9, 0, 1, 6, 11)])
    lowest, highest = HoldOut("a", shares).shares_during(starts, starts + 5 * DAY)
    assert list(zip(lowest, highest, strict=True)) == [(0, 0), (0, 0.1), (0.1, 0.1), (0.1, 0.3), (0.3, 0.3)]
