"""A predictor and its calibration: forecasts in the KPI's own unit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.kpis import AnyKpi
from pipeline.models.calibration import Calibration
from pipeline.models.kinds import predictor_type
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


class Stored(BaseModel, frozen=True):
    model: ModelName
    calibration: Calibration


@dataclass(frozen=True, eq=False)
class Forecaster:
    model: ModelName
    predictor: Predictor
    calibration: Calibration

    @property
    def kpi(self) -> AnyKpi:
        return self.predictor.plan.kpi

    def link(self, logits: Array) -> Array:
        """Return focused scores as probabilities, or as the open part of a number. It never reverses an order."""
        if not self.kpi.is_number:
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
        if not self.kpi.is_number:
            no_range = np.full(len(moments), np.nan)
            return Forecasts(np.where(self.kpi.certain(moments), 1.0, values), no_range, no_range, classes)
        so_far = self.kpi.so_far(moments)
        low, high = self.calibration.range(values)
        return Forecasts(so_far + values, so_far + self.link(low), so_far + high, classes)

    def targets(self, moments: Moments) -> Array:
        """Return what each forecast is compared with; NaN with several classes, where none is good or bad."""
        if self.kpi.is_number or self.kpi.classes:
            return self.kpi.target(moments)
        return np.full(len(moments), self.calibration.threshold)

    def save(self, folder: Path) -> None:
        self.predictor.save(folder)
        stored = Stored(model=self.model, calibration=self.calibration)
        (folder / "forecaster.json").write_text(stored.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = Stored.model_validate_json((folder / "forecaster.json").read_bytes())
        return cls(stored.model, predictor_type(stored.model).load(folder), stored.calibration)
