"""Use case: the day's list of a project, with its marks, its hold-out and its stored choices."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import compress
from typing import Any

import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.analysis.day_list import DayList
from pipeline.analysis.filters import Filters
from pipeline.analysis.triage import Marks
from pipeline.analysis.workload import Workload
from pipeline.core.days import local_midnight
from pipeline.core.errors import InputError
from pipeline.history.hold_out import HoldOut
from pipeline.kpis import Kpi
from pipeline.logs.work_columns import WorkColumns
from pipeline.results.forecast_set import ForecastSet
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.database import now


def workload_of(workspace: Workspace, project_id: str) -> Workload:
    return Workload.model_validate(workspace.workload_store.choices(project_id))


def work_columns(workspace: Workspace, run: Run, kpi: str | None = None) -> WorkColumns:
    """Return the team, owner and amount columns: as the project chose them, or else as guessed."""
    return workload_of(workspace, run.project_id).columns(workspace.forecast_set(run, kpi))


def column_named(workspace: Workspace, run: Run, kpi: str | None, name: str | None) -> str | None:
    """Return the column that `team` or `owner` stands for, unless the log has one of that name."""
    if name not in ("team", "owner") or name in workspace.forecast_set(run, kpi).info.attributes:
        return name
    if not (column := getattr(work_columns(workspace, run, kpi), name)):
        raise InputError(f"No column is known to hold the {name}.", "Give {by} a column's name.")
    return column


def change_workload(workspace: Workspace, run: Run, kpi: str | None = None, **changes: Any) -> None:
    """Store some fields of the project's `Workload`, and keep the others."""
    forecasts = workspace.forecast_set(run, kpi)
    workspace.workload_store.change(
        workspace.project_by_id(run.project_id),
        lambda choices: Workload.model_validate(choices).checked(forecasts, **changes).model_dump(),
    )


def day_list(
    workspace: Workspace,
    run: Run,
    kpi: str | None = None,
    model: str | None = None,
    *,
    team: str | None = None,
    owner: str | None = None,
    filters: Filters | None = None,
    capacity: int | None = None,
    by: str | None = None,
    columns: Mapping[str, str | None] | None = None,
) -> DayList:
    """Return a KPI's list, or the part of it that is one team's or one owner's.

    `capacity`, the column `by` whose values each have it, and any `columns` stand in for the project's own choices.
    """
    project, forecasts = workspace.project_by_id(run.project_id), workspace.forecast_set(run, kpi, model)
    return DayList(
        Cases(forecasts, filters=filters or Filters()),
        workload_of(workspace, run.project_id).changed(forecasts, capacity, by, **columns or {}),
        _marks(workspace, project, forecasts),
        workspace.name_store.names(project),
        team,
        owner,
    )


def would_be_listed(workspace: Workspace, project: Project, forecasts: ForecastSet) -> list[str]:
    """Return the list of forecasts that need not be published yet, with the marked and held-out cases that it skips."""
    marks = _marks(workspace, project, forecasts)
    return DayList(Cases(forecasts), workload_of(workspace, project.id), marks).within_reach()


def other_forecasts(workspace: Workspace, run: Run, kpi: str, case_ids: list[str]) -> tuple[Kpi, pd.DataFrame]:
    """Return another KPI, with the prediction, label and status of those of the cases that it forecasts, by id."""
    forecasts = workspace.forecast_set(run, kpi)
    found = forecasts.running.cases.read(["case_id", "prediction", "label", "status"], case_id=case_ids)
    return forecasts.info.kpi, found.set_index("case_id")


def _marks(workspace: Workspace, project: Project, forecasts: ForecastSet) -> Marks:
    """A new day begins at midnight or, as in a replay, once the project's clock has moved on by a day."""
    store, info = workspace.work_store, forecasts.info
    midnight = local_midnight(now(), info.timezone)
    done = store.handled_since(project, midnight, pd.Timestamp(info.clock) - pd.Timedelta(days=1))
    states = store.states(project) | dict.fromkeys(done, "done")
    return Marks(states, store.assignees(project), _held_out(forecasts, store.hold_out(project)))


@lru_cache(maxsize=8)
def _held_out(forecasts: ForecastSet, hold_out: HoldOut) -> tuple[str, ...]:
    if not hold_out.share:
        return ()
    case_ids = forecasts.running.cases.read(["case_id"])["case_id"].tolist()
    return tuple(compress(case_ids, hold_out.holds(case_ids)))
