"""Use case: the whole story of one case, running or not: its events, its forecasts, its actions and its ending."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.core.errors import NotFound
from pipeline.core.event_log import EventLog
from pipeline.history.tables import FORECAST
from pipeline.kpis import Kpi
from pipeline.logs.merging.memory import digests
from pipeline.workspace import Run, Workspace
from pipeline.workspace.work_store import Action


@dataclass(frozen=True, eq=False)
class CaseHistory:
    forecasts: pd.DataFrame
    """A `FORECAST` in each row, oldest first: the first, the last and those that differed much from the one before."""
    outcome: pd.Series | None
    """Its row of the history's `CASES`, if a run has forecast it."""
    kpi: Kpi | None
    """As it was defined then."""
    actions: tuple[Action, ...]
    """Oldest first."""


def case_history(workspace: Workspace, run: Run, case_id: str, kpi: str | None = None) -> CaseHistory:
    (kpi, _), store = run.require(kpi), workspace.history_store
    mark = workspace.work_store.marks(workspace.project_by_id(run.project_id), [case_id]).get(case_id)
    actions, rows, info = mark.actions if mark else (), store.cases(run, kpi, [case_id]), store.info(run)
    first, last = (
        rows[[f"{which}_{name}" for name in FORECAST]].set_axis(list(FORECAST), axis=1) for which in ("first", "last")
    )
    forecasts = pd.concat([first, store.turns(run, kpi, case_id)[list(FORECAST)], last])
    forecasts = forecasts.drop_duplicates("clock", keep="last", ignore_index=True)
    if rows.empty or info is None:
        return CaseHistory(forecasts, None, None, actions)
    return CaseHistory(forecasts, rows.iloc[0], info.definitions[rows["definition"].iloc[0]], actions)


def events_of(workspace: Workspace, run: Run, case_ids: list[str]) -> EventLog:
    """Return cases as they stood at the run's clock, however long ago they finished."""
    log = workspace.log_store.cases(run.log, case_ids).as_of(run.clock)
    log = log.where(~np.isin(digests(log.cases["id"]), workspace.log_store.left_out(run.log)))
    if unknown := set(case_ids).difference(log.cases["id"]):
        raise NotFound(f"The project's log has no case {min(unknown)!r}. If it is new, add its events first.")
    return log
