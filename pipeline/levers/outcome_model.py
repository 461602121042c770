"""The mean outcome with one option. A rare option has few examples, and is asked about cases far from them."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.models.kernel_ridge import KernelRidge
from pipeline.models.trees.portable import Trees

MIN_IMPORTANCE = 0.01


class OutcomeModel(BaseModel, frozen=True):
    """A smooth curve k, corrected by trees t for the steps that it misses: k + t(x, k) sqrt(k² + size²).

    The correction grows with the curve, so that a rule such as "these are all refused" holds for large cases too.
    """

    smooth: KernelRidge
    size: float
    """The curve's root mean square."""
    columns: list[int]
    correction: Trees

    @classmethod
    def fit(cls, table: Array, used: Array, outcome: Array, weight: Array, seed: int) -> Self:
        importances = np.array(Trees.fit(table[used], outcome[used], weight[used], seed, pace="rough").importances)
        smooth = KernelRidge.fit(table, used, outcome, weight, importances)
        curve, columns = smooth.predict(table), np.flatnonzero(importances > MIN_IMPORTANCE).tolist()
        scale = np.hypot(curve, size := np.sqrt(np.mean(curve**2)) or 1)
        inputs, rest = np.column_stack([table[:, columns], curve]), (outcome - curve) / scale
        correction = Trees.fit(inputs[used], rest[used], (weight * scale**2)[used], seed, pace="narrow")
        return cls(smooth=smooth, size=size, columns=columns, correction=correction)

    def predict(self, table: Array) -> Array:
        curve = self.smooth.predict(table)
        return curve + np.hypot(curve, self.size) * self.correction.predict(
            np.column_stack([table[:, self.columns], curve])
        )
