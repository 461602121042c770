"""Measuring a model on cases that finished after all that it learned from."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from pipeline.arrays import Array
from pipeline.kpis.times import Timed
from pipeline.logs.event_log import EventLog
from pipeline.logs.moments import Moments
from pipeline.models.fitting import Fitted, calibrate
from pipeline.models.forecaster import Forecasts
from pipeline.quality import metrics
from pipeline.quality.naive import naive_forecasts
from pipeline.quality.report import ChanceBand, ErrorAtAge, Flagging, Quality

FLAGGED = 50
AGE_BANDS = 6


def measure(fitted: Fitted, history: EventLog) -> Quality:
    kpi, later = fitted.earlier.kpi, fitted.later
    known = history.finished[later.moments.case]
    moments = later.moments[known]
    truth, forecasts = kpi.truth(moments), _cross_calibrated(fitted, known)
    errors = metrics.errors(kpi, metrics.answers(kpi, forecasts), truth)
    naive = metrics.errors(kpi, naive_forecasts(history.as_of(fitted.split), kpi, moments), truth)
    targets = fitted.earlier.targets(moments)
    happened = forecasts.classes == truth if kpi.classes else truth
    return Quality(
        metric=metrics.metric_name(kpi),
        error=errors.mean(),
        naive_error=naive.mean(),
        cases=len(np.unique(moments.case)),
        moments=len(moments),
        held_out_from=fitted.split,
        coverage=metrics.coverage(forecasts.low, forecasts.high, truth) if kpi.is_number else None,
        f1=None if kpi.is_number or kpi.classes else metrics.f1_score(forecasts.values > targets, truth),
        by_age=_by_age(moments.elapsed_days, errors, naive),
        chances=() if kpi.is_number else _chance_bands(forecasts.values, happened),
        flagging=None if kpi.classes else _flagging(fitted, moments, forecasts, targets, truth),
        encoding=str(fitted.earlier.predictor.plan.encoding),
    )


def _cross_calibrated(fitted: Fitted, known: Array) -> Forecasts:
    """Forecast each half of the cases with the calibration of the other, so that it cannot flatter itself."""
    later = fitted.later
    odd = np.unique(later.moments.case, return_inverse=True)[1] % 2 == 1
    halves = []
    for half in (~odd, odd):
        calibration = calibrate(fitted.earlier, later[~half]) if (~half).any() else fitted.earlier.calibration
        halves.append(replace(fitted.earlier, calibration=calibration).forecast(later.moments[known]))
    names = [field.name for field in fields(Forecasts)]
    return Forecasts(*(np.where(odd[known], getattr(halves[1], name), getattr(halves[0], name)) for name in names))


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


def _flagging(fitted: Fitted, moments: Moments, forecasts: Forecasts, targets: Array, truth: Array) -> Flagging | None:
    kpi = fitted.earlier.kpi
    savable = np.random.default_rng(0).permutation(np.flatnonzero(~kpi.already_over(moments)))
    chosen = savable[np.unique(moments.case[savable], return_index=True)[1]]
    if not (count := min(FLAGGED, len(chosen) // 4)):
        return None
    wrong = kpi.worse * (truth - targets) > 0
    riskiest = chosen[np.argsort(-kpi.worse * (forecasts.values - targets)[chosen], kind="stable")[:count]]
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
