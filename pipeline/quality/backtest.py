"""What the backtests say about a model: how it did after past clocks, and the error to expect now."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.kpis import Quantity, YesNo
from pipeline.kpis.times import TimeLeft
from pipeline.models.backtest import Backtest
from pipeline.models.fitting import Fitted
from pipeline.quality import metrics
from pipeline.quality.baselines import naive_forecasts
from pipeline.quality.expected_error import expect_error
from pipeline.quality.flagging import chance_bands, flags_at_past_clocks, riskiest_flagged
from pipeline.quality.report import ErrorAtAge, PastClock, Quality

AGE_BANDS = 6
MIN_SHARE_IN_SIGHT = 0.25
"""Coverage is stated only if this share of the ranges ended before the clock, so that a miss could be seen."""


def measure(fitted: Fitted, running: Moments) -> Quality:
    """Return the quality of a model whose clock stands at the running cases."""
    kpi, backtests = fitted.forecaster.kpi, fitted.backtests

    def pooled(read: Callable[[Backtest], Array]) -> Array:
        return np.concatenate([read(one) for one in backtests])

    errors, baseline = (
        pooled(lambda one: one.errors(one.forecasts.answers)),
        pooled(lambda one: one.errors(one.baseline)),
    )
    naive = pooled(lambda one: one.errors(naive_forecasts(one.before, kpi, one.later.moments)))
    outcomes, values = pooled(lambda one: one.outcomes), pooled(lambda one: one.forecasts.values)
    low, high = pooled(lambda one: one.forecasts.low), pooled(lambda one: one.forecasts.high)
    in_sight = high < pooled(lambda one: one.limits)
    cut_off = np.isnan(pooled(lambda one: kpi.truth(one.later.moments))).mean()
    expected = expect_error(fitted, running, cut_off)

    def on_open_cases(rival: Array) -> float:
        return expected.error * rival.mean() / errors.mean() if errors.any() else rival.mean()

    came_true = outcomes == pooled(lambda one: one.forecasts.classes) if kpi.classes else outcomes
    return Quality(
        metric=kpi.metric,
        **expected._asdict(),
        baseline_error=on_open_cases(baseline),
        naive_error=on_open_cases(naive),
        model_weight=fitted.model_weight,
        backtests=tuple(map(_summary, backtests)),
        cases=len(np.unique(pooled(lambda one: one.later.moments.case))),
        moments=len(errors),
        cut_off=cut_off if isinstance(kpi, TimeLeft) else 0,
        held_out_from=backtests[0].clock,
        coverage=metrics.coverage(low[in_sight], high[in_sight], outcomes[in_sight])
        if in_sight.mean() >= MIN_SHARE_IN_SIGHT
        else None,
        f1=metrics.f1_score(values > fitted.forecaster.calibration.threshold, outcomes)
        if isinstance(kpi, YesNo)
        else None,
        by_age=_by_age(pooled(lambda one: one.later.moments.elapsed_days), errors, naive, baseline),
        chances=() if isinstance(kpi, Quantity) else chance_bands(values, came_true),
        flags=flags_at_past_clocks(fitted),
        flagging=riskiest_flagged(fitted),
        encoding=str(fitted.forecaster.predictor.plan.encoding)
        if fitted.forecaster.model == "catboost"
        else "whole sequence",
    )


def _summary(backtest: Backtest) -> PastClock:
    return PastClock(
        clock=backtest.clock,
        cases=len(np.unique(backtest.later.moments.case)),
        error=backtest.errors(backtest.forecasts.answers).mean(),
        baseline_error=backtest.errors(backtest.baseline).mean(),
    )


def _by_age(ages: Array, errors: Array, naive: Array, baseline: Array) -> tuple[ErrorAtAge, ...]:
    borders = np.unique(np.quantile(ages, np.linspace(0, 1, AGE_BANDS + 1)[1:]))
    table = pd.DataFrame({"error": errors, "naive_error": naive, "baseline_error": baseline})
    bands = table.groupby(borders[np.searchsorted(borders, ages)])
    return tuple(ErrorAtAge(up_to_days=age, moments=len(band), **band.mean()) for age, band in bands)
