"""Honest probabilities, fitted on later cases than the model was."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.models.distribution import expit

PRIOR_PRECISION = np.array([20.0, 10.0])
"""Of the slope and the shift, so that a few dozen cases hardly move them."""
MIN_SLOPE = 0.05
"""A positive slope keeps every effect's sign."""


class Calibration(BaseModel, frozen=True):
    slope: float = 1.0
    shift: float = 0.0
    threshold: float = 0.5
    """The probability from which flagging a case gives the best F1."""
    usual_chance: float = 0.5
    """Of being late, among the cases that are not late yet."""
    forecasts: tuple[float, ...] = (0.0,)
    below: tuple[float, ...] = (0.0,)
    above: tuple[float, ...] = (0.0,)
    """How far format 1's 80% range reaches down and up, at each of `forecasts`."""
    offset: float = 0.0
    shares: tuple[float, float] = (0.0, 0.0)
    """How far it reaches down and up, as shares of the forecast plus `offset`."""

    def probability(self, log_odds: Array) -> Array:
        return expit(self.slope * log_odds + self.shift)

    def range(self, forecasts: Array) -> tuple[Array, Array]:
        """Return format 1's range: the mean of the errors at similar forecasts and of all errors in proportion."""
        below, above = (
            (np.interp(forecasts, self.forecasts, side) + share * (np.abs(forecasts) + self.offset)) / 2
            for side, share in zip((self.below, self.above), self.shares, strict=True)
        )
        return forecasts - below, forecasts + above

    @classmethod
    def for_chances(cls, log_odds: Array, truth: Array, weights: Array, case: Array) -> Self:
        """Platt scaling: the logistic regression of the truth on the log-odds, shrunk towards no change."""
        from scipy.optimize import minimize

        weights = weights / weights.sum() * len(np.unique(case))

        def penalised_loss(line: Array) -> float:
            scores = line[0] * log_odds + line[1]
            return weights @ (np.logaddexp(0, scores) - truth * scores) + PRIOR_PRECISION @ (line - (1, 0)) ** 2 / 2

        slope, shift = minimize(penalised_loss, (1, 0), bounds=((MIN_SLOPE, None), (None, None))).x
        scaled = cls(slope=slope, shift=shift)
        return scaled.model_copy(update={"threshold": best_threshold(scaled.probability(log_odds), truth, weights)})


def best_threshold(chances: Array, truth: Array, weights: Array) -> float:
    """Return the probability that, taken as the border between yes and no, gives the highest F1."""
    if not truth.any():
        return 0.5
    borders = np.arange(0.02, 0.99, 0.01)
    flagged = chances > borders[:, None]
    f1 = 2 * (flagged @ (weights * truth)) / (flagged @ weights + weights @ truth)
    return round(float(np.median(borders[f1 >= f1.max() - 1e-9])), 2)
