"""Shapley values as influencers: `attribute = value`, or a range of values, with an effect in the KPI's unit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.explain.buckets import influencers_in, learn_borders
from pipeline.explain.explanation import Explanation
from pipeline.features.feature import Feature, read_table, without_lags
from pipeline.features.keys import FeatureKey, Influencer, Style
from pipeline.kpis.amounts import TotalCost
from pipeline.models.forecaster import BATCH, Forecaster
from pipeline.models.predictor import rescale
from pipeline.targets.examples import Examples

BUCKET_EXAMPLES = 3000
OVERDUE = Influencer(FeatureKey("overdue"))


class Buckets(BaseModel, frozen=True):
    borders: dict[str, tuple[float, ...]]
    """By feature key."""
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
            str(feature.key): learn_borders(feature, column.to_numpy(float), outcomes)
            for feature, column in zip(numeric, read_table(numeric, sample.moments), strict=True)
        }
        costs = _activity_costs(forecaster, sample.moments.compact())
        return cls(forecaster, Buckets(borders=borders, usual_so_far=so_far.mean(), activity_costs=costs))

    def explain(self, moments: Moments, classes: Array) -> Explanation:
        """Return the influencers of each moment's forecast, for these classes, as `describe` lists them."""
        known: dict[Influencer, tuple[int, str]] = {}
        bases, tables = [np.zeros(0)], [pd.DataFrame({"moment": 0, "player": 0, "effect": np.zeros(0)})]
        for at in range(0, len(moments), BATCH):
            batch = moments[at : at + BATCH].compact()
            base, effects = self._effects(batch, classes[at : at + BATCH])
            bases.append(base)
            tables.append(_sum_by_player(self._players(batch, known), effects, at))
        players = describe(list(known), self.forecaster.kpi.currency)
        players["attribute"] = pd.array([attribute for _, attribute in known.values()], dtype="str")
        return Explanation(np.concatenate(bases), pd.concat(tables, ignore_index=True), players)

    def influencers_in(self, feature: Feature, values: pd.Series) -> tuple[Array, list[Influencer]]:
        return influencers_in(feature, values, self.buckets.borders.get(str(feature.key), ()))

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
                cost, usual_count = self.buckets.activity_costs[feature.key.subject]
                costs[:, column] = cost * (np.asarray(feature.read(moments), dtype=float) - usual_count)
        return costs

    def _players(self, moments: Moments, known: dict[Influencer, tuple[int, str]]) -> Array:
        """Return the player behind each of `_effects`. New ones join `known`, with their number and log column."""
        features, columns = self.forecaster.predictor.features, []
        for feature, values in zip(features, read_table(features, moments), strict=True):
            positions, influencers = self.influencers_in(feature, values)
            numbers = [known.setdefault(one, (len(known), feature.attribute))[0] for one in influencers]
            columns.append(np.array(numbers)[positions])
        return np.column_stack([*columns, np.full(len(moments), known.setdefault(OVERDUE, (len(known), ""))[0])])


def describe(influencers: list[Influencer], currency: str) -> pd.DataFrame:
    """Return each one's key and its feature's, its label (`influencer`) and the value in it, and what it means."""
    rows = [
        (str(one), str(one.feature), one.label(currency), one.written_value(currency), one.feature.definition)
        for one in influencers
    ]
    table = pd.DataFrame(rows, columns=["key", "feature", "influencer", "value", "definition"], dtype="str")
    return table.assign(derived=np.array([one.feature.is_derived for one in influencers], dtype=bool))


def _activity_costs(forecaster: Forecaster, moments: Moments) -> dict[str, tuple[float, float]]:
    if not isinstance(kpi := forecaster.kpi, TotalCost):
        return {}
    after = Moments.prefixes(moments.log)
    added = pd.Series(kpi.so_far(after) - kpi.so_far(replace(after, stop=after.stop - 1)))
    costs = added.groupby(moments.log.events["activity"].array.take(after.latest), observed=True).mean()
    counted = [feature for feature in forecaster.predictor.features if feature.style is Style.COUNT]
    return {one.key.subject: (costs.get(one.key.subject, 0), float(one.read(moments).mean())) for one in counted}


def _sum_by_player(players: Array, effects: Array, first_moment: int) -> pd.DataFrame:
    order = np.argsort(players, axis=1, kind="stable")
    players, effects = np.take_along_axis(players, order, axis=1), np.take_along_axis(effects, order, axis=1)
    starts = np.flatnonzero(np.diff(players, axis=1, prepend=-1))
    sums = np.add.reduceat(effects.ravel(), starts)
    starts = starts[sums != 0]
    moment = starts // players.shape[1] + first_moment
    return pd.DataFrame({"moment": moment, "player": players.ravel()[starts], "effect": sums[sums != 0]})
