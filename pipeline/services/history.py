"""Use case: adding a run to its project's case history, just before it is published."""

from collections.abc import Sequence

import pandas as pd

from pipeline.core.arrays import among
from pipeline.core.event_log import EventLog
from pipeline.history.following import follow, settle
from pipeline.history.matching import match
from pipeline.history.tables import CASES, MATCHES, PASSED, RUNNING, TURNS, joined
from pipeline.kpis import Kpi
from pipeline.logs.merging.overlay import overlay
from pipeline.results.forecast_set import ForecastSet
from pipeline.services.today import would_be_listed
from pipeline.workspace import LogVersion, Project, Run, Training, Workspace
from pipeline.workspace.history_store import HistoryInfo

COLUMNS = ["case_id", "clock", "last_activity", "prediction", "low", "high", "chance_over", "status", "label", "events"]


def publish_run(
    workspace: Workspace, training: Training, log: LogVersion, after: Run | None, at_hand: Sequence[EventLog] = ()
) -> str | None:
    """`RunStore.publish`, with the history. `at_hand` are the version's newly archived and its current cases."""
    history = extended_history(workspace, training, log, after, at_hand)
    if not (published := workspace.run_store.publish(training, log, after=after, history=history)):
        for folder in set(history or ()).difference((after and after.history) or ()):
            workspace.storage.remove(training.project_id, folder)
    return published


def extended_history(
    workspace: Workspace, training: Training, log: LogVersion, before: Run | None, at_hand: Sequence[EventLog] = ()
) -> list[str] | None:
    """Store what the coming run adds to the history of the run `before`, and return the folders of the whole."""
    store, clock, project = workspace.history_store, log.clock, workspace.project_by_id(training.project_id)
    info = store.info(before) if before else None
    if before and (clock < training.log.clock or (info and clock < info.clock and info.since < info.clock)):
        return before.history  # The clock has been turned back, so these are no forecasts of anything unknown.
    if not (before and info and info.clock <= clock):
        before, info = None, HistoryInfo(since=clock, clock=clock)

    if not (forecast_sets := workspace.forecast_sets(training, log)):
        return None  # Its update has been undone meanwhile, so it will not be published.
    at_hand = at_hand or [workspace.log_store.current(log)]
    definitions = list(info.definitions)
    definitions += [one.info.kpi for one in forecast_sets.values() if one.info.kpi not in definitions]
    was_open = store.open_cases(before) if before else joined([], CASES)
    known = joined([was_open, _come_back(workspace, before, info, was_open, at_hand)], CASES) if before else was_open
    running_ids = at_hand[-1].cases["id"][at_hand[-1].cases["start"] <= clock]

    forecasts = {kpi: _forecasts(workspace, project, kpi, one, definitions) for kpi, one in forecast_sets.items()}
    # The cases of a KPI that a retraining has dropped are followed to their end, in case that it comes back.
    forecasts = dict.fromkeys(known["kpi"].unique(), next(iter(forecasts.values()))[:0]) | forecasts
    followed = [follow(known[known["kpi"] == kpi], rows, running_ids, clock) for kpi, rows in forecasts.items()]
    with_news = pd.concat([cases["case_id"][has_news] for cases, _, has_news in followed]).drop_duplicates()
    news = _cases_of(workspace, log, with_news, at_hand)
    cases = joined((settle(cases, has_news, news, definitions, clock) for cases, _, has_news in followed), CASES)

    is_open = cases["state"].isin([RUNNING, PASSED])
    done = {
        "cases": cases[~is_open],
        "turns": joined((turns for _, turns, _ in followed), TURNS),
        "matches": _matches(workspace, project, before, info, was_open, clock),
    }
    info = info.model_copy(update={"clock": clock, "definitions": tuple(definitions)})
    return store.add(project.id, (before and before.history) or [], info, cases[is_open], done)


def _forecasts(
    workspace: Workspace, project: Project, kpi: str, forecast_set: ForecastSet, definitions: Sequence[Kpi]
) -> pd.DataFrame:
    rows = forecast_set.running.cases.read(COLUMNS).rename(
        columns={"last_activity": "activity", "chance_over": "chance"}
    )
    listed = would_be_listed(workspace, project, forecast_set) if workspace.work_store.hold_out(project).share else []
    definition = definitions.index(forecast_set.info.kpi)
    return rows.assign(kpi=kpi, definition=definition, is_listed=among(rows["case_id"], pd.Series(listed, dtype="str")))


def _come_back(
    workspace: Workspace, before: Run, info: HistoryInfo, was_open: pd.DataFrame, at_hand: Sequence[EventLog]
) -> pd.DataFrame:
    """Return the rows of the cases that had left and are in the news: reopened, corrected, or found to have ended."""
    ids = pd.concat(log.cases["id"][log.cases["start"] <= info.clock] for log in at_hand)
    ids = ids[~among(ids, was_open["case_id"])]
    return workspace.history_store.cases(before, None, ids) if len(ids) else was_open[:0]


def _cases_of(workspace: Workspace, log: LogVersion, ids: pd.Series, at_hand: Sequence[EventLog]) -> EventLog:
    found = [one.where(among(one.cases["id"], ids)) for one in at_hand]
    lacking = ids[~among(ids, pd.concat(one.cases["id"] for one in found))]
    return overlay([workspace.log_store.archived(log, lacking), *found] if len(lacking) else found)


def _matches(
    workspace: Workspace,
    project: Project,
    before: Run | None,
    info: HistoryInfo,
    was_open: pd.DataFrame,
    clock: pd.Timestamp,
) -> pd.DataFrame:
    """Match the actions on the run before, now that no more can be taken on it."""
    if before is None or before.clock != info.clock:
        return joined([], MATCHES)
    handlings = workspace.work_store.handlings(project)
    if not (handlings["run_id"] == before.id).any():
        return joined([], MATCHES)
    return match(was_open, handlings, before.id, clock)
