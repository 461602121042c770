"""Value ranges for numeric features, from a shallow tree between one feature and the KPI."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.features.feature import Feature
from pipeline.features.keys import Influencer, Style

MAX_BUCKETS = 4
SMALLEST_SHARE = 0.05


def learn_borders(feature: Feature, values: Array, targets: Array) -> tuple[float, ...]:
    """Return the borders between a feature's buckets, each the lowest value of the next, rounded for reading."""
    # Whether an activity was done at all always matters, so the tree only divides the repeats.
    is_count = feature.style is Style.COUNT
    known = values > 0 if is_count else ~np.isnan(values)
    splits = tree_splits(values[known], targets[known], MAX_BUCKETS - is_count)
    return tuple(sorted({*(_rounded(split, feature.style, values[known]) for split in splits), *[1.0] * is_count}))


def tree_splits(values: Array, targets: Array, leaves: int) -> list[float]:
    """Return where a best-first regression tree splits one feature. Importing scikit-learn takes longer than this."""
    if not len(values):
        return []
    order = np.argsort(values, kind="stable")
    values, targets = values[order], targets[order].reshape(len(values), -1).astype(float)
    sums = np.cumsum(np.vstack([np.zeros(targets.shape[1]), targets - targets.mean(axis=0)]), axis=0)
    places, smallest = np.flatnonzero(np.diff(values)) + 1, math.ceil(SMALLEST_SHARE * len(values))

    def explained(start: Array, stop: Array) -> Array:
        return ((sums[stop] - sums[start]) ** 2).sum(axis=1) / (stop - start)

    cuts = np.array([0, len(values)])
    while len(cuts) <= leaves:
        leaf = np.searchsorted(cuts, places)
        roomy = (places - cuts[leaf - 1] >= smallest) & (cuts[leaf] - places >= smallest)
        at, start, stop = places[roomy], cuts[leaf - 1][roomy], cuts[leaf][roomy]
        gains = explained(start, at) + explained(at, stop) - explained(start, stop)
        if gains.max(initial=0) <= 1e-9 * targets.var():
            break
        cuts = np.sort(np.append(cuts, at[gains.argmax()]))
    return [float(values[cut - 1] + values[cut]) / 2 for cut in cuts[1:-1]]


def _rounded(split: float, style: Style, values: Array) -> float:
    """Return the shortest number that divides the values nearly as the split does."""
    if style is Style.HOUR:
        return float(round(split))
    if style is not Style.DAYS and (values == values.round()).all():
        split = float(math.ceil(split))
    if split == 0:
        return 0.0
    per_unit = 1 if style is not Style.DAYS or abs(split) >= 1 else 24 if abs(split) >= 1 / 24 else 1440
    below = (values < split).mean()
    for digits in range(1, 7):
        border = float(f"{split * per_unit:.{digits}g}") / per_unit
        if abs((values < border).mean() - below) <= SMALLEST_SHARE / 2:
            break
    return border


def influencers_in(feature: Feature, column: pd.Series, borders: tuple[float, ...]) -> tuple[Array, list[Influencer]]:
    """Return each value's position in a list of influencers, and that list."""
    if feature.style is Style.CATEGORY:
        codes, names = pd.factorize(column)
        found = [Influencer(feature.key, name) for name in names]
    else:
        codes = np.where(column.isna(), -1, np.searchsorted(borders, column, side="right"))
        found = [Influencer(feature.key, span=span) for span in pairwise([None, *borders, None])]
    return np.where(codes < 0, len(found), codes), [*found, Influencer.missing(feature.key)]
