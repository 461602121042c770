"""Least squares on yes/no columns: which of them matter, and by how much with the others held equal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Array

Z_95 = 1.96
"""A 95% interval reaches this many standard errors to either side."""
MIN_TOLERANCE = 0.1
"""A column needs this share of its variance to itself (a variance inflation factor of 10) to be told from others."""
MAX_SELECTED = 30
ROUNDING = 1e-9
"""A share of a variance that is no more than rounding error."""


class Estimate(NamedTuple):
    effect: float
    error: float
    """The standard error."""
    tolerance: float
    """The share of the column's variance that the controls leave: 1 if its cases are like any others."""


class LeastSquares:
    """Regressions of one column of a table on others, with an intercept. Columns are named by their position."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self.table = np.array(columns, dtype=float)
        self.table -= self.table.mean(axis=1, keepdims=True)
        self.scales = np.linalg.norm(self.table, axis=1)
        self.table /= np.where(self.scales > 0, self.scales, 1)[:, None]
        self.correlations = self.table @ self.table.T
        self.cases = self.table.shape[1]

    def select(self, target: int, candidates: Sequence[int], controls: Sequence[int], min_t: float) -> dict[int, float]:
        """Return the candidates that stepwise regression keeps, in order of entry, each with the sign of its effect.

        Forward selection adds the largest |t| while it is above `min_t`. Backward elimination then drops those that
        later ones have explained away.
        """
        given = _partial(self.correlations, controls)
        freedom = self.cases - len(controls) - 2

        def t_squared(left: Array, columns: Sequence[int], used: int) -> Array:
            own = left.diagonal()[columns]
            explained = np.where(own >= MIN_TOLERANCE, left[columns, target] ** 2 / np.maximum(own, ROUNDING), 0)
            return explained * (freedom - used) / np.maximum(left[target, target] - explained, ROUNDING)

        chosen: list[int] = []
        left = given
        while len(candidates) and len(chosen) < MAX_SELECTED:
            scores = t_squared(left, candidates, len(chosen))
            if scores.max() < min_t**2:
                break
            chosen.append(candidates[int(scores.argmax())])
            left = _partial(left, chosen[-1:])
        for column in chosen[::-1]:
            others = [other for other in chosen if other != column]
            if t_squared(_partial(given, others), [column], len(others))[0] < min_t**2:
                chosen = others
        return dict(zip(chosen, np.sign(_inverse(given, chosen) @ given[chosen, target]), strict=True))

    def estimate(self, targets: Sequence[int], column: int, controls: Sequence[int]) -> list[Estimate]:
        """Return the column's coefficient for each target, by Frisch-Waugh-Lovell: b = sum(x y) / sum(x²) on residuals.

        The error is the larger of the classical one and White's, sqrt(sum(x² e²)) / sum(x²), as Angrist and Pischke
        advise: White's alone is too small for a small group that happens to hold no outlier.
        """
        wanted, held = [column, *targets], list(controls)
        weights = np.zeros((len(wanted), len(self.table)))
        weights[:, held] = self.correlations[np.ix_(wanted, held)] @ _inverse(self.correlations, held)
        x, *ys = self.table[wanted] - weights @ self.table
        own, freedom = x @ x, self.cases - len(held) - 2
        if own < MIN_TOLERANCE or freedom < 1:
            return [Estimate(0.0, np.inf, own)] * len(targets)
        estimates = []
        for target, y in zip(targets, ys, strict=True):
            slope = x @ y / own
            squares = (y - slope * x) ** 2
            variance = max(squares.mean() / own, x**2 @ squares / own**2) * self.cases / freedom
            scale = self.scales[target] / self.scales[column]
            estimates.append(Estimate(float(slope * scale), float(np.sqrt(variance) * scale), own))
        return estimates


def _partial(products: Array, held: Sequence[int]) -> Array:
    """Return the cross-products that are left once the held columns are regressed out (the Schur complement)."""
    return products - products[:, held] @ _inverse(products, held) @ products[held, :]


def _inverse(products: Array, columns: Sequence[int]) -> Array:
    # Controls may repeat each other, which a pseudo-inverse does not mind.
    return np.linalg.pinv(products[np.ix_(columns, columns)], rtol=ROUNDING, hermitian=True)
