"""One model for one KPI, with all that was found out while training it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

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
from pipeline.explain.influencers import Explainer
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.segmentation import Segmenter
from pipeline.explain.timeline import TimelineExplainer
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import AnyKpi
from pipeline.kpis.times import Late, as_measured
from pipeline.levers.effects import LeverEffect
from pipeline.levers.options import LeverOptions
from pipeline.models.fitting import Fitted, Learner, LearningOptions, of_lateness, plan_features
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
        history, options, (plan, left_out) = self.history, self.options, self._plan(kpi)
        measured, learned = as_measured(kpi, history), self._learned_for(plan)
        self._learner().backtests(learned, model, progress=within(progress, 0.05, 0.47))
        # The last model keeps CatBoost or torch busy, which leaves Python free for what needs no model.
        fitted, ((cohort, causes), witnesses) = side_by_side(
            lambda: self._fit(learned, model, progress=within(progress, 0.05, 0.75)),
            lambda: (self._causes(kpi), self._witnesses(measured)),
        )
        fitted = of_lateness(fitted, kpi) if isinstance(kpi, Late) else fitted

        progress("Checking against held-out cases", 0.75)
        running, last = self._running(), fitted.backtests[-1]
        quality = measure(fitted, running := running[kpi.applies(running)])
        quality = quality.model_copy(update={"left_out": left_out, "used": tuple(plan.attributes)})
        explainer = Explainer.fit(fitted.forecaster, self._past(measured))
        info = ModelInfo(
            kpi=kpi,
            model=model,
            trained_at=self.clock,
            timezone=history.schema.timezone,
            attributes=tuple(name for name in history.attributes if name not in left_out),
            finished_cases=measured.finished.sum(),
            average_days=(measured.cases["end"] - measured.cases["start"]).mean() / pd.Timedelta(days=1),
        )

        progress("Explaining held-out cases", 0.85)
        sample = self._ended_after(measured, last.clock)
        held_out = held_out_views(Explainer(fitted.earlier, explainer.buckets), sample, info.attributes)
        by_segment = {}
        if isinstance(fitted.forecaster.predictor, SequencePredictor):
            by_segment[False] = SegmentExplainer(fitted.forecaster, Segmenter.learn(history, options.segment_penalty))
            by_segment[True] = SegmentExplainer(fitted.earlier, Segmenter.learn(last.before, options.segment_penalty))
            held_out |= {stage: with_segments(held_out[stage], by_segment[True], STAGE_SECONDS) for stage in STAGES}
        return TrainedModel(
            info=info,
            explainer=explainer,
            timeline=TimelineExplainer.fit(fitted.forecaster, history, options.segment_penalty),
            quality=quality,
            drift_reference=DriftReference.of(
                explainer, last.later.moments, running, Errors.of(fitted.earlier, sample)
            ),
            evidence=tally_evidence(explainer, witnesses),
            past=self._past(measured),
            cohort=cohort,
            causes=causes,
            held_out=held_out,
            segment_explainers=by_segment,
        )

    def effects(self, kpi: AnyKpi, levers: LeverOptions) -> tuple[LeverEffect, ...]:
        return levers.estimate_levers(self._plan(kpi)[0], self.history, to_instant(self.clock), self.options.seed)

    @once
    def _plan(self, kpi: AnyKpi, /) -> tuple[FeaturePlan, dict[str, str]]:
        return plan_features(self.history, kpi, self.options)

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
