"""Features as numbers that trees can split on: a category becomes the typical outcome of the cases that have it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.features.catalogue import LAST_ACTIVITY
from pipeline.features.feature import Feature, read_table
from pipeline.features.keys import Style

FOLDS = 5
PRIOR_CASES = 10


class TargetEncoding(BaseModel, frozen=True):
    """A value never seen counts as ordinary, which is 0."""

    values: dict[str, float]
    missing: float

    def encode(self, column: pd.Series) -> Array:
        names, codes = column.array.categories, column.array.codes
        table = np.full(len(names) + 1, self.missing, dtype=np.float32)
        # A column may have far more values than these moments.
        used = np.flatnonzero(np.bincount(codes.astype(np.intp) + 1)[1:])
        table[used] = [self.values.get(name, 0.0) for name in names.array.take(used).tolist()]
        return table[codes]


TargetEncodings = dict[int, TargetEncoding]
"""By the feature's position."""


def encode(features: Sequence[Feature], codes: TargetEncodings, moments: Moments) -> Array:
    columns = enumerate(read_table(features, moments))
    return _as_table([codes[at].encode(column) if at in codes else column for at, column in columns])


def fit_target_encodings(
    features: Sequence[Feature], moments: Moments, signal: Array, weights: Array
) -> tuple[TargetEncodings, Array]:
    """Return the codes, and the training table, in which a case's own outcome is kept out of its codes."""
    columns, codes = read_table(features, moments), {}
    # An attribute should get no credit for the stage at which its cases happen to be seen.
    beyond_stage = _less_group_means(signal, _bands(moments.elapsed_days, 12))
    activity = moments.log.events["activity"].cat.codes.to_numpy().astype(int)[moments.latest]
    beyond_stage = _less_group_means(beyond_stage, activity * 4 + _bands(moments.waiting_days, 4))
    for at, feature in enumerate(features):
        if feature.style is Style.CATEGORY:
            told = signal if feature.key == LAST_ACTIVITY else beyond_stage
            codes[at], columns[at] = _learn_column(columns[at], told, weights, moments.case)
    return codes, _as_table(columns)


def _as_table(columns: Sequence[pd.Series | Array]) -> Array:
    return np.array([one.to_numpy() if isinstance(one, pd.Series) else one for one in columns], dtype=np.float32).T


def _bands(values: Array, count: int) -> Array:
    return np.searchsorted(np.quantile(values, np.linspace(0, 1, count + 1)[1:-1]), values)


def _less_group_means(values: Array, group: Array) -> Array:
    values = values - values.mean()
    return values - (np.bincount(group, values) / (np.bincount(group) + 5))[group]


def _learn_column(column: pd.Series, signal: Array, weights: Array, case: Array) -> tuple[TargetEncoding, Array]:
    names = column.array.categories
    value = column.array.codes.astype(np.int64) % (len(names) + 1)
    # A case counts once however many moments it has, since they share one outcome.
    pair = pd.factorize(case.astype(np.int64) * (len(names) + 1) + value)[0]
    share = weights / weights.mean() / np.bincount(pair)[pair]
    cell, shape = value * FOLDS + case % FOLDS, (len(names) + 1, FOLDS)
    centred = signal - np.average(signal, weights=share)
    totals, sizes = (np.bincount(cell, w, minlength=shape[0] * FOLDS).reshape(shape) for w in (centred * share, share))
    total, size = totals.sum(axis=1, keepdims=True), sizes.sum(axis=1, keepdims=True)
    overall = total / (size + PRIOR_CASES)
    # With many cases, one code for all folds keeps the value recognisable, and hardly leaks.
    folded = np.where(size >= 10 * PRIOR_CASES, overall, (total - totals) / (size - sizes + PRIOR_CASES))
    seen = np.flatnonzero(size[:-1, 0])
    codes = TargetEncoding(
        values=dict(zip(names[seen].tolist(), overall[seen, 0].tolist(), strict=True)), missing=overall[-1, 0]
    )
    return codes, folded.ravel()[cell]
