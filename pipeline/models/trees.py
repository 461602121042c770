"""CatBoost behind the Predictor interface."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from catboost import CatBoost, Pool
from pydantic import BaseModel

from pipeline.arrays import Array
from pipeline.features.feature import Feature, Style, read_table
from pipeline.features.plan import FeaturePlan
from pipeline.logs.moments import Moments
from pipeline.models.codes import CategoryCodes, learn_codes
from pipeline.models.predictor import Attribution, Effort, Examples
from pipeline.progress import Progress, silent


class Stored(BaseModel, frozen=True):
    plan: FeaturePlan
    codes: dict[int, CategoryCodes]


@dataclass(eq=False)
class TreePredictor:
    plan: FeaturePlan
    codes: dict[int, CategoryCodes]
    trees: CatBoost

    @cached_property
    def features(self) -> list[Feature]:
        return self.plan.features()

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
        kpi, features = plan.kpi, plan.features()
        columns = read_table(features, examples.moments)
        signal = pd.Series(examples.targets).rank(pct=True).to_numpy()
        codes = {}
        for index, feature in enumerate(features):
            if feature.style is Style.CATEGORY:
                codes[index], columns[index] = learn_codes(
                    columns[index], signal, examples.weights, examples.moments.case
                )
        loss = "MAE" if kpi.is_number else "MultiClass" if kpi.classes else "CrossEntropy"
        settings = {"classes_count": len(kpi.classes)} if kpi.classes else {}
        trees = CatBoost(
            {"loss_function": loss, "iterations": 150, "learning_rate": 0.1, "random_seed": seed, "verbose": False}
            | {"allow_writing_files": False, "allow_const_label": True, "border_count": 32}
            | settings
        )
        targets = examples.targets.astype(int) if kpi.classes else examples.targets
        trees.fit(np.array(columns, dtype=np.float32).T, targets, sample_weight=examples.weights)
        return cls(plan, codes, trees)

    def predict(self, moments: Moments) -> Array:
        return self.trees.predict(self._table(moments), prediction_type="RawFormulaVal").reshape(len(moments), -1)

    def attribute(self, moments: Moments, classes: Array) -> Attribution:
        values = self.trees.get_feature_importance(Pool(self._table(moments)), type="ShapValues")
        if values.ndim == 3:
            return against_the_rest(values, classes)
        return Attribution(values[:, -1], values[:, :-1])

    def save(self, folder: Path) -> None:
        self.trees.save_model(str(folder / "trees.cbm"))
        (folder / "trees.json").write_text(Stored(plan=self.plan, codes=self.codes).model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = Stored.model_validate_json((folder / "trees.json").read_bytes())
        return cls(stored.plan, stored.codes, CatBoost().load_model(str(folder / "trees.cbm")))

    def _table(self, moments: Moments) -> Array:
        columns = read_table(self.features, moments)
        encoded = [self.codes[i].encode(column) if i in self.codes else column for i, column in enumerate(columns)]
        return np.array(encoded, dtype=np.float32).T


def against_the_rest(values: Array, classes: Array) -> Attribution:
    """Turn Shapley values by class (moments, classes, features and base) into those of one class against the rest."""
    chosen = np.arange(values.shape[1]) == classes[:, None]
    base, moved = values[:, :, -1], values[:, :, :-1].sum(axis=2)
    rivals = np.where(chosen, -np.inf, base)
    # Each rival counts by its share among the rivals, averaged on the way from the base to the forecast.
    shares = np.zeros_like(base)
    for point, weight in zip(*np.polynomial.legendre.leggauss(32), strict=True):
        on_the_way = rivals + moved * (point + 1) / 2
        shares += weight / 2 * np.exp(on_the_way - np.logaddexp.reduce(on_the_way, axis=1, keepdims=True))
    effects = np.einsum("mc,mcf->mf", chosen - shares, values[:, :, :-1])
    return Attribution(base[chosen] - np.logaddexp.reduce(rivals, axis=1), effects)
