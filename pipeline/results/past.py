"""The latest finished cases, kept beside a model so that pages can ask about the past without loading the log."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog

MAX_EVENTS = 100_000


def latest_finished(history: EventLog, most_events: int) -> Array:
    """Return the ascending positions of the cases that finished last, as many as fit and at least one."""
    finished = np.flatnonzero(history.finished)
    latest = finished[np.argsort(-history.case_ends[finished], kind="stable")]
    fitting = np.searchsorted(np.cumsum(np.diff(history.bounds)[latest]), most_events, side="right")
    return np.sort(latest[: max(1, fitting)])


def write_past(history: EventLog, model_folder: Path) -> None:
    history.select(latest_finished(history, MAX_EVENTS)).save(model_folder / "past")


@lru_cache(maxsize=4)
def read_past(model_folder: Path) -> EventLog:
    return EventLog.load(model_folder / "past")


def count_cases(log: EventLog, rows: Array) -> int:
    return len(np.unique(log.case_of[rows]))
