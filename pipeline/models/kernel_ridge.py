"""A smooth regression for several options at once, which learns from far fewer examples than trees need."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array

COLUMNS = 8
CENTRES = 60
BANDWIDTH = 1.5
"""In standard deviations."""
PENALTIES = np.logspace(-3, 4, 15)


class KernelRidge(BaseModel, frozen=True):
    """y = f(x) + f_option(x), each with a linear plus Gaussian kernel, approximated at a few centres (Nyström).

    The options share f, so a rare one only has to learn how it differs. The penalty is chosen by generalised
    cross-validation.
    """

    columns: list[int]
    lows: list[float]
    middles: list[float]
    highs: list[float]
    """Values are held between the lows and the highs, and the middles stand in for missing ones."""
    scales: list[float]
    centres: list[list[float]] = []
    coefficients: list[list[float]] = []
    """A row for each function of the basis, and a column for each option."""

    @classmethod
    def fit(cls, table: Array, option: Array, options: int, targets: Array, weights: Array, importances: Array) -> Self:
        """Learn from the most important columns, each stretched by its importance."""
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
        basis, whitening = model._basis(table), np.eye(1 + len(columns) + len(centres))
        whitening[-len(centres) :, -len(centres) :] = axes / np.sqrt(np.maximum(sizes, 1e-4))
        mean, root = np.average(targets, weights=weights), np.sqrt(weights / weights.mean())
        shared, *own = _ridge(basis @ whitening * root[:, None], option, options, (targets - mean) * root)
        coefficients = whitening @ (shared + np.array(own)).T
        coefficients[0] += mean
        return model.model_copy(update={"coefficients": coefficients.tolist()})

    def predict(self, table: Array) -> Array:
        """Return a column for each option."""
        return self._basis(table) @ np.array(self.coefficients)

    def _scaled(self, table: Array) -> Array:
        return np.nan_to_num(table[:, self.columns].clip(self.lows, self.highs) - self.middles) * self.scales

    def _basis(self, table: Array) -> Array:
        points = self._scaled(table)
        return np.column_stack([np.ones(len(points)), points, _gaussian(points, np.array(self.centres))])


def _gaussian(points: Array, centres: Array) -> Array:
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    return np.exp(-squares / (2 * BANDWIDTH**2))


def _ridge(basis: Array, option: Array, options: int, targets: Array) -> Array:
    """Return the shared coefficients and then each option's own, at the penalty with the least RSS / (n - df)²."""
    size = basis.shape[1]
    gram, products = np.zeros((options + 1, size, options + 1, size)), np.zeros((options + 1, size))
    for one in range(options):
        own, blocks = basis[option == one], np.isin(np.arange(options + 1), (0, one + 1))
        gram += np.einsum("a,b,ij->aibj", blocks, blocks, own.T @ own)
        products += np.outer(blocks, own.T @ targets[option == one])
    sizes, axes = np.linalg.eigh(gram.reshape(products.size, -1))
    along, inverse = axes.T @ products.ravel(), 1 / (sizes.clip(0) + PENALTIES[:, None])
    residual = targets @ targets - (along**2 * inverse * (2 - sizes * inverse)).sum(axis=1)
    freedom = np.maximum(len(targets) - (sizes * inverse).sum(axis=1), 1e-9)
    return (axes @ (along * inverse[np.argmin(residual / freedom**2)])).reshape(options + 1, size)
