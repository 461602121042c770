"""What the SLA clock did in each case of a log, worked out once so that any moment is a look-up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pipeline.core.arrays import NEVER, Array, search_within
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis.base import has_activity
from pipeline.kpis.sla.clock import SlaClock
from pipeline.kpis.sla.working_time import WorkingTime

RUNNING, PAUSED, STOPPED = range(3)


class Terms(NamedTuple):
    """What each of some moments is held to."""

    allowed: Array
    """Microseconds on the clock."""
    date: Array
    """A due date, which comes first, or NEVER."""
    is_agreed: Array
    """False where what is usual stands in for a target."""


@dataclass(frozen=True, eq=False)
class Stopwatch:
    """Each case's spells: the periods in which neither the clock's state nor the terms change.

    A spell's values follow from what was known when it began.
    """

    time: WorkingTime
    bounds: Array
    """Case i has the spells bounds[i] up to bounds[i + 1]."""
    since: Array
    state: Array
    state_since: Array
    counted: Array
    """What the clock had counted when the spell began."""
    missed: Array
    """The due time that the case first missed in an earlier spell, or NEVER."""

    @classmethod
    def of(cls, log: EventLog, clock: SlaClock, terms_at: Callable[[Moments], Terms]) -> Self:
        seen = _at_every_change(log)
        state, terms = _states(seen, clock), terms_at(seen)
        kept = np.flatnonzero(_changes(seen.case, state, *terms))
        case, since, state, terms = seen.case[kept], seen.clock[kept], state[kept], Terms(*(t[kept] for t in terms))
        bounds, time = np.searchsorted(case, np.arange(len(log.cases) + 1)), clock.working_time(log.schema.timezone)
        over = np.flatnonzero(case[1:] == case[:-1])
        ran, lengths = over[state[over] == RUNNING], np.zeros(len(case), dtype=np.int64)
        lengths[ran] = time.between(since[ran], since[ran + 1])
        counted = np.cumsum(lengths) - lengths
        began = np.maximum.accumulate(np.where(_changes(case, state), np.arange(len(case)), 0))
        watch = cls(
            time, bounds, since, state, since[began], counted - counted[bounds[case]], np.full(len(case), NEVER)
        )

        held = over[(state[over] != STOPPED) & terms.is_agreed[over]]
        due = watch._due(case[held], held, np.full(len(held), NEVER), Terms(*(one[held] for one in terms)))
        breaches = np.append(held[due < since[held + 1]], len(case))
        first = np.searchsorted(breaches, bounds[case])
        missed = np.append(due[due < since[held + 1]], NEVER)[first]
        return replace(watch, missed=np.where(breaches[first] < np.arange(len(case)), missed, NEVER))

    def spell(self, case: Array, instants: Array) -> Array:
        first = self.bounds[case]
        return np.maximum(search_within(self.since, first, self.bounds[case + 1], instants) - 1, first)

    def stops(self, case: Array, instants: Array) -> Array:
        """Return since when each case's clock stood stopped at its instant, or NEVER."""
        spell = self.spell(case, instants)
        return np.where(
            (self.state[spell] == STOPPED) & (self.since[spell] <= instants), self.state_since[spell], NEVER
        )

    def counted_by(self, case: Array, instants: Array) -> Array:
        spell = self.spell(case, instants)
        since = self.since[spell]
        return self.counted[spell] + self.time.between(since, np.where(self.state[spell] == RUNNING, instants, since))

    def due(self, case: Array, instants: Array, terms: Terms) -> Array:
        """Return the due times as they stood at the instants. A clock that stands is taken to go on at once."""
        spell = self.spell(case, instants)
        return np.where(self.missed[spell] < NEVER, self.missed[spell], self._due(case, spell, instants, terms))

    def runs_out(self, case: Array, instants: Array, terms: Terms) -> Array:
        """Like `due`, but with the pauses that were still to come, or NEVER. This looks into the future."""
        missed = self.missed[self.spell(case, instants)]
        real = self._due(case, self.bounds[case + 1] - 1, np.full(len(case), NEVER), terms)
        return np.where(missed < NEVER, missed, real)

    def _due(self, case: Array, latest: Array, resumes: Array, terms: Terms) -> Array:
        """Return when the clock has counted all that is allowed, going by the spells up to the latest."""
        first = self.bounds[case]
        spell = np.maximum(search_within(self.counted, first, latest + 1, terms.allowed - 1) - 1, first)
        left = terms.allowed - self.counted[spell]
        since = np.where((self.state[spell] == RUNNING) | (left <= 0), self.since[spell], resumes)
        due, timed = terms.date.copy(), np.flatnonzero((terms.date == NEVER) & (since < NEVER))
        due[timed] = self.time.after(since[timed], left[timed])
        return due


def _at_every_change(log: EventLog) -> Moments:
    """Return each case at each instant at which something in it began or ended."""
    if not len(log.lasting[0]):
        return Moments.after(log, np.flatnonzero(~log.has_successor | (np.diff(log.ends, append=0) > 0)))
    case, clock = np.tile(log.case_of, 2), np.append(log.starts, log.ends)
    order = np.lexsort((clock, case))
    order = order[_changes(case[order], clock[order]) & (clock[order] < NEVER)]
    return Moments.at(log, case[order], clock[order])


def _states(moments: Moments, clock: SlaClock) -> Array:
    log = moments.log
    stopped = moments.clock >= log.case_ends[moments.case]
    if clock.stops_at:
        # An activity stops the clock by ending, and reopens the case by starting: one that was under way does not.
        is_stop = has_activity(log, clock.stops_at)
        times, rows = np.where(is_stop, log.ends, log.starts), np.flatnonzero(is_stop | clock.reopening(log))
        rows = rows[np.lexsort((times[rows], log.case_of[rows]))] if len(log.lasting[0]) else rows
        bounds = np.searchsorted(log.case_of[rows], np.arange(len(log.cases) + 1))
        after = search_within(times[rows], bounds[moments.case], bounds[moments.case + 1], moments.clock)
        stopped |= (after > bounds[moments.case]) & np.append(False, is_stop[rows])[after]
    return np.select([stopped, has_activity(log, clock.pauses_during)[moments.latest]], [STOPPED, PAUSED], RUNNING)


def _changes(*columns: Array) -> Array:
    """Return the rows that differ from the one before."""
    differs = np.ones(len(columns[0]), dtype=bool)
    differs[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return differs
