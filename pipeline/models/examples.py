"""Choosing the moments to learn from."""

import numpy as np

from pipeline.arrays import NEVER, Array
from pipeline.kpis import Kpi
from pipeline.logs.event_log import EventLog
from pipeline.logs.moments import Moments
from pipeline.models.predictor import Examples

AT_EVENTS = 0.2


def draw_moments(log: EventLog, since: int, until: int, size: int, rng: np.random.Generator) -> Moments:
    """Return moments as an analyst meets them: spread over the time that cases were open, and some at events."""
    opened, closed = np.maximum(log.case_starts, since), np.minimum(log.case_ends, until)
    spans = np.maximum(closed - opened, 0).astype(float)
    count = round(size * (1 - AT_EVENTS)) if spans.any() else 0
    case = np.repeat(np.arange(len(spans)), rng.multinomial(count, spans / max(spans.sum(), 1)))
    waiting = Moments.at(log, case, opened[case] + (rng.random(count) * spans[case]).astype(np.int64))
    rows = np.flatnonzero((log.ends >= since) & (log.ends < closed[log.case_of]))
    rows = np.sort(rng.choice(rows, min(len(rows), size - count), replace=False))
    return waiting.join(Moments.at(log, log.case_of[rows], log.ends[rows]))


def is_open_question(kpi: Kpi, moments: Moments) -> Array:
    return kpi.applies(moments) & ~kpi.certain(moments)


def known_examples(kpi: Kpi, moments: Moments) -> Examples:
    """Return the moments whose outcome the log holds."""
    targets = kpi.truth(moments) - kpi.so_far(moments)
    return Examples(moments, targets, np.ones(len(moments)))[is_open_question(kpi, moments) & ~np.isnan(targets)]


def draw_examples(history: EventLog, now: int, kpi: Kpi, size: int, seed: int) -> Examples:
    moments = draw_moments(history, -NEVER, now, size, np.random.default_rng(seed))
    return known_examples(kpi, moments[history.finished[moments.case]])
