"""A log in parts that share no case, so that only one need be in memory."""

import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import NamedTuple, Self

import pandas as pd

from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog, Schema
from pipeline.logs.merging.overlay import overlay
from pipeline.logs.sampling import Sample, is_drawn, sample_share, without_unused_values

TABLES = ("events", "attributes", "cases")


class Scratch:
    """A temporary folder, which goes with the last reference to it, or at the latest with the process."""

    def __init__(self) -> None:
        with needing_space():
            self.path = Path(mkdtemp(prefix="casecast-"))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@contextmanager
def needing_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"A large log is read in parts, which cannot be written to {gettempdir()}: {error.strerror or error}. "
            "Make room there for as much as the unpacked file, or name another folder in TMPDIR."
        ) from None


class _Outline(NamedTuple):
    events: int
    attributes: int
    activities: set[str]
    first: pd.Timestamp
    last: pd.Timestamp


class Partitions:
    """Logs by their number, none of them empty. Those of a small file stay in memory."""

    def __init__(self, scratch: Scratch | None = None) -> None:
        self.schema: Schema | None = None
        """Of all of them, once it is known."""
        self._scratch, self._is_bare = scratch, False
        self._logs: dict[int, EventLog] = {}
        self._outlines: dict[int, _Outline] = {}

    @property
    def numbers(self) -> list[int]:
        return sorted(self._outlines)

    def __iter__(self) -> Iterator[EventLog]:
        return (self[number] for number in self.numbers)

    def __getitem__(self, number: int) -> EventLog:
        assert self.schema
        if not self._scratch:
            log = self._logs[number]
            return log if log.schema == self.schema else replace(log, schema=self.schema)
        events = self._read(number, "events")
        is_bare = self._is_bare or not self._outlines[number].attributes
        attributes = events.iloc[:, :0] if is_bare else self._read(number, "attributes")
        return EventLog(events, attributes, self._read(number, "cases"), self.schema)

    def __setitem__(self, number: int, log: EventLog | None) -> None:
        self._outlines.pop(number, None)
        if log is None or not len(log.cases):
            return
        activities, first = set(log.events["activity"].cat.categories), log.cases["start"].min()
        self._outlines[number] = _Outline(len(log.events), log.attributes.shape[1], activities, first, log.latest_time)
        if not self._scratch:
            self._logs[number] = log
            return
        with needing_space():
            for table in TABLES:
                getattr(log, table).to_feather(self._scratch.path / f"{table}-{number}", compression="lz4")

    def spans(self) -> Iterator[pd.DataFrame]:
        """Yield the cases of each, without reading their events."""
        return (self._read(number, "cases") if self._scratch else self._logs[number].cases for number in self.numbers)

    def period(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        return min(one.first for one in self._outlines.values()), max(one.last for one in self._outlines.values())

    def activities(self) -> tuple[str, ...]:
        return tuple(sorted(set().union(*(one.activities for one in self._outlines.values()))))

    def without_attributes(self) -> Self:
        """Return the same partitions for work that needs no attributes, which are then not read from disk."""
        bare = copy(self)
        bare._is_bare = True
        return bare

    def sample(self, finished: int | None = None) -> Sample:
        outlines = self._outlines.values()
        attributes = 0 if self._is_bare else max(one.attributes for one in outlines)
        if (share := sample_share(sum(one.events for one in outlines), attributes, finished)) == 1:
            return Sample(overlay(list(self)), 1.0)
        drawn = zip(self.numbers, (is_drawn(cases["id"], share) for cases in self.spans()), strict=True)
        parts = [without_unused_values(self[number].where(cases)) for number, cases in drawn if cases.any()]
        return Sample(overlay(parts or [self[self.numbers[0]]]), share)

    @contextmanager
    def removed_on_failure(self) -> Iterator[None]:
        """An error's traceback would keep the files for as long as anyone keeps the error."""
        try:
            yield
        except BaseException:
            if self._scratch:
                self._scratch.remove()
            raise

    def _read(self, number: int, table: str) -> pd.DataFrame:
        assert self._scratch
        return pd.read_feather(self._scratch.path / f"{table}-{number}")
