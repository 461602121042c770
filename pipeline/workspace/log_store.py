"""Versions of a project's log, which share the folders of the cases that did not change."""

from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from pipeline.core.arrays import Array, among, to_times
from pipeline.core.event_log import EventLog
from pipeline.logs.merging.overlay import overlay
from pipeline.logs.sampling import Sample, is_drawn, sample_share, without_unused_values
from pipeline.workspace.database import Database, new_id
from pipeline.workspace.faults import is_outage
from pipeline.workspace.records import LogVersion, changing
from pipeline.workspace.source_store import inherit_position
from pipeline.workspace.storage import Storage

MAX_FOLDERS = 32
"""Each slows the search for a case, so those of the updates are then joined. The partitions stay as they are."""
MAX_JOINED_EVENTS = 2_000_000
MAX_NAMED_CASES = 20_000
"""More are quicker to pick from their whole folder than to ask for by id."""
PARTITION_FILE = "partition"
"""Marks a folder with a random part of the first file's finished cases."""
LEFT_OUT_FILE, NOBODY = "left_out.npy", np.zeros(0, np.uint64)


class LogStore:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def add(
        self,
        project_id: str,
        current: EventLog,
        archived: EventLog | Iterable[EventLog],
        clock: pd.Timestamp,
        *,
        report: dict[str, Any],
        endings: dict[str, Any],
        base: LogVersion | None = None,
        left_out: Array = NOBODY,
        memory: dict[str, Any] | None = None,
        change: dict[str, Any] | None = None,
    ) -> LogVersion:
        """Store a version whose archive is that of `base` with the `archived` cases laid over it.

        Without a base, they may come in partitions, which are stored one at a time. A failure leaves no folder.
        """
        parts = [archived] if isinstance(archived, EventLog) else archived
        folders, inherited, finished = [], base.archive if base else [], 0
        try:
            folders.append(self._put(project_id, current, left_out))
            if base:
                finished = self._count_finished(base, current, laid := overlay(list(parts)))
                folders += self._extend_archive(base, laid)
            for part in () if base else (part for part in parts if len(part.cases)):
                folders.append(self._put(project_id, part, is_partition=True))
                finished += int(part.finished.sum())
            version = LogVersion(
                project_id=project_id,
                origin=base.origin if base else new_id(),
                clock=clock,
                latest_event=max(clock, current.latest_time) if len(current.cases) else clock,
                current=folders[0],
                archive=folders[1:],
                report=report,
                endings=endings,
                memory=memory,
                change=change,
                running_cases=len(current.running_at(clock)),
                finished_cases=finished,
            )
        except BaseException as error:
            for folder in () if is_outage(error) else set(folders).difference(inherited):
                self._storage.remove(project_id, folder)
            raise
        with changing(self._database, project_id) as session:
            session.add(version)
            inherit_position(session, version, base)
        return version

    def current(self, version: LogVersion) -> EventLog:
        """Read the cases that had not ended by the clock."""
        return self._load(version, version.current)

    def cases(self, version: LogVersion, case_ids: Collection[str]) -> EventLog:
        """Read those of the named cases that the log holds, running or not."""
        return overlay([self.archived(version, case_ids), self._load(version, version.current, case_ids)])

    def spans(self, version: LogVersion) -> Iterator[pd.DataFrame]:
        """Yield the id, start and end of the cases of `partitions`, without reading their events."""
        return (listed for _, listed in self._lists(version))

    def partitions(self, version: LogVersion, ended_since: pd.Timestamp | None = None) -> Iterator[EventLog]:
        """Yield every case once, or with `ended_since` the current ones and those that ended at that time or later.

        The current cases come first. Those set aside unfinished never come: how they went on is unknown.
        """
        for folder, listed in self._lists(version):
            if ended_since is not None and folder != version.current:
                listed = listed[listed["end"] >= ended_since]
            if len(listed):
                yield self._load_listed(version, folder, listed)

    def whole(self, version: LogVersion) -> EventLog:
        """Read all of `partitions` as one log, however large it is."""
        return self._joined(version, list(self._lists(version)))

    def sample(self, version: LogVersion) -> Sample:
        """Read as many random cases as learning can use, running and finished alike."""
        footers = [self._footer(version, folder) for folder in (version.current, *version.archive)]
        attributes = sum(name.startswith("@") for name in footers[0].schema.names)
        share = sample_share(sum(footer.num_rows for footer in footers), attributes, version.finished_cases)
        drawn = [(folder, listed[is_drawn(listed["id"], share)]) for folder, listed in self._lists(version)]
        return Sample(self._joined(version, drawn), share)

    def finished_since(self, version: LogVersion, since: pd.Timestamp, most_cases: int = 100_000) -> Sample:
        """Read the cases that ended from then up to the clock, or a sample of about so many."""

        def recent() -> Iterator[tuple[str, pd.DataFrame]]:
            return ((name, one[one["end"].between(since, version.clock)]) for name, one in self._lists(version))

        share = min(1.0, most_cases / max(1, sum(len(listed) for _, listed in recent())))
        drawn = [(folder, listed[is_drawn(listed["id"], share)]) for folder, listed in recent()]
        return Sample(self._joined(version, drawn), share)

    def archived(self, version: LogVersion, case_ids: Collection[str]) -> EventLog:
        """Read the archive's copies of the named cases."""
        folders = self._archived_ends(version, case_ids).groupby("folder")["id"]
        copies = [self._load(version, str(folder), ids.tolist()) for folder, ids in folders]
        return overlay(copies or [self._load(version, version.current, [])])

    def between(self, version: LogVersion, since: int, until: int, most: int | None = None) -> EventLog:
        """Read the cases that were open at some time between two instants, or a sample of at most so many."""
        first, last = to_times(np.array([since, until]))
        wanted, current = [("end", ">=", first), ("start", "<=", last)], self.current(version)
        partitions, found = self._partition_count(version), []
        for folder in version.archive[:partitions]:  # Each is a random sample, so the first few may do.
            found.append(self._list(version, folder, wanted)["id"])
            if most and sum(map(len, found)) >= most:
                break
        started = current.cases["id"][current.cases["start"] <= last]
        updated = [self._list(version, folder, wanted)["id"] for folder in version.archive[partitions:]]
        ids = pd.concat([started, *found, *updated]).drop_duplicates()
        ids = ids[is_drawn(ids, len(found) / partitions)] if partitions else ids
        ids = ids.sample(most, random_state=0) if most and most < len(ids) else ids
        return overlay([self.archived(version, ids), current.where(among(current.cases["id"], ids))])

    def left_out(self, version: LogVersion) -> Array:
        """Read the digests of the cases that the project's exclusions have dropped."""
        file = self._storage.local(version.project_id, version.current) / LEFT_OUT_FILE
        return np.load(file) if file.exists() else NOBODY

    def _count_finished(self, base: LogVersion, current: EventLog, archived: EventLog) -> int:
        """Count the archive's finished cases, less those that run again, by looking only at the cases that move."""
        was_current, is_current = self._list(base, base.current)["id"], current.cases["id"]
        left, entered = (
            set(ids[~among(ids, others)]) for ids, others in ((was_current, is_current), (is_current, was_current))
        )
        laid = archived.cases[~among(archived.cases["id"], is_current)]
        ends = self._archived_ends(base, {*left, *entered, *laid["id"]})
        before = set(ends["id"][ends["end"].notna()])
        after = before.difference(entered, laid["id"]).union(laid["id"][laid["end"].notna()])
        return base.finished_cases - len(before - left) + len(after)

    def _extend_archive(self, base: LogVersion, archived: EventLog) -> list[str]:
        folders = base.archive
        if not len(archived.cases):
            return folders
        updates = folders[self._partition_count(base) :] if len(folders) >= MAX_FOLDERS else []
        events = np.cumsum([self._footer(base, folder).num_rows for folder in reversed(updates)])
        if (small := int((events <= MAX_JOINED_EVENTS).sum())) >= MAX_FOLDERS - 1:
            archived = overlay([*(self._load(base, folder) for folder in folders[-small:]), archived])
            folders = folders[:-small]
        return [*folders, self._put(base.project_id, archived)]

    def _partition_count(self, version: LogVersion) -> int:
        """Count the archive's first folders, which share no case."""
        further = (PARTITION_FILE in self._storage.files(version.project_id, name) for name in version.archive[1:])
        return len(version.archive[:1]) + sum(takewhile(bool, further))

    def _lists(self, version: LogVersion) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each folder, the newest first, with the cases whose copy in it counts, by their position in it."""
        yield version.current, (listed := self._list(version, version.current))
        later, partitions = listed["id"], self._partition_count(version)
        for position, folder in reversed(list(enumerate(version.archive))):
            listed = self._list(version, folder)
            yield folder, listed[listed["end"].notna() & ~among(listed["id"], later)]
            if position >= partitions:
                later = pd.concat([later, listed["id"]])

    def _joined(self, version: LogVersion, lists: list[tuple[str, pd.DataFrame]]) -> EventLog:
        """The current cases go last, as theirs is the version's schema."""
        wanted = [(folder, listed) for folder, listed in lists if len(listed) or folder == version.current]
        return overlay([self._load_listed(version, folder, listed) for folder, listed in reversed(wanted)])

    def _load_listed(self, version: LogVersion, folder: str, listed: pd.DataFrame) -> EventLog:
        if len(listed) <= MAX_NAMED_CASES and len(listed) < self._footer(version, folder, "cases").num_rows / 2:
            return self._load(version, folder, listed["id"].tolist())
        log = self._load(version, folder)
        return log if len(listed) == len(log.cases) else without_unused_values(log.select(listed.index.to_numpy()))

    def _footer(self, version: LogVersion, folder: str, table: str = "events") -> pq.FileMetaData:
        with self._storage.open(version.project_id, folder, f"{table}.parquet") as file:
            return pq.read_metadata(file)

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
            return pd.read_parquet(file, columns=["id", "start", "end"], filters=filters)

    def _load(self, version: LogVersion, folder: str, case_ids: Collection[str] | None = None) -> EventLog:
        return EventLog.load(self._storage.local(version.project_id, folder), case_ids)

    def _put(self, project_id: str, log: EventLog, left_out: Array = NOBODY, *, is_partition: bool = False) -> str:
        with TemporaryDirectory() as scratch:
            log.save(Path(scratch))
            if len(left_out):
                np.save(Path(scratch, LEFT_OUT_FILE), left_out)
            if is_partition:
                Path(scratch, PARTITION_FILE).touch()
            return self._storage.put(project_id, Path(scratch))
