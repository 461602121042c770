import numpy as np
import pytest
from catboost import Pool

from pipeline.models.trees.boosting import TreeSettings, boost
from pipeline.models.trees.leaf_shap import LeafTables


@pytest.mark.parametrize(("loss", "depth"), [("MAE", 1), ("MAE", 8), ("CrossEntropy", 5), ("MultiClass", 4)])
def test_looked_up_values_are_catboosts_own(loss, depth):
    rng = np.random.default_rng(depth)
    table = rng.normal(size=(500, 6)).astype(np.float32)
    signal = table[:, 0] * table[:, 1] + table[:, 3] + rng.normal(size=500)
    table[rng.random(table.shape) < 0.1] = np.nan
    table[:, 2] = 1
    targets = {"MAE": signal, "CrossEntropy": 1.0 * (signal > 0), "MultiClass": np.digitize(signal, [-1, 1])}[loss]
    settings = TreeSettings(iterations=15, learning_rate=0.3, depth=depth, rsm=1)
    trees = boost(table[:300], targets[:300], rng.random(300), loss, settings, seed=0)
    expected = trees.get_feature_importance(Pool(table), type="ShapValues")
    assert LeafTables.of(trees).look_up(table).ravel() == pytest.approx(expected.ravel(), abs=1e-6)


def test_bolder_steps_never_overshoot(capfd):
    settings = TreeSettings(iterations=30, learning_rate=0.5, depth=2).scaled(1 / 3, 3)
    table = np.random.default_rng(0).random((60, 2))
    boost(table, (3 * table[:, 0]).astype(int), np.ones(60), "MultiClass", settings, 0)
    assert (settings.iterations, settings.learning_rate) == (10, 1)
    assert capfd.readouterr() == ("", "")
