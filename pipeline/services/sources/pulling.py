"""Use case: a source's new rows in, a run out. They are added as a file would be, so repeating a pull does no harm."""

from dataclasses import dataclass, field
from functools import partial

import pandas as pd
from pydantic import BaseModel

from pipeline.core.errors import InputError
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.logs.intake import LogFiles
from pipeline.logs.merging.checks import SuspectExport
from pipeline.logs.merging.export import RenamedColumns
from pipeline.logs.merging.memory import Renames
from pipeline.logs.sources.connector import Extract
from pipeline.services.refresh import add_each, learnt_from, read_export, require_run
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


class PullOptions(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    recount: bool = False
    """Look for late rows in all of a large table, as is otherwise done once a day."""
    force: bool = False
    """Accept rows that would be refused as suspect."""
    renames: Renames = Renames()
    """What the source now calls the project's columns and activities. The project remembers it."""


AS_SCHEDULED = PullOptions()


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


def pull(
    workspace: Workspace, project: Project, options: PullOptions = AS_SCHEDULED, progress: Progress = silent
) -> Pulled:
    """Add what the source has gained. A refused file keeps out no other, but leaves the source failing."""
    source = require_source(workspace, project)
    try:
        pulled = _pull(workspace, project, source, options, progress)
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
    settings, asked_at = SourceSettings.of(source), source.retrained_at
    every = length(settings.retrain_every)
    is_resting = asked_at and now() - asked_at < min(every or RETRAIN_PAUSE, RETRAIN_PAUSE)
    overwritten = run.log.change and not (asked_at and asked_at > run.log.created_at) and run.log.change["overwritten"]
    if overwritten and learnt_from(workspace, run, overwritten):
        reason = "The models have learnt from a column that the source overwrites."
    elif is_resting or run.log.finished_cases <= run.training.log.finished_cases:  # There is nothing to learn.
        return None
    elif every and now() - run.training.created_at >= every:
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
        workspace.source_store.update(source, error=failure.cause, remedy=failure.remedy, due_at=retry_at)
    else:
        workspace.source_store.update(source, error=None, pulled_at=now())
    announce_state(workspace, project)


def _pull(workspace: Workspace, project: Project, source: Source, options: PullOptions, progress: Progress) -> Pulled:
    progress("Reading the source", 0)
    settings, pulled, store = SourceSettings.of(source), Pulled(require_run(workspace, project)), workspace.source_store
    origin, position = pulled.run.log.origin, store.position(source, pulled.run.log)
    connector = connector_for(address_of(workspace, source), settings, pulled.run, recount=options.recount)
    batches = connector.batches(position)
    while batch := in_time(lambda: next(batches, None), settings):
        before = pulled.run.log_id
        for extract in _add(workspace, project, batch, options, pulled, within(progress, 0.2, 1)):
            position |= extract.mark
        if pulled.run.log.origin != origin:
            raise InputError("The project was given another log meanwhile. Pull again.")
        # After the run, so that a crash in between reads these rows again.
        store.save_position(source, pulled.run.log, position)
        if pulled.run.log_id != before:
            pulled.is_news = True
            store.update(source, news_at=now())
    return pulled


def _add(
    workspace: Workspace,
    project: Project,
    batch: list[Extract],
    options: PullOptions,
    pulled: Pulled,
    progress: Progress,
) -> list[Extract]:
    """Return the extracts that are now in the project."""
    read = partial(read_export, workspace, project, renames=options.renames)
    exports, refusals = {}, {}
    for extract, share in shares([one for one in batch if one.content is not None], within(progress, 0, 0.3)):
        try:
            exports[extract.name] = read(LogFiles(extract.content), progress=share)
        except InputError as error:
            refusals[extract.name] = error
    if exports:
        scored, rejected = add_each(workspace, project, exports, progress=within(progress, 0.3, 1), force=options.force)
        refusals |= rejected
        if scored:
            pulled.run, pulled.warnings = scored.run, pulled.warnings + scored.warnings
    pulled.rows += sum(export.report.rows for name, export in exports.items() if export.report and name not in refusals)
    pulled.refusals += [_for_a_pull(error).about(name) for name, error in refusals.items()]
    pulled.warnings = list(dict.fromkeys([*pulled.warnings, *(extract.note for extract in batch if extract.note)]))
    return [extract for extract in batch if extract.name not in refusals]


def _for_a_pull(error: InputError) -> InputError:
    """Most remedies name options for reading a file, which a pull does not take."""
    if isinstance(error, RenamedColumns | SuspectExport):
        return error
    return InputError(error.cause, "Correct the source." if error.remedy else "")
