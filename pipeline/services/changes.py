"""Use case: what has changed since the previous day."""

from pipeline.workspace import Run, Workspace
from pipeline.workspace.run_store import day_s_baseline


def day_before(workspace: Workspace, run: Run, kpi: str, model: str) -> Run | None:
    """Return the run to compare a run's forecasts with, among those that have this KPI and model."""
    runs = workspace.runs(workspace.project_by_id(run.project_id))
    return day_s_baseline(run, [other for other in runs if model in other.models(kpi)])
