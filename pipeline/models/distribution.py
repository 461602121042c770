"""A predictive distribution for each moment. Medians, ranges and chances are all read from it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pipeline.core.arrays import Array

LOW, MEDIAN, HIGH = 0.1, 0.5, 0.9
"""The levels of the 80% range and of the forecast."""
EVEN_LEVELS = (np.arange(50) + 0.5) / 50
"""An average over the quantiles at these levels is an expectation."""


def logit(chances: Array | float) -> Array:
    return np.log(chances) - np.log1p(-np.asarray(chances))


def expit(log_odds: Array) -> Array:
    return np.exp(-np.logaddexp(0, -log_odds))


@dataclass(frozen=True, eq=False)
class Distribution:
    """Between and beyond its knots, a quantile is linear in the log-odds of its level, so tails are exponential."""

    levels: Array
    knots: Array
    """The quantiles at the levels: an ascending row for each moment."""
    floor: Array
    """The least that each outcome can be."""

    @classmethod
    def of_range(cls, low: Array, median: Array, high: Array, floor: float) -> Self:
        return cls(np.array([LOW, MEDIAN, HIGH]), np.column_stack([low, median, high]), np.full(len(median), floor))

    def __len__(self) -> int:
        return len(self.knots)

    def __getitem__(self, index: Array) -> Self:
        return replace(self, knots=self.knots[index], floor=self.floor[index])

    def shifted(self, by: Array) -> Self:
        return replace(self, knots=self.knots + by[:, None], floor=self.floor + by)

    def quantile(self, level: Array | float) -> Array:
        """Return the quantiles at one level, or at one for each moment."""
        known, wanted = logit(self.levels), logit(level)
        step = np.clip(np.searchsorted(known, wanted, side="right") - 1, 0, len(known) - 2)
        below, above = self._around(step)
        return np.maximum(below + (above - below) * (wanted - known[step]) / np.diff(known)[step], self.floor)

    def chance_over(self, values: Array | float) -> Array:
        """Return the chance of exceeding one value, or one for each moment."""
        known, values = logit(self.levels), np.broadcast_to(values, len(self))
        step = np.clip((self.knots <= values[:, None]).sum(axis=1) - 1, 0, len(known) - 2)
        below, above = self._around(step)
        beyond = np.divide(
            values - below, above - below, out=np.where(values < below, -np.inf, np.inf), where=above > below
        )
        return np.where(values < self.floor, 1.0, expit(-known[step] - beyond * np.diff(known)[step]))

    def sample(self) -> Array:
        """Return a row of equally likely outcomes for each moment."""
        return np.column_stack([self.quantile(level) for level in EVEN_LEVELS])

    @property
    def mean(self) -> Array:
        return self.sample().mean(axis=1)

    def _around(self, step: Array) -> tuple[Array, Array]:
        rows = np.arange(len(self)) if np.ndim(step) else slice(None)
        return self.knots[rows, step], self.knots[rows, step + 1]
