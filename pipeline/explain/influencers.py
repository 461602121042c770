"""Shapley values as influencers: `attribute = value`, or a range of values, with an effect in the KPI's unit."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.units import shortened
from pipeline.explain.buckets import influencers_in, learn_borders
from pipeline.explain.explanation import Explanation
from pipeline.explain.reasons import Reasons
from pipeline.explain.reference import caught
from pipeline.features.feature import Feature, read_table, without_lags
from pipeline.features.keys import LONG_WAIT, FeatureKey, Influencer, Style
from pipeline.kpis.amounts import TotalCost
from pipeline.models.forecaster import Forecaster, batches

STAGE = "stage"
OVERDUE = Influencer(FeatureKey("overdue"))


class Buckets(BaseModel, frozen=True):
    borders: dict[str, tuple[float, ...]]
    """By feature key."""
    usual_so_far: float
    activity_costs: dict[str, tuple[float, float]]
    """For each counted activity, what it usually costs and how often it has usually been done."""
    reasons: Reasons = Reasons()


@dataclass(frozen=True, eq=False)
class Explainer:
    """A forecaster, with the buckets that put its reasons into words."""

    forecaster: Forecaster
    buckets: Buckets

    @classmethod
    def fit(cls, forecaster: Forecaster, finished: EventLog) -> Self:
        kpi, (moments, weights) = forecaster.kpi, caught(finished)
        features = without_lags(forecaster.features)
        columns = dict(zip(features, read_table(features, moments), strict=True))
        reasons, truth = Reasons.fit(moments, weights, columns), kpi.truth(moments)
        known = kpi.applies(moments) & ~np.isnan(truth)
        # Ranks, so that a few extreme cases do not draw the ranges.
        outcomes = pd.Series(truth[known]).rank(pct=True).to_numpy()
        if kpi.classes:
            outcomes = np.eye(len(kpi.classes))[truth[known].astype(int)]
        borders: dict[str, tuple[float, ...]] = {}
        for feature, column in columns.items():
            if usual := feature.style is Style.COUNT and reasons.usual_counts.get(feature.key.subject):
                borders[str(feature.key)] = (1.0, usual + 1.0)
            elif feature.style is not Style.CATEGORY:
                borders[str(feature.key)] = learn_borders(
                    feature.style, column.to_numpy(float)[known], outcomes, weights[known]
                )
        buckets = Buckets(
            borders=borders,
            usual_so_far=_mean(kpi.so_far(moments), weights),
            activity_costs=_activity_costs(forecaster, moments, weights),
            reasons=reasons,
        )
        return cls(forecaster, buckets)

    def explain(self, moments: Moments, classes: Array) -> Explanation:
        """Return the influencers of each moment's forecast, for these classes, as `describe` lists them."""
        known: dict[Influencer, tuple[int, str]] = {}
        bases, tables = [np.zeros(0)], [pd.DataFrame({"moment": 0, "player": 0, "effect": np.zeros(0)})]
        for at, batch in batches(moments):
            base, effects = self._effects(batch, classes[at : at + len(batch)])
            bases.append(base)
            tables.append(_sum_by_player(self._players(batch, known), effects, at))
        players = describe(list(known), self.forecaster.kpi.currency, self.buckets.reasons)
        players["attribute"] = pd.array([attribute for _, attribute in known.values()], dtype="str")
        return Explanation(np.concatenate(bases), pd.concat(tables, ignore_index=True), players)

    def influencers_in(self, feature: Feature, values: pd.Series, moments: Moments) -> tuple[Array, list[Influencer]]:
        """Return the position of each moment's value in a list of influencers, and that list."""
        positions, found = influencers_in(feature, values, self.buckets.borders.get(str(feature.key), ()))
        if feature.key != LONG_WAIT.feature:
            return positions, found
        return np.where(values > self.buckets.reasons.usual_waits(moments)[1], len(found), positions), [
            *found,
            LONG_WAIT,
        ]

    def has_twin(self, feature: Feature) -> bool:
        """Tell whether a feature's effect is told with that of another."""
        return str(feature.key) in self.buckets.reasons.twins

    def _effects(self, moments: Moments, classes: Array) -> tuple[Array, Array]:
        """Return the bases, and a column of effects for each feature and for a passed deadline."""
        forecaster, kpi = self.forecaster, self.forecaster.kpi
        shares = forecaster.attribute(moments, classes)
        base, effects = shares.base, shares.effects
        for column, feature in enumerate(forecaster.features):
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
        features = self.forecaster.features
        costs = np.zeros((len(moments), len(features)))
        for column, feature in enumerate(features):
            if feature.style is Style.COUNT:
                cost, usual_count = self.buckets.activity_costs[feature.key.subject]
                costs[:, column] = cost * (np.asarray(feature.read(moments), dtype=float) - usual_count)
        return costs

    def _players(self, moments: Moments, known: dict[Influencer, tuple[int, str]]) -> Array:
        """Return the player behind each of `_effects`. New ones join `known`, with their number and log column."""
        features, twins = self.forecaster.features, self.buckets.reasons.twins
        own = [feature for feature in features if not self.has_twin(feature)]
        found: dict[Feature, Array] = {}
        leaders: dict[str, Array] = {}
        for feature, values in zip(own, read_table(own, moments), strict=True):
            positions, influencers = self.influencers_in(feature, values, moments)
            numbers = [known.setdefault(one, (len(known), feature.attribute))[0] for one in influencers]
            found[feature] = np.array(numbers)[positions]
            leaders.setdefault(str(feature.key), found[feature])
        columns = [found[one] if one in found else leaders[twins[str(one.key)]] for one in features]
        return np.column_stack([*columns, np.full(len(moments), known.setdefault(OVERDUE, (len(known), ""))[0])])


def describe(influencers: list[Influencer], currency: str, reasons: Reasons) -> pd.DataFrame:
    """Return each one's key and its feature's, its label (`influencer`) and the value in it, its `definition`,
    whether it is `derived`, and its `group`: stage, or empty for a reason."""
    twins = defaultdict(list)
    for twin, leader in reasons.twins.items():
        if (feature := Influencer.parse(twin).feature).kind != "since":
            twins[leader].append(feature.name)

    def row(one: Influencer) -> tuple[str, ...]:
        others, label = ", ".join(twins[str(one.feature)]), one.label(currency)
        definition = (
            f"{one.feature.definition} {others and f'It goes together with {others}, so they share this effect.'}"
        )
        joint = "leads to" if one.feature.style is Style.COUNT else "with"  # A later step may be yet to come.
        label += f" ({joint} {shortened(others, 40)})" * bool(others and not reasons.is_stage(one))
        value, group = one.written_value(currency), STAGE * reasons.is_stage(one)
        return str(one), str(one.feature), label, value, definition.strip(), group

    rows = list(map(row, influencers))
    table = pd.DataFrame(rows, columns=["key", "feature", "influencer", "value", "definition", "group"], dtype="str")
    return table.assign(derived=np.array([one.feature.is_derived for one in influencers], dtype=bool))


def _activity_costs(forecaster: Forecaster, moments: Moments, weights: Array) -> dict[str, tuple[float, float]]:
    if not isinstance(kpi := forecaster.kpi, TotalCost):
        return {}
    after = Moments.prefixes(moments.log)
    added = pd.Series(kpi.so_far(after) - kpi.so_far(replace(after, stop=after.stop - 1)))
    costs = added.groupby(moments.log.events["activity"].array.take(after.latest), observed=True).mean()
    counted = [feature for feature in forecaster.features if feature.style is Style.COUNT]
    return {one.key.subject: (costs.get(one.key.subject, 0), _mean(one.read(moments), weights)) for one in counted}


def _mean(values: Array, weights: Array) -> float:
    return float(values @ weights / (weights.sum() or 1))


def _sum_by_player(players: Array, effects: Array, first_moment: int) -> pd.DataFrame:
    order = np.argsort(players, axis=1, kind="stable")
    players, effects = np.take_along_axis(players, order, axis=1), np.take_along_axis(effects, order, axis=1)
    starts = np.flatnonzero(np.diff(players, axis=1, prepend=-1))
    sums = np.add.reduceat(effects.ravel(), starts)
    starts = starts[sums != 0]
    moment = starts // players.shape[1] + first_moment
    return pd.DataFrame({"moment": moment, "player": players.ravel()[starts], "effect": sums[sums != 0]})
