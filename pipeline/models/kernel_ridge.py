"""A smooth regression, which learns a slope from far fewer examples than trees need."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array

COLUMNS = 8
CENTRES = 60
BANDWIDTH = 3
"""In standard deviations of the most important column."""
PENALTIES = np.logspace(-4, 4, 17)
OVERFITTING = 1.4
"""Degrees of freedom count for this much more, since plain cross-validation smooths too little on few examples."""


class KernelRidge(BaseModel, frozen=True):
    """A linear plus a Gaussian kernel, which is approximated at a few centres (Nyström)."""

    columns: list[int]
    lows: list[float]
    middles: list[float]
    highs: list[float]
    """Values are held between the lows and the highs, and the middles stand in for missing ones."""
    scales: list[float]
    centres: list[list[float]] = []
    coefficients: list[float] = []

    @classmethod
    def fit(cls, table: Array, used: Array, targets: Array, weights: Array, importances: Array) -> Self:
        """Learn the used rows' targets from the most important columns, each stretched by its importance.

        The other rows only show where it will be asked.
        """
        columns = np.argsort(-importances, kind="stable")[:COLUMNS]
        values = np.where(np.isnan(table[:, columns]).all(axis=0), 0, table[:, columns].astype(float))
        lows, middles, highs = np.nanquantile(values, [0.002, 0.5, 0.998], axis=0)
        spread = np.nanstd(values.clip(lows, highs), axis=0)
        stretch = np.sqrt(importances[columns] / max(importances.max(), 1e-9))
        scales = np.divide(stretch, spread, out=np.zeros(len(columns)), where=spread > 1e-9)
        found = {"columns": columns, "lows": lows, "middles": middles, "highs": highs, "scales": scales}
        model = cls(**{name: array.tolist() for name, array in found.items()})
        centres = model._scaled(table[:: -(-len(table) // CENTRES)])
        model = model.model_copy(update={"centres": centres.tolist()})

        # In these coordinates the kernel's norm is the plain one.
        sizes, axes = np.linalg.eigh(_gaussian(centres, centres))
        whitening = np.eye(1 + len(columns) + len(centres))
        whitening[-len(centres) :, -len(centres) :] = axes / np.sqrt(np.maximum(sizes, 1e-6))
        mean, root = np.average(targets[used], weights=weights[used]), np.sqrt(weights[used] / weights[used].mean())
        basis = model._basis(table[used]) @ whitening
        coefficients = whitening @ _ridge(basis * root[:, None], (targets[used] - mean) * root)
        coefficients[0] += mean
        return model.model_copy(update={"coefficients": coefficients.tolist()})

    def predict(self, table: Array) -> Array:
        return self._basis(table) @ self.coefficients

    def _scaled(self, table: Array) -> Array:
        return np.nan_to_num(table[:, self.columns].clip(self.lows, self.highs) - self.middles) * self.scales

    def _basis(self, table: Array) -> Array:
        points = self._scaled(table)
        return np.column_stack([np.ones(len(points)), points, _gaussian(points, np.array(self.centres))])


def _gaussian(points: Array, centres: Array) -> Array:
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    return np.exp(-squares / (2 * BANDWIDTH**2))


def _ridge(basis: Array, targets: Array) -> Array:
    """Return the coefficients at the penalty with the least RSS / (n - df)²: generalised cross-validation."""
    sizes, axes = np.linalg.eigh(basis.T @ basis)
    along, inverse = axes.T @ (basis.T @ targets), 1 / (sizes.clip(0) + PENALTIES[:, None])
    residual = targets @ targets - (along**2 * inverse * (2 - sizes * inverse)).sum(axis=1)
    freedom = np.maximum(len(targets) - OVERFITTING * (sizes * inverse).sum(axis=1), 1e-9)
    return axes @ (along * inverse[np.argmin(residual / freedom**2)])
