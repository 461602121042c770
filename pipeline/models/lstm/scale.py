"""The scale on which the network learns a number."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array, weighted_quantile


class Scale(BaseModel, frozen=True):
    """Linear near the median and logarithmic in the tails. It rises throughout, so medians stay medians."""

    centre: float
    spread: float

    @classmethod
    def of(cls, targets: Array, weights: Array) -> Self:
        centre = weighted_quantile(targets, weights, 0.5)
        distances = np.abs(targets - centre)
        return cls(centre=centre, spread=weighted_quantile(distances, weights, 0.8) or distances.mean() or 1)

    def squeeze(self, numbers: Array) -> Array:
        return np.arcsinh((numbers - self.centre) / self.spread)

    def stretch(self, outputs: Array) -> Array:
        return self.centre + self.spread * np.sinh(outputs.clip(-20, 20))
