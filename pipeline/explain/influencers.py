"""Shapley values as influencers: `attribute = value`, or a range of values, with an effect in the KPI's unit."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.explain.buckets import label_values, learn_borders
from pipeline.explain.explanation import Explanation
from pipeline.features.feature import Style, read_table, without_lags
from pipeline.kpis.amounts import TotalCost
from pipeline.models.forecaster import BATCH, Forecaster
from pipeline.models.predictor import rescale
from pipeline.targets.examples import Examples

BUCKET_EXAMPLES = 3000
PLAYER_COLUMNS = ["influencer", "attribute", "feature", "definition"]
PAST_DEADLINE = ("The deadline has passed", "", "Time to deadline", "The case is late, whatever happens next.")


class Buckets(BaseModel, frozen=True):
    borders: dict[str, tuple[float, ...]]
    """By feature name."""
    usual_so_far: float
    activity_costs: dict[str, tuple[float, float]]
    """For each counted activity, what it usually costs and how often it has usually been done."""


@dataclass(frozen=True, eq=False)
class Explainer:
    """A forecaster, with the buckets that put its reasons into words."""

    forecaster: Forecaster
    buckets: Buckets

    @classmethod
    def fit(cls, forecaster: Forecaster, examples: Examples) -> Self:
        sample = examples.thinned(BUCKET_EXAMPLES)
        so_far = forecaster.kpi.so_far(sample.moments)
        outcomes = so_far + sample.targets
        if forecaster.kpi.classes:
            outcomes = np.eye(len(forecaster.kpi.classes))[sample.targets.astype(int)]
        numeric = [one for one in without_lags(forecaster.predictor.features) if one.style is not Style.CATEGORY]
        borders = {
            feature.name: learn_borders(feature, column.to_numpy(float), outcomes)
            for feature, column in zip(numeric, read_table(numeric, sample.moments), strict=True)
        }
        costs = _activity_costs(forecaster, sample.moments.compact())
        return cls(forecaster, Buckets(borders=borders, usual_so_far=so_far.mean(), activity_costs=costs))

    def explain(self, moments: Moments, classes: Array) -> Explanation:
        """Return the influencers of each moment's forecast, for these classes.

        The players are influencer (as shown), attribute (its log column, or empty), feature, and definition
        (what a derived feature means; empty for a log attribute).
        """
        players: dict[str, tuple[int, tuple[str, ...]]] = {}
        bases, tables = [np.zeros(0)], [pd.DataFrame({"moment": 0, "player": 0, "effect": np.zeros(0)})]
        for at in range(0, len(moments), BATCH):
            batch = moments[at : at + BATCH].compact()
            base, effects = self._effects(batch, classes[at : at + BATCH])
            labels = self._labels(batch, players)
            bases.append(base)
            tables.append(_sum_equal_labels(labels, effects, at))
        described = pd.DataFrame([player for _, player in players.values()], columns=PLAYER_COLUMNS, dtype="str")
        return Explanation(np.concatenate(bases), pd.concat(tables, ignore_index=True), described)

    def _effects(self, moments: Moments, classes: Array) -> tuple[Array, Array]:
        """Return the bases, and a column of effects for each feature and for a passed deadline."""
        forecaster, kpi = self.forecaster, self.forecaster.kpi
        shares = forecaster.predictor.attribute(moments, classes)
        base = forecaster.link(shares.base)
        effects = rescale(shares.base, shares.effects, forecaster.link)
        for column, feature in enumerate(forecaster.predictor.features):
            if feature.style is Style.MONEY:
                base = base + self.buckets.usual_so_far
                # "It has cost a lot so far" is no reason, so the activities answer for what they usually cost.
                by_activity = self._usual_costs(moments)
                effects += by_activity
                effects[:, column] += kpi.so_far(moments) - self.buckets.usual_so_far - by_activity.sum(axis=1)
        certain = kpi.certain(moments)
        effects[certain] = 0
        return base, np.column_stack([effects, np.where(certain, 1 - base, 0)])

    def _usual_costs(self, moments: Moments) -> Array:
        features = self.forecaster.predictor.features
        costs = np.zeros((len(moments), len(features)))
        for column, feature in enumerate(features):
            if feature.style is Style.COUNT:
                cost, usual_count = self.buckets.activity_costs[feature.name]
                costs[:, column] = cost * (np.asarray(feature.read(moments), dtype=float) - usual_count)
        return costs

    def _labels(self, moments: Moments, players: dict[str, tuple[int, tuple[str, ...]]]) -> Array:
        """Return the player behind each of `_effects`, adding new ones to `players`."""

        def number(*player: str) -> int:
            return players.setdefault(player[0], (len(players), player))[0]

        features, columns = self.forecaster.predictor.features, []
        for feature, values in zip(features, read_table(features, moments), strict=True):
            borders = self.buckets.borders.get(feature.name, ())
            positions, labels = label_values(feature, values, borders, self.forecaster.kpi.currency)
            numbers = [number(label, feature.attribute, feature.name, feature.definition) for label in labels]
            columns.append(np.array(numbers)[positions])
        return np.column_stack([*columns, np.full(len(moments), number(*PAST_DEADLINE))])

    def save(self, folder: Path) -> None:
        self.forecaster.save(folder)
        (folder / "buckets.json").write_text(self.buckets.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Forecaster.load(folder), Buckets.model_validate_json((folder / "buckets.json").read_bytes()))


def _activity_costs(forecaster: Forecaster, moments: Moments) -> dict[str, tuple[float, float]]:
    if not isinstance(kpi := forecaster.kpi, TotalCost):
        return {}
    after = Moments.prefixes(moments.log)
    added = pd.Series(kpi.so_far(after) - kpi.so_far(replace(after, stop=after.stop - 1)))
    costs = added.groupby(moments.log.events["activity"].array.take(after.latest), observed=True).mean()
    counted = [feature for feature in forecaster.predictor.features if feature.style is Style.COUNT]
    return {feature.name: (costs.get(feature.name, 0), float(feature.read(moments).mean())) for feature in counted}


def _sum_equal_labels(labels: Array, effects: Array, first_moment: int) -> pd.DataFrame:
    order = np.argsort(labels, axis=1, kind="stable")
    labels, effects = np.take_along_axis(labels, order, axis=1), np.take_along_axis(effects, order, axis=1)
    starts = np.flatnonzero(np.diff(labels, axis=1, prepend=-1))
    sums = np.add.reduceat(effects.ravel(), starts)
    starts = starts[sums != 0]
    moment = starts // labels.shape[1] + first_moment
    return pd.DataFrame({"moment": moment, "player": labels.ravel()[starts], "effect": sums[sums != 0]})
