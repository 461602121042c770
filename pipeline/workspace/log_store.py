"""Versions of a project's log, which share the folders of the cases that did not change."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, to_times
from pipeline.core.event_log import EventLog
from pipeline.logs.merging.overlay import overlay
from pipeline.workspace.database import Database, new_id
from pipeline.workspace.records import LogVersion, changing
from pipeline.workspace.source_store import inherit_position
from pipeline.workspace.storage import Storage

MAX_FOLDERS = 32
"""Each slows the search for a case, so those of the updates are then joined. The first, large one stays as it is."""
LEFT_OUT_FILE, NOBODY = "left_out.npy", np.zeros(0, np.uint64)


class LogStore:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def add(
        self,
        project_id: str,
        current: EventLog,
        archived: EventLog,
        clock: pd.Timestamp,
        *,
        report: dict[str, Any],
        endings: dict[str, Any],
        base: LogVersion | None = None,
        left_out: Array = NOBODY,
        memory: dict[str, Any] | None = None,
        change: dict[str, Any] | None = None,
    ) -> LogVersion:
        """Store a version whose archive is that of `base`, if any, with the `archived` cases laid over it."""
        version = LogVersion(
            project_id=project_id,
            origin=base.origin if base else new_id(),
            clock=clock,
            latest_event=max(clock, current.latest_time) if len(current.cases) else clock,
            current=self._put(project_id, current, left_out),
            archive=self._extend_archive(project_id, base, archived),
            report=report,
            endings=endings,
            memory=memory,
            change=change,
            running_cases=len(current.running_at(clock)),
            finished_cases=self._count_finished(base, current, archived),
        )
        with changing(self._database, project_id) as session:
            session.add(version)
            inherit_position(session, version, base)
        return version

    def current(self, version: LogVersion) -> EventLog:
        """Read the cases that had not ended by the clock."""
        return self._load(version, version.current)

    def whole(self, version: LogVersion) -> EventLog:
        """Read every case, except those set aside unfinished: how they went on is unknown."""
        current = self.current(version)
        archive = overlay([current.select(np.arange(0)), *(self._load(version, folder) for folder in version.archive)])
        if not archive.finished.all():
            archive = archive.where(archive.finished)
        return overlay([archive, current])

    def archived(self, version: LogVersion, case_ids: Collection[str]) -> EventLog:
        """Read the archive's copies of the named cases."""
        folders = self._archived_ends(version, case_ids).groupby("folder")["id"]
        copies = [self._load(version, str(folder), ids.tolist()) for folder, ids in folders]
        return overlay(copies or [self._load(version, version.current, [])])

    def between(self, version: LogVersion, since: int, until: int, most: int | None = None) -> EventLog:
        """Read the cases that were open at some time between two instants, or a sample of at most so many."""
        first, last = to_times(np.array([since, until]))
        wanted, current = [("end", ">=", first), ("start", "<=", last)], self.current(version)
        started = current.cases["id"][current.cases["start"] <= last]
        ids = pd.concat([started, *(self._list(version, folder, wanted)["id"] for folder in version.archive)])
        ids = ids.drop_duplicates()
        ids = ids.sample(most, random_state=0) if most and most < len(ids) else ids
        return overlay([self.archived(version, ids), current.where(current.cases["id"].isin(ids))])

    def left_out(self, version: LogVersion) -> Array:
        """Read the digests of the cases that the project's exclusions have dropped."""
        file = self._storage.local(version.project_id, version.current) / LEFT_OUT_FILE
        return np.load(file) if file.exists() else NOBODY

    def _count_finished(self, base: LogVersion | None, current: EventLog, archived: EventLog) -> int:
        """Count the archive's finished cases, less those that run again, by looking only at the cases that move."""
        if base is None:
            return int(archived.finished.sum())
        was_current = set(self._list(base, base.current)["id"])
        moving = {*was_current, *current.cases["id"], *archived.cases["id"]}
        ends = self._archived_ends(base, moving)
        before = set(ends["id"][ends["end"].notna()])
        after = before.difference(archived.cases["id"]).union(archived.cases["id"][archived.finished])
        return base.finished_cases - len(before - was_current) + len(after.difference(current.cases["id"]))

    def _extend_archive(self, project_id: str, base: LogVersion | None, archived: EventLog) -> list[str]:
        folders = base.archive if base else []
        if not len(archived.cases):
            return folders
        if base and len(folders) >= MAX_FOLDERS:
            archived = overlay([*(self._load(base, folder) for folder in folders[1:]), archived])
            folders = folders[:1]
        return [*folders, self._put(project_id, archived)]

    def _archived_ends(self, version: LogVersion, case_ids: Collection[str]) -> pd.DataFrame:
        """Return the id, end and folder of the archive's last copy of each named case."""
        wanted = [("id", "in", list(case_ids))]
        found = [
            self._list(version, folder, wanted).assign(folder=folder) for folder in version.archive if len(case_ids)
        ]
        return pd.concat(found or [pd.DataFrame(columns=["id", "end", "folder"])]).drop_duplicates("id", keep="last")

    def _list(self, version: LogVersion, folder: str, filters: list[Any] | None = None) -> pd.DataFrame:
        """Read a folder's list of cases, without fetching its events."""
        with self._storage.open(version.project_id, folder, "cases.parquet") as file:
            return pd.read_parquet(file, columns=["id", "end"], filters=filters)

    def _load(self, version: LogVersion, folder: str, case_ids: Collection[str] | None = None) -> EventLog:
        return EventLog.load(self._storage.local(version.project_id, folder), case_ids)

    def _put(self, project_id: str, log: EventLog, left_out: Array = NOBODY) -> str:
        with TemporaryDirectory() as scratch:
            log.save(Path(scratch))
            if len(left_out):
                np.save(Path(scratch, LEFT_OUT_FILE), left_out)
            return self._storage.put(project_id, Path(scratch))
