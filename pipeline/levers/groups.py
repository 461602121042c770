"""Whom an option helps: a small tree that splits the cases only where their effects differ beyond chance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel
from scipy.special import log_ndtr

from pipeline.core.arrays import Array
from pipeline.core.names import Names
from pipeline.features.keys import Influencer
from pipeline.levers.scores import Scores

MAX_DEPTH = 3
MIN_CASES = 15
"""A group needs this many cases with each option."""
FALSE_SPLITS = 0.05
"""The chance of a split where there is no difference, shared among the columns and cuts that are tried (Bonferroni)."""
CUTS = np.linspace(0.025, 0.975, 39)
INDEPENDENT_CUTS = 15
"""Neighbouring cuts give much the same split, so a column's cuts count as at most this many tests."""
TELLING = ("text", "number", "count", "last-activity", "age", "deadline", "cost", "since-date", "until-date")
"""The kinds of feature that describe a group to a reader."""


class Condition(BaseModel, frozen=True):
    """A covariate is at least the limit, or it is not. One that is missing is not."""

    column: int
    key: str
    limit: float
    holds: bool = True

    def met(self, table: Array) -> Array:
        return (table[:, self.column] >= np.float32(self.limit)) == self.holds

    def text(self, currency: str, names: Names) -> str:
        influencer = Influencer.parse(self.key).named(names)
        if influencer.value is not None:
            return f"{influencer.feature.name} {'=' if self.holds else '≠'} {influencer.value}"
        if influencer.feature.kind == "count" and not self.holds and self.limit > 1:
            return f"{influencer.feature.name}: done fewer than {self.limit:.0f} times"
        return replace(influencer, span=(self.limit, None) if self.holds else (None, self.limit)).label(currency)


Rule = tuple[Condition, ...]
"""The conditions that all hold in a group."""


def members(rule: Rule, table: Array) -> Array:
    return np.all([np.ones(len(table), dtype=bool), *(condition.met(table) for condition in rule)], axis=0)


def find_groups(scores: Scores, table: Array, keys: Sequence[str], rule: Rule = ()) -> tuple[dict[Rule, float], float]:
    """Return rules of which every moment meets exactly one, and the p-value of their first split.

    With each rule goes the p-value of the best split that was not made in it.
    """
    rows = np.flatnonzero(members(rule, table) & (scores.weight > 0))
    split, p_value = _best_split(scores, table, keys, rows) if len(rule) < MAX_DEPTH else (None, 1)
    if split is None or p_value > FALSE_SPLITS:
        return {_shortest(rule): min(p_value, 1)}, p_value
    sides = (split, split.model_copy(update={"holds": False}))
    inside, outside = (find_groups(scores, table, keys, (*rule, side))[0] for side in sides)
    return inside | outside, p_value


def _best_split(scores: Scores, table: Array, keys: Sequence[str], rows: Array) -> tuple[Condition | None, float]:
    """Return the condition c with the least p-value in the score test: sum of u (c - mean c), for residuals u."""
    weight = scores.weight[rows]
    exposure = weight * scores.exposure(np.ones((len(table), 1)))[rows, 0]
    if exposure.sum() <= 0:
        return None, 1
    residuals = weight * scores.score[rows] - exposure * (weight @ scores.score[rows]) / exposure.sum()
    case = np.unique(scores.decisions.moments.case[rows], return_inverse=True)[1]
    sides = np.array([side / np.bincount(case, side).clip(1)[case] for side in scores.sides[rows].T])
    tried: list[tuple[float, int, float]] = []
    for column, key in enumerate(keys):
        if Influencer.parse(key).feature.kind not in TELLING:
            continue
        values = table[rows, column]
        limits = _limits(values[~np.isnan(values)])
        met = values[:, None] >= limits.astype(np.float32)
        inside = sides @ met
        roomy = np.minimum(inside, sides.sum(axis=1, keepdims=True) - inside).min(axis=0) >= MIN_CASES
        met = met[:, roomy]
        terms = scores.by_case(residuals[:, None] * (met - exposure @ met / exposure.sum()), rows)
        z = np.abs(terms.sum(axis=0)) / np.maximum(np.linalg.norm(terms, axis=0), 1e-9)
        if len(z):
            log_p = np.log(2 * min(len(z), INDEPENDENT_CUTS)) + log_ndtr(-z.max())
            tried.append((round(log_p, 6), column, limits[roomy][z.argmax()]))
    if not tried:
        return None, 1
    log_p, column, limit = min(tried)  # Of equally good columns the first is the plainest.
    return Condition(column=column, key=keys[column], limit=limit), np.exp(log_p) * len(tried)


def _limits(values: Array) -> Array:
    """Return round numbers between which the values are spread evenly."""
    if not len(values):
        return np.zeros(0)
    cuts = np.quantile(values, CUTS, method="higher").astype(float)
    digits = 2 + int(np.log10(max(np.abs(cuts).max() / max(np.ptp(cuts), 1e-9), 1)) + 0.7)
    limits = np.unique([float(f"{cut:.{digits}g}") for cut in cuts])
    return limits[limits > values.min()]


def _shortest(rule: Rule) -> Rule:
    """Drop what a later condition implies: a looser limit, or not having one value of a category."""
    valued = {Influencer.parse(one.key).feature for one in rule if one.holds and "=" in one.key}
    kept = (one for one in rule if one.holds or Influencer.parse(one.key).feature not in valued)
    return tuple({(one.column, one.holds): one for one in kept}.values())
