"""The error to expect on the cases that are open now, once they have all ended."""

from typing import NamedTuple

import numpy as np

from pipeline.core.moments import Moments
from pipeline.kpis import Quantity
from pipeline.kpis.times import TimeLeft
from pipeline.models.fitting import Fitted
from pipeline.models.forecaster import Forecaster

MAX_CASES = 5000
UNOBSERVED_AGES = 0.5
"""A case that outlasts all that the log has seen of its kind is taken to be off by this much of its age."""
DRIFT = 0.25
"""The standard deviation of the log of the error from one clock to another, beyond what sampling explains."""
NORMAL_90 = 1.2816


class ExpectedError(NamedTuple):
    error: float
    error_low: float
    error_high: float
    implied_error: float


def expect_error(fitted: Fitted, running: Moments, cut_off: float) -> ExpectedError:
    """Average two estimates: the error in the backtests, and the one that today's forecasts imply.

    The 80% range is log-normal. Its variance adds up drift, sampling, and the square of `cut_off`: the share of the
    backtests' outcomes that were still unknown.
    """
    kpi = fitted.forecaster.kpi
    running = running if len(running) else fitted.backtests[-1].later.moments
    past = np.mean([kpi.errors(one.forecasts.answers, one.outcomes).mean() for one in fitted.backtests])
    implied, standard_error = implied_error(fitted.forecaster, running)
    error = (past * (1 - kpi.certain(running).mean()) + implied) / 2
    if isinstance(kpi, TimeLeft):
        error += UNOBSERVED_AGES * np.mean((1 - fitted.table.observed(running)) * running.elapsed_days)
    sampling = standard_error / implied if implied else 0
    factor = np.exp(NORMAL_90 * np.sqrt(DRIFT**2 + min(sampling, 1) ** 2 + cut_off**2))
    return ExpectedError(error, error / factor, error * factor, implied)


def implied_error(forecaster: Forecaster, moments: Moments) -> tuple[float, float]:
    """Return the mean error, and its standard error, if outcomes were drawn from the forecasts themselves."""
    forecasts = forecaster.forecast(moments[:: len(moments) // MAX_CASES + 1])
    if isinstance(forecaster.kpi, Quantity) and forecasts.distribution is not None:
        errors = np.abs(forecasts.distribution.sample() - forecasts.values[:, None])
        means, variances = errors.mean(axis=1), errors.var(axis=1)
    else:
        chances = forecasts.values
        bernoulli = chances * (1 - chances)
        is_choice = bool(forecaster.kpi.classes)
        means, variances = (1 - chances, bernoulli) if is_choice else (bernoulli, bernoulli * (1 - 2 * chances) ** 2)
    return float(means.mean()), float(np.sqrt(variances.mean() / len(moments)))
