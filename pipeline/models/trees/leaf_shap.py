"""TreeSHAP for CatBoost as a look-up.

Every row that ends in one leaf of an oblivious tree gets the same Shapley values from that tree. CatBoost works them
out anew on each call; kept in tables, they cost one look-up for each tree and level.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from catboost import CatBoost

from pipeline.core import shapley
from pipeline.core.arrays import Array

BLOCK_ROWS = 8192
"""Few enough for a block's effects to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class LeafTables:
    trees: CatBoost
    base: Array
    tables: list[tuple[Array, Array]]
    """For each tree its features, and their Shapley values by feature, leaf and output."""

    @classmethod
    def of(cls, trees: CatBoost) -> Self:
        with TemporaryDirectory() as scratch:
            trees.save_model(str(path := Path(scratch) / "trees.json"), format="json")
            model = json.loads(path.read_bytes())
        scale, bias = model["scale_and_bias"]
        features, values, bases = zip(*map(_shapley_values, model["oblivious_trees"]), strict=True)
        tables = [(used, scale * table) for used, table in zip(features, values, strict=True)]
        return cls(trees, scale * sum(bases) + np.array(bias), tables)

    def look_up(self, table: Array) -> Array:
        """Return Shapley values by row, output and feature, with the base after the last feature."""
        values = np.zeros((len(table), len(self.base), table.shape[1] + 1))
        values[:, :, -1] = self.base
        for first in range(0, len(table), BLOCK_ROWS):
            leaves = self.trees.calc_leaf_indexes(table[first : first + BLOCK_ROWS]).T.astype(np.intp, order="C")
            effects = np.zeros((table.shape[1], leaves.shape[1], len(self.base)))
            for (features, by_leaf), leaf in zip(self.tables, leaves, strict=True):
                for feature, found in zip(features, by_leaf.take(leaf, axis=1), strict=True):
                    effects[feature] += found
            values[first : first + BLOCK_ROWS, :, :-1] = effects.transpose(1, 2, 0)
        return values


def _shapley_values(tree: dict[str, Any]) -> tuple[Array, Array, Array]:
    """Return one tree's features, their table, and the tree's mean."""
    weights = np.array(tree["leaf_weights"], dtype=float)
    levels = np.array([split["float_feature_index"] for split in tree.get("splits") or ()], dtype=int)
    # worth[known, leaf]: the expected value when only the levels whose bits are set in `known` follow the row.
    worth = np.reshape(tree["leaf_values"], (1, len(weights), -1)).astype(float)
    for level in range(len(levels)):
        sides = weights.reshape(-1, 2, 2**level).sum(axis=2)
        shares = sides / np.maximum(sides.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        children = worth.reshape(len(worth), len(sides), 2, -1)
        averaged = (children * shares[:, :, None]).sum(axis=2, keepdims=True).repeat(2, axis=2)
        worth = np.concatenate([averaged.reshape(worth.shape), worth])
    features, player = np.unique(levels, return_inverse=True)
    game = shapley.exact(len(features))
    known = game.coalitions[:, player] @ 2 ** np.arange(len(levels))
    return features, np.tensordot(game.weights, worth[known], axes=(0, 0)), worth[0, 0]
