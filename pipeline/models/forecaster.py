"""A predictor and its calibration: forecasts in the KPI's own unit."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.kpis import AnyKpi, Quantity, YesNo
from pipeline.models.calibration import Calibration
from pipeline.models.predictor import ModelName, Predictor, one_vs_rest_logit

BATCH = 50_000


@dataclass(frozen=True, eq=False)
class Forecasts:
    values: Array
    low: Array
    high: Array
    """The 80% range of a number; NaN for a probability."""
    classes: Array
    """The class whose probability the value is; 0 where the KPI has no classes."""
    answers: Array
    """The values or the classes, whichever `Kpi.truth` gives."""


@dataclass(frozen=True, eq=False)
class Forecaster:
    model: ModelName
    predictor: Predictor
    calibration: Calibration

    @property
    def kpi(self) -> AnyKpi:
        return self.predictor.plan.kpi

    def link(self, logits: Array) -> Array:
        """Return one-vs-rest logits as probabilities, or as the open part of a number. It never reverses an order."""
        if not isinstance(self.kpi, Quantity):
            return self.calibration.probability(logits)
        return np.maximum(logits, 0) if self.kpi.only_grows else logits

    def scores(self, moments: Moments) -> Array:
        batches = [self.predictor.predict(moments[at : at + BATCH]) for at in range(0, len(moments), BATCH)]
        return np.concatenate(batches) if batches else np.zeros((0, len(self.kpi.classes) or 1))

    def forecast(self, moments: Moments, classes: Array | None = None) -> Forecasts:
        """Forecast each moment; with several classes, the likeliest one unless others are asked for."""
        scores = self.scores(moments)
        classes = scores.argmax(axis=1) if classes is None else classes
        values = self.link(one_vs_rest_logit(scores, classes))
        if not isinstance(self.kpi, Quantity):
            no_range = np.full(len(moments), np.nan)
            values = np.where(self.kpi.certain(moments), 1.0, values)
            return Forecasts(values, no_range, no_range, classes, classes if self.kpi.classes else values)
        so_far = self.kpi.so_far(moments)
        low, high = self.calibration.range(values)
        return Forecasts(so_far + values, so_far + self.link(low), so_far + high, classes, so_far + values)

    def targets(self, moments: Moments) -> Array:
        """Return what each forecast is compared with; NaN with several classes, where none is good or bad."""
        if isinstance(self.kpi, YesNo):
            return np.full(len(moments), self.kpi.warning_level or self.calibration.threshold)
        return self.kpi.target(moments)
