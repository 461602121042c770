"""What really happened in the finished cases with and without each influencer. No model is involved.

A fact that holds for a whole case is judged by the KPI from the case's start. One that comes and goes, such as the
last activity, is judged by catching each case at one random moment, and taking the KPI from there.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.buckets import label_values
from pipeline.explain.influencers import Explainer
from pipeline.features.feature import Feature, Style
from pipeline.kpis.base import at_start
from pipeline.kpis.outcomes import NextActivity
from pipeline.results.files import ForecastSet
from pipeline.results.past import latest_finished

FILE = "evidence.parquet"
MAX_CAUGHT_EVENTS = 1_000_000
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
    having: Group
    lacking: Group
    whole_case: bool
    """Whether the KPI counts from each case's start, rather than from the moment at which it was caught."""
    is_ordered: bool
    values: pd.DataFrame
    """influencer, cases and actual (their mean) for each value of the feature; ranges come in their order."""

    @classmethod
    def of(cls, forecast_set: ForecastSet, feature: str, influencer: str, label: str = "") -> Self | None:
        """With several classes, the actual value is how often `label` came true."""
        rows = pd.read_parquet(forecast_set.model_folder / FILE, filters=[("feature", "==", feature)])
        if rows.empty:
            return None
        if classes := forecast_set.info.kpi.classes:
            hits = rows["cases"] * (rows["outcome"] == classes.index(label))
            rows = rows.assign(total=hits, squares=hits)
        sums = rows.groupby("influencer", sort=False)[["cases", "total", "squares"]].sum()
        having = sums.reindex([influencer], fill_value=0).iloc[0]
        groups = [Group(int(cases), *rest) for cases, *rest in (having, sums.loc[""] - having)]
        values = sums.assign(actual=sums["total"] / sums["cases"]).drop("")[["cases", "actual"]].reset_index()
        return cls(groups[0], groups[1], bool(rows["whole_case"].all()), bool(rows["ordered"].all()), values)

    def verdict(self, effect: float) -> Verdict:
        """Tell whether the finished cases differ the way that an effect points."""
        if min(self.having.cases, self.lacking.cases) < MIN_CASES:
            return "too few"
        difference = self.having.mean - self.lacking.mean
        if abs(difference) <= STANDARD_ERRORS * math.sqrt(self.having.variance_of_mean + self.lacking.variance_of_mean):
            return "unclear"
        return "agrees" if difference * effect > 0 else "disagrees"


def known_influencers(forecast_set: ForecastSet) -> set[str]:
    """Return those of the finished and the running cases. Another training draws other ranges."""
    files = (forecast_set.model_folder / FILE, forecast_set.view().path("players"))
    return {name for file in files for name in pd.read_parquet(file, columns=["influencer"])["influencer"].unique()}


def write_evidence(explainer: Explainer, history: EventLog, seed: int, model_folder: Path) -> None:
    """Store counts and sums by influencer and class. Each feature's nameless influencer stands for all cases."""
    kpi, predictor = explainer.forecaster.kpi, explainer.forecaster.predictor
    # A case's first step says nothing about its later ones.
    fixed = () if isinstance(kpi, NextActivity) else history.schema.case_attributes
    lags: dict[bool, dict[str, list[Feature]]] = {}
    for feature in predictor.features:
        whole_case = feature.attribute in fixed and not feature.definition
        lags.setdefault(whole_case, {}).setdefault(feature.name, []).append(feature)

    tables = []
    for whole_case, features in lags.items():
        moments = at_start(history)[history.finished] if whole_case else _caught(history, seed)
        truth = kpi.truth(moments)
        known = kpi.applies(moments) & ~np.isnan(truth)
        moments, truth = moments[known], truth[known]
        for name, alike in features.items():
            sums = _sums(explainer, alike, moments, truth)
            facts = {"feature": name, "whole_case": whole_case, "ordered": alike[0].style is not Style.CATEGORY}
            tables.append(sums | {column: np.full(len(sums["cases"]), fact) for column, fact in facts.items()})
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    pd.DataFrame(columns).astype({"influencer": "str"}).to_parquet(model_folder / FILE, index=False)


def _caught(history: EventLog, seed: int) -> Moments:
    case = latest_finished(history, MAX_CAUGHT_EVENTS)
    case = case[history.case_ends[case] > history.case_starts[case]]
    log = history.select(case)
    return Moments.at(log, np.arange(len(case)), np.random.default_rng(seed).integers(log.case_starts, log.case_ends))


def _sums(explainer: Explainer, lags: list[Feature], moments: Moments, truth: Array) -> dict[str, Array]:
    kpi, numbers = explainer.forecaster.kpi, {"": 0}
    held = [np.zeros(len(moments), dtype=int)]
    for feature in lags:
        borders = explainer.buckets.borders.get(feature.name, ())
        positions, labels = label_values(feature, pd.Series(feature.read(moments)), borders, kpi.currency)
        label = np.array([numbers.setdefault(text, len(numbers)) for text in labels])[positions]
        # A case counts once, though the influencer may hold for several of its recent events.
        held.append(np.where((label == np.array(held)).any(axis=0), -1, label))
    width = len(kpi.classes) or 1
    label, truth = np.concatenate(held), np.tile(truth, len(held))
    label, truth = label[label >= 0], truth[label >= 0]
    cell = label * width + (truth.astype(int) if kpi.classes else 0)
    cases = np.bincount(cell)
    filled = np.flatnonzero(cases)
    return {
        "influencer": np.array(list(numbers), dtype=object)[filled // width],
        "outcome": filled % width,
        "cases": cases[filled],
        "total": np.bincount(cell, truth)[filled],
        "squares": np.bincount(cell, truth**2)[filled],
    }
