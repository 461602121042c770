"""Refuses a later export that would spoil a stored log, since added events cannot be taken back."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array, to_instant
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.logs.columns.times import tomorrow

SAMPLE_CASES = 1_000
MIN_MOVED = 3
"""A time or two may have been corrected."""


def refuse_future(export: EventLog, latest_event: pd.Timestamp) -> None:
    """The clock would move there, and every case would look abandoned. Anonymised logs may be there already."""
    if to_instant(latest_event) <= tomorrow() < export.known_until:
        case = export.case_of[np.argmax((export.starts == export.known_until) | (export.ends == export.known_until))]
        raise InputError(
            f"The case {export.cases['id'][case]!r} has an event on {export.latest_time:%Y-%m-%d}, which is in the "
            "future. Correct or remove such rows."
        )


def refuse_respelled_ids(export: EventLog, open_cases: EventLog) -> None:
    """A spreadsheet turns 0012 into 12, and pandas 12 into 12.0. Each case would then be there twice."""
    new, old = export.cases["id"], open_cases.cases["id"]
    unknown, absent = (
        pd.DataFrame({"id": ids, "number": ids.str.replace(r"^0*(\d+)(\.0)?$", r"\1", regex=True)})
        for ids in (new[~new.isin(old)], old[~old.isin(new)])
    )
    respelled = unknown.merge(absent, on="number", suffixes=("", "_known"))
    if len(respelled) > len(new) - len(unknown):
        raise InputError(
            f"The file writes the ids in {export.schema.case!r} differently: {respelled['id'][0]!r} where the project "
            f"has {respelled['id_known'][0]!r}. Export them as text, and do not save the file from a spreadsheet."
        )


def refuse_moved_times(export: EventLog, known: EventLog) -> None:
    """Lost seconds or another time zone would make each event count twice."""
    known = known.where(known.cases["id"].isin(export.cases["id"])).sample(SAMPLE_CASES)
    old, new = _events(known), _events(export.where(export.cases["id"].isin(known.cases["id"])))
    first_events = old.assign(latest=old.groupby("id")["start"].transform("max")).drop_duplicates("id").dropna()
    # The export repeats a case from its start if it has the same first two steps, before the last known event.
    repeated = new.drop_duplicates("id").merge(first_events, on=["id", "activity", "next"], suffixes=("", "_known"))
    repeated = repeated[repeated["start"] <= repeated["latest"]]
    ended = old[old["end"] < NEVER]
    moved = repeated[~(_among(repeated, old, "start") | _among(repeated, ended, "end"))]
    if len(moved) >= MIN_MOVED and len(moved) > len(repeated) / 2:
        first = moved.iloc[0]
        here, there = (pd.Timestamp(first[name], unit="us") for name in ("start", "start_known"))
        raise InputError(
            f"The file repeats known events at other times: {first['activity']!r} of the case {first['id']!r} at "
            f"{here} UTC, where the project has {there} UTC. Export the times with the same precision and time zone "
            "as before, or train again on a whole export."
        )


def _events(log: EventLog) -> pd.DataFrame:
    activity = log.events["activity"].astype("str")
    return pd.DataFrame(
        {
            "id": log.cases["id"].array.take(log.case_of),
            "activity": activity,
            "next": activity.shift(-1).where(log.has_successor),
            "start": log.starts,
            "end": log.ends,
        }
    )


def _among(events: pd.DataFrame, known: pd.DataFrame, time: str) -> Array:
    return events.set_index(["id", time]).index.isin(known.set_index(["id", time]).index)
