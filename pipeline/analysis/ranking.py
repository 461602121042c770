"""Which influencers are worth showing, and in what order."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.explain.influencers import STAGE
from pipeline.kpis import Quantity, YesNo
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
        strongest = np.abs(influencers["mean"].to_numpy()[influencers["cases"].to_numpy() >= fewest]).max(initial=0)
        noise = SHARE_OF_ERROR * quality.error if quality.metric == Quantity.metric else 0
        effect = min(max(SHARE_OF_STRONGEST * strongest, noise), strongest)
        return cls(math.ceil(height * fewest), height * effect)

    def passed_by(self, influencers: pd.DataFrame) -> pd.Series:
        return (influencers["cases"] >= self.cases) & (influencers["effect"].abs() >= self.effect)


def with_reasons(cases: Cases) -> int:
    """Count the cases for `Floors`. One whose answer is certain has no reasons, so it must not hide the others'."""
    summary = cases.summary()
    is_certain = (summary["status"] == "over") & isinstance(cases.forecast_set.info.kpi, YesNo)
    return int(summary.loc[~is_certain, "cases"].sum())


def stage_effect(influencers: pd.DataFrame, cases: int) -> float:
    """Return the mean effect of all that only says where the cases stand."""
    stage = influencers[influencers["group"] == STAGE]
    return float(stage["mean"] @ stage["cases"] / cases)


def rank(influencers: pd.DataFrame, order: Order, kind: Kind = "all", search: str = "") -> pd.DataFrame:
    """Return the matching influencers, first to last, with the `effect` that this order shows."""
    effect, cases = influencers["median" if order == "median" else "mean"].to_numpy(), influencers["cases"].to_numpy()
    wanted = np.ones(len(influencers), dtype=bool)
    if kind == "reasons" and not search:
        wanted = influencers["group"].to_numpy() != STAGE
    elif kind in ("log", "derived"):
        wanted = influencers["derived"].to_numpy() == (kind == "derived")
    for word in search.split():
        wanted = wanted & influencers["influencer"].str.contains(word, case=False, regex=False).to_numpy()
    size = np.abs(effect)
    rows = np.lexsort((-size, -{"impact": size * cases, "frequency": cases}.get(order, size)))
    rows = rows[wanted[rows]]
    return influencers.take(rows).assign(effect=effect[rows])


def main_reasons(cases: Cases) -> tuple[pd.DataFrame, float]:
    """Return the influencers that do most to worsen the forecasts of the cases heading for trouble, and their share of
    all that worsens them. Only those count that also lead the ranking of all the cases, where a reader looks for them.
    Where the cases stand is no reason, but counts in the whole."""
    sign, everyone = cases.forecast_set.info.kpi.worse, rank(cases.influencers(), "impact", "reasons")
    floors = Floors.of(everyone, with_reasons(cases), "standard", cases.forecast_set.quality)
    leading = everyone[floors.passed_by(everyone)].head(FEW)
    table = replace(cases, filters=cases.filters.model_copy(update={"status": ("heading",)})).influencers()
    worse, is_stage = sign * table["mean"].to_numpy() * table["cases"].to_numpy(), table["group"].to_numpy() == STAGE
    named = np.flatnonzero(np.isin(table["player"], leading["player"].to_numpy()[sign * leading["effect"] > 0]))
    named = named[np.argsort(-worse[named], kind="stable")[:MAIN_REASONS]]
    named = named[worse[named] > WORTH_NAMING * worse[named].max(initial=0)]
    whole = worse[~is_stage].clip(0).sum() + max(worse[is_stage].sum(), 0)
    return table.take(named), float(worse[named].sum() / whole) if whole else 0
