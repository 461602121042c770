"""Drawing moments as an analyst meets them: spread over the time that cases were open."""

import numpy as np

from pipeline.arrays import Array
from pipeline.kpis import Kpi
from pipeline.logs.event_log import EventLog
from pipeline.logs.moments import Moments
from pipeline.models.predictor import Examples

AT_EVENTS = 0.2
"""The share of moments right at an event, so that freshly updated cases are served too."""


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
    examples = questions(kpi, moments)
    return examples[~np.isnan(examples.targets)]


def questions(kpi: Kpi, moments: Moments) -> Examples:
    """Return the moments with something to forecast; a target is NaN where the log cannot tell."""
    moments = moments[kpi.applies(moments) & ~kpi.certain(moments)]
    return Examples(moments, kpi.truth(moments) - kpi.so_far(moments), np.ones(len(moments)))
