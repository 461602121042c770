"""CatBoost behind the Predictor interface."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from catboost import CatBoost
from pydantic import BaseModel

from pipeline.core.arrays import Array, effective_cases
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, silent
from pipeline.core.units import Unit
from pipeline.features.catalogue import ELAPSED
from pipeline.features.feature import Feature
from pipeline.features.plan import Encoding, FeaturePlan
from pipeline.kpis import Quantity, YesNo
from pipeline.models.predictor import Attribution, Effort, loss
from pipeline.models.search import halve, search_history
from pipeline.models.trees.boosting import TreeSettings, boost
from pipeline.models.trees.leaf_shap import LeafTables
from pipeline.models.trees.target_encoding import TargetEncodings, encode, fit_target_encodings
from pipeline.targets.examples import Examples

SETTINGS = {
    "quick": TreeSettings(iterations=80, learning_rate=0.2, depth=5),
    "standard": TreeSettings(iterations=160, learning_rate=0.1, depth=5, rsm=0.4),
}
PLENTY_OF_CASES = 3000
"""Fewer cases get fewer trees, since the last ones would only learn them by heart."""
PLENTY_OF_EXAMPLES = {"quick": 4_000, "standard": 16_000}
"""Fewer examples, as in a backtest, get fewer and bolder trees."""
MANY_CLASSES, SPLITTING_EXAMPLES = 8, 4_000
"""Looking for splits costs as much again for every class, so with many each tree looks at a sample."""
CANDIDATES = [
    TreeSettings(iterations=iterations, learning_rate=rate, depth=depth, border_count=128)
    for iterations, rate in ((300, 0.04), (600, 0.07))
    for depth in (3, 5, 6, 8)
]
VALIDATION_SHARE = 0.2
SEARCH_EXAMPLES = 25_000
MAX_LAGS = 15
UNSEEN_SCORE = -30.0
"""The logit of a class that no example had."""


class Stored(BaseModel, frozen=True):
    plan: FeaturePlan
    settings: TreeSettings
    codes: TargetEncodings
    classes: tuple[int, ...]
    """Those that the examples had."""
    countdown: float
    """How many days less are left for each day of age. Trees would have to build that line from steps."""
    usual_age: float


@dataclass(eq=False)
class TreePredictor:
    plan: FeaturePlan
    stored: Stored
    trees: CatBoost

    @cached_property
    def features(self) -> list[Feature]:
        return self.plan.features()

    @cached_property
    def _leaf_tables(self) -> LeafTables:
        return LeafTables.of(self.trees)

    @classmethod
    def fit(
        cls,
        examples: Examples,
        plan: FeaturePlan,
        effort: Effort,
        seed: int,
        progress: Progress = silent,
        previous: Self | None = None,
    ) -> Self:
        if effort != "thorough":
            plenty = effective_cases(examples.moments.case, examples.weights) / PLENTY_OF_CASES
            fewer = np.clip(np.sqrt(len(examples) / PLENTY_OF_EXAMPLES[effort]), 0.4, 1)
            settings = SETTINGS[effort].scaled(np.clip(np.sqrt(plenty), 0.5, 1) * fewer, 1 / fewer)
            if plan.kpi.classes and len(np.unique(examples.targets)) >= MANY_CLASSES:
                settings = settings.model_copy(update={"subsample": min(SPLITTING_EXAMPLES / len(examples), 1)})
        elif previous is not None:
            plan, settings = previous.plan, previous.stored.settings
        else:
            plan, settings = cls._search(examples, plan, seed, progress)
        progress("Growing trees", 0.8 if effort == "thorough" else 0)
        return cls.grow(examples, plan, settings, seed)

    @staticmethod
    def takes_over(effort: Effort) -> bool:
        return effort == "thorough"

    @classmethod
    def grow(cls, examples: Examples, plan: FeaturePlan, settings: TreeSettings, seed: int) -> Self:
        kpi, targets, classes = plan.kpi, examples.targets, np.zeros(0, dtype=int)
        ages = examples.moments.elapsed_days - examples.moments.elapsed_days.mean()
        countdown = _countdown(targets, ages) if kpi.unit is Unit.DAYS else 0.0
        targets = targets + countdown * ages
        signal = pd.Series(targets).rank(pct=True).to_numpy() if not isinstance(kpi, YesNo) else targets
        codes, table = fit_target_encodings(plan.features(), examples.moments, signal, examples.weights)
        objective, grown = "MAE" if isinstance(kpi, Quantity) else "CrossEntropy", settings
        if kpi.classes:
            classes, targets = np.unique(targets.astype(int), return_inverse=True)
        if len(classes) > 1:
            # Each tree costs as much again for every class, so many classes get fewer and bolder trees.
            fewer = np.clip(len(classes) / 4, 1, 3)
            objective, grown = "MultiClass", settings.scaled(1 / fewer, fewer)
        elif not isinstance(kpi, Quantity):
            # Certainty has no log-odds to start from.
            targets = np.clip(targets, 1e-4, 1 - 1e-4)
        trees = boost(table, targets, examples.weights, objective, grown, seed)
        line = {"countdown": countdown, "usual_age": examples.moments.elapsed_days.mean()}
        return cls(
            plan, Stored(plan=plan, settings=settings, codes=codes, classes=tuple(classes.tolist()), **line), trees
        )

    @classmethod
    def _search(
        cls, examples: Examples, plan: FeaturePlan, seed: int, progress: Progress
    ) -> tuple[FeaturePlan, TreeSettings]:
        training, validation = examples.split(VALIDATION_SHARE, seed)
        training = training.thinned(SEARCH_EXAMPLES)
        if not len(training):
            return plan, SETTINGS["standard"]

        def error(plan: FeaturePlan, settings: TreeSettings) -> float:
            return loss(plan.kpi, cls.grow(training, plan, settings, seed).predict(validation.moments), validation)

        def error_with(encoding: Encoding) -> float:
            progress(f"Trying the {encoding}", 0.1)
            return error(plan.model_copy(update={"encoding": encoding}), SETTINGS["standard"])

        def error_after(settings: TreeSettings, rivals: int) -> float:
            share = 2 / rivals
            progress(f"Trying trees of depth {settings.depth}", 0.3 + share / 3)
            # Fewer, bolder steps go about as far as the full number would.
            return error(best, settings.scaled(share, 1 / share))

        usual_length = round(len(examples.moments.log.events) / len(examples.moments.log.cases))
        best = plan.model_copy(update={"encoding": search_history(error_with, min(usual_length, MAX_LAGS))})
        settings = halve(CANDIDATES, error_after)
        # Twice as many steps of half the size are steadier, and more examples bear more of them.
        longer = 2 * np.sqrt(len(examples) / len(training))
        return best, settings.scaled(min(longer, 5), 1 / 2)

    def predict(self, moments: Moments) -> Array:
        scores = self.trees.predict(self._table(moments), prediction_type="RawFormulaVal")
        return self._by_class(scores.reshape(len(moments), -1, 1))[:, :, 0] + self._counted_down(moments)[:, None]

    def attribute(self, moments: Moments, classes: Array) -> Attribution:
        values = self._by_class(self._leaf_tables.look_up(self._table(moments)))
        if self.plan.kpi.classes:
            return against_the_rest(values, classes)
        values[:, 0, self.features.index(ELAPSED)] += self._counted_down(moments)
        return Attribution(values[:, 0, -1], values[:, 0, :-1])

    def save_weights(self, path: Path) -> None:
        self.trees.save_model(str(path))

    @classmethod
    def restore(cls, stored: bytes, weights: Path) -> Self:
        learned = Stored.model_validate_json(stored)
        return cls(learned.plan, learned, CatBoost().load_model(blob=weights.read_bytes()))

    def _table(self, moments: Moments) -> Array:
        return encode(self.features, self.stored.codes, moments)

    def _counted_down(self, moments: Moments) -> Array:
        return self.stored.countdown * (self.stored.usual_age - moments.elapsed_days)

    def _by_class(self, values: Array) -> Array:
        """Spread values by moment, output and term over all the KPI's classes; the last term is the constant one."""
        if not self.plan.kpi.classes:
            return values
        spread = np.zeros((len(values), len(self.plan.kpi.classes), values.shape[2]))
        spread[:, :, -1] = UNSEEN_SCORE
        spread[:, self.stored.classes] = values
        return spread


def _countdown(days_left: Array, ages: Array) -> float:
    """Return 1 where cases take about a set time, 0 where their age says nothing or that they are slow."""
    totals = {slope: days_left + slope * ages for slope in (0.0, 0.25, 0.5, 0.75, 1.0)}
    return min(totals, key=lambda slope: np.abs(totals[slope] - np.median(totals[slope])).mean())


def against_the_rest(values: Array, classes: Array) -> Attribution:
    """Turn Shapley values by moment, class and feature (the base last) into those of one class against the rest."""
    chosen = np.arange(values.shape[1]) == classes[:, None]
    base, moved = values[:, :, -1], values[:, :, :-1].sum(axis=2)
    rivals = np.where(chosen, -np.inf, base)
    # Each rival counts by its share among the rivals, averaged on the way from the base to the forecast.
    shares = np.zeros_like(base)
    for point, weight in zip(*np.polynomial.legendre.leggauss(32), strict=True):
        on_the_way = rivals + moved * (point + 1) / 2
        odds = np.exp(on_the_way - on_the_way.max(axis=1, keepdims=True))
        shares += odds * (weight / 2 / odds.sum(axis=1, keepdims=True))
    effects = np.einsum("mc,mcf->mf", chosen - shares, values[:, :, :-1])
    return Attribution(base[chosen] - np.logaddexp.reduce(rivals, axis=1), effects)
