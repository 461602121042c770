"""Who got each option, and what followed it: the two models of a doubly robust estimate, cross-fitted by case."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import DAY, Array
from pipeline.levers.decisions import Decisions
from pipeline.levers.outcome_model import OutcomeModel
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
    outcomes: list[OutcomeModel]
    later: Trees | None

    @classmethod
    def fit(cls, table: Array, decisions: Decisions, options: int, used: Array, seed: int) -> Self:
        table, option, weight = table[used], decisions.option[used], decisions.weight[used]
        dated, plain = _dated(table, decisions.moments.clock[used]), np.ones(len(table))
        modelled = range(options == 2, options)
        propensities = [Trees.fit(dated, option == one, plain, seed, is_chance=True) for one in modelled]
        # An option that has too few cases to be compared gets the model of all.
        shown = [(weight > 0) & (option == one) for one in range(options)]
        shown = [rows if rows.sum() > 1 else weight > 0 for rows in shown]
        outcomes = [OutcomeModel.fit(table, rows, decisions.outcome[used], weight, seed) for rows in shown]
        later, is_later = None, decisions.later[used][shown[0]] >= 0
        if is_later.any():
            later = Trees.fit(table[shown[0]], is_later, weight[shown[0]], seed, is_chance=True, pace="rough")
        return cls(propensities=propensities, outcomes=outcomes, later=later)

    def predict(self, table: Array, clock: Array) -> Array:
        """Return the columns of `Expected`, side by side."""
        chances = [trees.predict(_dated(table, clock)) for trees in self.propensities]
        chances = [1 - chances[0], *chances] if len(chances) == 1 else chances
        later = self.later.predict(table) if self.later else np.zeros(len(table))
        return np.column_stack([*chances, *(model.predict(table) for model in self.outcomes), later])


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
