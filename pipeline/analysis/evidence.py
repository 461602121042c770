"""Whether the finished cases bear out an influencer."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import pandas as pd

from pipeline.features.keys import FeatureKey, Influencer, label_of
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.trained_model import TrainedModel

MIN_CASES = 5
STANDARD_ERRORS = 2

Verdict = Literal["agrees", "disagrees", "unclear", "too few"]


@dataclass(frozen=True, eq=False)
class Evidence:
    feature: FeatureKey
    own: pd.Series
    """The influencer's row of `tally_evidence`."""
    values: pd.DataFrame
    """The rows of all its feature's values, with their labels; ranges come in their order."""

    @classmethod
    def of(cls, model: TrainedModel, key: str, label: str = "") -> Self | None:
        """With several classes, the actual value is how often `label` came true."""
        kpi, feature = model.info.kpi, Influencer.parse(key).feature
        rows = model.evidence.read(feature=[str(feature)], outcome=[kpi.class_of(label)])
        if rows.empty:
            return None
        found = rows["key"].map(Influencer.parse)
        values = rows.assign(
            influencer=[one.label(kpi.currency) for one in found],
            value=[one.written_value(kpi.currency) for one in found],
        )
        unseen = rows.iloc[0].copy()
        unseen[["cases", "others", "actual", "others_actual"]] = [0, 0, math.nan, math.nan]
        return cls(feature, next((row for _, row in rows[rows["key"] == key].iterrows()), unseen), values)

    def verdict(self, effect: float) -> Verdict:
        """Tell whether the finished cases differ the way that an effect points."""
        if min(self.own["cases"], self.own["others"]) < MIN_CASES:
            return "too few"
        difference = self.own["actual"] - self.own["others_actual"]
        if abs(difference) <= STANDARD_ERRORS * self.own["error"]:
            return "unclear"
        return "agrees" if difference * effect > 0 else "disagrees"


def known_influencers(forecasts: ForecastSet) -> set[str]:
    """Return the keys and labels that finished or running cases have. Another training draws other ranges."""
    keys = set(forecasts.model.evidence.read(["key"])["key"])
    labels = {label_of(key, forecasts.info.kpi.currency) for key in keys}
    return keys | labels | set(forecasts.running.players.read(["key", "influencer"]).to_numpy().ravel())
