"""How far the outcome of a number may lie from its forecast: quantile regression of either model's residuals."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from catboost import CatBoost
from pydantic import BaseModel

from pipeline.core.arrays import Array, effective_cases
from pipeline.core.moments import Moments
from pipeline.features.feature import Feature
from pipeline.features.plan import FeaturePlan
from pipeline.models.distribution import HIGH, LOW, MEDIAN, Distribution, logit
from pipeline.models.trees.boosting import TreeSettings, boost
from pipeline.models.trees.leaf_shap import LeafTables
from pipeline.models.trees.target_encoding import TargetEncodings, encode, fit_target_encodings
from pipeline.targets.examples import Examples

LEVELS = np.array([0.025, LOW, 0.3, MEDIAN, 0.7, HIGH, 0.975])
MIDDLE = len(LEVELS) // 2
SETTINGS = TreeSettings(iterations=24, learning_rate=0.25, depth=4, border_count=32)
SCALE_SHARE = 0.5
"""Of the typical outcome. Residuals count as differences below that size, and as ratios above it."""
FLOOR_LEVEL = 0.002
MIN_SLOPE = 0.002
"""Quantiles differ by at least this much for each unit of log-odds, so that no range ends at its own forecast."""
MIN_WIDENING, OVERFITTING = 1.05, 3.0
"""A model's residuals on its own n cases are too small, so they are widened by MIN_WIDENING + OVERFITTING / sqrt(n)."""
GUESSWORK = 0.5
"""Completed outcomes lack the unobserved tail, so residuals are widened further by this times their share."""


class Stored(BaseModel, frozen=True):
    plan: FeaturePlan
    codes: TargetEncodings
    scale: float
    widening: float
    least_median: float
    """Where the open part only grows, nothing less is forecast: a running case always has some time left."""


@dataclass(eq=False)
class Spread:
    """Works on the scale asinh(open part / scale), on which a quantile is the median plus an offset."""

    levels: ClassVar[Array] = LEVELS
    stored: Stored
    trees: CatBoost

    @classmethod
    def fit(cls, examples: Examples, medians: Array, plan: FeaturePlan, seed: int) -> Self:
        targets, sizes = examples.targets, np.abs(examples.targets)
        scale = SCALE_SHARE * float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
        least = float(np.quantile(targets, FLOOR_LEVEL)) if plan.kpi.only_grows else 0.0
        medians = np.maximum(medians, least) if plan.kpi.only_grows else medians
        residuals = np.arcsinh(targets / scale) - np.arcsinh(medians / scale)
        signal = pd.Series(np.abs(residuals)).rank(pct=True).to_numpy()
        codes, table = fit_target_encodings(plan.features(), examples.moments, signal, examples.weights)
        loss = f"MultiQuantile:alpha={','.join(map(str, LEVELS))}"
        widening = MIN_WIDENING + OVERFITTING / np.sqrt(effective_cases(examples.moments.case, examples.weights))
        widening *= 1 + GUESSWORK * np.isnan(plan.kpi.truth(examples.moments)).mean()
        stored = Stored(plan=plan, codes=codes, scale=scale, widening=widening, least_median=least)
        return cls(stored, boost(table, residuals, examples.weights, loss, SETTINGS, seed))

    @cached_property
    def features(self) -> list[Feature]:
        return self.stored.plan.features()

    def residuals(self, moments: Moments) -> Array:
        """Return a row of quantiles for each moment."""
        return self.trees.predict(encode(self.features, self.stored.codes, moments)).reshape(len(moments), -1)

    @property
    def usual_residuals(self) -> Array:
        return self._leaf_tables.base

    def around(self, medians: Array, residuals: Array) -> Distribution:
        """Return the distribution of the open part that has these medians."""
        # By level and moment, since numpy is slow along short rows.
        by_level = np.sort(np.atleast_2d(residuals)).T.copy()
        offsets = np.zeros_like(by_level)
        np.cumsum(
            np.maximum(np.diff(by_level, axis=0), MIN_SLOPE * np.diff(logit(LEVELS))[:, None]), 0, out=offsets[1:]
        )
        offsets = self.stored.widening * (offsets - offsets[MIDDLE])
        knots = (self.stored.scale * np.sinh(np.arcsinh(medians / self.stored.scale) + offsets)).T
        knots[:, MIDDLE] = medians
        return Distribution(LEVELS, knots, np.full(len(medians), 0 if self.stored.plan.kpi.only_grows else -np.inf))

    def attribute(self, moments: Moments, levels: Array) -> Array:
        """Return the features' Shapley values for the offset of each moment's quantile at a level."""
        position = np.interp(logit(levels.clip(LEVELS[0], LEVELS[-1])), logit(LEVELS), np.arange(len(LEVELS)))
        weights = np.maximum(1 - np.abs(position[:, None] - np.arange(len(LEVELS))), 0) - (LEVELS == MEDIAN)
        values = self._leaf_tables.look_up(encode(self.features, self.stored.codes, moments))
        return np.einsum("ml,mlf->mf", weights, values[:, :, :-1])

    def save_weights(self, path: Path) -> None:
        self.trees.save_model(str(path))

    @classmethod
    def restore(cls, stored: bytes, weights: Path) -> Self:
        return cls(Stored.model_validate_json(stored), CatBoost().load_model(blob=weights.read_bytes()))

    @cached_property
    def _leaf_tables(self) -> LeafTables:
        return LeafTables.of(self.trees)
