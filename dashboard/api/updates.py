"""Adding events to a project, seeing first what that would change, and undoing it."""

import io
import json
from typing import Annotated, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, model_validator

from dashboard.api.jobs import Job, named_uploads
from dashboard.api.operation import Answer, Given, operation
from dashboard.api.projects import Run
from dashboard.frame import actions
from dashboard.frame.context import AppContext, PageContext
from pipeline.core.errors import InputError
from pipeline.logs.limits import check_columns
from pipeline.logs.merging.change import Change
from pipeline.logs.merging.memory import Renames
from pipeline.services.jobs.adding import Adding
from pipeline.workspace.uploads import Upload

MAX_EVENTS = 100_000

Cell = str | StrictBool | StrictInt | StrictFloat | None


class Events(Given, frozen=True):
    events: Annotated[list[dict[str, Cell]], Field(max_length=MAX_EVENTS)] | None = None
    """Rows with the columns of the project's log."""
    log: str | None = None
    """Or an upload's id: new events, or a newer export."""
    running: str | None = None
    """An upload of all the running cases. Any other cases in `events` or `log` are then finished."""
    case_table: str | None = None
    map_column: dict[str, str] = Field(default={})
    """The project's name for each column that the file has renamed. It is remembered."""
    map_activity: dict[str, str] = Field(default={})
    """The same for activities."""
    sheet: str | None = None
    """The workbook's sheet, if that has been renamed. It is remembered."""
    time_format: str | None = None
    """If this file writes its dates in another order, such as %m/%d/%Y."""
    force: StrictBool = False
    """Accept an export that would be refused as suspect."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.events is not None) + bool(self.log) not in (1, not self.running):
            raise ValueError("give either `events` or `log`")
        return self

    @property
    def adding(self) -> Adding:
        renames = Renames(columns=self.map_column, activities=self.map_activity, sheet=self.sheet)
        return Adding.of(renames, self.time_format, force=self.force)


class AddingJob(Job):
    upload: str
    """This request's events, as they would be named in `result.refused`."""


class Undoing(Given, frozen=True):
    run: int | None = None
    """Undo only if the latest run has this number, which makes the request safe to repeat."""
    force: StrictBool = False
    """Also take back a change of the KPIs or settings that came after the update."""


class Undone(Answer):
    undone_runs: list[int]
    """The update's run, after those of any retraining that learnt from it."""
    change: Change | None
    """What the update had changed."""
    run: Run
    """The latest run now."""


@operation("POST", "/projects/{project}/events", "editor", 202)
def add_events(app: AppContext, context: PageContext, body: Events) -> AddingJob:
    """Add events, and rescore the running cases.

    Rows that the project already holds count once, so a request is safe to repeat. Your requests that arrive while a
    job of yours waits join it, and get its id. A suspect export is refused, unless it is forced.
    """
    files = _files(app, context, body)
    job = Job.model_validate(actions.add_events(context, files, body.adding, is_feed=True))
    return AddingJob(**dict(job), upload=(files.get("log") or files["running"]).id)


@operation("POST", "/projects/{project}/previews", "editor", 202)
def preview_events(app: AppContext, context: PageContext, body: Events) -> Job:
    """Say what adding these events would change, and change nothing.

    The job's result has the `change`, the `suspicions` for which they would be refused, and the `warnings`.
    """
    return Job.model_validate(app.jobs.preview(context.project, adding=body.adding, **_files(app, context, body)))


@operation("POST", "/projects/{project}/undo", "editor")
def undo_update(context: PageContext, body: Undoing) -> Undone:
    """Take back the latest added events or pull, with their run and its alerts."""
    if body.run not in (None, context.run.number):
        raise InputError(f"The latest run is {context.run.number}, not {body.run}, so nothing was undone.")
    undone = actions.undo_update(context, context.run.id, force=body.force)
    return Undone(undone_runs=[run.number for run in undone.runs], change=undone.change, run=Run.of(undone.restored))


def _files(app: AppContext, context: PageContext, body: Events) -> dict[str, Upload]:
    if not app.workspace.latest_run(context.project) and not any(job.is_active for job in app.jobs.of(context.project)):
        raise InputError("Events are added to a trained project. Train it first.")
    files = named_uploads(app, log=body.log, running=body.running, case_table=body.case_table)
    if body.events is not None:
        check_columns(len(set().union(*body.events)))
        files["log"] = app.receive("events.json", io.BytesIO(json.dumps(body.events).encode()))
    return files


OPERATIONS = (add_events, preview_events, undo_update)
