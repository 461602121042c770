"""A predictor with its spread or its calibration: forecasts in the KPI's own unit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.features.catalogue import time_to_deadline
from pipeline.features.feature import Feature
from pipeline.kpis import AnyKpi, Quantity, YesNo
from pipeline.kpis.times import Late, TimeLeft
from pipeline.models.calibration import Calibration
from pipeline.models.distribution import HIGH, LOW, MEDIAN, Distribution
from pipeline.models.lookup import LookUpTable
from pipeline.models.predictor import Attribution, ModelName, Predictor, one_vs_rest_logit, rescale

if TYPE_CHECKING:  # It imports CatBoost, which the pages must not wait for.
    from pipeline.models.trees.pauses import Pauses
    from pipeline.models.trees.spread import Spread

BATCH, KEPT_BATCHES = 50_000, 3
MAX_SPREAD_SLOPE = 10.0
"""In chance for each unit of a quantile's offset. Effects that nearly cancel out are not blown up beyond it."""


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
    distribution: Distribution | None = None
    """Of a number, and for `late` of the days left."""


@dataclass(frozen=True, eq=False)
class Forecaster:
    model: ModelName
    predictor: Predictor
    calibration: Calibration
    spread: "Spread | None" = None
    """A number's, but for format 1, whose range is in its calibration."""
    pauses: "Pauses | None" = None
    """A time's, if its SLA clock has stood still often enough to matter."""

    @property
    def kpi(self) -> AnyKpi:
        return self.predictor.plan.kpi

    @property
    def features(self) -> list[Feature]:
        """The players of `attribute`."""
        return self.predictor.features

    def link(self, logits: Array) -> Array:
        """Return one-vs-rest logits as probabilities, or as the open part of a number. It never reverses an order."""
        if not isinstance(learned := self.predictor.plan.kpi, Quantity):
            return self.calibration.probability(logits)
        return (
            np.maximum(logits, self.spread.stored.least_median if self.spread else 0) if learned.only_grows else logits
        )

    def link_at(self, moments: Moments) -> Callable[[Array], Array]:
        """Return what turns a row of other logits for each of these moments into its forecasts, less `so_far`."""
        return self.link

    def scores(self, moments: Moments) -> Array:
        return _in_batches(moments, {self.predictor.predict: len(self.kpi.classes) or 1})[0]

    def distribution(self, moments: Moments) -> Distribution:
        """Return the distribution of the number that the predictor has learned."""
        learned = self.predictor.plan.kpi
        if self.spread:
            readers: dict[Callable[[Moments], Array], int] = {
                self.predictor.predict: 1,
                self.spread.residuals: len(self.spread.levels),
            }
            scores, residuals = _in_batches(moments, readers)
            open_part = self.spread.around(self.link(scores[:, 0]), residuals)
        else:
            medians = self.link(self.scores(moments)[:, 0])
            low, high = self.calibration.range(medians)
            open_part = Distribution.of_range(low, medians, high, floor=0 if learned.only_grows else -np.inf)
        return open_part.shifted(learned.so_far(moments))

    def forecast(self, moments: Moments, classes: Array | None = None) -> Forecasts:
        """Forecast each moment; with several classes, the likeliest one unless others are asked for."""
        if isinstance(self.kpi, Quantity):
            distribution = self.distribution(moments)
            values, low, high = map(distribution.quantile, (MEDIAN, LOW, HIGH))
            return Forecasts(values, low, high, np.zeros(len(moments), dtype=int), values, distribution)
        scores, no_range = self.scores(moments), np.full(len(moments), np.nan)
        classes = scores.argmax(axis=1) if classes is None else classes
        values = np.where(self.kpi.certain(moments), 1.0, self.link(one_vs_rest_logit(scores, classes)))
        return Forecasts(values, no_range, no_range, classes, classes if self.kpi.classes else values)

    def attribute(self, moments: Moments, classes: Array) -> Attribution:
        """Share each forecast, less `so_far`, among the features."""
        shares = self.predictor.attribute(moments, classes)
        return Attribution(self.link(shares.base), rescale(shares.base, shares.effects, self.link))

    def targets(self, moments: Moments) -> Array:
        """Return what each forecast is compared with; NaN with several classes, where none is good or bad."""
        if isinstance(self.kpi, YesNo):
            return np.full(len(moments), self.kpi.warning_level or self.calibration.threshold)
        return self.kpi.target(moments)

    def chances_over(self, moments: Moments, forecasts: Forecasts) -> Array:
        """Return the chance of missing the target, or of the worse answer; NaN with several classes."""
        if self.kpi.classes:
            return np.full(len(moments), np.nan)
        chances = forecasts.values
        if isinstance(self.kpi, Quantity) and forecasts.distribution is not None:
            chances = forecasts.distribution.chance_over(self.kpi.target(moments)) * self.unsaved(moments)
        return 1 - chances if self.kpi.higher_is_better else chances

    def risks(self, moments: Moments, forecasts: Forecasts) -> Array:
        """Return how much worse than its target each forecast is. A case is flagged above 0.

        Under an SLA clock it is the chance beyond an even one, as pauses may save a case that ends after it is due.
        """
        if isinstance(self.kpi, TimeLeft) and not self.kpi.deadline.clock.is_plain:
            return self.chances_over(moments, forecasts) - MEDIAN
        return self.kpi.worse * (forecasts.values - self.targets(moments))

    def unsaved(self, moments: Moments) -> Array:
        """Return the chance of a breach, given that a moment ends after its present due time."""
        if not self.pauses:
            return np.ones(len(moments))
        return _in_batches(moments, {self.pauses.unsaved: 1})[0][:, 0]

    def looked_up(self, table: LookUpTable, moments: Moments) -> Array:
        """Return the baseline's answers to this forecaster's question, with the usual allowance for pauses."""
        answers = table.forecast(self.kpi, moments)
        return answers * self.pauses.usually_unsaved(moments) if self.pauses and isinstance(self.kpi, Late) else answers

    def _residuals(self, moments: Moments) -> Array:
        assert self.spread
        return _in_batches(moments, {self.spread.residuals: len(self.spread.levels)})[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class LateForecaster(Forecaster):
    """Reads the chance of being late from the distribution of the time left, so that the two cannot disagree."""

    spread: "Spread" = field()
    late: Late

    @classmethod
    def of(cls, timer: Forecaster, late: Late) -> Self:
        assert timer.spread
        return cls(timer.model, timer.predictor, timer.calibration, spread=timer.spread, pauses=timer.pauses, late=late)

    @property
    def kpi(self) -> Late:
        return self.late

    @cached_property
    def features(self) -> list[Feature]:
        return [*self.predictor.features, *self.spread.features, time_to_deadline(self.late.deadline)]

    def link_at(self, moments: Moments) -> Callable[[Array], Array]:
        residuals, days_left = self._residuals(moments), self.late.deadline.days_left(moments)
        unsaved = self.unsaved(moments)

        def link(logits: Array) -> Array:
            row = np.repeat(np.arange(len(moments)), logits.size // max(len(moments), 1))
            return (self._chances(logits.ravel(), residuals[row], days_left[row]) * unsaved[row]).reshape(logits.shape)

        return link

    def forecast(self, moments: Moments, classes: Array | None = None) -> Forecasts:
        distribution, no_range = self.distribution(moments), np.full(len(moments), np.nan)
        chances = distribution.chance_over(self.late.deadline.days_left(moments)) * self.unsaved(moments)
        return Forecasts(chances, no_range, no_range, np.zeros(len(moments), dtype=int), chances, distribution)

    def attribute(self, moments: Moments, classes: Array) -> Attribution:
        """From the usual chance, move to this case's deadline, then to its median, its spread and its pauses."""
        shares, days_left = self.predictor.attribute(moments, classes), self.late.deadline.days_left(moments)

        def with_usual_spread(logits: Array) -> Array:
            return self._chances(logits, self.spread.usual_residuals, days_left)

        logits = shares.base + shares.effects.sum(axis=1)
        chances = self._chances(logits, self._residuals(moments), days_left)
        of_median = rescale(shares.base, shares.effects, with_usual_spread)
        of_spread = self.spread.attribute(moments, 1 - chances)
        moved = of_spread.sum(axis=1)
        slopes = np.divide(chances - with_usual_spread(logits), moved, out=np.zeros(len(moments)), where=moved != 0)
        of_spread = of_spread * slopes.clip(0, MAX_SPREAD_SLOPE)[:, None]
        if self.pauses:  # What only lengthens the pauses adds to the time, and is taken back here.
            of_pauses = self.pauses.attribute(moments)
            of_median = of_median * of_pauses.base[:, None]
            of_spread = of_spread * of_pauses.base[:, None] + of_pauses.effects * chances[:, None]
            chances = chances * self.unsaved(moments)
        base, effects = np.full(len(moments), self.calibration.usual_chance), np.column_stack([of_median, of_spread])
        return Attribution(base, np.column_stack([effects, chances - base - effects.sum(axis=1)]))

    def _chances(self, logits: Array, residuals: Array, days_left: Array) -> Array:
        return self.spread.around(self.link(logits), residuals).chance_over(days_left)


def batches(moments: Moments) -> Iterator[tuple[int, Moments]]:
    """Yield runs of moments, each with its first position. A few are kept, with their features, for the next caller."""
    for at in range(0, len(moments), BATCH):
        is_kept = BATCH < len(moments) <= KEPT_BATCHES * BATCH
        yield at, _kept_batch(moments, at, at + BATCH) if is_kept else moments[at : at + BATCH]


@once
def _kept_batch(moments: Moments, start: int, stop: int) -> Moments:
    return moments[start:stop]


def _in_batches(moments: Moments, widths: dict[Callable[[Moments], Array], int]) -> list[Array]:
    """Return what each model makes of the moments. They take turns on each batch, whose features are read once."""
    outputs = [np.empty((len(moments), width)) for width in widths.values()]
    for at, batch in batches(moments):
        for output, predict in zip(outputs, widths, strict=True):
            output[at : at + BATCH] = _predicted(batch, predict)
    return outputs


@once
def _predicted(moments: Moments, predict: Callable[[Moments], Array]) -> Array:
    return predict(moments)
