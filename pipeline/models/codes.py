"""Categories as numbers that trees can split on: the typical outcome of the cases with that value."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.arrays import Array

FOLDS = 5
PRIOR_CASES = 10


class CategoryCodes(BaseModel, frozen=True):
    """A value never seen counts as ordinary, which is 0."""

    values: dict[str, float]
    missing: float

    def encode(self, column: pd.Series) -> Array:
        table = [*(self.values.get(name, 0.0) for name in column.cat.categories), self.missing]
        return np.array(table, dtype=np.float32)[column.cat.codes.to_numpy()]


def learn_codes(column: pd.Series, signal: Array, weights: Array, case: Array) -> tuple[CategoryCodes, Array]:
    """Return the codes, and the training column, where a case's own outcome is kept out of its code."""
    names = column.cat.categories
    value = np.where(column.isna(), len(names), column.cat.codes).astype(np.int64)
    # A case counts once however many moments it has, since they share one outcome.
    _, pair, repeats = np.unique(
        case.astype(np.int64) * (len(names) + 1) + value, return_inverse=True, return_counts=True
    )
    share = weights / weights.mean() / repeats[pair]
    cell, shape = value * FOLDS + case % FOLDS, (len(names) + 1, FOLDS)
    centred = signal - np.average(signal, weights=share)
    totals, sizes = (np.bincount(cell, w, minlength=shape[0] * FOLDS).reshape(shape) for w in (centred * share, share))
    total, size = totals.sum(axis=1, keepdims=True), sizes.sum(axis=1, keepdims=True)
    overall = total / (size + PRIOR_CASES)
    # With many cases, one code for all folds keeps the value recognisable, and hardly leaks.
    folded = np.where(size >= 10 * PRIOR_CASES, overall, (total - totals) / (size - sizes + PRIOR_CASES))
    seen = np.flatnonzero(size[:-1, 0])
    codes = CategoryCodes(values=dict(zip(names[seen], overall[seen, 0], strict=True)), missing=overall[-1, 0])
    return codes, folded.ravel()[cell]
