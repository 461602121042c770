"""What the checks are given, and what they find."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.logs.merging.memory import Renames

SAMPLE_CASES = 2_000
"""Enough to tell what is usual in a log."""
NEARLY_ALL = 0.9

Kind = Literal[
    "other_process",
    "renamed_columns",
    "renamed_activities",
    "respelt_ids",
    "moved_times",
    "future",
    "leap",
    "stray_past",
    "outdated",
]


class Suspicion(BaseModel, frozen=True):
    kind: Kind
    text: str
    suggested: Renames = Renames()


class SuspectExport(InputError):
    """The export can be read, but would probably spoil the log."""

    def __init__(self, suspicions: Sequence[Suspicion]) -> None:
        mappings = {"renamed_columns": "{map_column}", "renamed_activities": "{map_activity}"}
        offers = [mappings[one.kind] for one in suspicions if one.kind in mappings]
        remedy = f"Say what was renamed with {' and '.join(offers)}" if offers else "Correct the export"
        super().__init__(" ".join(one.text for one in suspicions), f"{remedy}, or accept it as it is with {{force}}.")
        self.suspicions = list(suspicions)


def suggested_by(suspicions: Sequence[Suspicion]) -> Renames:
    renames = Renames()
    for suspicion in suspicions:
        renames = renames.then(suspicion.suggested)
    return renames


@dataclass(frozen=True, eq=False)
class Known:
    """What a log holds besides the cases at hand. Finished cases are read only when a doubt calls for them."""

    latest: int
    """The instant up to which it has events."""
    activities: Collection[str]
    between: Callable[[int, int, int | None], EventLog]
    """Returns the cases that were open at some time between two instants, or at most so many of them."""
    bridges: Sequence[Array] = ()
    """The instants of the events that arrive together with the export."""
    continues: bool = True
    """Whether the export should go on where the log stops. One of running cases may be from any later day."""

    @cached_property
    def usual(self) -> EventLog:
        """A sample of the last year's cases."""
        return self.between(self.latest - 365 * DAY, self.latest, SAMPLE_CASES)


def instants(log: EventLog) -> Array:
    """Return each event's end, or its start while it is in progress."""
    return np.where(log.ends < NEVER, log.ends, log.starts)


def rows_of(log: EventLog, rows: Array) -> pd.DataFrame:
    """Return some events in a form in which those of two logs can be joined."""
    return pd.DataFrame(
        {
            "id": log.cases["id"].array.take(log.case_of[rows]),
            "activity": log.events["activity"].array.take(rows).astype("str"),
            "start": log.starts[rows],
            "at": instants(log)[rows],
            "row": rows,
        }
    ).astype({"id": "str", "activity": "str"})


def fill_the_holes(twins: pd.DataFrame, lacking: pd.DataFrame) -> bool:
    """Tell whether the stored rows that an export skips have their twins in it, and so have been changed.

    An export that goes by the time at which rows were entered skips stored rows too, but offers nothing for them.
    """
    return bool(twins["skipped"].sum() > NEARLY_ALL * lacking["skipped"].sum())


def first_activities(log: EventLog) -> pd.Series:
    return log.events["activity"].take(log.bounds[:-1]).astype("str").reset_index(drop=True)


def written(instant: int, log: EventLog, *, time: bool = False) -> str:
    """Return an instant in the log's time zone. The month has its name, since its place may be the very question."""
    local = pd.Timestamp(instant, unit="us", tz="UTC").tz_convert(log.schema.timezone)
    clock = f" {local:%H:%M:%S.%f}".rstrip("0").rstrip(".") if time else ""
    return f"{local.day} {local:%b %Y}{clock}"
