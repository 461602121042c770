"""Value ranges for numeric features, from a shallow regression tree between one feature and the KPI.

The tree may split only at the rungs of a ladder of round numbers, so that a retraining mostly draws the same ranges.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.features.feature import Feature
from pipeline.features.keys import Influencer, Style

MAX_BUCKETS = 4
MIN_SHARE = 0.05
MIN_GAIN = 0.01
"""A split after the first must explain this share of the KPI's variance."""
MAX_LISTED_VALUES = 12
"""A number with no more values than this, such as a priority, can be split at each."""

DAYS = np.array([1 / 1440, 1 / 144, 1 / 24, 1 / 4, 1, 3, 7, 14, 30, 90, 180, 365, 730])
ONE_TWO_FIVE = np.array([float(f"{digit}e{power}") for power in range(-6, 16) for digit in (1, 2, 5)])
LADDERS = {Style.DAYS: np.r_[-DAYS[::-1], 0, DAYS], Style.HOUR: np.arange(3.0, 24, 3), Style.COUNT: ONE_TWO_FIVE[19:]}


def learn_borders(style: Style, values: Array, outcomes: Array, weights: Array) -> tuple[float, ...]:
    """Return the borders between a feature's buckets, each the lowest value of the next."""
    # Whether an activity was done at all always matters, so the tree only divides the repeats.
    is_count = style is Style.COUNT
    known = values > 0 if is_count else ~np.isnan(values)
    borders = [1.0] * is_count
    if known.any():
        rungs = LADDERS[style] if style in LADDERS else _ladder(values[known])
        steps = np.searchsorted(rungs, values[known], side="right")
        cuts = _tree_cuts(steps, outcomes[known].reshape(known.sum(), -1), weights[known], len(borders))
        borders += rungs[cuts - 1].tolist()
    return tuple(borders)


def _ladder(values: Array) -> Array:
    if len(distinct := np.unique(values)) <= MAX_LISTED_VALUES:
        return distinct
    low, high = np.quantile(values, [MIN_SHARE, 1 - MIN_SHARE])
    if 0 <= 10 * low <= high:
        return ONE_TWO_FIVE
    step = ONE_TWO_FIVE[np.searchsorted(ONE_TWO_FIVE[:-1], (high - low) / 10)]
    return np.round(np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step, 6)


def _tree_cuts(steps: Array, outcomes: Array, weights: Array, taken: int) -> Array:
    """Return the steps at which a best-first tree's leaves begin, but for the first. `taken` splits are used up."""
    weights = weights / weights.sum()
    centred = outcomes - weights @ outcomes
    sums = np.cumsum(np.column_stack([np.r_[0, np.bincount(steps, weights * one)] for one in centred.T]), axis=0)
    sizes = np.cumsum(np.r_[0, np.bincount(steps, weights)])

    def explained(start: Array, stop: Array) -> Array:
        return ((sums[stop] - sums[start]) ** 2).sum(axis=1) / (sizes[stop] - sizes[start])

    cuts, places = np.array([0, len(sizes) - 1]), np.unique(steps)[1:]
    for split in range(taken, MAX_BUCKETS - 1):
        start, stop = cuts[np.searchsorted(cuts, places) - 1], cuts[np.searchsorted(cuts, places)]
        roomy = np.minimum(sizes[places] - sizes[start], sizes[stop] - sizes[places]) >= MIN_SHARE
        at, start, stop = places[roomy], start[roomy], stop[roomy]
        gains = explained(start, at) + explained(at, stop) - explained(start, stop)
        if gains.max(initial=0) <= bool(split) * MIN_GAIN * (weights @ centred**2).sum():
            break
        cuts = np.sort(np.append(cuts, at[gains.argmax()]))
    return cuts[1:-1]


def influencers_in(feature: Feature, column: pd.Series, borders: tuple[float, ...]) -> tuple[Array, list[Influencer]]:
    """Return each value's position in a list of influencers, and that list."""
    if feature.style is Style.CATEGORY:
        codes, names = pd.factorize(column)
        found = [Influencer(feature.key, name) for name in names]
    else:
        codes = np.where(column.isna(), -1, np.searchsorted(borders, column, side="right"))
        found = [Influencer(feature.key, span=span) for span in pairwise([None, *borders, None])]
    return np.where(codes < 0, len(found), codes), [*found, Influencer.missing(feature.key)]
