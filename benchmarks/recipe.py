"""The decision-support paper's recipe, as the baseline for accuracy and speed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from catboost import CatBoost, Pool

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.units import Unit
from pipeline.features import catalogue
from pipeline.features.feature import Feature, read_table
from pipeline.features.keys import Style
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import Quantity
from pipeline.targets.examples import Examples, known_examples


def recipe_features(plan: FeaturePlan) -> list[Feature]:
    """Return the last event with its time features, and the plan's history, on the plan's columns."""
    features = [feature for feature in plan.clock_features() if feature is not catalogue.WAITING]
    for lag in range(plan.encoding.lags + 1):
        features += plan.event_features(lag)
    return features + [catalogue.count(plan.columns, name) for name in plan.activities if plan.encoding.counts]


def prefix_examples(log: EventLog, plan: FeaturePlan) -> Examples:
    """Return every prefix of a finished case that has time left."""
    prefixes = Moments.prefixes(log)
    return known_examples(plan.kpi, prefixes[prefixes.days_to_end > 0])


@dataclass(frozen=True)
class Recipe:
    plan: FeaturePlan
    trees: CatBoost

    @classmethod
    def fit(cls, examples: Examples, plan: FeaturePlan, trees: int = 1500, depth: int = 6) -> Self:
        model = CatBoost(
            {
                "loss_function": "MAE" if isinstance(plan.kpi, Quantity) else "Logloss",
                "iterations": trees,
                "depth": depth,
            }
            | {"learning_rate": 0.01, "verbose": False, "allow_writing_files": False}
        )
        return cls(plan, model.fit(_pool(plan, examples.moments, examples.targets)))

    def forecast(self, moments: Moments, trees: int = 0) -> Array:
        """Forecast at each case's last event; a time is then taken less the wait, and not below zero."""
        kpi, seen = self.plan.kpi, _at_last_event(moments)
        scores = self.trees.predict(_pool(self.plan, seen), prediction_type="RawFormulaVal", ntree_end=trees)
        if not isinstance(kpi, Quantity):
            return np.where(kpi.certain(moments), 1.0, 1 / (1 + np.exp(-scores)))
        if kpi.unit is Unit.DAYS:
            return np.maximum(scores - (moments.elapsed_days - seen.elapsed_days), 0)
        return kpi.so_far(moments) + scores

    def explain(self, moments: Moments) -> Array:
        return self.trees.get_feature_importance(_pool(self.plan, _at_last_event(moments)), type="ShapValues")


def _at_last_event(moments: Moments) -> Moments:
    """Return the prefixes behind the moments; a case with no completed event is seen at its start."""
    done = moments.completed > 0
    clock = np.where(done, moments.log.ends[moments.stop - 1], moments.log.case_starts[moments.case])
    return Moments(moments.log, moments.case, clock, moments.stop, np.where(done, -1, moments.current))


def _pool(plan: FeaturePlan, moments: Moments, targets: Array | None = None) -> Pool:
    features = recipe_features(plan)
    table = pd.DataFrame(dict(enumerate(read_table(features, moments))))
    categories = [number for number, feature in enumerate(features) if feature.style is Style.CATEGORY]
    for number in categories:
        table[number] = table[number].cat.add_categories("\0missing").fillna("\0missing")
    return Pool(table, targets, cat_features=categories)
