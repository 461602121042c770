"""Accuracy under the live protocol and the two published ones."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, computed_field

from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, shares, silent
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import KpiOptions, Quantity, YesNo, define_kpi
from pipeline.models.fitting import Fitted, LearningOptions, fit, plan_features
from pipeline.models.predictor import ModelName
from pipeline.quality import metrics
from pipeline.quality.baselines import naive_forecasts
from pipeline.targets.examples import known_examples

Protocol = Literal["live", "random", "chronological"]

LIVE_CUTS = (0.5, 0.7)
LEARNS_FROM = {
    "live": "what was known when half of the cases had started",
    "random": "two thirds of the finished cases",
    "chronological": "the earliest four fifths of the finished cases",
}
LEARNED_SHARE = {"random": 2 / 3, "chronological": 0.8}


class Score(BaseModel, frozen=True):
    clock: datetime | None = None
    forecasts: int
    unscored: int = 0
    """Open cases whose outcome the log does not hold."""
    error: float
    baseline_error: float
    """Of the look-up table."""
    naive_error: float
    coverage: float | None = None
    interval_score: float | None = None
    f1: float | None = None

    @classmethod
    def of(cls, fitted: Fitted, history: EventLog, moments: Moments) -> Self:
        """Score the moments whose outcome is known, beside the look-up table and the naive guess from the history."""
        forecaster = fitted.forecaster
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
            baseline_error=kpi.errors(fitted.forecaster.looked_up(fitted.table, moments), truth).mean(),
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
    def baseline_error(self) -> float:
        return float(np.mean([score.baseline_error for score in self.scores]))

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

    def fit(self, history: EventLog, clock: pd.Timestamp, plan: FeaturePlan, progress: Progress = silent) -> Fitted:
        """Every protocol learns as `casecast train` does."""
        return fit(history, clock, plan, self.model, self.learning.effort, self.learning.seed, progress)


def split_cases(log: EventLog, protocol: Protocol, seed: int = 0) -> tuple[EventLog, Moments]:
    """Return the finished cases that a published protocol learns from, and the others' prefixes that it scores."""
    cases = np.flatnonzero(log.finished)
    if protocol == "random":
        order = np.random.default_rng(seed).permutation(cases)
    else:
        order = cases[np.argsort(log.case_starts[cases], kind="stable")]
    known, test = (log.select(np.sort(part)) for part in np.split(order, [round(len(cases) * LEARNED_SHARE[protocol])]))
    prefixes = Moments.prefixes(test)
    if protocol == "random":
        return known, prefixes[prefixes.days_to_end > 0]
    return known, prefixes[(prefixes.completed >= 2) & (prefixes.stop < test.bounds[prefixes.case + 1])]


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
    scores = []
    if protocol == "live":
        for cut, share in shares(LIVE_CUTS, progress):
            clock = clock_at(log, cut)
            plan, left_out = question.plan(history := log.as_of(clock))
            running = Moments.running(log, clock)
            score = Score.of(question.fit(history, clock, plan, share), history, running[plan.kpi.applies(running)])
            scores.append(score.model_copy(update={"clock": clock}))
    else:
        known, prefixes = split_cases(log, protocol, question.learning.seed)
        plan, left_out = question.plan(known)
        fitted = question.fit(known, known.latest_time, plan, progress)
        scores.append(Score.of(fitted, known, known_examples(plan.kpi, prefixes).moments))
    metric, unit = plan.kpi.metric, plan.kpi.unit
    return Evaluation(
        protocol=protocol,
        kpi=question.kpi,
        model=question.model,
        metric=metric,
        unit=unit,
        scores=scores,
        left_out=left_out,
    )
