"""The interface that CatBoost and the LSTM share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, Self, runtime_checkable

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, silent
from pipeline.features.feature import Feature
from pipeline.features.plan import FeaturePlan
from pipeline.features.sequences import Sequences
from pipeline.kpis import Kpi, Quantity
from pipeline.targets.examples import Examples

ModelName = Literal["catboost", "lstm"]
Effort = Literal["quick", "standard", "thorough"]


@dataclass(frozen=True, eq=False)
class Attribution:
    """Shapley values of the one-vs-rest logit: base[i] + effects[i].sum() is moment i's score."""

    base: Array
    effects: Array
    """One row for each moment, and one column for each of the predictor's features."""


class Predictor(Protocol):
    plan: FeaturePlan

    @property
    def features(self) -> list[Feature]:
        """The players of `attribute`."""

    @classmethod
    def fit(
        cls,
        examples: Examples,
        plan: FeaturePlan,
        effort: Effort,
        seed: int,
        progress: Progress = silent,
        previous: Self | None = None,
    ) -> Self:
        """Learn the median of a number, or a probability. `previous` learned an earlier state of the same log,
        and its settings are taken over instead of being searched again."""

    @staticmethod
    def takes_over(effort: Effort) -> bool:
        """Tell whether `fit` makes use of `previous`. If not, backtests need not wait for each other."""

    def predict(self, moments: Moments) -> Array:
        """Return a row of scores for each moment: the open part of a number, log-odds, or a logit for each class."""

    def attribute(self, moments: Moments, classes: Array) -> Attribution:
        """Share `one_vs_rest_logit(predict(moments), classes)` among the features."""

    @property
    def stored(self) -> BaseModel:
        """All that it has learned, but for its weights."""

    def save_weights(self, path: Path) -> None: ...

    @classmethod
    def restore(cls, stored: bytes, weights: Path) -> Self: ...


@runtime_checkable
class SequencePredictor(Protocol):
    """A predictor that reads a case event by event, so that some of them can be replaced by ordinary ones."""

    @property
    def seed(self) -> int: ...

    @property
    def ordinary_accrual(self) -> float:
        """What the average event adds to `kpi.so_far`."""

    @property
    def rough(self) -> Predictor:
        """The same model with Shapley values from fewer orders, for averages, in which their errors cancel."""

    def encode(self, moments: Moments) -> Sequences: ...

    def without_segments(self, sequences: Sequences, sizes: Array, coalitions: Array) -> Array:
        """Return the scores by moment and coalition, with ordinary events in place of the absent segments."""


def one_vs_rest_logit(scores: Array, classes: Array) -> Array:
    """Return the only score of each row, or with several classes the log-odds of one against the rest."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    chosen = np.arange(scores.shape[1]) == classes[:, None]
    rest = np.where(chosen, -np.inf, scores)
    top = rest.max(axis=1, initial=np.finfo(float).min)
    return scores[chosen] - top - np.log(np.exp(rest - top[:, None]).sum(axis=1))


def loss(kpi: Kpi, scores: Array, examples: Examples) -> float:
    """Return the mean absolute error of numbers, or the log loss of probabilities."""
    targets = examples.targets
    if isinstance(kpi, Quantity):
        losses = np.abs(scores[:, 0] - targets)
    elif kpi.classes:
        losses = np.logaddexp(0, -one_vs_rest_logit(scores, targets.astype(int)))
    else:
        losses = np.logaddexp(0, scores[:, 0]) - targets * scores[:, 0]
    return float(np.average(losses, weights=examples.weights))


def rescale(base: Array, effects: Array, link: Callable[[Array], Array]) -> Array:
    """Return effects that add up after a rising link, by scaling each moment's with one factor."""
    moved = effects.sum(axis=1)
    # Effects that cancel out take the link's slope at the base.
    step = np.where(np.abs(moved) < 1e-9, 1e-9, moved)
    return effects * ((link(base + step) - link(base)) / step)[:, None]
