"""Boosted trees on a plain table, as a value that can stand in a JSON document."""

import base64
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array

if TYPE_CHECKING:
    from catboost import CatBoost

DEPTH, LEAF_PRIOR = 4, 10
Pace = Literal["rough", "wide", "narrow"]
"""Just enough to tell which columns matter; for a table of many columns; for a few that all do."""
PACES: dict[Pace, dict[str, Any]] = {
    "rough": {"iterations": 20, "learning_rate": 0.3, "rsm": 0.4},
    "wide": {"iterations": 80, "learning_rate": 0.15, "rsm": 0.4},
    "narrow": {"iterations": 80, "learning_rate": 0.15, "rsm": 1},
}


class Trees(BaseModel, frozen=True):
    """CatBoost is imported on first use, so that a page can read the rest of the document without it."""

    weights: str
    """CatBoost's own format, in Base64."""
    importances: tuple[float, ...]
    """Each column's share in the variance of the predictions."""

    @classmethod
    def fit(
        cls, table: Array, targets: Array, weights: Array, seed: int, *, is_chance: bool = False, pace: Pace = "wide"
    ) -> Self:
        """Learn the mean target."""
        from pipeline.models.trees.boosting import TreeSettings, boost

        settings = TreeSettings(**PACES[pace], depth=DEPTH, l2_leaf_reg=LEAF_PRIOR)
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
