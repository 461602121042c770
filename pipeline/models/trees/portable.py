"""Boosted trees on a plain table, as a value that can stand in a JSON document."""

import base64
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array

if TYPE_CHECKING:
    from catboost import CatBoost

ITERATIONS, LEARNING_RATE, DEPTH, LEAF_PRIOR = 80, 0.15, 4, 10


class Trees(BaseModel, frozen=True):
    """CatBoost is imported on first use, so that a page can read the rest of the document without it."""

    weights: str
    """CatBoost's own format, in Base64."""
    importances: tuple[float, ...]
    """Each column's share in the variance of the predictions."""

    @classmethod
    def fit(cls, table: Array, targets: Array, weights: Array, seed: int, *, is_chance: bool = False) -> Self:
        """Learn the mean target. The log-odds of a chance move in Newton steps, which are longer."""
        from pipeline.models.trees.boosting import TreeSettings, boost

        settings = TreeSettings(
            iterations=ITERATIONS, learning_rate=LEARNING_RATE, depth=DEPTH, l2_leaf_reg=LEAF_PRIOR, rsm=0.4
        )
        loss = "CrossEntropy" if is_chance and targets.min() < targets.max() else "RMSE"
        trees = boost(table, targets.astype(float), weights, loss, settings, seed)
        with TemporaryDirectory() as folder:
            trees.save_model(str(path := Path(folder, "trees.cbm")))
            stored = base64.b64encode(path.read_bytes()).decode()
        return cls(weights=stored, importances=tuple(np.nan_to_num(trees.feature_importances_) / 100))

    def predict(self, table: Array) -> Array:
        is_chance = self._trees.get_all_params()["loss_function"] != "RMSE"
        raw = self._trees.predict(table, prediction_type="RawFormulaVal")
        return 1 / (1 + np.exp(-raw)) if is_chance else raw

    @cached_property
    def _trees(self) -> "CatBoost":
        from catboost import CatBoost

        return CatBoost().load_model(blob=base64.b64decode(self.weights))
