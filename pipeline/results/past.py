"""The cases that finished last."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog

MAX_EVENTS = 100_000


def latest_finished(history: EventLog, most_events: int = MAX_EVENTS) -> Array:
    """Return the ascending positions of the cases that finished last, as many as fit and at least one."""
    finished = np.flatnonzero(history.finished)
    latest = finished[np.argsort(-history.case_ends[finished], kind="stable")]
    fitting = np.searchsorted(np.cumsum(np.diff(history.bounds)[latest]), most_events, side="right")
    return np.sort(latest[: max(1, fitting)])


def count_cases(log: EventLog, rows: Array) -> int:
    return len(np.unique(log.case_of[rows]))
