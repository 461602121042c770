"""Measuring a model on what happened after all that it learned from."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, Array, to_instant
from pipeline.core.moments import Moments
from pipeline.kpis import Quantity, YesNo
from pipeline.kpis.times import Timed, TimeLeft
from pipeline.models.fitting import Fitted, calibrate
from pipeline.models.forecaster import Forecasts
from pipeline.quality import metrics
from pipeline.quality.baselines import naive_forecasts
from pipeline.quality.report import ChanceBand, ErrorAtAge, Flagging, Quality

FLAGGED = 50
AGE_BANDS = 6


def measure(fitted: Fitted, clock: pd.Timestamp) -> Quality:
    """Only real outcomes count, but for `full_error`, which uses the guesses that open cases are learned with."""
    kpi, scored = fitted.earlier.kpi, _scored(fitted, clock)
    moments, forecasts = fitted.later.moments[scored], _cross_calibrated(fitted, scored)
    # Scoring only the waits that ended would favour whoever guesses short. So the open ones count too, and every
    # time, true or forecast, is cut off at the clock.
    limit = (to_instant(clock) - moments.clock) / DAY if isinstance(kpi, TimeLeft) else np.full(len(moments), np.inf)
    truth, targets = np.fmin(kpi.truth(moments), limit), fitted.earlier.targets(moments)
    errors = kpi.errors(np.minimum(forecasts.answers, limit), truth)
    naive = kpi.errors(np.minimum(naive_forecasts(fitted.before, kpi, moments), limit), truth)
    seen = forecasts.high < limit
    guessed = kpi.so_far(moments) + fitted.later.targets[scored]
    return Quality(
        metric=kpi.metric,
        error=errors.mean(),
        naive_error=naive.mean(),
        cases=len(np.unique(moments.case)),
        moments=len(moments),
        cut_off=np.isnan(kpi.truth(moments)).mean(),
        full_error=np.abs(forecasts.values - guessed).mean() if isinstance(kpi, TimeLeft) else None,
        held_out_from=fitted.split,
        coverage=metrics.coverage(forecasts.low[seen], forecasts.high[seen], truth[seen])
        if seen.mean() >= 0.25
        else None,
        f1=None if not isinstance(kpi, YesNo) else metrics.f1_score(forecasts.values > targets, truth),
        by_age=_by_age(moments.elapsed_days, errors, naive),
        chances=()
        if isinstance(kpi, Quantity)
        else _chance_bands(forecasts.values, forecasts.classes == truth if kpi.classes else truth),
        flagging=_flagging(fitted, moments, targets < limit, forecasts.values - targets, truth - targets),
        encoding=str(fitted.earlier.predictor.plan.encoding)
        if fitted.earlier.model == "catboost"
        else "whole sequence",
    )


def _scored(fitted: Fitted, clock: pd.Timestamp) -> Array:
    """Prefer the first half of the held-out period, whose cases have had the time to end."""
    moments = fitted.later.moments
    scored = moments.log.finished[moments.case] | isinstance(fitted.earlier.kpi, TimeLeft)
    early = scored & (moments.clock <= (to_instant(fitted.split) + to_instant(clock)) // 2)
    return early if early.sum() >= scored.sum() / 4 else scored


def _cross_calibrated(fitted: Fitted, scored: Array) -> Forecasts:
    """Forecast each half of the cases with the calibration of the other, so that it cannot flatter itself."""
    later = fitted.later
    odd = np.unique(later.moments.case, return_inverse=True)[1] % 2 == 1
    halves = []
    for half in (~odd, odd):
        calibration = calibrate(fitted.earlier, later[~half]) if (~half).any() else fitted.earlier.calibration
        halves.append(replace(fitted.earlier, calibration=calibration).forecast(later.moments[scored]))
    names = [field.name for field in fields(Forecasts)]
    return Forecasts(*(np.where(odd[scored], getattr(halves[1], name), getattr(halves[0], name)) for name in names))


def _by_age(ages: Array, errors: Array, naive: Array) -> tuple[ErrorAtAge, ...]:
    borders = np.unique(np.quantile(ages, np.linspace(0, 1, AGE_BANDS + 1)[1:]))
    bands = pd.DataFrame({"error": errors, "naive": naive}).groupby(borders[np.searchsorted(borders, ages)])
    return tuple(
        ErrorAtAge(up_to_days=age, error=band["error"].mean(), naive_error=band["naive"].mean(), moments=len(band))
        for age, band in bands
    )


def _chance_bands(chances: Array, happened: Array) -> tuple[ChanceBand, ...]:
    bands = pd.DataFrame({"chance": chances, "happened": happened}).groupby(np.minimum(chances * 10, 9).astype(int))
    return tuple(
        ChanceBand(forecast=band["chance"].mean(), observed=band["happened"].mean(), moments=len(band))
        for _, band in bands
    )


def _flagging(fitted: Fitted, moments: Moments, judged: Array, expected: Array, actual: Array) -> Flagging | None:
    """`expected` and `actual` are distances from the target, which the `judged` moments have reached."""
    kpi = fitted.earlier.kpi
    savable = np.random.default_rng(0).permutation(np.flatnonzero(judged & ~kpi.already_over(moments)))
    chosen = savable[np.unique(moments.case[savable], return_index=True)[1]]
    if not (count := min(FLAGGED, len(chosen) // 4)):
        return None
    wrong = kpi.worse * actual > 0
    riskiest = chosen[np.argsort(-kpi.worse * expected[chosen], kind="stable")[:count]]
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
