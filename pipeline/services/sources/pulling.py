"""Use case: a source's new rows in, a run out. They are added as a file would be, so repeating a pull does no harm."""

from dataclasses import dataclass, field

import pandas as pd

from pipeline.core.errors import InputError
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.logs.intake import LogFiles
from pipeline.logs.sources.connector import Export
from pipeline.services.log_update import RejectedExports
from pipeline.services.refresh import add_events, learnt_from, read_export, require_run
from pipeline.services.sources.connecting import address_of, connector_for, in_time, require_source
from pipeline.services.sources.freshness import announce_state
from pipeline.services.sources.settings import SourceSettings, length
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.database import now
from pipeline.workspace.faults import as_fault, is_outage
from pipeline.workspace.source_store import Source

RETRY_WITHIN = pd.Timedelta(minutes=10)
"""After a failure, however long the schedule's interval."""
RETRAIN_PAUSE = pd.Timedelta(days=1)
"""Between retrainings on drift, so that a process that keeps changing, or a training that fails, is no endless loop."""


@dataclass
class Pulled:
    run: Run
    rows: int = 0
    """As read from the source, with those that the project already had."""
    warnings: list[str] = field(default_factory=list)
    refusals: list[InputError] = field(default_factory=list)
    is_news: bool = False

    @property
    def failure(self) -> InputError | None:
        return InputError.joined(self.refusals) if self.refusals else None


def pull(workspace: Workspace, project: Project, progress: Progress = silent, *, recount: bool = False) -> Pulled:
    """Add what the source has gained. A refused file keeps out no other, but leaves the source failing."""
    source = require_source(workspace, project)
    try:
        pulled = _pull(workspace, project, source, progress, recount)
    except Exception as error:
        if not is_outage(error):  # Then the job is done again.
            reason = error if isinstance(error, InputError) else as_fault(error)
            _record(workspace, project, source, reason or InputError("Something went wrong in Casecast."))
        raise
    _record(workspace, project, source, pulled.failure)
    if pulled.failure and not pulled.is_news:
        raise pulled.failure
    return pulled


def reason_to_retrain(workspace: Workspace, project: Project) -> str | None:
    """Say why the project should be retrained now, if it should, and note that it has been asked for."""
    source, run = require_source(workspace, project), require_run(workspace, project)
    if run.log.change and learnt_from(workspace, run, run.log.change["overwritten"]):
        return "The models have learnt from a column that the source overwrites."
    settings = SourceSettings.of(source)
    every = length(settings.retrain_every)
    pause = min(every or RETRAIN_PAUSE, RETRAIN_PAUSE)
    is_resting = source.retrained_at and now() - source.retrained_at < pause
    if is_resting or run.log.finished_cases <= run.training.log.finished_cases:  # There is nothing to learn.
        return None
    if every and now() - run.training.created_at >= every:
        reason = f"The models are over {settings.retrain_every} old."
    elif settings.retrain_on_drift and (
        drift := [one for kpi in run.kpis for one in workspace.forecast_set(run, kpi).info.drift]
    ):
        reason = f"The process has changed since training. {drift[0]}"
    else:
        return None
    workspace.source_store.update(source, retrained_at=now())
    return reason


def _record(workspace: Workspace, project: Project, source: Source, failure: InputError | None) -> None:
    if failure:
        retry_at = source.due_at and min(source.due_at, now() + RETRY_WITHIN)
        workspace.source_store.update(source, error=str(failure), due_at=retry_at)
    else:
        workspace.source_store.update(source, error=None, pulled_at=now())
    announce_state(workspace, project)


def _pull(workspace: Workspace, project: Project, source: Source, progress: Progress, recount: bool) -> Pulled:
    progress("Reading the source", 0)
    settings, pulled, store = SourceSettings.of(source), Pulled(require_run(workspace, project)), workspace.source_store
    origin, position = pulled.run.log.origin, store.position(source, pulled.run.log)
    batches = connector_for(address_of(workspace, source), settings, pulled.run, recount=recount).batches(position)
    while batch := in_time(lambda: next(batches, None), settings):
        before = pulled.run.log_id
        for export in _add(workspace, project, batch, pulled, within(progress, 0.2, 1)):
            position |= export.mark
        if pulled.run.log.origin != origin:
            raise InputError("The project was given another log meanwhile. Pull again.")
        # After the run, so that a crash in between reads these rows again.
        store.save_position(source, pulled.run.log, position)
        if pulled.run.log_id != before:
            pulled.is_news = True
            store.update(source, news_at=now())
    return pulled


def _add(
    workspace: Workspace, project: Project, batch: list[Export], pulled: Pulled, progress: Progress
) -> list[Export]:
    """Return the exports that are now in the project."""
    readings = {}
    for export, share in shares([export for export in batch if export.content is not None], within(progress, 0, 0.3)):
        try:
            readings[export] = read_export(workspace, project, LogFiles(export.content), progress=share)
        except InputError as error:
            pulled.refusals.append(error.about(export.name))
    while readings:
        try:
            scored = add_events(workspace, project, [*readings.values()], progress=within(progress, 0.3, 1))
        except RejectedExports as rejected:
            for export, reason in [([*readings][place], reason) for place, reason in rejected.reasons.items()]:
                pulled.refusals.append(reason.about(export.name))
                del readings[export]
        else:
            pulled.run, pulled.warnings = scored.run, pulled.warnings + scored.warnings
            pulled.rows += sum(reading.report.rows for reading in readings.values() if reading.report)
            break
    pulled.warnings = list(dict.fromkeys([*pulled.warnings, *(export.note for export in batch if export.note)]))
    return [export for export in batch if export.content is None or export in readings]
