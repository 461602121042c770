import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.event_log import EventLog
from pipeline.logs.endings import EndingOptions, learn_endings, mark_endings
from pipeline.logs.merging.merge import merge
from pipeline.logs.reading import read_log
from tests.pipeline.logs.forms import assert_same_log, export

TABLE = export()
WHOLE = read_log(TABLE)
TRANSITIONS = (
    TABLE.melt(TABLE.columns.difference(["Start", "End"]), var_name="Lifecycle", value_name="Time")
    .dropna(subset="Time")
    .sort_values("Time", kind="stable")
)
clocks = st.sampled_from(sorted(TABLE["Start"])[5:])


@given(clocks, clocks)
def test_overlapping_exports_add_up_to_the_whole(first, second):
    since, until = sorted((first, second))
    old = TABLE[TABLE["Start"] <= until]
    old = old.assign(End=old["End"].where(old["End"] <= until), Cost=old["Cost"].where(old["End"] <= until))
    new = TABLE[~(TABLE["End"] < since)]
    old, new = (read_log(table, WHOLE.options).log for table in (old, new))
    assert_same_log(merge(old, new), WHOLE.log)
    assert_same_log(merge(new, old), WHOLE.log)


@given(clocks, clocks, st.sampled_from([0, 1]))
def test_start_and_complete_may_arrive_in_different_files(first, second, seconds):
    since, until = (clock + pd.Timedelta(seconds=seconds) for clock in sorted((first, second)))
    whole, time = read_log(TRANSITIONS), TRANSITIONS["Time"]
    old, new = (
        read_log(TRANSITIONS[rows], whole.options).log for rows in (time <= until, time >= min(since, time.max()))
    )
    assert_same_log(merge(old, new), whole.log)


@pytest.mark.parametrize(("before", "after"), [(2, 1), (1, 3), (2, 2)])
def test_repeated_rows_merge_as_a_multiset(before, after):
    old, new = (read_log(TABLE.iloc[[0] * copies + [1]], WHOLE.options).log for copies in (before, after))
    assert len(merge(old, new).events) == max(before, after) + 1


def test_newer_values_win_and_case_attributes_stay_constant():
    new = read_log(TABLE[:1].assign(Region="Unseen", Cost=1.0, Resource=None), WHOLE.options).log
    merged = merge(WHOLE.log, new)
    case = merged.attributes[merged.cases["id"].take(merged.case_of).to_numpy() == "NA"]
    assert set(case["Region"]) == {"Unseen"}
    assert case["Cost"].tolist()[:2] == [1, TABLE["Cost"][1]] and case["Resource"].iloc[0] == TABLE["Resource"][0]


def test_a_case_attribute_that_changes_after_all_keeps_its_history():
    new = read_log(TABLE[:2].assign(Amount=[1.0, 2.0]), WHOLE.options).log
    assert {1, 2} < set(merge(WHOLE.log, new).attributes["Amount"])


def test_a_file_of_running_cases_joins_a_saved_log_of_finished_ones(tmp_path):
    running = TABLE["Case ID"].isin(["A5", "A6"])
    first = read_log(TABLE[~running].assign(Note=None))
    mark_endings(first.log, learn_endings(first.log, EndingOptions(all_finished=True)))[0].save(tmp_path)
    merged = merge(EventLog.load(tmp_path), read_log(TABLE[running].assign(Note="x"), first.options).log)
    assert merged.cases["id"][~merged.finished].tolist() == ["A5", "A6"]
    assert merged.attributes["Note"].count() == running.sum()
    assert merged.cases["end"].dropna().tolist() == merged.events.groupby("case")["end"].max()[merged.finished].tolist()
