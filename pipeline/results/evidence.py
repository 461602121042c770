"""What really happened in the finished cases with and without each influencer. No model is involved.

A fact that holds for a whole case is judged by the KPI from the case's start. One that comes and goes is judged from
moments like those of the running cases, against other cases at the same steps (direct standardisation).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.influencers import Explainer
from pipeline.explain.reference import caught
from pipeline.features.feature import Feature, read_table, without_lags
from pipeline.features.keys import KINDS, Style
from pipeline.kpis.base import Kpi, at_start
from pipeline.kpis.outcomes import NextActivity
from pipeline.results.past import latest_finished
from pipeline.results.table import Table

MAX_CAUGHT_EVENTS = 1_000_000
MAX_STEPS = 20
"""The rarer steps count as one."""
MAX_VALUES = 1000
"""Of a feature, the commonest."""


class Witnesses(NamedTuple):
    """The finished cases at their starts, and caught in their course, each with its weight. All KPIs share them."""

    starts: tuple[Moments, Array]
    caught: tuple[Moments, Array]

    @classmethod
    def of(cls, history: EventLog) -> "Witnesses":
        starts = at_start(history)[history.finished]
        return cls((starts, np.ones(len(starts))), caught(history.select(latest_finished(history, MAX_CAUGHT_EVENTS))))


def tally_evidence(explainer: Explainer, witnesses: Witnesses) -> Table:
    """Return, for each influencer's `key` and each class (`outcome`): its feature, whether that is `ordered` and holds
    for the `whole_case`, the `cases` with it and their `actual`, the `others` and their `others_actual`, and the
    standard `error` of the difference."""
    kpi, tables = explainer.forecaster.kpi, []
    features = [one for one in without_lags(explainer.forecaster.features) if not explainer.has_twin(one)]
    for whole_case, (seen, weights) in {True: witnesses.starts, False: witnesses.caught}.items():
        # A case's first step says nothing about its later ones.
        fixed = () if isinstance(kpi, NextActivity) else seen.log.schema.case_attributes
        if not (some := [one for one in features if whole_case == (one.attribute in fixed and not one.key.is_derived)]):
            continue
        truth = kpi.truth(seen)
        known = kpi.applies(seen) & ~np.isnan(truth)
        moments, outcomes = seen[known], _Outcomes.of(kpi, truth[known], weights[known])
        steps = _steps(moments)
        for feature, values in zip(some, read_table(some, seen), strict=True):
            positions, found = explainer.influencers_in(feature, values if known.all() else values[known], moments)
            by_step = not whole_case and _compares_by_step(feature, explainer)
            listed, table = _compare(positions, steps * by_step, outcomes)
            facts = {
                "feature": str(feature.key),
                "whole_case": whole_case,
                "ordered": feature.style is not Style.CATEGORY,
            }
            table["key"] = np.array([str(found[at]) for at in listed], dtype=object)
            table["outcome"] = np.arange(outcomes.width)[:, None]
            table |= {name: np.array(fact) for name, fact in facts.items()}
            tables.append(dict(zip(table, (one.ravel() for one in np.broadcast_arrays(*table.values())), strict=True)))
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return Table.of(pd.DataFrame(columns).astype({"key": "str", "feature": "str"}))


class _Outcomes(NamedTuple):
    """A table of moments by class with one filled cell to a row: a 1 for the class that came true, or the number."""

    column: Array
    value: Array
    """Less `centre`, which keeps sums of squares precise."""
    centre: float
    width: int
    weights: Array

    @classmethod
    def of(cls, kpi: Kpi, truth: Array, weights: Array) -> "_Outcomes":
        if kpi.classes:
            return cls(truth.astype(int), np.ones(len(truth)), 0.0, len(kpi.classes), weights)
        centre = float(np.median(truth)) if len(truth) else 0.0
        return cls(np.zeros(len(truth), dtype=int), truth - centre, centre, 1, weights)


def _steps(moments: Moments) -> Array:
    steps = moments.log.events["activity"].take(moments.latest)
    return steps.value_counts().index[:MAX_STEPS].get_indexer(steps) + 1


def _compares_by_step(feature: Feature, explainer: Explainer) -> bool:
    """What tells the step itself has no counterpart at the same step."""
    if feature.style is Style.COUNT:
        return not explainer.buckets.reasons.usual_counts.get(feature.key.subject)
    return not KINDS[feature.key.kind].is_stage and str(feature.key) not in explainer.buckets.reasons.proxies


def _compare(values: Array, strata: Array, outcomes: _Outcomes) -> tuple[Array, dict[str, Array]]:
    """Set the cases of each value against the others, reweighted to the same strata.

    Return the commonest values, and their figures by class and value.
    """
    width, weights, value = strata.max(initial=0) + 1, outcomes.weights, outcomes.value
    count = np.bincount(values * width + strata, minlength=(values.max(initial=0) + 1) * width).reshape(-1, width)
    count_others = count.sum(axis=0) - count
    matched = (count > 0) & (count_others > 0)
    # With no counterpart anywhere, a value still has a mean of its own.
    counted = matched | ~matched.any(axis=1, keepdims=True)
    cases, others = (count * counted).sum(axis=1), (count_others * matched).sum(axis=1)
    listed = np.sort(np.argsort(-cases, kind="stable")[: min(MAX_VALUES, np.count_nonzero(cases))])
    matched, counted = matched[listed], counted[listed]
    row = np.full(len(cases), len(listed))
    row[listed] = np.arange(len(listed))
    shape = outcomes.width, len(listed) + 1, width
    cell = (outcomes.column * shape[1] + row[values]) * width + strata

    def sums(terms: Array) -> Array:
        """By class, value and stratum. The values that are not listed come last, as one."""
        return np.bincount(cell, terms, minlength=np.prod(shape)).reshape(shape)

    def sides(table: Array) -> tuple[Array, Array]:
        return table[..., :-1, :], table.sum(axis=-2, keepdims=True) - table[..., :-1, :]

    with np.errstate(divide="ignore", invalid="ignore"):
        weighted = weights * value
        sizes, totals = sums(weights).sum(axis=0), sums(weighted)
        means = np.nan_to_num(totals.sum(axis=1, keepdims=True) / sizes.sum(axis=0))
        # The sum of (weight * (outcome - its stratum's mean))², multiplied out.
        squares = sums(weighted**2) - 2 * means * sums(weights * weighted) + means**2 * sums(weights**2).sum(axis=0)
        (own, rest), (total, total_others), (noise, noise_others) = map(sides, (sizes, totals, squares.clip(0)))
        size, scale = (own * counted).sum(axis=1), np.where(matched, own / rest, 0)
        return listed, {
            "cases": cases[listed],
            "actual": (total * counted).sum(axis=2) / size + outcomes.centre,
            "others": others[listed],
            "others_actual": (total_others * scale).sum(axis=2) / size + outcomes.centre * matched.any(axis=1),
            "error": np.sqrt((noise * counted + noise_others.clip(0) * scale**2).sum(axis=2)) / size,
        }
