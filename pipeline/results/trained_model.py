"""One model for one KPI, with all that was found out while training it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.causes.cohort import Cohort
from pipeline.causes.search import Cause, find_causes
from pipeline.core.arrays import to_instant
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.core.progress import Progress, silent, within
from pipeline.core.threads import side_by_side
from pipeline.explain.influencers import Buckets, Explainer
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.segmentation import Segmenter
from pipeline.explain.timeline import TimelineExplainer
from pipeline.features.feature import Feature
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import AnyKpi
from pipeline.kpis.times import Late, as_measured
from pipeline.levers.effects import LeverEffect
from pipeline.levers.options import LeverOptions
from pipeline.models.fitting import Fitted, Learner, LearningOptions, of_lateness, plan_features
from pipeline.models.forecaster import Forecaster
from pipeline.models.predictor import ModelName, SequencePredictor
from pipeline.quality.backtest import measure
from pipeline.quality.drift import DriftReference, Errors
from pipeline.quality.report import Quality
from pipeline.results.evidence import Witnesses, tally_evidence
from pipeline.results.past import latest_finished
from pipeline.results.segments import STAGE_SECONDS, with_segments
from pipeline.results.table import Table
from pipeline.results.view import STAGES, View, ViewName
from pipeline.results.view_tables import held_out_views

HELD_OUT_CASES = 500
"""How many are explained; the same ones for every model, so that a case's page can switch between them."""


class ModelInfo(BaseModel, frozen=True):
    kpi: AnyKpi
    model: ModelName
    trained_at: datetime
    """The clock of the training."""
    timezone: str
    attributes: tuple[str, ...]
    """The user's names for the columns a0, a1, ... of a view's cases."""
    finished_cases: int
    average_days: float
    """Of the finished cases; their average KPI is `kpi.average`."""
    sampled_share: float = 1.0
    """Of a large log's cases, those that the KPI's average and the evidence come from. The two above are of all."""


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    info: ModelInfo
    explainer: Explainer
    timeline: TimelineExplainer
    quality: Quality
    drift_reference: DriftReference
    evidence: Table
    past: EventLog
    """The cases that finished last, so that pages can ask about the past without loading the log."""
    cohort: Cohort
    causes: list[Cause]
    """Of the cohort's KPI, or of its first class."""
    held_out: Mapping[ViewName, View]
    segment_explainers: Mapping[bool, SegmentExplainer]
    """A sequence model's, by whether the cases are held out. Those get the model that had not seen them."""
    levers: tuple[LeverEffect, ...] = field(default=(), kw_only=True)
    """Their effects on this KPI, which are the same for every kind of model."""


class _HeldOut(NamedTuple):
    views: dict[ViewName, View]
    by_segment: SegmentExplainer | None
    errors: Errors


@dataclass(frozen=True, eq=False)
class Study:
    """Trains models on a log as it stood at a clock. What several of them need is worked out once."""

    log: EventLog
    clock: pd.Timestamp
    options: LearningOptions
    kpis: tuple[AnyKpi, ...] = ()
    """Those to come, so that one can lend its model to another."""

    @property
    @once
    def history(self) -> EventLog:
        return self.log.as_of(self.clock)

    def train(self, kpi: AnyKpi, model: ModelName, progress: Progress = silent) -> TrainedModel:
        progress("Checking the columns", 0)
        history, penalty, (plan, left_out) = self.history, self.options.segment_penalty, self._plan(kpi)
        measured = as_measured(kpi, history)
        self._learner().backtests(self._learned_for(plan), model, progress=within(progress, 0.05, 0.47))
        # The last model keeps CatBoost or torch busy on one core, and much needs only the backtests.
        fitted, meanwhile = side_by_side(
            lambda: self._fitted(kpi, model, progress=within(progress, 0.05, 0.75)),
            lambda: (self._causes(kpi), self._held_out(kpi, model)),
        )
        (cohort, causes), held_out = meanwhile

        progress("Checking against held-out cases", 0.85)
        running, forecaster = self._running(), fitted.forecaster
        quality = measure(fitted, running := running[kpi.applies(running)])
        explainer, by_segment = self._explainer(forecaster), {}
        if held_out.by_segment:
            by_segment = {
                False: SegmentExplainer(forecaster, Segmenter.learn(history, penalty)),
                True: held_out.by_segment,
            }
        info = ModelInfo(
            kpi=kpi,
            model=model,
            trained_at=self.clock,
            timezone=history.schema.timezone,
            attributes=self._attributes(kpi),
            finished_cases=measured.finished.sum(),
            average_days=(measured.cases["end"] - measured.cases["start"]).mean() / pd.Timedelta(days=1),
        )
        return TrainedModel(
            info=info,
            explainer=explainer,
            timeline=TimelineExplainer.fit(forecaster, history, penalty),
            quality=quality.model_copy(update={"left_out": left_out, "used": tuple(plan.attributes)}),
            drift_reference=DriftReference.of(explainer, fitted.backtests[-1].later.moments, running, held_out.errors),
            evidence=tally_evidence(explainer, self._witnesses(measured)),
            past=self._past(measured),
            cohort=cohort,
            causes=causes,
            held_out=held_out.views,
            segment_explainers=by_segment,
        )

    def effects(self, kpi: AnyKpi, levers: LeverOptions) -> tuple[LeverEffect, ...]:
        return levers.estimate_levers(self._plan(kpi)[0], self.history, to_instant(self.clock), self.options.seed)

    @once
    def _plan(self, kpi: AnyKpi, /) -> tuple[FeaturePlan, dict[str, str]]:
        return plan_features(self.history, kpi, self.options)

    def _attributes(self, kpi: AnyKpi) -> tuple[str, ...]:
        return tuple(name for name in self.history.attributes if name not in self._plan(kpi)[1])

    @once
    def _fitted(self, kpi: AnyKpi, model: ModelName, /, *, progress: Progress = silent) -> Fitted:
        fitted = self._fit(self._learned_for(self._plan(kpi)[0]), model, progress=progress)
        return of_lateness(fitted, kpi) if isinstance(kpi, Late) else fitted

    def _held_out(self, kpi: AnyKpi, model: ModelName) -> _HeldOut:
        """Explain cases that ended after the last backtest's clock, with its model."""
        if isinstance(kpi, Late):  # Its usual chance comes from the last model's examples.
            fitted = self._fitted(kpi, model)
            earlier, last = fitted.earlier, fitted.backtests[-1]
        else:
            learner, plan = self._learner(), self._plan(kpi)[0]
            earlier, last = learner.earlier(plan, model), learner.backtests(plan, model, progress=silent)[-1]
        sample = self._ended_after(as_measured(kpi, self.history), last.clock)
        views, by_segment = held_out_views(self._explainer(earlier), sample, self._attributes(kpi)), None
        if isinstance(earlier.predictor, SequencePredictor):
            by_segment = SegmentExplainer(earlier, Segmenter.learn(last.before, self.options.segment_penalty))
            views |= {stage: with_segments(views[stage], by_segment, STAGE_SECONDS) for stage in STAGES}
        return _HeldOut(views, by_segment, Errors.of(earlier, sample))

    def _explainer(self, forecaster: Forecaster) -> Explainer:
        return Explainer(forecaster, self._buckets(forecaster.kpi, forecaster.features, forecaster=forecaster))

    @once
    def _buckets(self, kpi: AnyKpi, features: list[Feature], /, *, forecaster: Forecaster) -> Buckets:
        """They depend only on the KPI and the features, which a backtest's model nearly always has too."""
        return Explainer.fit(forecaster, self._past(as_measured(kpi, self.history))).buckets

    @once
    def _fit(self, plan: FeaturePlan, model: ModelName, /, *, progress: Progress) -> Fitted:
        return self._learner().fit(plan, model, progress)

    def _learned_for(self, plan: FeaturePlan) -> FeaturePlan:
        """Lateness is read from the time left, so it takes the model of a KPI that asks for just that time."""
        if not isinstance(late := plan.kpi, Late):
            return plan
        for kpi in self.kpis:
            timer = plan.model_copy(update={"kpi": kpi})
            if _asks_the_same(kpi, late.time_left) and self._plan(kpi)[0] == timer:
                return timer
        return plan.model_copy(update={"kpi": late.time_left})

    @once
    def _causes(self, kpi: AnyKpi, /) -> tuple[Cohort, list[Cause]]:
        cohort = Cohort.of(self.history, self.clock, kpi, self._plan(kpi)[0].attributes)
        return cohort, find_causes(cohort, cohort.first_outcome)

    @once
    def _learner(self) -> Learner:
        return Learner(self.history, self.clock, self.options.effort, self.options.seed)

    @once
    def _running(self) -> Moments:
        return Moments.running(self.history, self.clock)

    @once
    def _past(self, log: EventLog, /) -> EventLog:
        return log.select(latest_finished(log))

    @once
    def _witnesses(self, log: EventLog, /) -> Witnesses:
        return Witnesses.of(log)

    @once
    def _ended_after(self, log: EventLog, clock: pd.Timestamp, /) -> EventLog:
        later = np.flatnonzero(log.cases["end"] > clock)
        return log.select(np.sort(np.random.default_rng(self.options.seed).permutation(later)[:HELD_OUT_CASES]))


def train_model(
    log: EventLog,
    clock: pd.Timestamp,
    kpi: AnyKpi,
    model: ModelName,
    options: LearningOptions,
    progress: Progress = silent,
) -> TrainedModel:
    """Train a single model on the log as it stood at the clock."""
    return Study(log, clock, options).train(kpi, model, progress)


def _asks_the_same(one: AnyKpi, other: AnyKpi) -> bool:
    presentation = {"spec", "title", "average", "higher_is_better"}
    return one.model_dump(exclude=presentation) == other.model_dump(exclude=presentation)
