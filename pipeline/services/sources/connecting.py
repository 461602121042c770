"""Giving a project a source, and opening it."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from pipeline.core.durations import parse_duration
from pipeline.core.errors import InputError, NotFound
from pipeline.logs.columns.split_times import JOINT
from pipeline.logs.intake import LogFiles
from pipeline.logs.sources.connector import Connector
from pipeline.logs.sources.database import Query, parse_url
from pipeline.logs.sources.folder import Folder
from pipeline.services.refresh import read_export, require_run
from pipeline.services.sources.settings import SourceSettings, length
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.database import now
from pipeline.workspace.source_store import Source

Result = TypeVar("Result")

GRACE_SECONDS = 2
"""So that a database that can stop its own statement does so first."""


def connect(workspace: Workspace, project: Project, address: str | None, settings: SourceSettings) -> Source:
    """Store a source once it has proved readable. Without an address, the stored one stays."""
    store, old = workspace.source_store, workspace.source_store.find(project)
    given = (address or "").strip()
    address = given or address_of(workspace, require_source(workspace, project))
    connector = connector_for(address, settings, require_run(workspace, project))
    same_rows = old and (old.settings["query"], old.settings["watch"]) == (settings.query, [*settings.watch])
    # Nothing is tried for a change of schedule, which must work while the source is down.
    if (given or not same_rows) and (rows := in_time(connector.sample, settings)) is not None:
        read_export(workspace, project, LogFiles(rows))
    values = {
        "kind": connector.kind,
        "shown": connector.shown,
        "secrets": workspace.cipher.encrypt({"address": connector.address}),
        "settings": settings.model_dump(mode="json"),
        "due_at": now() if length(settings.every) else None,
    }
    if old and same_rows and old.shown == connector.shown:  # Such as with a new password.
        store.update(old, **values)
    else:
        store.replace(project, Source(project_id=project.id, **values))
    return require_source(workspace, project)


def require_source(workspace: Workspace, project: Project) -> Source:
    if source := workspace.source_store.find(project):
        return source
    raise NotFound(f"The project {project.name!r} has no source. Connect one first.")


def address_of(workspace: Workspace, source: Source) -> str:
    return workspace.cipher.decrypt(source.secrets)["address"]


def is_database(address: str) -> bool:
    return "://" in address and not address.strip().startswith(("s3://", "file://"))


def connector_for(address: str, settings: SourceSettings, run: Run, *, recount: bool = False) -> Connector:
    if re.match(r"(https?|s?ftp)://|\w{2,}:(?!//)", address) or "\0" in address:
        cause = "A source is a database (such as postgresql://user:password@host/name), a folder or s3://bucket/prefix."
        raise InputError(cause, option="url")
    if not is_database(address):
        if settings.query.strip() or settings.watch:
            raise InputError("A folder is read file by file.", "Leave out {query} and {watch}.", option="query")
        return Folder(address)
    if not settings.query.strip():
        raise InputError("A database needs a query, or the name of a table.", "Give it with {query}.", option="query")
    reading = TrainingSettings.of(run.training).intake.reading
    times = reading.milestones or (reading.timestamp, reading.start, reading.interval_end, reading.created)
    watched = settings.watch or [*dict.fromkeys(name.partition(JOINT)[0] for name in times if name)]
    # A change says nothing of the fields that it leaves alone, and an interval nothing of whether it is the last.
    whole_cases = reading.case if reading.shape in ("changes", "intervals") else None
    seconds = parse_duration(settings.time_limit).total_seconds()
    return Query(parse_url(address), settings.query, watched, run.clock, seconds, whole_cases, recount)


def in_time(read: Callable[[], Result], settings: SourceSettings) -> Result:
    """Read within the time limit, even from a server or a disk that has fallen silent."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(read())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # An executor's thread would keep the process from ending.
    try:
        return outcome.result(parse_duration(settings.time_limit).total_seconds() + GRACE_SECONDS)
    except TimeoutError:
        cause = f"The source was not read within {settings.time_limit}."
        raise InputError(cause, "Index its watched columns, or raise {time_limit}.", option="time_limit") from None
