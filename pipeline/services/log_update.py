"""What new events do to a stored log. Of the finished cases, only those that the events name are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, among, to_instant
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.logs import running_list
from pipeline.logs.endings import EndingCounts, EndingOptions, EndingRules, learn_endings, mark_endings
from pipeline.logs.intake import IntakeOptions, ended_by, not_ended_by, read_clock, without_endings
from pipeline.logs.merging.change import Change
from pipeline.logs.merging.checks import Known, SuspectExport, Suspicion, examine
from pipeline.logs.merging.export import Export, started_too_late
from pipeline.logs.merging.memory import Memory, digests
from pipeline.logs.merging.merge import Overlap, merge, merged
from pipeline.logs.merging.overlay import overlay
from pipeline.logs.merging.overwritten import overwritten_columns, trusting_the_log
from pipeline.logs.options import ReadOptions
from pipeline.workspace import LogVersion
from pipeline.workspace.log_store import LogStore


@dataclass(frozen=True)
class Update:
    current: EventLog
    archived: EventLog
    """The cases to lay over the archive."""
    rules: EndingRules
    counts: EndingCounts
    memory: Memory
    left_out: Array
    """The digests of the cases that stay out."""
    change: Change
    suspicions: list[Suspicion]
    """What was found, and accepted by force."""
    changes_nothing: bool

    @property
    def clock(self) -> pd.Timestamp:
        return pd.Timestamp(self.change.clock).tz_convert("UTC").as_unit("us")


class RejectedExports(InputError):
    """Some exports do not fit the stored log, so none was added. The `reasons` are by each one's position."""

    def __init__(self, reasons: dict[int, InputError]) -> None:
        joined = InputError.joined(reasons.values())
        super().__init__(joined.cause, joined.remedy)
        self.reasons = reasons

    @property
    def suspicions(self) -> list[Suspicion]:
        return [one for error in self.reasons.values() if isinstance(error, SuspectExport) for one in error.suspicions]


class Updater:
    """Works out one update of a stored log by some exports, and stores nothing."""

    def __init__(
        self, store: LogStore, base: LogVersion, memory: Memory, first: ReadOptions, exports: Sequence[Export]
    ) -> None:
        self._store, self._base, self._memory, self._exports = store, base, memory, exports
        self._rules = EndingRules.model_validate(base.endings["rules"])
        self._suspicions: list[Suspicion] = []
        self._overwritten: list[str] = []
        self._new_events = self._known_events = 0

        self._stored = store.current(base)
        dropped = {case for export in exports for case in export.left_out}
        named = {case for export in exports if export.log for case in export.log.cases["id"]}
        self._archived = store.archived(base, named | dropped)
        self._known = overlay([self._archived, self._stored])
        cases = pd.concat([self._known.cases, *(export.log.cases for export in exports if export.log)])
        too_late = set(started_too_late(cases, first))
        self._left_out_before = store.left_out(base)
        self._left_out = np.union1d(self._left_out_before, digests(dropped | too_late))
        self._dropped = len(dropped | set(pd.Index(list(named))[self._is_left_out(list(named))]))

    def with_events(self, options: IntakeOptions, *, force: bool = False) -> Update:
        """Add events to the stored cases. The clock moves on to the latest of them, in a replay too."""
        base, log, reasons = self._base, self._kept(self._known), {}
        for position, export in self._logs.items():
            try:
                log = merged(self._examined(position, Overlap.of(log, without_endings(export, self._rules)), force))
            except InputError as error:
                reasons[position] = error
        if reasons:
            raise RejectedExports(reasons)
        clock = max([base.clock, *(export.latest_time for export in self._logs.values())])
        if options.as_of is not None and (clock := read_clock(options.as_of, log)) < base.clock:
            raise InputError(
                f"The project's clock stands at {base.clock:%Y-%m-%d %H:%M} UTC, and adding cannot turn it back.",
                "Choose a later {as_of}, or train again to replay an earlier time.",
            )
        marked, rules, counts = self._mark(log, options, max(clock, base.latest_event))
        absent = marked.select(np.arange(0))
        if (listed := self._listed_as_running(marked, force)) is not None:
            marked, absent = running_list.apply(log, marked, listed, self._named(lists_running=False), rules, clock)
        return self._update(marked, absent, clock, rules, counts)

    def with_snapshot(self, options: IntakeOptions, *, force: bool = False) -> Update:
        """Take the running cases from one export alone. Its finished cases join the history, which never shrinks."""
        if not self._logs:
            return self.with_events(options)
        export, known, stored = self._logs[0], self._known, self._kept(self._stored)
        self._examined(0, Overlap.of(known, without_endings(export, self._rules)), force, adds=False)
        clock, log = read_clock(options.as_of, export), replace(export, schema=stored.schema)
        if (beginning_lost := running_list.begin_later(export, known)).any():
            log = merge(known.where(beginning_lost), without_endings(log, self._rules))
        log, rules, counts = self._mark(log, options, clock)
        absent = stored.where(~among(stored.cases["id"], export.cases["id"]))
        return self._update(log, absent, clock, rules, counts)

    @cached_property
    def _logs(self) -> dict[int, EventLog]:
        """What is left of each export, by its position."""
        kept = {position: self._kept(export.log) for position, export in enumerate(self._exports) if export.log}
        return {position: log for position, log in kept.items() if len(log.cases)}

    def _named(self, *, lists_running: bool) -> set[str]:
        logs = (log for position, log in self._logs.items() if self._exports[position].lists_running == lists_running)
        return {case for log in logs for case in log.cases["id"]}

    def _is_left_out(self, case_ids: Sequence[str] | pd.Series) -> Array:
        return np.isin(digests(case_ids), self._left_out) if len(self._left_out) else np.zeros(len(case_ids), bool)

    def _kept(self, log: EventLog) -> EventLog:
        return log.where(~out) if (out := self._is_left_out(log.cases["id"])).any() else log

    def _examined(self, position: int, overlap: Overlap, force: bool, *, adds: bool = True) -> Overlap:
        """Return the overlap, unless the export is suspect; and note what it shows."""
        export = self._exports[position]
        known = Known(
            latest=to_instant(self._base.latest_event),
            activities=self._memory.activities,
            between=partial(self._store.between, self._base),
            bridges=[log.starts for other, log in self._logs.items() if other != position],
            continues=adds,
        )
        self._heed(examine(overlap, known, export.headings, adds=adds), force)
        overlap = trusting_the_log(overlap, export.options.other_fields or ())
        self._overwritten += overwritten_columns(overlap, self._remembered.lacked)
        self._new_events += len(overlap.added)
        self._known_events += len(overlap.newer) + export.sifted_events
        return overlap

    def _heed(self, suspicions: list[Suspicion], force: bool) -> None:
        if suspicions and not force:
            raise SuspectExport(suspicions)
        self._suspicions += suspicions

    @cached_property
    def _remembered(self) -> Memory:
        memory = self._memory
        for export in self._exports:
            activities = export.log.events["activity"].unique() if export.log else ()
            memory = Memory(
                headings=tuple(dict.fromkeys([*memory.headings, *export.headings.new])),
                activities=tuple(dict.fromkeys([*memory.activities, *activities])),
                renames=memory.renames.then(export.renames),
                lacked=tuple(dict.fromkeys([*memory.lacked, *export.lacked])),
                takes_running=memory.takes_running or export.lists_running,
            )
        return memory

    def _listed_as_running(self, marked: EventLog, force: bool) -> EventLog | None:
        """Return the file of running cases, if the user has named one, or brings one as they usually do."""
        named = [position for position in self._logs if self._exports[position].lists_running]
        if not named:
            if not (self._memory.takes_running and len(self._logs) == 1):
                return None
            named = list(self._logs)
            if not running_list.looks_complete(self._logs[named[0]], self._kept(self._stored), marked):
                return None
        listed = overlay([self._logs[position] for position in named])
        try:
            self._heed(running_list.outdated(listed, self._known), force)
        except SuspectExport as error:
            raise RejectedExports(dict.fromkeys(named, error)) from None
        return listed

    def _mark(
        self, log: EventLog, options: IntakeOptions, now: pd.Timestamp
    ) -> tuple[EventLog, EndingRules, EndingCounts]:
        """Return the log with its endings, the rules to keep, and the counts."""
        rules = self._rules
        if not len(log.cases):
            if not self._exports:
                raise InputError("The project has no running cases to rescore. Add an export that holds some.")
            return log, rules, EndingCounts.model_validate(self._base.endings["counts"])
        now = max(now, log.latest_time)
        if options.endings != EndingOptions():
            given = _given_rules(log, options.endings, rules)
            log, counts = mark_endings(log, given, now)
            return log, rules if given.all_finished else given, counts
        log, counts = mark_endings(log, rules, now)
        # The user may have said what the rules cannot see, so only news or silence changes a case's state.
        before = _ends_in(self._known, log)
        holds = same_cases(log, self._known) & (before.notna() | (rules.closed_after_days is None))
        return replace(log, cases=log.cases.assign(end=log.cases["end"].mask(holds, before))), rules, counts

    def _update(
        self, log: EventLog, absent: EventLog, clock: pd.Timestamp, rules: EndingRules, counts: EndingCounts
    ) -> Update:
        """The `absent` cases leave the run without a known end. They are kept, in case that news of them comes."""
        base, stored, memory = self._base, self._stored, self._remembered
        archived = overlay([self._store.archived(base, absent.cases["id"]), self._archived])
        overwritten = tuple(dict.fromkeys(self._overwritten))
        schema = stored.schema.model_copy(update={"overwritten": (*stored.schema.overwritten, *overwritten)})
        current, leaving = replace(not_ended_by(log, clock), schema=schema), overlay([absent, ended_by(log, clock)])
        is_whole = _lengths(leaving) >= _lengths(archived).reindex(leaving.cases["id"], fill_value=0)
        is_there = same_cases(leaving, archived) & (_ends_in(archived, leaving).notna() | ~leaving.finished)
        # A finished case that is left out from now on is covered by a copy without an end, which nothing learns from.
        withdrawn = _unfinished(archived.where(archived.finished & self._is_left_out(archived.cases["id"])))
        leaving = overlay([withdrawn, leaving.where(is_whole.to_numpy() & ~is_there)])

        was_over, is_over = _ends_in(self._known, log) <= base.clock, log.cases["end"] <= clock
        had_started = among(log.cases["id"], self._known.cases["id"][self._known.cases["start"] <= base.clock])
        change = Change(
            clock_before=base.clock,
            clock=clock,
            new_events=self._new_events,
            known_events=self._known_events,
            new_cases=(~had_started & (log.cases["start"] <= clock)).sum(),
            finished_cases=(is_over & ~was_over).sum(),
            reopened_cases=(was_over & ~is_over).sum(),
            absent_cases=len(absent.running_at(base.clock)),
            left_out_cases=self._dropped,
            new_activities=memory.activities[len(self._memory.activities) :],
            overwritten=overwritten,
        )
        same = (
            (clock, rules, schema, memory.renames) == (base.clock, self._rules, stored.schema, self._memory.renames)
            and (len(leaving.cases), len(current.cases)) == (0, len(stored.cases))
            and len(self._left_out) == len(self._left_out_before)
            and same_cases(current, stored).all()
        )
        return Update(current, leaving, rules, counts, memory, self._left_out, change, self._suspicions, bool(same))


def _unfinished(log: EventLog) -> EventLog:
    return replace(log, cases=log.cases.assign(end=log.cases["end"].where(np.zeros(len(log.cases), bool))))


def _given_rules(log: EventLog, options: EndingOptions, stored: EndingRules) -> EndingRules:
    # An export of running cases lacks the activities that end a case, yet naming them is no mistake.
    known = log.events["activity"].cat.categories.union([*stored.end_activities, *stored.closing_activities])
    log = replace(log, events=log.events.assign(activity=log.events["activity"].cat.set_categories(known)))
    return learn_endings(log, options).model_copy(update={"instant_activities": stored.instant_activities})


def _ends_in(other: EventLog, log: EventLog) -> pd.Series:
    """Return the end that the other log has for each of this log's cases."""
    return other.cases.set_index("id")["end"].reindex(log.cases["id"]).reset_index(drop=True)


def _lengths(log: EventLog) -> pd.Series:
    return pd.Series(np.diff(log.bounds), pd.Index(log.cases["id"]))


def same_cases(log: EventLog, other: EventLog) -> Array:
    """Return the cases that the other log holds with the very same events."""
    return np.isin(_fingerprints(log), _fingerprints(other))


def _fingerprints(log: EventLog) -> Array:
    ids = pd.Categorical.from_codes(log.case_of, log.cases["id"])
    rows = pd.concat([log.events.assign(case=ids), log.attributes], axis=1, ignore_index=True)
    return np.add.reduceat(pd.util.hash_pandas_object(rows, index=False).to_numpy(), log.bounds[:-1])
