"""Measures of how much one column of cases tells about another."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array

BANDS = 8
SHUFFLES = 30
STANDARD_ERRORS = 4
"""Beyond the shuffled columns' mean. Chance gets there about once in a thousand comparisons."""


def rank_agreement(first: Array, second: Array) -> float:
    """Return the size of Spearman's rank correlation."""
    if not len(first) or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return abs(float(np.corrcoef(pd.Series(first).rank(), pd.Series(second).rank())[0, 1]))


def errors_removed(labels: Array, outcomes: Array, fewest_errors: int) -> float:
    """Return Goodman and Kruskal's lambda: the share of errors in guessing the outcome that the labels take away."""
    outcomes = pd.factorize(outcomes)[0]
    errors = len(outcomes) - np.bincount(outcomes, minlength=1).max()
    if errors < fewest_errors:
        return 0.0
    width = outcomes.max() + 1
    pairs, counts = np.unique(labels * width + outcomes, return_counts=True)
    best = np.maximum.reduceat(counts, np.flatnonzero(np.diff(pairs // width, prepend=-1)))
    # Each value's first case can only be guessed blindly, so that near-unique values earn nothing.
    right = (best - 1).sum() + len(best) * (1 - errors / len(outcomes))
    return float(1 - (len(outcomes) - right) / errors)


def uncertainty_explained(labels: Array, others: Array) -> float:
    """Return Theil's U = I(labels; others) / H(labels) less its mean under shuffling, or 0 if chance could give it.

    Both are whole numbers from 0.
    """

    def joint_entropy(paired: Array) -> float:
        return _entropy(labels.astype(np.int64) * (others.max() + 1) + paired)

    if not np.ptp(labels) or not np.ptp(others):
        return 0.0
    rng = np.random.default_rng(0)
    shuffled = np.array([joint_entropy(rng.permutation(others)) for _ in range(SHUFFLES)])
    information = shuffled.mean() - joint_entropy(others)
    return float(information / _entropy(labels)) if information > STANDARD_ERRORS * shuffled.std() else 0.0


def in_bands(numbers: pd.Series, among: Array) -> Array:
    """Return each number's band of equal count, from 1; 0 where it is missing or not among those that count."""
    return np.ceil(numbers.where(among).rank(pct=True) * BANDS).fillna(0).to_numpy(int)


def _entropy(labels: Array) -> float:
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return float(-shares @ np.log(shares))
