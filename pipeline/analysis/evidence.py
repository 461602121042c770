"""Whether the finished cases bear out an influencer."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import pandas as pd

from pipeline.explain.influencers import describe
from pipeline.features.keys import FeatureKey, Influencer, label_of
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.trained_model import TrainedModel

MIN_CASES = 5
STANDARD_ERRORS = 2

Verdict = Literal["agrees", "disagrees", "unclear", "too few"]


@dataclass(frozen=True)
class Group:
    cases: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.cases if self.cases else math.nan

    @property
    def variance_of_mean(self) -> float:
        return max(self.squares / self.cases - self.mean**2, 0) / (self.cases - 1)


@dataclass(frozen=True, eq=False)
class Evidence:
    feature: FeatureKey
    having: Group
    lacking: Group
    whole_case: bool
    """Whether the KPI counts from each case's start, rather than from the moment at which it was caught."""
    is_ordered: bool
    values: pd.DataFrame
    """key, influencer, value, cases and actual (their mean) for each value; ranges come in their order."""

    @classmethod
    def of(cls, model: TrainedModel, feature: str, influencer: str, label: str = "") -> Self | None:
        """With several classes, the actual value is how often `label` came true."""
        rows = model.evidence.read(feature=[feature])
        if rows.empty:
            return None
        if classes := model.info.kpi.classes:
            hits = rows["cases"] * (rows["outcome"] == classes.index(label))
            rows = rows.assign(total=hits, squares=hits)
        sums = rows.groupby("key", sort=False)[["cases", "total", "squares"]].sum()
        having = sums.reindex([influencer], fill_value=0).iloc[0]
        groups = [Group(int(cases), *rest) for cases, *rest in (having, sums.loc[""] - having)]
        values = sums.assign(actual=sums["total"] / sums["cases"]).drop("")[["cases", "actual"]].reset_index()
        parsed = [Influencer.parse(key) for key in values["key"]]
        values = values.join(describe(parsed, model.info.kpi.currency)[["influencer", "value"]])
        return cls(
            Influencer.parse(feature).feature,
            groups[0],
            groups[1],
            bool(rows["whole_case"].all()),
            bool(rows["ordered"].all()),
            values,
        )

    def verdict(self, effect: float) -> Verdict:
        """Tell whether the finished cases differ the way that an effect points."""
        if min(self.having.cases, self.lacking.cases) < MIN_CASES:
            return "too few"
        difference = self.having.mean - self.lacking.mean
        if abs(difference) <= STANDARD_ERRORS * math.sqrt(self.having.variance_of_mean + self.lacking.variance_of_mean):
            return "unclear"
        return "agrees" if difference * effect > 0 else "disagrees"


def known_influencers(forecasts: ForecastSet) -> set[str]:
    """Return the keys and labels that finished or running cases have. Another training draws other ranges."""
    keys = {*forecasts.model.evidence.read(["key"])["key"], *forecasts.running.players.read(["key"])["key"]}
    return keys | {label_of(key, forecasts.info.kpi.currency) for key in keys}
