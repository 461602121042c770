"""Adds a newer export to a log. Exports overlap, and real logs repeat rows, so they merge as multisets."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array, among, to_times
from pipeline.core.event_log import EventLog
from pipeline.logs.assembly import assemble, constant_in_cases, event_order, stack
from pipeline.logs.columns import lifecycle


@dataclass(frozen=True, eq=False)
class Overlap:
    """A log and a newer export, with the rows of each that record the same executions."""

    old: EventLog
    new: EventLog
    older: Array
    newer: Array

    @classmethod
    def of(cls, old: EventLog, new: EventLog) -> Self:
        """Read `new` with the old reading's settled options."""
        _, old_cases, new_cases, case = _joint_cases(old, new)
        activity = stack([old.events, new.events], "activity")
        starts, ends = np.concatenate([old.starts, new.starts]), np.concatenate([old.ends, new.ends])
        is_new = np.arange(len(case)) >= len(old.events)
        step = case * len(activity.cat.categories) + activity.cat.codes.to_numpy()
        shared = np.isin(case, np.intersect1d(old_cases, new_cases))
        older, newer = _same_executions(step, starts, ends, is_new, shared, by_lifecycle=bool(old.schema.lifecycle))
        return cls(old, new, older, newer - len(old.events))

    @cached_property
    def added(self) -> Array:
        """The export's rows that the log lacks."""
        return np.delete(np.arange(len(self.new.events)), self.newer)

    @cached_property
    def lacking(self) -> Array:
        """The log's rows that the export lacks, of the cases that both hold."""
        unmatched = among(self.old.cases["id"], self.new.cases["id"])[self.old.case_of]
        unmatched[self.older] = False
        return np.flatnonzero(unmatched)

    @cached_property
    def skipped(self) -> Array:
        """For each of the log's rows, whether the export repeats an event that ended before this one began."""
        old, repeated_from = self.old, np.full(len(self.old.cases), NEVER)
        np.minimum.at(repeated_from, old.case_of[self.older], old.ends[self.older])
        return old.starts > repeated_from[old.case_of]


def merge(old: EventLog, new: EventLog) -> EventLog:
    return merged(Overlap.of(old, new))


def merged(overlap: Overlap) -> EventLog:
    """Return both logs as one, with the old one's schema.

    Where both hold an event, the newer values win. A case that the export mentions takes its end from there, so that
    it runs until it is judged again; the others keep theirs.
    """
    old, new, older, newer = overlap.old, overlap.new, overlap.older, overlap.newer + len(overlap.old.events)
    ids, old_cases, new_cases, case = _joint_cases(old, new)
    activity = stack([old.events, new.events], "activity")
    starts, ends = np.concatenate([old.starts, new.starts]), np.concatenate([old.ends, new.ends])
    both_ended = np.maximum(ends[older], ends[newer]) < NEVER
    starts[older] = np.minimum(starts[older], starts[newer])
    ends[older] = np.where(both_ended, np.maximum(ends[older], ends[newer]), np.minimum(ends[older], ends[newer]))
    update = np.arange(len(case))
    update[older] = newer
    rows = np.delete(np.arange(len(case)), newer)
    rows = rows[event_order(case[rows], starts[rows], ends[rows])]

    attributes = {}
    for name, values in old.attributes.items():
        stacked = stack([old.attributes, new.attributes], name)
        filled = stacked.notna().to_numpy()
        # If the newer export shows a case attribute changing after all, its history is kept.
        if name in old.schema.case_attributes and constant_in_cases(stacked[len(values) :], new.case_of):
            last_filled = np.full(len(ids), -1)
            np.maximum.at(last_filled, case[filled], np.flatnonzero(filled))
            source = last_filled[case[rows]]
        else:
            source = np.where(filled[update[rows]], update[rows], rows)
        attributes[name] = _in_use(stacked.array.take(source, allow_fill=True))
    frame = pd.DataFrame(attributes, index=pd.RangeIndex(len(rows)), copy=False)
    cases = pd.Categorical.from_codes(case[rows], ids)
    log = assemble(cases, activity.array.take(rows), starts[rows], ends[rows], frame, old.schema)
    finished = np.zeros(len(ids), bool)
    finished[old_cases], finished[new_cases] = old.finished, new.finished
    last_end = log.ends[log.bounds[1:] - 1]
    return replace(log, cases=log.cases.assign(end=to_times(np.where(finished, last_end, NEVER))))


def _joint_cases(old: EventLog, new: EventLog) -> tuple[pd.Index, Array, Array, Array]:
    """Return the ids of both logs, and the position among them of each one's cases, and of all their rows."""
    ids = pd.Index(old.cases["id"]).union(pd.Index(new.cases["id"])).sort_values()
    old_cases, new_cases = ids.get_indexer(old.cases["id"]), ids.get_indexer(new.cases["id"])
    return ids, old_cases, new_cases, np.concatenate([old_cases[old.case_of], new_cases[new.case_of]])


def _same_executions(
    step: Array, starts: Array, ends: Array, is_new: Array, shared: Array, by_lifecycle: bool
) -> tuple[Array, Array]:
    """Return the old rows and the new rows that record the same executions, each row at most once."""
    free, found = shared.copy(), []
    point, running = starts == ends, ends == NEVER
    anything = np.ones(len(step), bool)

    def match(of_old: Array, of_new: Array, *keys: Array) -> None:
        sides = []
        for rows in (np.flatnonzero(free & ~is_new & of_old), np.flatnonzero(free & is_new & of_new)):
            side = pd.DataFrame({number: key[rows] for number, key in enumerate((step, *keys))})
            sides.append(side.assign(turn=side.groupby(list(side), sort=False).cumcount(), row=rows))
        pairs = sides[0].merge(sides[1], on=list(sides[0].columns[:-1]))
        settle(pairs["row_x"].to_numpy(), pairs["row_y"].to_numpy())

    def settle(older: Array, newer: Array) -> None:
        found.append((older, newer))
        free[older] = free[newer] = False

    match(anything, anything, starts, ends)
    # One export may know only the start of an execution, or only its end.
    match(running, anything, starts)
    match(anything, running, starts)
    match(~point & ~running, point, ends)
    match(point, ~point & ~running, ends)
    match(point, ~point, starts)  # A finished case's open activity was closed at its start.
    for opener_is_new in (False, True) if by_lifecycle else ():
        opens, closes = free & running & (is_new == opener_is_new), free & point & (is_new != opener_is_new)
        openers, closers = lifecycle.pair([step], starts, opens, closes)
        settle(np.minimum(openers, closers), np.maximum(openers, closers))
    older, newer = map(np.concatenate, zip(*found, strict=True))
    return older, newer


def _in_use(values: pd.api.extensions.ExtensionArray) -> pd.api.extensions.ExtensionArray:
    return values.remove_unused_categories() if isinstance(values, pd.Categorical) else values
