"""Drawing moments as an analyst meets them: spread over the time that cases were open."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi

AT_EVENTS = 0.2
"""The share of moments right at an event, so that freshly updated cases are served too."""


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

    def thinned(self, most: int) -> Self:
        """Return at most this many examples, evenly spaced."""
        return self[np.arange(0, len(self), len(self) // most + 1)]

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """Return the rest, and about this share of the cases, set aside for validation."""
        cases = np.random.default_rng(seed).permutation(np.unique(self.moments.case))
        aside = np.isin(self.moments.case, cases[: max(1, round(share * len(cases)))])
        return self[~aside], self[aside]


def draw_instants(opened: Array, closed: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return spans, each as often as it is long, and an instant within each."""
    spans = np.maximum(closed - opened, 0).astype(float)
    if not spans.any():
        return np.zeros(0, dtype=int), np.zeros(0, dtype=np.int64)
    span = np.repeat(np.arange(len(spans)), rng.multinomial(count, spans / spans.sum()))
    return span, opened[span] + (rng.random(count) * spans[span]).astype(np.int64)


def draw_moments(log: EventLog, since: int, until: int, size: int, rng: np.random.Generator) -> Moments:
    closed = np.minimum(log.case_ends, until)
    rows = np.flatnonzero((log.ends >= since) & (log.ends < closed[log.case_of]))
    # A small log has little more to tell after a few moments for each event.
    size = min(size, 20 * len(log.events))
    case, clock = draw_instants(np.maximum(log.case_starts, since), closed, round(size * (1 - AT_EVENTS)), rng)
    rows = np.sort(rng.choice(rows, min(len(rows), size - len(case)), replace=False))
    return Moments.at(log, np.concatenate([case, log.case_of[rows]]), np.concatenate([clock, log.ends[rows]]))


def known_examples(kpi: Kpi, moments: Moments) -> Examples:
    """Return the moments whose outcome the log holds."""
    examples = examples_at(kpi, moments)
    return examples[~np.isnan(examples.targets)]


def examples_at(kpi: Kpi, moments: Moments) -> Examples:
    """Return the moments with something to forecast; a target is NaN where the log cannot tell."""
    moments = moments[kpi.applies(moments) & ~kpi.certain(moments)]
    return Examples(moments, kpi.truth(moments) - kpi.so_far(moments), np.ones(len(moments)))
