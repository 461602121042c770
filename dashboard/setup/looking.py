"""What the forms know about a log: a glance at its start, and jobs that read all of it. Both are cached."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from dashboard.setup.draft import Draft
from dashboard.site import Scene, Site, cache_key
from pipeline.errors import InputError
from pipeline.jobs import JobStatus, State
from pipeline.logs.event_log import EventLog
from pipeline.logs.options import Question
from pipeline.logs.preview import preview
from pipeline.logs.workbook import sheet_names
from pipeline.outline import Outline

SHOWN_EVENTS = 7
LEAVING_OUT = ("ignore", "exclude_cases", "exclude_where", "started_from", "started_until")


@dataclass(frozen=True)
class Glance:
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    roles: dict[str, str] = field(default_factory=dict)
    source: dict[str, str] = field(default_factory=dict)
    sheets: list[str] = field(default_factory=list)
    events: pd.DataFrame | None = None
    """The first few as they are understood: case, activity, start and end."""
    outline: Outline | None = None
    problem: str = ""
    question: dict[str, object] | None = None
    """As in the result of a job that reads."""


def glance(site: Site, draft: Draft) -> Glance:
    """Look at the start of the draft's file, with nothing left out."""
    uploads = draft.uploads(site)
    options = draft.reading.model_validate(draft.reading.model_dump(exclude=set(LEAVING_OUT)))
    if known := site.cache.get(key := cache_key("glance", draft.files, options)):
        return known
    paths = {role: site.workspace.uploads.path(upload) for role, upload in uploads.items()}
    try:
        seen = preview(paths["log"], options, case_table=paths.get("case_table"))
    except InputError as error:
        return Glance(problem=str(error).replace(uploads["log"].file_name, uploads["log"].name))
    log, asked = seen.reading and seen.reading.log, seen.problem if isinstance(seen.problem, Question) else None
    result = Glance(
        seen.rows,
        seen.roles,
        seen.source,
        sheet_names(paths["log"]) if "sheet" in seen.source else [],
        events=_first_events(log, seen.rows[seen.roles["case"]]) if log else None,
        outline=Outline.of(log) if log else None,
        problem=str(seen.problem or ""),
        question=asked.as_dict() if asked else None,
    )
    site.cache.set(key, result)
    return result


def read_whole(site: Site, draft: Draft) -> JobStatus:
    """Return the job that reads the draft's files as it now stands, and stop the one for what it was before."""
    uploads, options, newest = draft.uploads(site), draft.intake(), cache_key("newest", draft.files["log"])

    def submit() -> JobStatus:
        if outdated := _remembered(site, newest):
            site.jobs.cancel(outdated.id)
        job = site.jobs.read(options=options, **uploads)
        site.cache.set(newest, job.id)
        return job

    return _once(site, cache_key("read", draft.files, options), submit)


def outline_stored(scene: Scene) -> JobStatus:
    return _once(scene.site, cache_key("outline", scene.run.log_id), lambda: scene.site.jobs.outline(scene.run))


def _once(site: Site, key: str, submit: Callable[[], JobStatus]) -> JobStatus:
    job = _remembered(site, key)
    if job is None or job.state is State.CANCELLED:
        site.cache.set(key, (job := submit()).id)
    elif job.state is State.FAILED:
        site.cache.delete(key)  # It is shown once, and a reload tries again.
    return job


def _remembered(site: Site, key: str) -> JobStatus | None:
    with suppress(InputError):  # The job has been forgotten.
        return site.jobs.status(job_id) if (job_id := site.cache.get(key)) else None
    return None


def _first_events(log: EventLog, shown_ids: pd.Series) -> pd.DataFrame:
    events = log.events.assign(case=log.cases["id"].to_numpy()[log.case_of])
    # The log is sorted by id, but the user compares these with the file's first rows.
    shown = shown_ids.drop_duplicates().rename("case").to_frame().merge(events, on="case")
    return (shown if len(shown) else events).head(SHOWN_EVENTS).astype({"activity": str})
