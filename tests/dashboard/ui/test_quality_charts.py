"""The Quality page's charts: the backtests' forecasts, against outcomes read from the raw log."""

import numpy as np
import pandas as pd
import pytest

from dashboard.ui.figures.quality import calibration, error_by_age
from pipeline.core.moments import Moments
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import define_kpi
from pipeline.models.fitting import fit
from pipeline.quality.backtest import measure
from tests.raw_logs import DAY

pytestmark = pytest.mark.slow


def backtest(raw, spec):
    """Return the KPI, its quality, and each checked forecast beside its case in the raw log."""
    log = raw.forecast_set.model.cohort.whole
    clock = log.cases["start"].quantile(0.8).floor("s")
    history = log.as_of(clock)
    kpi = define_kpi(spec, history)
    fitted = fit(history, clock, FeaturePlan.of(history, kpi, []), "catboost", "quick", 0)
    checked = pd.concat(
        pd.DataFrame(
            {
                "case": one.later.moments.log.cases["id"].to_numpy()[one.later.moments.case],
                "at": pd.to_datetime(one.later.moments.clock, unit="us", utc=True),
                "forecast": one.forecasts.values,
                "table": one.baseline,
            }
        )
        for one in fitted.backtests
    )
    checked = checked.join(raw.cases, on="case").assign(seen=(clock - checked["at"]) / DAY)
    return kpi, measure(fitted, Moments.running(history, clock)), checked.reset_index(drop=True)


def test_the_error_by_age(raw):
    kpi, quality, checked = backtest(raw, "remaining-time")
    left = np.minimum((checked["end"] - checked["at"]) / DAY, checked["seen"])
    borders = [-1, *(band.up_to_days + 1e-9 for band in quality.by_age)]
    bands = pd.cut((checked["at"] - checked["start"]) / DAY, borders)
    assert bands.notna().all() and len(quality.by_age) >= 4
    for bars, answers in zip(error_by_age(quality, kpi).data, ("forecast", "table"), strict=True):
        errors = (np.minimum(checked[answers], checked["seen"]) - left).abs()
        assert list(bars.x) == pytest.approx(list(errors.groupby(bands, observed=True).mean()), rel=1e-4)


def test_the_chances_that_came_true(raw):
    shares = raw.events.groupby("activity")["case"].nunique() / len(raw.cases)
    activity = (shares - 0.5).abs().idxmin()
    _, quality, checked = backtest(raw, f"occurs:{activity}")
    last = raw.events[raw.events["activity"] == activity].groupby("case")["end"].max()
    checked["came"] = checked["case"].map(last) > checked["at"]
    bands = checked.groupby(np.minimum(checked["forecast"] * 10 // 1, 9)).agg(
        size=("came", "size"), forecast=("forecast", "mean"), came=("came", "mean")
    )
    bands, line = bands.query("size >= 10"), calibration(quality).data[1]
    assert list(line.customdata) == list(bands["size"]) and list(line.x) == pytest.approx(list(bands["forecast"]))
    # For cases that were still open at training, the chart has estimates of what the log shows later.
    assert np.average(np.abs(np.array(line.y) - bands["came"]), weights=bands["size"]) < 0.05
