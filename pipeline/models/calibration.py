"""Honest ranges and probabilities, fitted on later cases than the model was."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array, effective_cases, weighted_quantile

LOW, HIGH = 0.1, 0.9
CASES_PER_BAND = 60
MAX_BANDS = 6
PRIOR_PRECISION = np.array([20.0, 10.0])
"""Of the slope and the shift, so that a few dozen cases hardly move them."""
MIN_SLOPE = 0.05
"""A positive slope keeps every effect's sign."""


class Calibration(BaseModel, frozen=True):
    slope: float = 1.0
    shift: float = 0.0
    threshold: float = 0.5
    """The probability from which flagging a case gives the best F1."""
    forecasts: tuple[float, ...] = (0.0,)
    below: tuple[float, ...] = (0.0,)
    above: tuple[float, ...] = (0.0,)
    """How far the 80% range reaches down and up, at each of `forecasts`."""
    offset: float = 0.0
    shares: tuple[float, float] = (0.0, 0.0)
    """How far it reaches down and up, as shares of the forecast plus `offset`."""

    def probability(self, log_odds: Array) -> Array:
        return np.exp(-np.logaddexp(0, -(self.slope * log_odds + self.shift)))

    def range(self, forecasts: Array) -> tuple[Array, Array]:
        """Average two views: the errors at similar forecasts, which are few, and all errors in proportion."""
        below, above = (
            (np.interp(forecasts, self.forecasts, side) + share * (np.abs(forecasts) + self.offset)) / 2
            for side, share in zip((self.below, self.above), self.shares, strict=True)
        )
        return forecasts - below, forecasts + above

    @classmethod
    def for_numbers(cls, forecasts: Array, truth: Array, weights: Array, case: Array) -> Self:
        count = int(np.clip(len(np.unique(case)) // CASES_PER_BAND, 1, MAX_BANDS))
        bands = np.array_split(np.argsort(forecasts, kind="stable"), count)
        errors, offset = truth - forecasts, float(np.median(np.abs(forecasts)) / 2 + np.abs(truth).mean() / 1000) or 1.0
        below, above = zip(*(_reach(errors[band], weights[band], case[band]) for band in bands), strict=True)
        return cls(
            forecasts=tuple(float(np.median(forecasts[band])) for band in bands),
            below=below,
            above=above,
            offset=offset,
            shares=_reach(errors / (np.abs(forecasts) + offset), weights, case),
        )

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


def _reach(errors: Array, weights: Array, case: Array) -> tuple[float, float]:
    # As in conformal prediction, the case to come is one more that may lie outside. Moments of a case count as one.
    one_case = min(1 / effective_cases(case, weights), LOW / 2)
    low, high = (weighted_quantile(errors, weights, share) for share in (LOW - one_case, HIGH + one_case))
    return max(0, -low), max(0, high)


def best_threshold(chances: Array, truth: Array, weights: Array) -> float:
    """Return the probability that, taken as the border between yes and no, gives the highest F1."""
    if not truth.any():
        return 0.5
    borders = np.arange(0.02, 0.99, 0.01)
    flagged = chances > borders[:, None]
    f1 = 2 * (flagged @ (weights * truth)) / (flagged @ weights + weights @ truth)
    return round(float(np.median(borders[f1 >= f1.max() - 1e-9])), 2)
