"""Which cases are finished. Logs rarely say, so the rules are learned from how their cases stop."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import BaseModel, field_validator

from pipeline.core.arrays import DAY, NEVER, Array, to_instant, to_times
from pipeline.core.durations import parse_duration
from pipeline.core.event_log import EventLog, require_known_activities
from pipeline.logs.assembly import event_order

END_SHARE = 0.8
"""An end activity is last in this share of its occurrences."""
CLOSING_SHARE, CLOSING_CASES = 0.98, 20
"""After a closing activity this share of the cases stop at once, and at least so many."""
SILENCE_CERTAINTY, SILENT_CASES = 0.8, 10
"""A silence is final when cases stay silent with this chance, and at least so many have."""
FOLLOW_UP = 3
"""They must have stayed silent this many times as long: in a young log, cases that are stuck look finished too."""
WEAK_SHARE = 0.2
"""The rules are called weak when over this share of the finished cases are only presumed so."""
CERTAIN = ("Declared finished", "Ends with an end activity", "Contains a closing activity", "Silent for the time given")
PRESUMED = ("Presumed finished: such cases rarely go on", "Presumed finished: silent far longer than cases ever wait")


class EndingOptions(BaseModel, frozen=True, extra="forbid"):
    """What the user says. Any one rule finishes a case; with none given, all are learned."""

    end_activities: tuple[str, ...] = ()
    closing_activities: tuple[str, ...] = ()
    closed_after: str | None = None
    """A length of silence, such as 90d."""
    all_finished: bool = False

    @field_validator("closed_after")
    @classmethod
    def _is_duration(cls, text: str | None) -> str | None:
        if text is not None:
            parse_duration(text)
        return text


class FinalSilence(BaseModel, frozen=True):
    previous: str | None
    """The activity before the last, if the case has one."""
    last: str
    days: float


class EndingRules(BaseModel, frozen=True):
    end_activities: tuple[str, ...] = ()
    closing_activities: tuple[str, ...] = ()
    closed_after_days: float | None = None
    final_silences: tuple[FinalSilence, ...] = ()
    all_finished: bool = False
    learned: bool = False
    instant_activities: tuple[str, ...] = ()
    """The export gives these a start and never an end, so they are not in progress."""


class EndingCounts(BaseModel, frozen=True):
    finished: int
    running: int
    presumed: int
    """Of the finished, those that only a learned length of silence speaks for."""
    reasons: dict[str, int]
    """The finished cases by the first reason that holds, in words."""
    weak: bool
    """Whether the user should be asked to confirm the rules."""


NOT_GIVEN = EndingOptions()


def learn_endings(log: EventLog, options: EndingOptions = NOT_GIVEN, whole: Iterable[EventLog] = ()) -> EndingRules:
    """If the log is a sample, the activities are counted in the partitions of the `whole`, so that rare ones show."""
    whole = whole or [log]
    counts = _summed(map(_count_durations, whole))
    require_known_activities((*options.end_activities, *options.closing_activities), counts.index)
    never_ends = counts["open"].sum() == counts["all"].sum()
    instant = tuple(counts.index[(counts["lasting"] == 0) & ((counts["open"] >= SILENT_CASES) | never_ends)])
    if options != NOT_GIVEN:
        days = parse_duration(options.closed_after) / pd.Timedelta(days=1) if options.closed_after else None
        return EndingRules(**options.model_dump(), closed_after_days=days, instant_activities=instant)

    log = _completed(log, _is_any(log, instant))
    no_time = at_once(log)
    counts = _summed(_count_stops(_completed(part, _is_any(part, instant)), no_time) for part in whole)
    ends = tuple(counts.index[counts["last"] >= np.maximum(1, END_SHARE * counts["done"])])
    closes = (counts["stops"] >= CLOSING_CASES) & (counts["stops"] >= CLOSING_SHARE * counts["cases"])
    # For the others, being an end activity says it all.
    closing = tuple(counts.index[closes & (counts["last"] < counts["done"])])

    done, latest = log.ends < NEVER, _latest(log)
    rows = np.flatnonzero(done)
    follows = log.has_successor[rows]
    next_start = np.append(log.starts[1:], 0)[rows]
    waits = np.maximum(0, np.where(follows, next_start, latest.max()) - log.ends[rows])
    longest = pd.Series(waits[follows]).groupby(log.case_of[rows[follows]]).max()
    closed = pd.Series(_is_any(log, closing)[rows]).groupby(log.case_of[rows]).cummax().to_numpy()
    undecided = ~closed & ~_is_any(log, ends)[rows]
    return EndingRules(
        end_activities=ends,
        closing_activities=closing,
        closed_after_days=_abandoned_after(longest.quantile(0.99) / DAY if len(longest) else np.nan),
        final_silences=_final_silences(log, rows[undecided], waits[undecided], follows[undecided]),
        learned=True,
        instant_activities=instant,
    )


def mark_endings(log: EventLog, rules: EndingRules, now: pd.Timestamp | None = None) -> tuple[EventLog, EndingCounts]:
    """Return the log with its finished cases' ends set. Silence is measured up to `now`, or the latest event."""
    log = _completed(log, _is_any(log, rules.instant_activities))
    latest, last, idle = _latest(log), _last_rows(log), ~_in_progress(log)
    silent_days = ((latest.max() if now is None else to_instant(now)) - latest) / DAY
    closed = np.logical_or.reduceat(_is_any(log, rules.closing_activities) & (log.ends < NEVER), log.bounds[:-1])
    long_silent = silent_days >= (np.inf if rules.closed_after_days is None else rules.closed_after_days)
    rule_holds = (
        np.full(len(last), rules.all_finished),
        idle & _is_any(log, rules.end_activities)[last],
        closed & (idle | (not rules.learned)),
        long_silent & (not rules.learned),
        idle & (silent_days >= _days_until_final(log, last, rules)),
        long_silent,
    )
    finished, reasons = np.zeros(len(last), bool), {}
    for reason, holds in zip((*CERTAIN, *PRESUMED), rule_holds, strict=True):
        reasons[reason] = int((holds & ~finished).sum())
        finished |= holds
    log = _completed(log, finished[log.case_of])
    return (
        replace(log, cases=log.cases.assign(end=to_times(np.where(finished, latest, NEVER)))),
        _ending_counts(reasons, len(last), rules),
    )


def total_counts(parts: Sequence[EndingCounts], rules: EndingRules) -> EndingCounts:
    reasons = {reason: sum(part.reasons.get(reason, 0) for part in parts) for reason in (*CERTAIN, *PRESUMED)}
    return _ending_counts(reasons, sum(part.finished + part.running for part in parts), rules)


def _ending_counts(reasons: dict[str, int], cases: int, rules: EndingRules) -> EndingCounts:
    guessed, total = sum(reasons[reason] for reason in PRESUMED), sum(reasons.values())
    weak = rules.learned and (not total or guessed > WEAK_SHARE * total)
    found = {reason: count for reason, count in reasons.items() if count}
    return EndingCounts(finished=total, running=cases - total, presumed=guessed, reasons=found, weak=weak)


def at_once(log: EventLog) -> float:
    """Return the microseconds that count as no time. In a process of minutes, an hour would span every step."""
    return min(DAY / 24, np.mean(_latest(log) - log.case_starts) / 100)


def _abandoned_after(long_wait_days: float) -> float:
    """Return a year, or down to a month where even long waits are short, but never less than a long wait."""
    return float(np.fmax(long_wait_days, np.fmin(365, np.maximum(30, 20 * long_wait_days))))


def _codes(log: EventLog) -> Array:
    return log.events["activity"].cat.codes.to_numpy()


def _count(log: EventLog, marks: dict[str, Array | slice]) -> pd.DataFrame:
    """Return how many of each set of rows each activity has."""
    names = log.events["activity"].cat.categories
    return pd.DataFrame(
        {key: np.bincount(_codes(log)[rows], minlength=len(names)) for key, rows in marks.items()}, names
    )


def _summed(counts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(counts).groupby(level=0).sum()


def _count_durations(log: EventLog) -> pd.DataFrame:
    is_open = log.ends == NEVER
    return _count(log, {"all": slice(None), "open": is_open, "lasting": ~is_open & (log.ends > log.starts)})


def _count_stops(log: EventLog, no_time: float) -> pd.DataFrame:
    done, steps = log.ends < NEVER, log.case_of.astype(np.int64) * len(log.events["activity"].cat.categories)
    first_time = done & ~pd.Series(steps + _codes(log)).duplicated().to_numpy()
    stops = first_time & (_latest(log)[log.case_of] - log.ends <= no_time)
    return _count(log, {"done": done, "last": _last_rows(log)[~_in_progress(log)], "cases": first_time, "stops": stops})


def _is_any(log: EventLog, activities: tuple[str, ...]) -> Array:
    return log.events["activity"].cat.categories.isin(activities)[_codes(log)]


def _latest(log: EventLog) -> Array:
    """Return when each case last started or ended something."""
    return np.maximum.reduceat(np.where(log.ends < NEVER, log.ends, log.starts), log.bounds[:-1])


def _last_rows(log: EventLog) -> Array:
    """Return each case's last completed row, or its first row if none is completed."""
    completed = np.add.reduceat(log.ends < NEVER, log.bounds[:-1], dtype=np.int64)
    return log.bounds[:-1] + np.maximum(completed - 1, 0)


def _in_progress(log: EventLog) -> Array:
    """Return the cases whose newest activity is in progress. One that others have overtaken may just lack its end."""
    final = log.bounds[1:] - 1
    return (log.ends[final] == NEVER) & (log.starts[final] >= log.starts[_last_rows(log)])


def _completed(log: EventLog, rows: Array) -> EventLog:
    """Return the log in which those of these rows that have no end took no time."""
    if not (rows := rows & (log.ends == NEVER)).any():
        return log
    ends = np.where(rows, log.starts, log.ends)
    return replace(log, events=log.events.assign(end=to_times(ends))).keep_events(
        event_order(log.case_of, log.starts, ends)
    )


def _states(log: EventLog, rows: Array) -> Array:
    """Return one number for each row's activity and the one before it."""
    codes = _codes(log).astype(np.int64)
    previous = np.where(rows > log.bounds[log.case_of[rows]], codes[rows - 1] + 1, 0)
    return previous * len(log.events["activity"].cat.categories) + codes[rows]


def _final_silences(log: EventLog, rows: Array, waits: Array, went_on: Array) -> tuple[FinalSilence, ...]:
    """Return, for each pair of last activities, the silence after which a case is unlikely to go on.

    With the Kaplan-Meier estimate S(t) of still being silent after t, in which waits that go on are right-censored,
    this is the first t with S(longest wait) / S(t) >= SILENCE_CERTAINTY.
    """
    states, names = _states(log, rows), log.events["activity"].cat.categories
    candidates, silent_counts = np.unique(states[~went_on], return_counts=True)
    found = []
    for state in candidates[silent_counts >= SILENT_CASES]:
        members = np.flatnonzero(states == state)
        members = members[np.lexsort((~went_on[members], waits[members]))]
        wait, ended = waits[members], went_on[members]
        still_silent = np.cumprod(np.append(1, 1 - ended / np.arange(len(members), 0, -1)))
        border = np.append(0, wait)[np.argmax(still_silent * SILENCE_CERTAINTY <= still_silent[-1])]
        if (wait[~ended] > FOLLOW_UP * border).sum() >= SILENT_CASES:
            previous, last = divmod(int(state), len(names))
            before = names[previous - 1] if previous else None
            found.append(FinalSilence(previous=before, last=names[last], days=border / DAY))
    return tuple(found)


def _days_until_final(log: EventLog, last: Array, rules: EndingRules) -> Array:
    names = log.events["activity"].cat.categories
    days = {(silence.previous, silence.last): silence.days for silence in rules.final_silences}
    states, of_cases = np.unique(_states(log, last), return_inverse=True)
    pairs = (divmod(int(state), len(names)) for state in states)
    return np.array([days.get((names[a - 1] if a else None, names[b]), np.inf) for a, b in pairs])[of_cases]
