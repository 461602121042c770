"""What the forms know about a log: a preview of its start, and jobs that read all of it. Both are cached."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from dashboard.frame.context import AppContext, PageContext, cache_key
from dashboard.frame.messages import worded
from dashboard.pages.setup.draft import Draft
from pipeline.analysis.log_profile import LogProfile
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.logs.options import Question, ReadOptions
from pipeline.logs.preview import preview
from pipeline.services.jobs import JobStatus, State

SHOWN_EVENTS = 7
EXCLUSIONS = ("ignore", "exclude_cases", "exclude_where", "started_from", "started_until")


@dataclass(frozen=True)
class FilePreview:
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    roles: dict[str, str] = field(default_factory=dict)
    source: dict[str, str] = field(default_factory=dict)
    sheets: list[str] = field(default_factory=list)
    options: ReadOptions = field(default_factory=ReadOptions)
    """With the shape and what belongs to it, as given or guessed."""
    choices: dict[str, list[str]] = field(default_factory=dict)
    """The file's object types, fields and date columns, by the option that takes them."""
    events: pd.DataFrame | None = None
    """The first few as they are understood: case, activity, start and end."""
    profile: LogProfile | None = None
    problem: str = ""
    option: str = ""
    """The one that the problem is about."""
    question: dict[str, object] | None = None
    """As in the result of a job that reads."""


def preview_file(app: AppContext, draft: Draft) -> FilePreview:
    """Look at the start of the draft's file, with nothing left out."""
    uploads = draft.uploads(app)
    options = draft.reading.model_validate(draft.reading.model_dump(exclude=set(EXCLUSIONS)))
    if known := app.cache.get(key := cache_key("preview", draft.files, options)):
        return known
    paths = {role: app.workspace.uploads.path(upload) for role, upload in uploads.items()}
    try:
        seen = preview(paths["log"], options, case_table=paths.get("case_table"))
    except InputError as error:
        problem = worded(error).replace(uploads["log"].file_name, uploads["log"].name)
        return FilePreview(problem=problem, option=error.option)
    log, asked = seen.reading and seen.reading.log, seen.problem if isinstance(seen.problem, Question) else None
    result = FilePreview(
        seen.rows,
        seen.roles,
        seen.source,
        seen.sheets,
        seen.options,
        {"object_type": seen.object_types, "status_field": seen.fields, "milestones": seen.dates},
        events=_first_events(log, seen.rows[seen.roles["case"]]) if log else None,
        profile=LogProfile.of(log) if log else None,
        problem=worded(seen.problem) if seen.problem else "",
        question=asked.as_dict() if asked else None,
    )
    app.cache.set(key, result)
    return result


def read_whole(app: AppContext, draft: Draft) -> JobStatus:
    """Return the job that reads the draft's files as it now stands, and stop the one for what it was before."""
    uploads, options, newest = draft.uploads(app), draft.intake(), cache_key("newest", draft.files["log"])

    def submit() -> JobStatus:
        if outdated := _remembered(app, newest):
            app.jobs.cancel(outdated.id)
        job = app.jobs.read(options=options, **uploads)
        app.cache.set(newest, job.id)
        return job

    return once(app, cache_key("read_whole", draft.files, options), submit)


def profile_stored(context: PageContext) -> JobStatus:
    return once(context.app, cache_key("profile", context.run.log_id), lambda: context.app.jobs.outline(context.run))


def once(app: AppContext, key: str, submit: Callable[[], JobStatus]) -> JobStatus:
    job = _remembered(app, key)
    if job is None or job.state is State.CANCELLED:
        app.cache.set(key, (job := submit()).id)
    elif job.state is State.FAILED:
        app.cache.delete(key)  # It is shown once, and a reload tries again.
    return job


def _remembered(app: AppContext, key: str) -> JobStatus | None:
    with suppress(InputError):  # The job has been forgotten.
        return app.jobs.status(job_id) if (job_id := app.cache.get(key)) else None
    return None


def _first_events(log: EventLog, shown_ids: pd.Series) -> pd.DataFrame:
    events = log.events.assign(case=log.cases["id"].to_numpy()[log.case_of])
    # The log is sorted by id, but the user compares these with the file's first rows.
    shown = shown_ids.drop_duplicates().rename("case").to_frame().merge(events, on="case")
    return (shown if len(shown) else events).head(SHOWN_EVENTS).astype({"activity": str})
