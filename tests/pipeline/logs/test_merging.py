import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.event_log import EventLog
from pipeline.logs.endings import EndingOptions, learn_endings, mark_endings
from pipeline.logs.merging.merge import Overlap, merge
from pipeline.logs.merging.overwritten import overwritten_columns
from pipeline.logs.options import ReadOptions
from pipeline.logs.reading import read_log
from tests.pipeline.logs.forms import assert_same_log, export

clocks = st.deferred(lambda: st.sampled_from(sorted(export()["Start"])[5:]))


@pytest.fixture(scope="module")
def table():
    return export()


@pytest.fixture(scope="module")
def whole(table):
    return read_log(table)


@given(clocks, clocks)
def test_overlapping_exports_add_up_to_the_whole(table, whole, first, second):
    since, until = sorted((first, second))
    old = table[table["Start"] <= until]
    old = old.assign(End=old["End"].where(old["End"] <= until), Cost=old["Cost"].where(old["End"] <= until))
    new = table[~(table["End"] < since)]
    old, new = (read_log(part, whole.options).log for part in (old, new))
    assert_same_log(merge(old, new), whole.log)
    assert_same_log(merge(new, old), whole.log)


@given(clocks, clocks, st.sampled_from([0, 1]))
def test_start_and_complete_may_arrive_in_different_files(table, first, second, seconds):
    since, until = (clock + pd.Timedelta(seconds=seconds) for clock in sorted((first, second)))
    transitions = table.melt(table.columns.difference(["Start", "End"]), var_name="Lifecycle", value_name="Time")
    transitions = transitions.dropna(subset="Time").sort_values("Time", kind="stable")
    whole, time = read_log(transitions), transitions["Time"]
    old, new = (
        read_log(transitions[rows], whole.options).log for rows in (time <= until, time >= min(since, time.max()))
    )
    assert_same_log(merge(old, new), whole.log)


@pytest.mark.parametrize(("before", "after"), [(2, 1), (1, 3), (2, 2)])
def test_repeated_rows_merge_as_a_multiset(table, whole, before, after):
    old, new = (read_log(table.iloc[[0] * copies + [1]], whole.options).log for copies in (before, after))
    assert len(merge(old, new).events) == max(before, after) + 1


def test_newer_values_win_and_case_attributes_stay_constant(table, whole):
    new = read_log(table[:1].assign(Region="Unseen", Cost=1.0, Resource=None), whole.options).log
    merged = merge(whole.log, new)
    case = merged.attributes[merged.cases["id"].take(merged.case_of).to_numpy() == "NA"]
    assert set(case["Region"]) == {"Unseen"}
    assert case["Cost"].tolist()[:2] == [1, table["Cost"][1]] and case["Resource"].iloc[0] == table["Resource"][0]


def test_a_case_attribute_that_changes_after_all_keeps_its_history(table, whole):
    new = read_log(table[:2].assign(Amount=[1.0, 2.0]), whole.options).log
    assert {1, 2} < set(merge(whole.log, new).attributes["Amount"])


def test_a_file_of_running_cases_joins_a_saved_log_of_finished_ones(table, tmp_path):
    running = table["Case ID"].isin(["A5", "A6"])
    first = read_log(table[~running].assign(Note=None))
    mark_endings(first.log, learn_endings(first.log, EndingOptions(all_finished=True)))[0].save(tmp_path)
    merged = merge(EventLog.load(tmp_path), read_log(table[running].assign(Note="x"), first.options).log)
    assert merged.cases["id"][~merged.finished].tolist() == ["A5", "A6"]
    assert merged.attributes["Note"].count() == running.sum()
    assert merged.cases["end"].dropna().tolist() == merged.events.groupby("case")["end"].max()[merged.finished].tolist()


def test_a_late_row_at_the_instant_of_a_stored_one_does_not_prove_a_column_overwritten():
    rows = pd.DataFrame({"Case": list("aaaabbb"), "Activity": "Edit", "Owner": list("tuvwxyz")})
    rows = rows.assign(Time=pd.to_datetime([1, 2, 2, 3, 1, 1, 2], unit="D", origin="2024-01-01"))
    first = read_log(rows.drop(2), ReadOptions(case="Case", activity="Activity", timestamp="Time"))

    def proven(export):
        return overwritten_columns(Overlap.of(first.log, read_log(export, first.options).log), lacked=())

    assert proven(rows[2:4]) == proven(rows) == []
    assert proven(rows.replace({"Owner": {"w": "x"}})) == proven(rows[2:4].assign(Owner="x")) == ["Owner"]
