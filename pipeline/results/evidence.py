"""What really happened in the finished cases with and without each influencer. No model is involved.

A fact that holds for a whole case is judged by the KPI from the case's start. One that comes and goes, such as the
last activity, is judged by catching each case at one random moment, and taking the KPI from there.
"""

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.influencers import Explainer
from pipeline.features.feature import Feature
from pipeline.features.keys import Style
from pipeline.kpis.base import at_start
from pipeline.kpis.outcomes import NextActivity
from pipeline.results.past import latest_finished
from pipeline.results.table import Table

MAX_CAUGHT_EVENTS = 1_000_000


def tally_evidence(explainer: Explainer, history: EventLog, seed: int) -> Table:
    """Return counts and sums by influencer and class. Each feature's empty key stands for all cases."""
    kpi, predictor = explainer.forecaster.kpi, explainer.forecaster.predictor
    # A case's first step says nothing about its later ones.
    fixed = () if isinstance(kpi, NextActivity) else history.schema.case_attributes
    lags: dict[bool, dict[str, list[Feature]]] = {}
    for feature in predictor.features:
        whole_case = feature.attribute in fixed and not feature.key.is_derived
        lags.setdefault(whole_case, {}).setdefault(str(feature.key), []).append(feature)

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
    return Table.of(pd.DataFrame(columns).astype({"key": "str"}))


def _caught(history: EventLog, seed: int) -> Moments:
    case = latest_finished(history, MAX_CAUGHT_EVENTS)
    case = case[history.case_ends[case] > history.case_starts[case]]
    log = history.select(case)
    return Moments.at(log, np.arange(len(case)), np.random.default_rng(seed).integers(log.case_starts, log.case_ends))


def _sums(explainer: Explainer, lags: list[Feature], moments: Moments, truth: Array) -> dict[str, Array]:
    kpi, numbers = explainer.forecaster.kpi, {"": 0}
    held = [np.zeros(len(moments), dtype=int)]
    for feature in lags:
        positions, found = explainer.influencers_in(feature, pd.Series(feature.read(moments)))
        label = np.array([numbers.setdefault(str(one), len(numbers)) for one in found])[positions]
        # A case counts once, though the influencer may hold for several of its recent events.
        held.append(np.where((label == np.array(held)).any(axis=0), -1, label))
    width = len(kpi.classes) or 1
    label, truth = np.concatenate(held), np.tile(truth, len(held))
    label, truth = label[label >= 0], truth[label >= 0]
    cell = label * width + (truth.astype(int) if kpi.classes else 0)
    cases = np.bincount(cell)
    filled = np.flatnonzero(cases)
    return {
        "key": np.array(list(numbers), dtype=object)[filled // width],
        "outcome": filled % width,
        "cases": cases[filled],
        "total": np.bincount(cell, truth)[filled],
        "squares": np.bincount(cell, truth**2)[filled],
    }
