"""Accuracy under the live protocol and the two published ones."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, computed_field

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import KpiOptions, Quantity, YesNo, define_kpi
from pipeline.models.calibration import Calibration
from pipeline.models.fitting import LearningOptions, calibrate, fit, plan_features
from pipeline.models.forecaster import Forecaster
from pipeline.models.kinds import MODELS
from pipeline.models.predictor import ModelName, Predictor
from pipeline.quality import metrics
from pipeline.quality.baselines import naive_forecasts
from pipeline.targets.examples import Examples, known_examples

Protocol = Literal["live", "random", "chronological"]

LIVE_CUTS = (0.5, 0.7)
LEARNS_FROM = {
    "live": "what was known when half of the cases had started",
    "random": "two thirds of the finished cases",
    "chronological": "the earliest four fifths of the finished cases",
}
MAX_PREFIXES = {"quick": 20_000, "standard": 150_000, "thorough": 500_000}
"""To learn from; every test prefix is scored."""


class Score(BaseModel, frozen=True):
    clock: datetime | None = None
    forecasts: int
    unscored: int = 0
    """Open cases whose outcome the log does not hold."""
    error: float
    naive_error: float
    coverage: float | None = None
    interval_score: float | None = None
    f1: float | None = None

    @classmethod
    def of(cls, forecaster: Forecaster, history: EventLog, moments: Moments) -> Self:
        """Score the moments whose outcome is known, beside the naive guess from the history."""
        kpi, known = forecaster.kpi, ~np.isnan(forecaster.kpi.truth(moments))
        if not known.any():
            raise InputError("No case is left to score, or none has a known outcome.", "Try another {protocol} or log.")
        moments = moments[known]
        truth, forecasts = kpi.truth(moments), forecaster.forecast(moments)
        flagged = forecasts.values > forecaster.calibration.threshold
        return cls(
            forecasts=len(moments),
            unscored=(~known).sum(),
            error=kpi.errors(forecasts.answers, truth).mean(),
            naive_error=kpi.errors(naive_forecasts(history, kpi, moments), truth).mean(),
            coverage=metrics.coverage(forecasts.low, forecasts.high, truth) if isinstance(kpi, Quantity) else None,
            interval_score=metrics.interval_score(forecasts.low, forecasts.high, truth)
            if isinstance(kpi, Quantity)
            else None,
            f1=metrics.f1_score(flagged, truth) if isinstance(kpi, YesNo) else None,
        )


class Evaluation(BaseModel, frozen=True):
    protocol: Protocol
    kpi: str
    model: ModelName
    metric: str
    unit: str
    scores: list[Score]
    """One for each clock under the live protocol; else one, over all test prefixes."""
    left_out: dict[str, str]

    @computed_field
    def error(self) -> float:
        return float(np.mean([score.error for score in self.scores]))

    @computed_field
    def naive_error(self) -> float:
        return float(np.mean([score.naive_error for score in self.scores]))


@dataclass(frozen=True)
class Question:
    """What to forecast, and how to learn it."""

    kpi: str
    kpi_options: KpiOptions = KpiOptions()  # noqa: RUF009 (it is frozen)
    model: ModelName = "catboost"
    learning: LearningOptions = LearningOptions()  # noqa: RUF009

    def plan(self, history: EventLog) -> tuple[FeaturePlan, dict[str, str]]:
        return plan_features(history, define_kpi(self.kpi, history, self.kpi_options), self.learning)


@dataclass(frozen=True, eq=False)
class Split:
    """Finished cases, divided as a published protocol does."""

    protocol: Protocol
    training: EventLog
    validation: EventLog
    test: EventLog
    known: EventLog
    """Training and validation together."""

    @classmethod
    def of(cls, log: EventLog, protocol: Protocol, seed: int = 0) -> Self:
        cases = np.flatnonzero(log.finished)
        if protocol == "random":
            order, known = np.random.default_rng(seed).permutation(cases), 2 / 3
        else:
            order, known = cases[np.argsort(log.case_starts[cases], kind="stable")], 0.8
        parts = np.split(order, [round(len(cases) * known * 0.8), round(len(cases) * known)])
        return cls(protocol, *(log.select(np.sort(part)) for part in (*parts, np.concatenate(parts[:2]))))

    def examples(self, log: EventLog, plan: FeaturePlan) -> Examples:
        prefixes = Moments.prefixes(log)
        if self.protocol == "random":
            scored: Array = prefixes.days_to_end > 0
        else:
            scored = (prefixes.completed >= 2) & (prefixes.stop < log.bounds[prefixes.case + 1])
        if not len(examples := known_examples(plan.kpi, prefixes[scored])):
            raise InputError(f"The log has too few finished cases of several events for the {self.protocol} protocol.")
        return examples

    def training_examples(self, log: EventLog, plan: FeaturePlan, learning: LearningOptions) -> Examples:
        examples = self.examples(log, plan)
        order = np.random.default_rng(learning.seed).permutation(len(examples))
        return examples[np.sort(order[: MAX_PREFIXES[learning.effort]])]

    def score(
        self, model: ModelName, first: Predictor, learning: LearningOptions, progress: Progress = silent
    ) -> Score:
        """Calibrate a predictor on the validation cases, then learn from those too, as training does, and test."""
        calibration = calibrate(Forecaster(model, first, Calibration()), self.examples(self.validation, first.plan))
        training_examples = self.training_examples(self.known, first.plan, learning)
        final = first.fit(training_examples, first.plan, learning.effort, learning.seed, progress, previous=first)
        return Score.of(Forecaster(model, final, calibration), self.known, self.examples(self.test, first.plan).moments)


def clock_at(log: EventLog, cut: float) -> pd.Timestamp:
    """Return when this share of the cases had started."""
    return log.cases["start"].quantile(cut, interpolation="lower")


def evaluate(log: EventLog, question: Question, protocol: Protocol, progress: Progress = silent) -> Evaluation:
    try:
        return _evaluate(log, question, protocol, progress)
    except InputError as error:
        question.plan(log)  # A question that fails on the whole log too has a better reason.
        raise InputError(
            f"The {protocol} protocol learns from {LEARNS_FROM[protocol]}, which leaves too little of this log to "
            f"learn {question.kpi} and to score it.",
            "Use a log with more cases, or another {protocol}.",
        ) from error


def _evaluate(log: EventLog, question: Question, protocol: Protocol, progress: Progress) -> Evaluation:
    model, learning, scores = question.model, question.learning, []
    if protocol == "live":
        for cut, share in shares(LIVE_CUTS, progress):
            clock = clock_at(log, cut)
            plan, left_out = question.plan(history := log.as_of(clock))
            forecaster = fit(history, clock, plan, model, learning.effort, learning.seed, share).forecaster
            running = Moments.running(log, clock)
            score = Score.of(forecaster, history, running[plan.kpi.applies(running)])
            scores.append(score.model_copy(update={"clock": clock}))
    else:
        split = Split.of(log, protocol, learning.seed)
        plan, left_out = question.plan(split.training)
        training_examples = split.training_examples(split.training, plan, learning)
        first = MODELS[model].predictor.fit(
            training_examples, plan, learning.effort, learning.seed, within(progress, 0, 0.6)
        )
        scores.append(split.score(model, first, learning, within(progress, 0.6, 1)))
    metric, unit = plan.kpi.metric, plan.kpi.unit
    return Evaluation(
        protocol=protocol, kpi=question.kpi, model=model, metric=metric, unit=unit, scores=scores, left_out=left_out
    )
