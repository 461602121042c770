"""Right-censoring: an open case is known to last at least as long as it has so far."""

import numpy as np

from pipeline.core.arrays import Array, weighted_quantile
from pipeline.core.event_log import EventLog

MAX_CENSORING_WEIGHT = 10
"""No finished case stands for more cases than this, or a few slow ones would decide everything."""
MATURE_SHARE = 0.9
MIN_MATURE_SHARE = 0.33


def kaplan_meier(spans: Array, ended: Array, entries: Array) -> Array:
    """Return 1 - S after each span, where S(t) is the product of (1 - endings / at risk) up to t.

    The spans ascend, with endings first among equals. Each is at risk only after its entry (left truncation).
    """
    late = np.sort(entries[entries > 0])
    at_risk = np.arange(len(spans), 0, -1) - (len(late) and len(late) - np.searchsorted(late, spans))
    return 1 - np.cumprod(1 - ended / np.maximum(at_risk, 1))


def kaplan_meier_weights(spans: Array, ended: Array) -> Array:
    """Return the share of all cases that each ended one stands for: the curve's step at its span (Stute, 1993).

    Open cases get 0. What the shares lack to make 1 belongs to cases that last longer than any has so far.
    """
    order, weights = np.lexsort((~ended, spans)), np.zeros(len(spans))
    weights[order] = np.diff(kaplan_meier(spans[order], ended[order], np.zeros(0)), prepend=0)
    return weights


def censoring_weights(log: EventLog, now: int) -> Array:
    """Return how many cases each finished one stands for, and 0 for the open ones.

    That is the inverse of its probability of being uncensored (Bang and Tsiatis, 2000): of the share of cases that
    started early enough to have ended by now, had they taken as long.
    """
    follow_up = np.sort(now - log.case_starts)
    early_enough = 1 - np.searchsorted(follow_up, log.case_ends - log.case_starts) / len(follow_up)
    return log.finished / np.maximum(early_enough, 1 / MAX_CENSORING_WEIGHT)


def mature_cases(log: EventLog, now: int) -> Array:
    """Return the cases that started long enough ago for nine in ten to have ended, or at least a third of the finished.

    Of later ones only the quick have ended, and no weight can make those stand for the rest.
    """
    if not log.finished.any():
        return np.ones(len(log.cases), dtype=bool)
    spans = np.minimum(log.case_ends, now) - log.case_starts
    weights = kaplan_meier_weights(spans, log.finished)
    slow = weighted_quantile(spans, weights, min(MATURE_SHARE / weights.sum(), 1 - 1e-9))
    return log.case_starts <= max(now - slow, np.quantile(log.case_starts[log.finished], MIN_MATURE_SHARE))
