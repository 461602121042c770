"""The one call to CatBoost."""

from typing import Any, Self

import numpy as np
from catboost import CatBoost
from pydantic import BaseModel

from pipeline.core.arrays import Array


class TreeSettings(BaseModel, frozen=True):
    iterations: int
    learning_rate: float
    depth: int
    l2_leaf_reg: float = 3
    border_count: int = 64
    rsm: float = 0.3
    """The share of the features that a split may choose from."""
    subsample: float = 1.0
    """The share of the examples that choose a tree's splits. All of them give its leaves their values."""

    def scaled(self, steps: float, size: float) -> Self:
        """Return these settings with the number of steps and their size multiplied. A size over 1 overshoots."""
        iterations, rate = max(1, round(self.iterations * steps)), min(self.learning_rate * size, 1)
        return self.model_copy(update={"iterations": iterations, "learning_rate": rate})


def boost(table: Array, targets: Array, weights: Array, loss: str, settings: TreeSettings, seed: int) -> CatBoost:
    fixed: dict[str, Any] = {"verbose": False, "allow_writing_files": False, "allow_const_label": True}
    fixed |= {"bootstrap_type": "No", "leaf_estimation_iterations": 1, "boost_from_average": loss != "MultiClass"}
    fixed |= {"bootstrap_type": "Bernoulli", "subsample": settings.subsample} if settings.subsample < 1 else {}
    fixed["metric_period"] = settings.iterations  # Nobody reads the training loss.
    if (np.fmax.reduce(table) <= np.fmin.reduce(table))[~np.isnan(table).all(axis=0)].all():
        # CatBoost refuses a table with nothing to split on, which a log of a few alike cases gives.
        table, targets, weights = np.vstack([table, table[:1] + 1]), np.r_[targets, targets[0]], np.r_[weights, 1e-9]
    # CatBoost takes errors under 1e-6 for none, which in days is a tenth of a second.
    unit = (min(1000 * targets.std(), 1) or 1) if loss == "MAE" or loss.startswith("MultiQuantile") else 1
    trees = CatBoost(
        {"loss_function": loss, "random_seed": seed, **fixed, **settings.model_dump(exclude={"subsample"})}
    )
    trees.fit(table, targets / unit if unit < 1 else targets, sample_weight=weights / weights.mean())
    if unit < 1:
        scale, bias = trees.get_scale_and_bias()
        trees.set_scale_and_bias(scale * unit, np.multiply(bias, unit).tolist())
    return trees
