"""A file that lists every running case, for a project whose user says which cases run."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, among
from pipeline.core.event_log import EventLog
from pipeline.logs.endings import EndingRules, mark_endings
from pipeline.logs.intake import without_endings
from pipeline.logs.merging.checks import Suspicion
from pipeline.logs.merging.checks.evidence import first_activities, instants, written
from pipeline.logs.merging.overlay import overlay


def looks_complete(export: EventLog, running: EventLog, marked: EventLog) -> bool:
    """Tell a list of all the running cases from the day's events, from the cases that changed, and from a whole log.

    `marked` has the export's cases as the rules would end them.
    """
    is_listed = among(running.cases["id"], export.cases["id"])
    if is_listed.all() or not is_listed.any() or len(export.cases) < len(running.cases) / 2:
        return False
    finished = marked.finished[among(marked.cases["id"], export.cases["id"])]
    if finished.mean() >= 1 / 2 or begin_later(export, running).any():
        return False
    # An export of what changed lately would hold no case that has been idle for longer than one that it lacks.
    return bool(_latest(export).min() < _latest(running)[~is_listed].max())


def outdated(listed: EventLog, known: EventLog) -> list[Suspicion]:
    """An older list would bring back the cases that have ended since."""
    stored = _latest(known)[among(known.cases["id"], listed.cases["id"])].max(initial=listed.known_until)
    if stored <= listed.known_until:
        return []
    theirs, ours = (written(instant, listed, time=True) for instant in (listed.known_until, stored))
    text = f"This file of running cases is an old one: it ends on {theirs}, but the project knows them up to {ours}."
    return [Suspicion(kind="outdated", text=text)]


def apply(
    log: EventLog, marked: EventLog, listed: EventLog, others: Collection[str], rules: EndingRules, clock: pd.Timestamp
) -> tuple[EventLog, EventLog]:
    """Return the log in which just the listed cases run, and the cases that have left it without a known end.

    `marked` is the log as the rules would end it. The `others` came in another file, and so are finished.
    """
    is_listed = among(log.cases["id"], listed.cases["id"])
    is_told = log.cases["id"].isin(others).to_numpy() & ~is_listed
    # In a replay, the file cannot list the cases that start later.
    stays = marked.finished | (marked.cases["start"] > clock).to_numpy()
    parts, absent = [marked.where(stays), without_endings(log.where(is_listed), rules)], log.select(np.arange(0))
    if is_told.any():
        parts.append(mark_endings(log.where(is_told), rules.model_copy(update={"all_finished": True}))[0])
    if (is_absent := ~(is_listed | is_told | stays)).any():
        absent = mark_endings(log.where(is_absent), rules, clock)[0]
        parts.append(absent.where(absent.finished))
    return overlay(parts), absent.where(~absent.finished)


def begin_later(export: EventLog, known: EventLog) -> Array:
    """Return the known cases that the export takes up in their middle, as one of the last few days would."""
    old, new = (log.cases.assign(activity=first_activities(log)) for log in (known, export))
    both = old.merge(new, on="id", how="left", suffixes=("", "_new"))
    return ((both["start_new"] > both["start"]) & (both["activity_new"] != both["activity"])).to_numpy()


def _latest(log: EventLog) -> Array:
    return np.maximum.reduceat(instants(log), log.bounds[:-1])
