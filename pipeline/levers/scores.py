"""Doubly robust scores of one option against another, and linear models of the effect that are fitted to them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import chdtrc, ndtri

from pipeline.core.arrays import Array
from pipeline.levers.decisions import Decisions
from pipeline.levers.nuisance import Expected

Z_90 = float(ndtri(0.95))
"""A 90% interval reaches this many standard errors to either side."""
MIN_CHANCE = 0.005
"""Where an option is rarer than this, the two do not overlap."""
FULL_WEIGHT = 0.05
"""Where an option is rarer than about this, moments count for less, so that no single case decides an estimate."""


class Estimate(BaseModel, frozen=True):
    """An effect in the KPI's unit, signed so that more is better, with its 90% interval."""

    gain: float
    low: float
    high: float

    @classmethod
    def of(cls, gain: float, error: float) -> Self:
        return cls(gain=gain, low=gain - Z_90 * error, high=gain + Z_90 * error)

    @property
    def error(self) -> float:
        return (self.high - self.gain) / Z_90

    def less(self, cost: float) -> Self:
        return self.of(self.gain - cost, self.error)

    def reversed(self) -> Self:
        return self.of(-self.gain, self.error)


class LinearEffect(BaseModel, frozen=True):
    """The effect at a moment is its row of a basis times the coefficients."""

    coefficients: list[float]
    covariance: list[list[float]]

    def predict(self, basis: Array) -> tuple[Array, Array]:
        """Return the effects and their standard errors."""
        return basis @ self.coefficients, np.sqrt(((basis @ self.covariance) * basis).sum(axis=1).clip(0))

    def p_value(self, contrasts: Array) -> float:
        """Return Wald's test that these combinations of the coefficients are all 0."""
        values = contrasts @ self.coefficients
        spread = contrasts @ np.array(self.covariance) @ contrasts.T
        return float(chdtrc(len(values), values @ np.linalg.pinv(spread, hermitian=True) @ values))


def overlap(expected: Expected, first: int, second: int) -> Array:
    return expected.chance[:, [first, second]].min(axis=1) >= MIN_CHANCE


def predicted_gain(expected: Expected, first: int, second: int) -> Array:
    """Return what the outcome model alone makes of the second option. It only ranks moments: its size is not used."""
    return (expected.outcome[:, second] - expected.outcome[:, first]) / np.maximum(1 - expected.later, 0.25)


@dataclass(frozen=True, eq=False)
class Scores:
    """Augmented inverse probability weighting (AIPW), with censoring weights c:

        score = m1(x) - m0(x) + c [A = 1] (Y - m1(x)) / p1(x) - c [A = 0] (Y - m0(x)) / p0(x)

    Its mean is the effect if either the outcome model m or the propensity p is right. For a step, that is the effect
    of taking it now against leaving it for now. `fit` adds back what it did for the cases that took it later.
    """

    decisions: Decisions
    score: Array
    weight: Array
    """0 where the options do not overlap."""
    control_weight: Array
    """c [A = 0] / p0(x)."""
    later: Array
    sides: Array
    """Two columns that say which of the options each moment shows the outcome of."""

    @classmethod
    def of(cls, decisions: Decisions, expected: Expected, first: int, second: int) -> Self:
        pair, overlaps = [first, second], overlap(expected, first, second)
        chosen, means = decisions.option[:, None] == pair, expected.outcome[:, pair]
        inverse = chosen * decisions.weight[:, None] / np.maximum(expected.propensity[:, pair], MIN_CHANCE)
        score = (means + inverse * (decisions.outcome[:, None] - means)) @ [-1, 1]
        rarity = (1 / np.maximum(expected.chance[:, pair], MIN_CHANCE)).sum(axis=1)
        weight = overlaps * np.minimum(1 / rarity / FULL_WEIGHT, 1)
        sides = chosen & (overlaps & (decisions.weight > 0) & (decisions.later < 0))[:, None]
        return cls(decisions, score, weight, inverse[:, 0], expected.later, sides)

    def by_case(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """Sum the values of these rows within each case, since a case's moments share one outcome."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.decisions.moments.case[rows], prepend=-1)))

    def cases(self, rows: Array) -> tuple[int, int]:
        """Return how many cases show each option's outcome among the marked moments."""
        first, second = (len(np.unique(self.decisions.moments.case[rows & side])) for side in self.sides.T)
        return first, second

    def exposure(self, basis: Array) -> Array:
        """Return the AIPW score for the basis at the moment of taking a step, now less later."""
        taken = self.decisions.later
        modelled = self.later[:, None] * basis
        return basis - modelled - self.control_weight[:, None] * (basis[taken] * (taken >= 0)[:, None] - modelled)

    def fit(self, basis: Array) -> LinearEffect:
        """Solve sum of w b (score - exposure' beta) = 0, with a sandwich covariance that is clustered by case.

        This is g-estimation of a structural nested mean model (Robins). If nothing is taken later, the exposure is the
        basis itself, and it is the least squares of the DR-learner.
        """
        weighted, exposure = basis * self.weight[:, None], self.exposure(basis)
        bread = np.linalg.pinv(weighted.T @ exposure)
        coefficients = bread @ (weighted.T @ self.score)
        influence = self.by_case(weighted * (self.score - exposure @ coefficients)[:, None]) @ bread.T
        return LinearEffect(coefficients=coefficients.tolist(), covariance=(influence.T @ influence).tolist())
