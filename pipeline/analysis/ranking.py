"""Which influencers are worth showing, and in what order."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.explain.influencers import STAGE
from pipeline.kpis import Quantity
from pipeline.quality.report import Quality

Order = Literal["impact", "mean", "median", "frequency"]
Kind = Literal["reasons", "all", "log", "derived"]
FloorName = Literal["standard", "low", "none"]

FLOOR_HEIGHTS = {"standard": 1.0, "low": 0.2, "none": 0.0}
SHARE_OF_CASES = 0.02
MIN_CASES = 3
FEW = 10
"""How many influencers a ranking opens with."""
MAIN_REASONS, WORTH_NAMING = 3, 0.25
"""How many at most, and how large beside the first."""
SHARE_OF_STRONGEST = SHARE_OF_ERROR = 0.05


@dataclass(frozen=True)
class Floors:
    """Without them, the largest means belong to single cases, and the most frequent influencers change nothing."""

    cases: int
    effect: float

    @classmethod
    def of(cls, influencers: pd.DataFrame, cases: int, name: FloorName, quality: Quality) -> Self:
        """An effect that is tiny beside the forecasts' own error comes and goes with the seed."""
        height = FLOOR_HEIGHTS[name]
        fewest = min(max(MIN_CASES, SHARE_OF_CASES * cases), cases / 2)
        strongest = influencers.loc[influencers["cases"] >= fewest, "mean"].abs().max()
        noise = SHARE_OF_ERROR * quality.error if quality.metric == Quantity.metric else 0
        effect = 0 if pd.isna(strongest) else min(max(SHARE_OF_STRONGEST * strongest, noise), strongest)
        return cls(math.ceil(height * fewest), height * effect)

    def passed_by(self, influencers: pd.DataFrame) -> pd.Series:
        return (influencers["cases"] >= self.cases) & (influencers["effect"].abs() >= self.effect)


def stage_effect(influencers: pd.DataFrame, cases: int) -> float:
    """Return the mean effect of all that only says where the cases stand."""
    stage = influencers[influencers["group"] == STAGE]
    return float(stage["mean"] @ stage["cases"] / cases)


def rank(influencers: pd.DataFrame, order: Order, kind: Kind = "all", search: str = "") -> pd.DataFrame:
    """Return the matching influencers, first to last, with the `effect` that this order shows."""
    table = influencers.assign(effect=influencers["median" if order == "median" else "mean"])
    if kind == "reasons" and not search:
        table = table[table["group"] != STAGE]
    elif kind in ("log", "derived"):
        table = table[table["derived"] == (kind == "derived")]
    for word in search.split():
        table = table[table["influencer"].str.contains(word, case=False, regex=False)]
    size = table["effect"].abs()
    weight = {"impact": size * table["cases"], "frequency": table["cases"]}.get(order, size)
    return table.assign(weight=weight, size=size).sort_values(["weight", "size"], ascending=False, kind="stable")


def main_reasons(cases: Cases) -> tuple[pd.DataFrame, float]:
    """Return the influencers that do most to worsen the forecasts of the cases heading for trouble, and their share of
    all that worsens them. Only those count that also lead the ranking of all the cases, where a reader looks for them.
    Where the cases stand is no reason, but counts in the whole."""
    sign, everyone = cases.forecast_set.info.kpi.worse, rank(cases.influencers(), "impact", "reasons")
    floors = Floors.of(everyone, len(cases.columns("row")), "standard", cases.forecast_set.quality)
    leading = everyone[floors.passed_by(everyone)].head(FEW)
    table = replace(cases, filters=cases.filters.model_copy(update={"status": ("heading",)})).influencers()
    worse, is_stage = sign * table["mean"] * table["cases"], table["group"] == STAGE
    named = worse[table["key"].isin(leading["key"][sign * leading["effect"] > 0])].nlargest(MAIN_REASONS)
    named = named[(named > 0) & (named >= WORTH_NAMING * named.max())]
    whole = worse[~is_stage].clip(lower=0).sum() + max(worse[is_stage].sum(), 0)
    return table.loc[named.index], float(named.sum() / whole) if whole else 0
