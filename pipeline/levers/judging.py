"""From a lever's effects to what to do with each running case, or to why there is nothing to say."""

from typing import Literal

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi
from pipeline.levers.decisions import best_outcome, is_undecided
from pipeline.levers.effects import LeverEffect
from pipeline.levers.nuisance import Expected
from pipeline.levers.opening import as_decided
from pipeline.levers.scores import MIN_CHANCE, Z_90, overlap

Z_SURE = 2.33
"""A gain must be 99% sure: a group for which nothing makes a difference shares one estimate, and one false alarm."""

Verdict = Literal["advised", "unknown", "settled", "made", "not-due", "stale", "one-sided", "unclear", "no-gain"]
"""unknown: the lever has no estimate. settled: nothing can change the KPI any more. made, not-due: the choice is past,
or not next. stale: the case has waited unusually long. one-sided: cases like it nearly all went one way. unclear: the
evidence is too weak. no-gain: the step does harm, or is not worth its cost."""


def judge(effect: LeverEffect, kpi: Kpi, moments: Moments) -> pd.DataFrame:
    """Return a row for each moment with its `verdict`.

    Where options could be compared it also has gain, low and high of `option` against `instead_of`, net of costs, and
    the `comparison` and `group` that these come from. `otherwise` is the chance that the case does not get the option
    if nobody steps in, and `to_lose` is how far it then falls short of the best outcome, on average.
    """
    verdicts = np.where(is_undecided(kpi, moments), "" if effect.model else "unknown", "settled").astype(object)
    columns = ["gain", "low", "high", "option", "instead_of", "comparison", "group", "otherwise", "to_lose"]
    table = pd.DataFrame(columns=columns, dtype=float)
    if effect.model:
        verdicts[verdicts == ""] = effect.model.opening.verdicts(effect.lever, moments[verdicts == ""])
        if len(rows := np.flatnonzero(verdicts == "")):
            table = _choose(
                effect, best_outcome(kpi), *effect.model.read(as_decided(effect.lever, moments[rows]))
            ).set_axis(rows)
            verdicts[rows] = table.pop("verdict")
    return table.reindex(range(len(moments))).assign(verdict=verdicts)


def over_forecast(judged: pd.DataFrame, kpi: Kpi, moments: Moments, forecasts: Array) -> pd.DataFrame:
    """Return the gain, low and high by which making sure of the option betters each case's forecast.

    The forecast counts on the cases that get the option anyway, so only the others gain. Where it leaves less to lose
    than the lever's own model does, the case gains the same share of that: a risk ratio applied to a baseline risk.
    """
    added = judged[["gain", "low", "high"]].mul(judged["otherwise"], axis=0)
    if np.isinf(best := best_outcome(kpi)):
        return added
    room = pd.Series(best + kpi.worse * (forecasts - kpi.so_far(moments)), judged.index).clip(0)
    ratio = (room / np.maximum(judged["to_lose"], added["gain"])).clip(upper=1)
    return added.mul(ratio, axis=0).clip(upper=room, axis=0)


def _choose(effect: LeverEffect, best: float, table: Array, expected: Expected) -> pd.DataFrame:
    """Set every option against the usual one: not taking a step, or else what most such cases got.

    The best that is surely better is advised. If none seems better, the usual option is set against the next best.

    A choice has to be made anyway. Where its gain is proven to rise along a ranking of the cases, the line between the
    options is drawn where that gain is 0: to wait until each case is sure would keep the usual one where it is worse.
    """
    is_step, rows, options = effect.lever.kind == "step", np.arange(len(table)), len(effect.lever.options)
    usual = np.zeros(len(table), dtype=int) if is_step else expected.propensity.argmax(axis=1)
    gain, error, reach, source, group = np.full((5, len(table), options), np.nan)
    is_proven, is_ranked = np.zeros((2, *gain.shape), dtype=bool)
    for position, comparison in enumerate(effect.comparisons):
        first, second = comparison.first, comparison.second
        gains, errors, groups = comparison.predict(table, expected)
        reaches = Z_90 * errors * np.take([one.unevenness for one in comparison.groups], groups)
        # No case gains more than it has to lose. What a step would bring later is part of its prospects without it.
        room = (best - expected.outcome[:, [first, second]]).clip(0) / (1 - expected.later[:, None]).clip(MIN_CHANCE)
        gains = gains.clip(-room[:, 1], room[:, 0])
        for base, other, sign in ((first, second, 1), (second, first, -1)):
            here = (usual == base) & overlap(expected, first, second)
            gain[here, other] = sign * gains[here] - effect.costs[other] + effect.costs[base]
            error[here, other], reach[here, other] = errors[here], reaches[here]
            group[here, other], source[here, other] = groups[here], position
            is_proven[here, other] = effect.is_proven(comparison)
            is_ranked[here, other] = comparison.basis.by_ranking and not is_step

    is_sure = is_proven & ((np.abs(gain) > np.maximum(Z_SURE * error, reach)) | is_ranked & (gain > 0))
    is_better, is_known = is_sure & (gain > 0), ~np.isnan(gain)
    ranks = np.where(is_better.any(axis=1, keepdims=True) & ~is_better | ~is_known, -np.inf, gain)
    stays = (ranks.max(axis=1) < 0) & (not is_step)
    at = (rows, other := ranks.argmax(axis=1))
    gains = np.where(stays, -1, 1) * gain[at]
    verdicts = np.select([~is_known[at], ~is_sure[at], gains > 0], ["one-sided", "unclear", "advised"], "no-gain")
    option = np.where(stays, usual, other)
    # A step that is left for now is left to the usual practice, which may still take it.
    practice = np.eye(options)[usual] if is_step else expected.propensity / expected.propensity.sum(axis=1)[:, None]
    return pd.DataFrame(
        {
            "gain": gains,
            "low": gains - reach[at],
            "high": gains + reach[at],
            "option": option,
            "instead_of": np.where(stays, other, usual),
            "comparison": source[at],
            "group": group[at],
            "otherwise": (1 - practice[rows, option]) * (1 - expected.later),
            "to_lose": best - (practice * expected.outcome).sum(axis=1),
            "verdict": verdicts,
        }
    )
