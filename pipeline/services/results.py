"""Use case: how a project's forecasts turned out, and whether acting on them helped."""

from dataclasses import asdict, dataclass

import pandas as pd

from pipeline.core.arrays import among
from pipeline.history import track_record
from pipeline.history.comparison import Comparison, compare_action, compare_list
from pipeline.history.hold_out import HoldOut
from pipeline.history.track_record import Tally, TrackRecord
from pipeline.workspace import Run, Workspace

UNNAMED, THE_LIST = "Handled", "On the list"


@dataclass(frozen=True)
class Results:
    since: pd.Timestamp | None
    clock: pd.Timestamp
    """Of the history's first and latest run. It has none until a project of version 0.1.0 gets its next."""
    record: TrackRecord
    actions: dict[str, Comparison]
    """By what was done, the commonest first. Empty text is cases that were handled without saying how."""
    hold_out: HoldOut
    the_list: Comparison | None
    """None if no case has ever been held out."""

    def months(self) -> pd.DataFrame:
        """Return what `results --out` writes."""
        rows = [{"month": month, **asdict(one), "mature": one.is_mature} for month, one in self.record.months.items()]
        return pd.DataFrame(rows, columns=["month", *Tally.__annotations__, "mature"])

    def effects(self) -> pd.DataFrame:
        """Return what `results --actions` writes."""
        named = [("matched", name or UNNAMED, one) for name, one in self.actions.items()]
        named += [("hold-out", THE_LIST, self.the_list)] if self.the_list else []
        rows = [{"action": name, "method": method, **asdict(one)} for method, name, one in named]
        return pd.DataFrame(rows, columns=["action", "method", *Comparison.__annotations__])


def results_of(workspace: Workspace, run: Run, kpi: str | None = None) -> Results:
    """Return a KPI's results, by the forecasts of the first kind of model, which are those that each run opens with."""
    (kpi, _), store, project = run.require(kpi), workspace.history_store, workspace.project_by_id(run.project_id)
    info, forecast_info = store.info(run), workspace.forecast_set(run, kpi).info
    since, clock = (pd.Timestamp(info.since), pd.Timestamp(info.clock)) if info else (None, run.clock)
    cases = store.cases(run, kpi, columns=[*track_record.COLUMNS, "listed_at", "listed_chance"])
    record, hold_out = TrackRecord.of(cases, clock, forecast_info.timezone), workspace.work_store.hold_out(project)
    if forecast_info.kpi.classes:  # No class is better than another, so there is nothing for an action to improve.
        return Results(since, clock, record, {}, hold_out, None)

    handlings, matches = workspace.work_store.handlings(project), store.matches(run, kpi)
    by_id = cases[among(cases["case_id"], pd.concat([matches["case_id"], matches["control_id"]]))].set_index("case_id")
    actions = {}
    for name, count in handlings["name"].value_counts().items():
        own = handlings[handlings["name"] == name]
        waiting = int((own["run_id"] == run.id).sum())
        actions[str(name)] = compare_action(
            matches[among(matches["action_id"], own["id"])], by_id, clock, count, waiting
        )
    the_list = compare_list(cases, hold_out, clock) if hold_out.share or cases["listed_at"].notna().any() else None
    return Results(since, clock, record, actions, hold_out, the_list)
