"""Cutting a case where it takes a step that is rare in the process."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import NEVER, Array, chunks, ranges
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.models.fitting import SEGMENT_PENALTY

UNSEEN_COST = 10.0
MAX_SEGMENTS = 12
MAX_SINGLE_EVENTS = 40
CELLS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class Segments:
    """Runs of events that tile each moment, in order."""

    moment: Array
    first: Array
    stop: Array
    """Among the moment's events, from 0."""

    @classmethod
    def opening_at(cls, opens: Array, lengths: Array) -> Self:
        """Return the segments that open at the marked ones of all moments' events, and at each moment's first."""
        offsets, opens = np.cumsum(lengths) - lengths, opens.copy()
        opens[offsets] = True
        starts = np.flatnonzero(opens)
        moment = np.searchsorted(offsets, starts, side="right") - 1
        return cls(moment, starts - offsets[moment], np.append(starts, len(opens))[1:] - offsets[moment])

    @property
    def sizes(self) -> Array:
        return self.stop - self.first

    @property
    def counts(self) -> Array:
        """How many segments each moment has."""
        return np.bincount(self.moment)

    @property
    def numbers(self) -> Array:
        """Each segment's position in its moment, from 0."""
        return ranges(np.zeros_like(self.counts), self.counts)

    def table(self) -> pd.DataFrame:
        """Return the segments as users count them: from 1, with both ends included."""
        return pd.DataFrame({"segment": self.numbers + 1, "first_event": self.first + 1, "last_event": self.stop})


class Segmenter(BaseModel, frozen=True):
    """A segment costs the surprise of the steps inside it, and a cut costs the penalty instead of its step."""

    activities: tuple[str, ...]
    steps: tuple[int, ...]
    """Ascending; each is an activity's position times the number of activities, plus the next one's."""
    costs: tuple[float, ...]
    """Minus the natural logarithm of each step's chance."""
    penalty: float = SEGMENT_PENALTY
    most_segments: int = MAX_SEGMENTS

    @classmethod
    def learn(cls, log: EventLog, penalty: float = SEGMENT_PENALTY) -> Self:
        """Count the directly-follows steps between completed events."""
        activity = log.events["activity"].cat
        codes, count = activity.codes.to_numpy(np.int64), len(activity.categories)
        taken = (log.has_predecessor & (log.ends < NEVER))[1:]
        steps, times = np.unique((codes[:-1] * count + codes[1:])[taken], return_counts=True)
        costs = np.log(np.bincount(steps // count, times)[steps // count] / times)
        return cls(activities=tuple(activity.categories), steps=steps.tolist(), costs=costs.tolist(), penalty=penalty)

    @cached_property
    def _tables(self) -> tuple[pd.Index, pd.Index, Array]:
        """Activities and steps to look up. What is not found is at -1, where the cost of an unseen step is."""
        return pd.Index(self.activities), pd.Index(self.steps, dtype=int), np.append(self.costs, UNSEEN_COST)

    def step_costs(self, moments: Moments) -> Array:
        """Return the cost of the step to each of `moments.rows()`; nothing for a case's first."""
        (names, steps, prices), activity = self._tables, moments.log.events["activity"].cat
        codes = names.get_indexer(activity.categories)[activity.codes.to_numpy()[moments.rows()]]
        before = np.roll(codes, 1)
        found = steps.get_indexer(before * len(names) + codes)
        costs = prices[np.where((before < 0) | (codes < 0), -1, found)]
        costs[np.cumsum(moments.length) - moments.length] = 0
        return costs

    def segment(self, moments: Moments) -> Segments:
        return cheapest_segments(self.step_costs(moments), moments.length, self.penalty, self.most_segments)


def single_events(moments: Moments, most: int = MAX_SINGLE_EVENTS) -> Segments:
    """Return a segment for each event. In a case with more than `most`, the first segment holds all the early ones."""
    events_left = -ranges(-moments.length, np.zeros(len(moments), dtype=int))
    return Segments.opening_at(events_left < most, moments.length)


def cheapest_segments(costs: Array, lengths: Array, penalty: float, most: int) -> Segments:
    """Return each case's cheapest division into at most `most` segments of at least two events.

    Holding the number down gives what raising that case's penalty would, and also settles ties among equal steps.
    """
    offsets, opens = np.cumsum(lengths) - lengths, np.zeros(len(costs), dtype=bool)
    order = np.argsort(lengths, kind="stable")
    for some in chunks(lengths[order], CELLS_AT_ONCE):
        cases = order[some]
        place = np.arange(lengths[cases].max())
        allowed = (place >= 2) & (place <= lengths[cases, None] - 2)
        events = offsets[cases, None] + place
        savings = np.where(allowed, costs.take(events, mode="clip") - penalty, -np.inf)
        opens[events[_best_cuts(savings, most - 1)]] = True
    return Segments.opening_at(opens, lengths)


def _best_cuts(savings: Array, most: int) -> Array:
    """Mark, in each row, up to `most` places, no two of them neighbours, that save the most together."""
    rows = np.arange(len(savings))
    best, count = np.zeros(len(rows)), np.zeros(len(rows), dtype=int)
    # reaching[k][:, p] is the most that k + 1 cuts save up to the place p: a running maximum.
    reaching: list[Array] = []
    earlier = np.zeros_like(savings)
    for cuts in range(1, most + 1):
        reached = np.maximum.accumulate(savings + earlier, axis=1)
        reaching.append(reached)
        better = reached[:, -1] > best + 1e-12
        if not better.any():  # Each further cut saves less than the one before.
            break
        best[better], count[better] = reached[better, -1], cuts
        earlier[:, 2:] = reached[:, :-2]

    marked, limit = np.zeros(savings.shape, dtype=bool), np.full(len(rows), -1)
    for cuts in range(count.max(), 0, -1):
        some = rows[count >= cuts]
        chosen = (reaching[cuts - 1][some] == reaching[cuts - 1][some, limit[some], None]).argmax(axis=1)
        marked[some, chosen], limit[some] = True, chosen - 2
    return marked
