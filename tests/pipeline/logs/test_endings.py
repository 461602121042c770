import numpy as np
import pandas as pd
import pytest

from pipeline.core.durations import parse_duration
from pipeline.core.errors import InputError
from pipeline.logs.endings import EndingOptions, EndingRules, learn_endings, mark_endings
from pipeline.logs.reading import read_log
from pipeline.logs.simulator import OUTCOMES, simulate
from tests.handmade import day, log_of_steps


def finished(log, rules=None, **options):
    marked, _ = mark_endings(log, rules or learn_endings(log, EndingOptions(**options)))
    return set(marked.cases["id"][marked.finished])


def test_rules_that_the_user_gives():
    log = log_of_steps(
        x=[("a", 0), ("z", 1)], y=[("z", 90), ("a", 99)], w=[("a", 0), ("b", 5)], v=[("a", 98, 99), ("z", 100, None)]
    )
    assert finished(log, end_activities=("z",)) == {"x"}
    assert finished(log, closing_activities=("z",)) == {"x", "y"}
    assert finished(log, closed_after="96d") == {"x"}
    assert finished(log, closed_after="90d", end_activities=("a",)) == {"x", "y", "w"}
    assert finished(log, all_finished=True) == {"x", "y", "w", "v"}
    with pytest.raises(InputError, match="No case contains the activity 'Z'"):
        finished(log, end_activities=("Z",))


def test_a_finished_case_has_nothing_in_progress():
    log = log_of_steps(x=[("a", 0, None), ("b", 1, 2), ("z", 3, 4)], y=[("a", 0, 1), ("b", 2, None)])
    marked, _ = mark_endings(log, learn_endings(log, EndingOptions(end_activities=("z",))))
    assert marked.events["activity"].tolist() == list("abzab")
    assert marked.events["end"].isna().tolist() == [False] * 4 + [True]
    assert marked.cases["end"][0] == day(4)


def test_an_activity_that_never_gets_an_end_is_not_in_progress():
    log = log_of_steps(**{f"c{n}": [("a", n, n + 1), ("z", n + 2, None)] for n in range(12)}, open=[("a", 20, 21)])
    assert finished(log) == {f"c{n}" for n in range(12)}


def test_a_closing_activity_is_learned_although_other_steps_follow_it():
    tidy_up = [[("b", 5.001)], [("a", 5.001)], []]
    closed = {f"c{n}": [("a", 0), ("b", 2), ("z", 5), *tidy_up[n % 3]] for n in range(30)}
    log = log_of_steps(**closed, open=[("a", 3), ("b", 4)])
    assert learn_endings(log).closing_activities == ("z",)
    assert finished(log) == set(closed)


def test_a_process_of_minutes_is_not_closed_by_its_first_step():
    closed = {f"c{n}": [("a", n), ("b", n + 0.005), ("z", n + 0.01)] for n in range(30)}
    assert finished(log_of_steps(**closed, open=[("a", 31)])) == set(closed)


def test_silence_is_final_only_beyond_the_usual_wait():
    answered = {f"a{n}": [("ask", n), ("answer", n + 1 + n % 10)] for n in range(60)}
    dropped = {f"d{n}": [("ask", n)] for n in range(30)}
    log = log_of_steps(**answered, **dropped, fresh=[("ask", 68)])
    _, counts = mark_endings(log, learn_endings(log))
    assert finished(log) == {*answered, *dropped}
    assert (counts.presumed, counts.running, counts.weak) == (30, 1, True)


def test_stuck_cases_stay_open_until_the_log_has_watched_them_for_long():
    answered = {f"a{n}": [("ask", n / 4), ("answer", n / 4 + 1 + n % 10)] for n in range(60)}
    stuck = {f"s{n}": [("ask", n / 4)] for n in range(30)}
    young = log_of_steps(**answered, **stuck)
    assert finished(young) == set(answered)
    assert finished(
        log_of_steps(**answered, **stuck, much_later=[("ask", 50), ("ask", 75), ("ask", 100), ("ask", 101)])
    ) == {*answered, *stuck}


def test_stored_rules_judge_a_small_later_export():
    table = simulate(500)
    first = read_log(table)
    rules = EndingRules.model_validate_json(learn_endings(first.log).model_dump_json())
    few = table[table["Case ID"].isin(["L00001", "L00499"])]
    later = read_log(few, first.options).log
    assert set(rules.end_activities) == set(OUTCOMES)
    assert finished(later, rules) == {"L00001"}
    assert np.all(mark_endings(later, rules, now=later.latest_time + pd.Timedelta(days=400))[0].finished)


@pytest.mark.parametrize(("text", "hours"), [("90d", 2160), ("12h", 12), ("1.5 Weeks", 252), ("1d 30min", 24.5)])
def test_durations(text, hours):
    assert parse_duration(text) == pd.Timedelta(hours=hours)


@pytest.mark.parametrize("text", ["", "90", "3m", "-1d", "0d", "soon", "9" * 400 + "y"])
def test_what_is_no_duration(text):
    with pytest.raises(InputError, match="90d"):
        parse_duration(text)
