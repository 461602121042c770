"""Exports with mistyped years, or with day and month swapped. One such date can move the clock and end every case."""

from contextlib import suppress

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_instant
from pipeline.core.event_log import EventLog
from pipeline.logs.columns.times import tomorrow
from pipeline.logs.merging.checks.evidence import (
    SAMPLE_CASES,
    Known,
    Suspicion,
    first_activities,
    instants,
    rows_of,
    written,
)
from pipeline.logs.merging.merge import Overlap

FAR = 25 * DAY
"""Swapping day and month moves a date by at least 27 days, and a wrong year by more."""
RECENT = 180 * DAY
"""The period whose longest silence is taken as usual."""
USUAL_SILENCES = 2
"""A leap is a silence so many times as long."""
BUSY_INSTANTS = 30
"""An export that does not continue the log must show by so many instants of its own how long silences last."""
SLACK = 3 * DAY
"""How near to the log's end a corrected date must fall for the correction to be believed."""


def future_events(overlap: Overlap, known: Known) -> Suspicion | None:
    """Anonymised logs may be in the future already."""
    new = overlap.new
    if not known.latest <= tomorrow() < new.known_until:
        return None
    text = f"{_event_at(new, new.known_until)}, which is in the future. The clock would move there."
    return Suspicion(kind="future", text=text)


def leap(overlap: Overlap, known: Known) -> Suspicion | None:
    """The clock would cross a silence that is far longer than the process ever keeps, or that a typo explains."""
    new = overlap.new
    own = _moments(new)
    times = np.unique(np.concatenate([own, *known.bridges, [known.latest]]))
    for place in np.flatnonzero((np.diff(times) > FAR) & (times[:-1] >= known.latest) & (times[:-1] < own[-1])):
        before, after = int(times[place]), int(times[place + 1])
        earlier = times[(times <= before) & (times > before - RECENT)]
        if not known.continues and len(earlier) < BUSY_INSTANTS:
            continue
        stored = _moments(known.between(before - RECENT, before, SAMPLE_CASES))
        earlier = np.union1d(earlier, stored[(stored <= before) & (stored > before - RECENT)])
        longest, meant = int(np.diff(earlier).max(initial=0)), _corrected(after, before - SLACK, before + SLACK, new)
        if meant or after - before > USUAL_SILENCES * longest:
            first = int(own[own >= after][0])
            guess = f" Was {written(meant, new)} meant?" if meant else " Is a date mistyped, or an export missing?"
            return Suspicion(
                kind="leap",
                text=f"{_event_at(new, first)}, after {(after - before) // DAY:,} days without any event. The clock "
                f"would move to {written(new.known_until, new)}, and running cases would look abandoned.{guess}",
            )
    return None


def stray_past(overlap: Overlap, known: Known) -> Suspicion | None:
    """New events lie long before the log's end, and a typo explains them all, or they precede their case's opening."""
    old, new = overlap.old, overlap.new
    stray = rows_of(new, overlap.added[new.starts[overlap.added] < known.latest - FAR])
    if stray.empty:
        return None
    until = max(known.latest, new.known_until) + SLACK
    since = min(known.latest - SLACK, new.starts.min(initial=NEVER, where=new.starts > known.latest - FAR))
    days = stray.loc[(stray["start"] // DAY).drop_duplicates().index, "start"]
    if all(_corrected(instant, since, until, new) for instant in days):
        first = int(days.iloc[0])
        guess = written(_corrected(first, since, until, new) or first, new)
        text = f"{_event_at(new, first)}, long before the project's latest events. Was {guess} meant?"
        return Suspicion(kind="stray_past", text=text)

    began = pd.Series(old.case_starts, old.cases["id"]).reindex(stray["id"]).to_numpy()
    early = stray[(stray["start"] < began - FAR) & np.isin(stray["row"], new.bounds)]
    if len(early) and len(early := early[~early["activity"].isin(first_activities(known.usual))]):
        first = early.iloc[0]
        return Suspicion(
            kind="stray_past",
            text=f"The case {first['id']!r} has {first['activity']!r} on {written(first['start'], new)}, long before "
            "it began, and no case begins with that. Is the date mistyped?",
        )
    return None


def _moments(log: EventLog) -> Array:
    return np.union1d(log.starts, instants(log))


def _corrected(instant: int, since: int, until: int, log: EventLog) -> int | None:
    """Return the instant with another year, or with day and month swapped, if that falls within the period."""
    typed, *borders = (
        pd.Timestamp(time, unit="us", tz="UTC").tz_convert(log.schema.timezone) for time in (instant, since, until)
    )
    for fields in ({"month": typed.day, "day": typed.month}, *({"year": border.year} for border in borders)):
        with suppress(ValueError):  # There is no such date.
            if since <= (meant := to_instant(typed.replace(**fields))) <= until and meant != instant:
                return meant
    return None


def _event_at(log: EventLog, instant: int) -> str:
    case = log.case_of[np.argmax((log.starts == instant) | (log.ends == instant))]
    return f"The case {log.cases['id'][case]!r} has an event on {written(instant, log)}"
