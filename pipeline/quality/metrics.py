"""Measures of forecasts against what happened."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.kpis import Kpi
from pipeline.models.calibration import LOW
from pipeline.models.forecaster import Forecasts
from pipeline.quality.report import Metric


def metric_name(kpi: Kpi) -> Metric:
    return "MAE" if kpi.is_number else "Error rate" if kpi.classes else "Brier score"


def answers(kpi: Kpi, forecasts: Forecasts) -> Array:
    """Return forecasts in the terms of `Kpi.truth`."""
    return forecasts.classes if kpi.classes else forecasts.values


def errors(kpi: Kpi, answered: Array, truth: Array) -> Array:
    """Return the errors whose mean is the KPI's metric."""
    if kpi.classes:
        return (answered != truth).astype(float)
    return np.abs(answered - truth) if kpi.is_number else (answered - truth) ** 2


def f1_score(flagged: Array, truth: Array) -> float:
    return float(2 * truth[flagged].sum() / max(flagged.sum() + truth.sum(), 1))


def coverage(low: Array, high: Array, truth: Array) -> float:
    # The slack keeps rounding from deciding a truth that lies right on a bound.
    return float(((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean())


def interval_score(low: Array, high: Array, truth: Array) -> float:
    """Return the mean width of 80% ranges plus ten times each miss: lower is better."""
    return float((high - low + (np.maximum(low - truth, 0) + np.maximum(truth - high, 0)) / LOW).mean())
