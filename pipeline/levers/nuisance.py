"""Who got each option, and what followed it: the two models of a doubly robust estimate, cross-fitted by case."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import DAY, Array
from pipeline.levers.decisions import Decisions
from pipeline.models.kernel_ridge import KernelRidge
from pipeline.models.trees.portable import Trees

FOLDS = 4


@dataclass(frozen=True, eq=False)
class Expected:
    """What the models say of some moments, with a column for each option."""

    propensity: Array
    outcome: Array
    later: Array
    """The chance that a step which is not taken now is taken later, or else 0. It has no columns."""

    @property
    def chance(self) -> Array:
        """Of each option for good: a step that is only put off shows nothing of going without it."""
        return np.column_stack([self.propensity[:, 0] * (1 - self.later), self.propensity[:, 1:]])


class Fold(BaseModel, frozen=True):
    propensities: list[Trees]
    """Of each option against the rest; of two options, only the second's."""
    later: Trees | None
    trees: Trees
    smooth: KernelRidge

    @classmethod
    def fit(cls, table: Array, decisions: Decisions, options: int, used: Array, seed: int) -> Self:
        table, option, weight = table[used], decisions.option[used], decisions.weight[used]
        dated, plain = _dated(table, decisions.moments.clock[used]), np.ones(len(table))
        modelled = range(options == 2, options)
        propensities = [Trees.fit(dated, option == one, plain, seed, is_chance=True) for one in modelled]
        known, outcome, is_later = weight > 0, decisions.outcome[used], decisions.later[used] >= 0
        later, waited = None, known & (option == 0)
        if is_later[waited].any():
            later = Trees.fit(table[waited], is_later[waited], weight[waited], seed, is_chance=True)
        table, option, outcome, weight = table[known], option[known], outcome[known], weight[known]
        trees = Trees.fit(_with_option(table, option, options), outcome, weight, seed)
        smooth = KernelRidge.fit(table, option, options, outcome, weight, np.array(trees.importances[:-options]))
        return cls(propensities=propensities, later=later, trees=trees, smooth=smooth)

    def predict(self, table: Array, clock: Array) -> Array:
        """Return the columns of `Expected`, side by side. Trees find borders and kernels slopes, so both have a say."""
        chances = [trees.predict(_dated(table, clock)) for trees in self.propensities]
        chances = [1 - chances[0], *chances] if len(chances) == 1 else chances
        smooth, options = self.smooth.predict(table), len(chances)
        stepped = [self.trees.predict(_with_option(table, np.full(len(table), one), options)) for one in range(options)]
        later = self.later.predict(table) if self.later else np.zeros(len(table))
        return np.column_stack([*chances, (smooth + np.column_stack(stepped)) / 2, later])


class Calibration(BaseModel, frozen=True):
    """Isotonic regression of what was chosen on its predicted chance. It is 0 below the least chance that came true."""

    predicted: list[float]
    observed: list[float]

    @classmethod
    def fit(cls, predicted: Array, chosen: Array) -> Self:
        from scipy.optimize import isotonic_regression  # Slow to import, and only training with levers needs it.

        levels, level, counts = np.unique(predicted, return_inverse=True, return_counts=True)
        fitted = isotonic_regression(np.bincount(level, chosen) / counts, weights=counts)
        ends = np.union1d(fitted.blocks[:-1], fitted.blocks[1:] - 1)
        return cls(predicted=levels[ends].tolist(), observed=fitted.x[ends].tolist())

    def __call__(self, predicted: Array) -> Array:
        return np.interp(predicted, self.predicted, self.observed)


class Nuisance(BaseModel, frozen=True):
    folds: list[Fold]
    calibrations: list[Calibration]

    @classmethod
    def cross_fit(cls, table: Array, decisions: Decisions, options: int, seed: int) -> tuple[Self, Expected]:
        """Return the models, and for each decision what those say that have not seen its case."""
        moments = decisions.moments
        cases, case = np.unique(moments.case, return_inverse=True)
        fold = (np.random.default_rng(seed).permutation(len(cases)) % FOLDS)[case]
        folds = [Fold.fit(table, decisions, options, fold != one, seed) for one in range(FOLDS)]
        raw = np.empty((len(table), 2 * options + 1))
        for one, models in enumerate(folds):
            raw[fold == one] = models.predict(table[fold == one], moments.clock[fold == one])
        calibrations = [Calibration.fit(raw[:, one], decisions.option == one) for one in range(options)]
        nuisance = cls(folds=folds, calibrations=calibrations)
        return nuisance, nuisance._calibrated(raw)

    def predict(self, table: Array, clock: Array) -> Expected:
        return self._calibrated(np.mean([fold.predict(table, clock) for fold in self.folds], axis=0))

    def _calibrated(self, raw: Array) -> Expected:
        chances = [calibration(raw[:, one]) for one, calibration in enumerate(self.calibrations)]
        return Expected(np.column_stack(chances), raw[:, len(chances) : -1], raw[:, -1])


def _dated(table: Array, clock: Array) -> Array:
    """Practice changes over time. Outcomes are not modelled by date, since recent ones are known only if quick."""
    return np.column_stack([table, clock // DAY]).astype(np.float32)


def _with_option(table: Array, option: Array, options: int) -> Array:
    return np.column_stack([table, np.eye(options, dtype=np.float32)[option]])
