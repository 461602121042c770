"""Random samples of a log's cases, drawn by a hash of their ids.

A case is in the sample whatever its length, age or state, so open cases are censored as in the whole log. It is the
same sample however the log is partitioned, and in every process.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.logs.merging.memory import digests

MAX_EVENTS, MAX_CELLS = 2_000_000, 100_000_000
"""About so many are loaded to learn from, which is more than the examples can use."""
MIN_FINISHED = 2_000
"""Where few cases have finished, the sample grows until it holds about so many of them."""


@dataclass(frozen=True, eq=False)
class Sample:
    log: EventLog
    share: float
    """Each case's chance of being in it: 1 for a whole log."""


def sample_share(events: int, attributes: int, finished: int | None = None) -> float:
    fitting = min(MAX_EVENTS, MAX_CELLS / max(attributes, 1)) / max(events, 1)
    return min(1.0, max(fitting, 0 if finished is None else MIN_FINISHED / max(finished, 1)))


def lots(case_ids: Collection[str]) -> Array:
    """Return a number from 0 up to 1 for each id, evenly spread."""
    return (digests(case_ids) >> np.uint64(11)) / 2**53


def is_drawn(case_ids: Collection[str], share: float) -> Array:
    return lots(case_ids) < share if share < 1 else np.ones(len(case_ids), bool)


def without_unused_values(log: EventLog) -> EventLog:
    """A part of a large log would otherwise carry, and store, all of its ids."""
    columns = log.attributes.select_dtypes("category").items()
    return replace(log, attributes=log.attributes.assign(**{n: v.cat.remove_unused_categories() for n, v in columns}))
