"""The outlook's past stays that of the raw export, however the log is kept up to date."""

import pandas as pd
import pytest

from pipeline.analysis.cases import Cases
from pipeline.analysis.outlook import Outlook
from pipeline.logs.intake import LogFiles
from pipeline.logs.simulator import OUTCOMES
from pipeline.services.outlook import stored_recent
from pipeline.services.refresh import add_events, read_export, score_snapshot
from pipeline.services.undo import undo
from pipeline.workspace.log_store import LogStore
from tests.exports import DAYS, export_at, latest, running_in
from tests.raw_flows import DAY, assert_past_is_true


def exported(workspace, rows):
    return read_export(workspace, workspace.project("Loans"), LogFiles(rows))


def add(workspace, rows):
    add_events(workspace, workspace.project("Loans"), [exported(workspace, rows)], force=True)


def outlook_of(workspace):
    return Outlook.of(Cases(workspace.forecast_set(latest(workspace))), "Channel")


def assert_is_true_to(workspace, rows):
    last = rows.sort_values("Start").drop_duplicates("Case ID", keep="last").set_index("Case ID")
    cases = rows.groupby("Case ID").agg(start=("Start", "min"), group=("Channel", "first")).astype({"group": str})
    cases["end"] = last["End"].where(last["Activity"].isin(OUTCOMES))
    allowed = workspace.forecast_set(latest(workspace)).info.kpi.deadline.nine_in_ten_days * DAY
    assert_past_is_true(outlook_of(workspace).history(), cases, latest(workspace).clock, allowed)


def test_adding_reopening_and_undoing_keep_the_past_true_without_reading_the_archive(loans, monkeypatch):
    assert_is_true_to(loans, export_at(DAYS[0]))
    monkeypatch.delattr(LogStore, "partitions")
    add(loans, export_at(DAYS[1], since=DAYS[0]))
    assert_is_true_to(loans, export_at(DAYS[1]))
    before, rows = outlook_of(loans).table(), export_at(DAYS[2])
    done = rows[rows["Activity"].isin(OUTCOMES) & (rows["End"] < DAYS[0])].nlargest(1, "End")
    again = done.assign(Activity="Check documents", Start=DAYS[2] - DAY, End=DAYS[2] - DAY)
    add(loans, pd.concat([export_at(DAYS[2], since=DAYS[1]), again]))
    assert done["Case ID"].item() in set(loans.log_store.current(latest(loans).log).cases["id"])
    assert_is_true_to(loans, pd.concat([rows, again]))

    monkeypatch.undo()
    carried = loans.forecast_set(latest(loans))
    afresh = carried.with_flow(stored_recent(loans.log_store, latest(loans).log, carried.info))
    pd.testing.assert_frame_equal(Outlook.of(Cases(afresh)).table(), Outlook.of(Cases(carried)).table(), atol=1e-4)
    undo(loans, loans.project("Loans"))
    pd.testing.assert_frame_equal(outlook_of(loans).table(), before)


def test_cases_that_leave_a_list_of_running_ones_count_as_finished(loans):
    rows, before = export_at(DAYS[1]), running_in(export_at(DAYS[0]))
    score_snapshot(loans, loans.project("Loans"), exported(loans, rows[rows["Case ID"].isin(running_in(rows))]))
    found = outlook_of(loans)
    assert found.presumed == len(before - running_in(rows)) > 0
    assert found.whole.past.completions[0, -8:].sum() >= found.presumed
    assert found.whole.open.item() == pytest.approx(len(running_in(rows)))
