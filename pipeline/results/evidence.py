"""What really happened in the finished cases with and without each influencer. No model is involved.

A fact that holds for a whole case is judged by the KPI from the case's start. One that comes and goes is judged from
moments like those of the running cases, against other cases at the same steps (direct standardisation).
"""

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.influencers import Explainer
from pipeline.explain.reference import caught
from pipeline.features.feature import Feature, without_lags
from pipeline.features.keys import KINDS, Style
from pipeline.kpis.base import at_start
from pipeline.kpis.outcomes import NextActivity
from pipeline.results.past import latest_finished
from pipeline.results.table import Table

MAX_CAUGHT_EVENTS = 1_000_000
MAX_STEPS = 20
"""The rarer steps count as one."""
MAX_VALUES = 1000
"""Of a feature, the commonest."""


def tally_evidence(explainer: Explainer, history: EventLog) -> Table:
    """Return, for each influencer's `key` and each class (`outcome`): its feature, whether that is `ordered` and holds
    for the `whole_case`, the `cases` with it and their `actual`, the `others` and their `others_actual`, and the
    standard `error` of the difference."""
    kpi, tables = explainer.forecaster.kpi, []
    # A case's first step says nothing about its later ones.
    fixed = () if isinstance(kpi, NextActivity) else history.schema.case_attributes
    features = [one for one in without_lags(explainer.forecaster.features) if not explainer.has_twin(one)]
    starts = at_start(history)[history.finished]
    samples = {
        True: (starts, np.ones(len(starts))),
        False: caught(history.select(latest_finished(history, MAX_CAUGHT_EVENTS))),
    }
    for whole_case, (moments, weights) in samples.items():
        truth = kpi.truth(moments)
        known = kpi.applies(moments) & ~np.isnan(truth)
        moments, weights, steps = moments[known], weights[known], _steps(moments[known])
        outcomes = [kpi.actual(truth[known], np.array([one])) for one in range(len(kpi.classes) or 1)]
        for feature in features:
            if whole_case != (feature.attribute in fixed and not feature.key.is_derived):
                continue
            positions, found = explainer.influencers_in(feature, pd.Series(feature.read(moments)), moments)
            strata = steps * _compares_by_step(feature, explainer) * (not whole_case)
            facts = {
                "feature": str(feature.key),
                "whole_case": whole_case,
                "ordered": feature.style is not Style.CATEGORY,
            }
            for outcome, actual in enumerate(outcomes):
                table = _compare(positions, strata, actual, weights)
                tables.append(table.assign(key=[str(found[at]) for at in table.index], outcome=outcome, **facts))
    return Table.of(pd.concat(tables).astype({"key": "str"}))


def _steps(moments: Moments) -> Array:
    steps = moments.log.events["activity"].take(moments.latest)
    return steps.value_counts().index[:MAX_STEPS].get_indexer(steps) + 1


def _compares_by_step(feature: Feature, explainer: Explainer) -> bool:
    """What tells the step itself has no counterpart at the same step."""
    if feature.style is Style.COUNT:
        return not explainer.buckets.reasons.usual_counts.get(feature.key.subject)
    return not KINDS[feature.key.kind].is_stage and str(feature.key) not in explainer.buckets.reasons.proxies


def _compare(values: Array, strata: Array, actual: Array, weights: Array) -> pd.DataFrame:
    """Set the cases of each value against the others, reweighted to the same strata."""
    cases = np.bincount(values, minlength=1)
    shape, width = (len(cases), strata.max(initial=0) + 1), strata.max(initial=0) + 1

    def sums(terms: Array) -> tuple[Array, Array]:
        own = np.bincount(values * width + strata, terms, minlength=shape[0] * width).reshape(shape)
        return own, own.sum(axis=0) - own

    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.bincount(strata, weights * actual, minlength=width) / np.bincount(strata, weights, minlength=width)
        (count, count_others), (own, others) = sums(np.ones(len(values))), sums(weights)
        (total, total_others), (noise, noise_others) = (
            sums(weights * actual),
            sums((weights * (actual - means[strata])) ** 2),
        )
        matched = (count > 0) & (count_others > 0)
        # With no counterpart anywhere, a value still has a mean of its own.
        counted = matched | ~matched.any(axis=1, keepdims=True)
        size, scale = (own * counted).sum(axis=1), np.where(matched, own / others, 0)
        table = {
            "cases": (count * counted).sum(axis=1).astype(int),
            "actual": (total * counted).sum(axis=1) / size,
            "others": (count_others * matched).sum(axis=1).astype(int),
            "others_actual": (total_others * scale).sum(axis=1) / size,
            "error": np.sqrt((noise * counted + noise_others * scale**2).sum(axis=1)) / size,
        }
    return pd.DataFrame(table).query("cases > 0").nlargest(MAX_VALUES, "cases").sort_index()
