"""Measures of forecasts against what happened."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.models.distribution import LOW


def f1_score(flagged: Array, truth: Array) -> float:
    return float(2 * truth[flagged].sum() / max(flagged.sum() + truth.sum(), 1))


def coverage(low: Array, high: Array, truth: Array) -> float:
    # The slack keeps rounding from deciding a truth that lies right on a bound.
    return float(((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean())


def interval_score(low: Array, high: Array, truth: Array) -> float:
    """Return the mean width of 80% ranges plus ten times each miss: lower is better."""
    return float((high - low + (np.maximum(low - truth, 0) + np.maximum(truth - high, 0)) / LOW).mean())
