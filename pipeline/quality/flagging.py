"""Whether the backtests' warnings and chances came true."""

from functools import reduce

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.kpis.times import Timed, TimeLeft
from pipeline.models.fitting import Fitted
from pipeline.quality.report import ChanceBand, Flagging

FLAGGED = 50


def chance_bands(chances: Array, happened: Array) -> tuple[ChanceBand, ...]:
    bands = pd.DataFrame({"chance": chances, "happened": happened}).groupby(np.minimum(chances * 10, 9).astype(int))
    return tuple(
        ChanceBand(forecast=band["chance"].mean(), observed=band["happened"].mean(), moments=len(band))
        for _, band in bands
    )


def flagging(fitted: Fitted) -> Flagging | None:
    """Only real outcomes count: finished cases, and for a time those whose target has passed."""
    kpi, backtests = fitted.forecaster.kpi, fitted.backtests
    moments = reduce(Moments.join, (one.later.moments for one in backtests))
    values, outcomes, limits = np.concatenate(
        [(one.forecasts.values, one.outcomes, one.limits) for one in backtests], 1
    )
    targets = fitted.forecaster.targets(moments)
    judged = (targets < limits) & (moments.log.finished[moments.case] | isinstance(kpi, TimeLeft))
    savable = np.random.default_rng(0).permutation(np.flatnonzero(judged & ~kpi.already_over(moments)))
    chosen = savable[np.unique(moments.case[savable], return_index=True)[1]]
    if not (count := min(FLAGGED, len(chosen) // 4)):
        return None
    wrong = kpi.worse * (outcomes - targets) > 0
    riskiest = chosen[np.argsort(-kpi.worse * (values - targets)[chosen], kind="stable")[:count]]
    oldest = chosen[np.argsort(-moments.elapsed_days[chosen], kind="stable")[:count]]
    caught = moments[riskiest[wrong[riskiest]]]
    warnings = kpi.deadline.days_left(caught) if isinstance(kpi, Timed) else caught.days_to_end
    return Flagging(
        flagged=count,
        right=len(caught),
        oldest_first_right=wrong[oldest].sum(),
        warning_days=np.median(warnings) if len(caught) else None,
        cases=len(chosen),
        went_wrong=wrong[chosen].sum(),
    )
