"""What new events do to a stored log. Of the finished cases, only those that the events name are read."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.logs.endings import EndingCounts, EndingOptions, EndingRules, learn_endings, mark_endings
from pipeline.logs.intake import IntakeOptions, ended_by, not_ended_by, read_clock, without_endings
from pipeline.logs.merging.merge import merge
from pipeline.logs.merging.mismatches import refuse_future, refuse_moved_times, refuse_respelled_ids
from pipeline.logs.merging.overlay import overlay
from pipeline.workspace import LogVersion
from pipeline.workspace.log_store import LogStore


@dataclass(frozen=True)
class Update:
    current: EventLog
    archived: EventLog
    """The cases to lay over the archive."""
    clock: pd.Timestamp
    rules: EndingRules
    counts: EndingCounts
    changes_nothing: bool
    set_aside: int = 0
    """How many running cases a snapshot left out."""


class RejectedExports(InputError):
    """Some exports do not fit the stored log, so none was added. The `reasons` are by each one's position."""

    def __init__(self, reasons: dict[int, InputError]) -> None:
        joined = InputError.joined(reasons.values())
        super().__init__(joined.cause, joined.remedy)
        self.reasons = reasons


def with_events(store: LogStore, base: LogVersion, exports: list[EventLog], options: IntakeOptions) -> Update:
    """Add events to the stored cases. The clock moves on to the latest of them, in a replay too."""
    stored = store.current(base)
    archived = store.archived(base, {case for export in exports for case in export.cases["id"]})
    log = known = overlay([archived, stored])
    reasons = {}
    for position, export in enumerate(exports):
        try:
            refuse_future(export, base.latest_event)
            refuse_respelled_ids(export, stored)
            refuse_moved_times(export, log)
            log = merge(log, without_endings(export, _stored_rules(base)))
        except InputError as error:
            reasons[position] = error
    if reasons:
        raise RejectedExports(reasons)
    clock = max([base.clock, *(export.latest_time for export in exports)])
    if options.as_of is not None and (clock := read_clock(options.as_of, log)) < base.clock:
        raise InputError(
            f"The project's clock stands at {base.clock:%Y-%m-%d %H:%M} UTC, and adding events cannot turn it back.",
            "Choose a later {as_of}, or train again to replay an earlier time.",
        )
    log, rules, counts = _mark(log, known, base, options.endings, max(clock, base.latest_event))
    current, ended = not_ended_by(log, clock), ended_by(log, clock)
    ended = ended.where(~_same_cases(ended, archived))
    same = clock == base.clock and not len(ended.cases) and _same_cases(current, stored).all()
    return Update(current, ended, clock, rules, counts, changes_nothing=bool(same) and rules == _stored_rules(base))


def with_snapshot(store: LogStore, base: LogVersion, export: EventLog, options: IntakeOptions) -> Update:
    """Take the running cases from one export alone. Its finished cases join the history, which never shrinks."""
    stored = store.current(base)
    refuse_future(export, base.latest_event)
    refuse_respelled_ids(export, stored)
    absent = stored.where(~stored.cases["id"].isin(export.cases["id"]))
    archived = store.archived(base, [*export.cases["id"], *absent.cases["id"]])
    known, clock = overlay([archived, stored]), read_clock(options.as_of, export)
    log = replace(export, schema=stored.schema)
    if (beginning_lost := _begin_later(export, known)).any():
        log = merge(known.where(beginning_lost), without_endings(log, _stored_rules(base)))
    log, rules, counts = _mark(log, known, base, options.endings, clock)
    current, ended = not_ended_by(log, clock), ended_by(log, clock)
    leaving = overlay([absent, ended])
    is_whole = _lengths(leaving) >= _lengths(archived).reindex(leaving.cases["id"], fill_value=0)
    leaving = leaving.where(is_whole.to_numpy() & ~_same_cases(leaving, archived))
    same = clock == base.clock and not len(leaving.cases) + len(absent.cases) and _same_cases(current, stored).all()
    same = same and len(current.cases) == len(stored.cases) and rules == _stored_rules(base)
    return Update(current, leaving, clock, rules, counts, bool(same), len(absent.running_at(base.clock)))


def _begin_later(export: EventLog, known: EventLog) -> Array:
    """Return the known cases that the export takes up in their middle, as one of the last few days would."""
    old, new = (
        log.cases.assign(activity=log.events["activity"].array.take(log.bounds[:-1]).astype(str))
        for log in (known, export)
    )
    both = old.merge(new, on="id", how="left", suffixes=("", "_new"))
    return ((both["start_new"] > both["start"]) & (both["activity_new"] != both["activity"])).to_numpy()


def _stored_rules(base: LogVersion) -> EndingRules:
    return EndingRules.model_validate(base.endings["rules"])


def _mark(
    log: EventLog, known: EventLog, base: LogVersion, options: EndingOptions, now: pd.Timestamp
) -> tuple[EventLog, EndingRules, EndingCounts]:
    """Return the log with its endings, the rules to keep, and the counts."""
    if not len(log.cases):
        raise InputError("The project has no running cases to rescore. Add an export that holds some.")
    rules, now = _stored_rules(base), max(now, log.latest_time)
    if options != EndingOptions():
        given = _given_rules(log, options, rules)
        log, counts = mark_endings(log, given, now)
        return log, rules if given.all_finished else given, counts
    log, counts = mark_endings(log, rules, now)
    # The user may have said what the rules cannot see, so only news or silence changes a case's state.
    before = known.cases.set_index("id")["end"].reindex(log.cases["id"]).reset_index(drop=True)
    holds = _same_cases(log, known) & (before.notna() | (rules.closed_after_days is None))
    return replace(log, cases=log.cases.assign(end=log.cases["end"].mask(holds, before))), rules, counts


def _given_rules(log: EventLog, options: EndingOptions, stored: EndingRules) -> EndingRules:
    # An export of running cases lacks the activities that end a case, yet naming them is no mistake.
    known = log.events["activity"].cat.categories.union([*stored.end_activities, *stored.closing_activities])
    log = replace(log, events=log.events.assign(activity=log.events["activity"].cat.set_categories(known)))
    return learn_endings(log, options).model_copy(update={"instant_activities": stored.instant_activities})


def _lengths(log: EventLog) -> pd.Series:
    return pd.Series(np.diff(log.bounds), pd.Index(log.cases["id"]))


def _same_cases(log: EventLog, other: EventLog) -> Array:
    """Return the cases that the other log holds with the very same events."""
    return np.isin(_fingerprints(log), _fingerprints(other))


def _fingerprints(log: EventLog) -> Array:
    ids = pd.Categorical.from_codes(log.case_of, log.cases["id"])
    rows = pd.concat([log.events.assign(case=ids), log.attributes], axis=1, ignore_index=True)
    return np.add.reduceat(pd.util.hash_pandas_object(rows, index=False).to_numpy(), log.bounds[:-1])
