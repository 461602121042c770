"""Whether the backtests' warnings and chances came true."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, Array
from pipeline.core.moments import Moments
from pipeline.kpis.times import Timed, TimeLeft, missed
from pipeline.models.backtest import Backtest
from pipeline.models.fitting import Fitted
from pipeline.quality.report import FEW_CASES, ChanceBand, Flagging

FLAGGED = 50
"""About what a team can look into. In a small log it is a quarter of the cases."""


def chance_bands(chances: Array, happened: Array) -> tuple[ChanceBand, ...]:
    bands = pd.DataFrame({"chance": chances, "happened": happened}).groupby(np.minimum(chances * 10, 9).astype(int))
    return tuple(
        ChanceBand(forecast=band["chance"].mean(), observed=band["happened"].mean(), moments=len(band))
        for _, band in bands
    )


def flags_at_past_clocks(fitted: Fitted) -> Flagging | None:
    """Return how the lists of cases at risk turned out, as they would have stood on the days of the backtests."""
    days = []
    for one in fitted.backtests:
        moments = one.running[fitted.forecaster.kpi.applies(one.running)]
        days.append(_judged(fitted, one, moments))
    cases = pd.concat(days)
    return _count(cases, cases["over_by"] > 0) if len(cases) >= FEW_CASES else None


def riskiest_flagged(fitted: Fitted) -> Flagging | None:
    cases = pd.concat([_judged(fitted, one, one.later.moments) for one in fitted.backtests], ignore_index=True)
    cases = cases.sample(frac=1, random_state=0).drop_duplicates("case")
    count = min(FLAGGED, len(cases) // 4)
    return _count(cases, cases["over_by"].rank(method="first", ascending=False) <= count) if count else None


def _judged(fitted: Fitted, backtest: Backtest, moments: Moments) -> pd.DataFrame:
    """Return the moments that could still be saved, and whose real outcome can be counted.

    With a deadline, those are the ones whose deadline has passed: going by who has finished would leave out the late.
    """
    kpi, targets = fitted.forecaster.kpi, fitted.forecaster.targets(moments)
    then = replace(backtest.forecaster, calibration=fitted.forecaster.calibration)
    truth, finished = kpi.truth(moments), moments.log.finished[moments.case]
    days_seen = (fitted.backtests[-1].now - moments.clock) / DAY
    days_ahead, counts = (kpi.settled(moments) - moments.clock) / DAY, finished
    if isinstance(kpi, Timed):
        days_ahead = kpi.deadline.days_left(moments)
        counts = days_ahead < days_seen
    if isinstance(kpi, TimeLeft) and not kpi.deadline.clock.is_plain:
        truth, targets = missed(kpi, moments), np.full(len(moments), 0.5)
    elif isinstance(kpi, TimeLeft):
        truth = np.where(finished, truth, np.fmin(truth, days_seen))
    cases = {
        "case": moments.case,
        "over_by": then.risks(moments, backtest.forecaster.forecast(moments)),
        "wrong": kpi.worse * (truth - targets) > 0,
        "age": moments.elapsed_days,
        "days_ahead": days_ahead,
    }
    return pd.DataFrame(cases)[counts & ~np.isnan(truth - targets) & ~kpi.already_over(moments)]


def _count(cases: pd.DataFrame, flagged: pd.Series) -> Flagging:
    return Flagging.of(flagged.to_numpy(), *(cases[name].to_numpy() for name in ("wrong", "age", "days_ahead")))
