"""Whether the database, the queue and the storage could take work now."""

import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import sqlalchemy as sa

from pipeline.workspace.faults import StorageFault
from pipeline.workspace.records import Run
from pipeline.workspace.workspace import Workspace

if TYPE_CHECKING:
    from huey import Huey

TIMEOUT_SECONDS = 5
MIN_FREE_BYTES = 50 * 10**6
"""With less, a disk counts as full: the next run would not fit."""


class Probe(threading.Thread):
    """One check, in a thread of its own, so that a silent server holds up nobody for long."""

    def __init__(self, check: Callable[[], object]) -> None:
        super().__init__(daemon=True)
        self._check, self._passed, self._deadline = check, False, time.monotonic() + TIMEOUT_SECONDS
        self.start()

    def run(self) -> None:
        self._passed = answers(self._check)

    def passes(self) -> bool:
        self.join(max(0, self._deadline - time.monotonic()))
        return self._passed


class Health:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._probes: dict[str, Probe] = {}
        self._lock = threading.Lock()

    def down(self) -> list[str]:
        """Name those that fail. A check that still hangs is not started again, and fails at once."""
        checks = {"database": self._trained_projects, "queue": self._check_queue, "storage": self._check_storage}
        with self._lock:
            hanging = {name: probe for name, probe in self._probes.items() if probe.is_alive()}
            self._probes = probes = {name: hanging.get(name) or Probe(check) for name, check in checks.items()}
        return [name for name, probe in probes.items() if not probe.passes()]

    def _check_queue(self) -> None:
        self._queue.storage.put_data("probe", b"")  # A full Redis still answers reads.

    def _check_storage(self) -> None:
        self._workspace.storage.require_place(self._trained_projects() if answers(self._trained_projects) else [])
        if self._workspace.storage.free_bytes() < MIN_FREE_BYTES:
            raise StorageFault("The disk is full.")

    def _trained_projects(self) -> list[str]:
        with self._workspace.database.read() as session:
            return list(session.scalars(sa.select(Run.project_id).distinct()))

    @cached_property
    def _queue(self) -> "Huey":
        return self._workspace.open_queue("probe")


def answers(check: Callable[[], object]) -> bool:
    try:
        check()
    except Exception:  # Wrong credentials count too: no work can be done until they are put right.
        return False
    return True
