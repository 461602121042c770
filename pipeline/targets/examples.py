"""Drawing moments as an analyst meets them: spread over the time that cases were open."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pipeline.core.arrays import DAY, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.kpis import Kpi
from pipeline.kpis.times import Late

AT_EVENTS = 0.2
"""The share of moments right at an event, so that freshly updated cases are served too."""
MAX_MOMENTS_AN_EVENT = 20
"""A small log has little more to tell after that many."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Moments to learn from, many to a case."""

    moments: Moments
    targets: Array
    """For numbers the part that is still open, in the KPI's unit; for yes/no a probability; else a class."""
    weights: Array

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, index: Array) -> Self:
        return type(self)(self.moments[index], self.targets[index], self.weights[index])

    def join(self, other: Self) -> Self:
        targets, weights = np.append(self.targets, other.targets), np.append(self.weights, other.weights)
        return type(self)(self.moments.join(other.moments), targets, weights)

    def of_lateness(self, late: Late, unsaved: Callable[[Moments], Array]) -> Self:
        """Turn examples of the time left into ones of whether that is too long, where it is not certain yet.

        `unsaved` gives the chance that pauses do not save a moment which ends after its due time.
        """
        moments, deadline = self.moments, late.deadline
        is_late = self.targets > deadline.days_left(moments)
        if not deadline.clock.is_plain:
            unknown = np.isnan(is_late := late.truth(moments))
            then = moments[unknown]
            today = Moments.at(moments.log, then.case, np.maximum(then.clock, moments.log.known_until))
            is_late[unknown] = (then.clock + self.targets[unknown] * DAY > deadline.instants(today)) * unsaved(today)
        return replace(self, targets=is_late.astype(float))[~late.certain(self.moments)]

    def thinned(self, most: int) -> Self:
        """Return at most this many examples, evenly spaced."""
        step = -(-len(self) // most) or 1
        return type(self)(_every(self.moments, step), self.targets[::step], self.weights[::step])

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """Return the rest, and about this share of the cases, set aside for validation."""
        cases = np.random.default_rng(seed).permutation(np.unique(self.moments.case))
        aside = np.isin(self.moments.case, cases[: max(1, round(share * len(cases)))])
        return self[~aside], self[aside]


def _every(moments: Moments, step: int) -> Moments:
    return moments if step == 1 else _sliced(moments, step)


@once
def _sliced(moments: Moments, step: int) -> Moments:
    return moments[::step]


def draw_moments(log: EventLog, since: int, until: int, size: int, rng: np.random.Generator) -> Moments:
    """Lay the cases' open times end to end and draw one instant from each equal stretch (stratified sampling)."""
    opened, closed = np.maximum(log.case_starts, since), np.minimum(log.case_ends, until)
    size, spans = min(size, MAX_MOMENTS_AN_EVENT * len(log.events)), np.maximum(closed - opened, 0).astype(float)
    count, reached = round(size * (1 - AT_EVENTS)) * bool(spans.any()), np.cumsum(spans)
    steps = (np.arange(count) + rng.random(count)) * spans.sum() / max(count, 1)
    case = np.searchsorted(reached, steps, side="right").clip(max=len(spans) - 1)
    clock = closed[case] - np.ceil(reached[case] - steps).astype(np.int64).clip(1, spans[case].astype(np.int64))
    rows = np.flatnonzero((log.ends >= since) & (log.ends < closed[log.case_of]))
    rows = np.sort(rng.choice(rows, min(len(rows), size - count), replace=False))
    # Events that share an instant are seen together in a running case, and one by one in a finished case's prefixes.
    together, one_by_one = rows[::2], rows[1::2]
    seen = Moments.at(log, np.append(case, log.case_of[together]), np.append(clock, log.ends[together]))
    return seen.join(Moments.after(log, one_by_one))


def known_examples(kpi: Kpi, moments: Moments) -> Examples:
    """Return the moments whose outcome the log holds."""
    examples = examples_at(kpi, moments)
    return examples[~np.isnan(examples.targets)]


def examples_at(kpi: Kpi, moments: Moments) -> Examples:
    """Return the moments with something to forecast; a target is NaN where the log cannot tell."""
    moments = moments[kpi.applies(moments) & ~kpi.certain(moments)]
    return Examples(moments, kpi.truth(moments) - kpi.so_far(moments), np.ones(len(moments)))
