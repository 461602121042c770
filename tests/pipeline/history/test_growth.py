"""A history grows with its cases, however many runs see them."""

import numpy as np
import pandas as pd

from pipeline.history.following import MAX_TURNS, follow
from pipeline.history.tables import CASES, MATCHES, TURNS, joined, typed
from pipeline.workspace import Run, Workspace
from pipeline.workspace.history_store import HistoryInfo

CLOCKS = pd.date_range("2025-01-01", periods=24, tz="UTC", unit="us")


def test_restless_forecasts_leave_a_bounded_number_of_rows():
    ids, cases, kept = pd.Series(["A", "B"], dtype="str"), joined([], CASES), []
    for day, clock in enumerate(CLOCKS):
        rows = pd.DataFrame({"case_id": ids, "kpi": "late", "clock": clock, "chance": [day % 2, 0.5], "status": "ok"})
        cases, turns, _ = follow(cases, typed(rows, TURNS).assign(definition=0, events=1, is_listed=False), ids, clock)
        kept += turns["case_id"].tolist()
    assert kept == ["A"] * MAX_TURNS
    assert cases[["first_clock", "last_clock"]].to_numpy().tolist() == [[CLOCKS[0], CLOCKS[-1]]] * 2


def test_many_runs_leave_few_folders_and_each_case_s_latest_row(tmp_path):
    store, run = Workspace(tmp_path).history_store, Run(project_id="project", history=[])
    for day, clock in enumerate(CLOCKS):
        ended = pd.DataFrame({"case_id": [f"C{day}", "reopened"], "kpi": "late", "events": day})
        done = {"cases": ended, "turns": joined([], TURNS), "matches": joined([], MATCHES)}
        info = store.info(run) or HistoryInfo(since=clock, clock=clock)
        run.history = store.add("project", run.history, info, joined([], CASES), done)
        assert len(run.history) <= 2 + np.log2(day + 1)
    events = store.cases(run).set_index("case_id")["events"].to_dict()
    assert events == {f"C{day}": day for day in range(len(CLOCKS))} | {"reopened": len(CLOCKS) - 1}
