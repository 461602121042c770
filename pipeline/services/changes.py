"""Use case: what has changed since the previous day."""

import numpy as np
import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.core.arrays import to_instant, to_times
from pipeline.history.outcomes import outcomes
from pipeline.kpis import Timed
from pipeline.results.forecast_set import ForecastSet
from pipeline.workspace import Run, Workspace
from pipeline.workspace.run_store import day_s_baseline


def day_before(workspace: Workspace, run: Run, kpi: str, model: str) -> Run | None:
    """Return the run to compare a run's forecasts with, among those that have this KPI and model."""
    runs = workspace.runs(workspace.project_by_id(run.project_id))
    return day_s_baseline(run, [other for other in runs if model in other.models(kpi)])


def endings(workspace: Workspace, run: Run, earlier: Cases, now: ForecastSet) -> pd.DataFrame:
    """Return those of an earlier run's cases that are no longer forecast, with their `outcomes` and latest step.

    `ended_at` is when it finished, or passed the point that the KPI is about. Without it, the case left with no news.
    """
    left = earlier.query(
        """SELECT case_id, status, label, prediction, chance_over, due FROM chosen ANTI JOIN now USING (case_id)""",
        now=now.running.cases,
    )
    kpi, log = now.info.kpi, workspace.log_store.cases(run.log, left["case_id"].tolist()).as_of(run.clock)
    then = np.full(len(log.cases), to_instant(pd.Timestamp(earlier.forecast_set.info.clock)))
    ended = outcomes(kpi, log, then, run.clock).set_axis(log.cases["id"])
    ended["last_activity"] = log.events["activity"].take(log.bounds[1:] - 1).astype("str").array
    if isinstance(kpi, Timed):
        ended["ended_at"] = to_times(np.minimum(kpi.stops(log), log.case_ends))
    left = left.join(ended, on="case_id")
    return left.sort_values(["went_wrong", "ended_at", "case_id"], ascending=[False, False, True], ignore_index=True)
