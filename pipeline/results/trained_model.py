"""One model for one KPI, with all that was found out while training it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.causes.cohort import Cohort
from pipeline.causes.search import Cause, find_causes
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, silent, within
from pipeline.explain.influencers import Explainer
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.segmentation import Segmenter
from pipeline.explain.timeline import TimelineExplainer
from pipeline.kpis import AnyKpi
from pipeline.models.fitting import LearningOptions, fit, plan_features
from pipeline.models.predictor import ModelName, SequencePredictor
from pipeline.quality.backtest import measure
from pipeline.quality.drift import DriftReference, Errors
from pipeline.quality.report import Quality
from pipeline.results.evidence import tally_evidence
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


def train_model(
    log: EventLog,
    clock: pd.Timestamp,
    kpi: AnyKpi,
    model: ModelName,
    options: LearningOptions,
    progress: Progress = silent,
) -> TrainedModel:
    """Learn from the log as it stood at the clock."""
    progress("Checking the columns", 0)
    history = log.as_of(clock)
    plan, left_out = plan_features(history, kpi, options)
    fitted = fit(history, clock, plan, model, options.effort, options.seed, within(progress, 0.05, 0.75))

    progress("Checking against held-out cases", 0.75)
    running, last = Moments.running(history, clock), fitted.backtests[-1]
    quality = measure(fitted, running := running[kpi.applies(running)])
    quality = quality.model_copy(update={"left_out": left_out, "used": tuple(plan.attributes)})
    past = history.select(latest_finished(history))
    explainer = Explainer.fit(fitted.forecaster, past)
    info = ModelInfo(
        kpi=kpi,
        model=model,
        trained_at=clock,
        timezone=log.schema.timezone,
        attributes=tuple(name for name in log.attributes if name not in left_out),
        finished_cases=history.finished.sum(),
        average_days=(history.cases["end"] - history.cases["start"]).mean() / pd.Timedelta(days=1),
    )

    progress("Explaining held-out cases", 0.85)
    later = np.random.default_rng(options.seed).permutation(np.flatnonzero(history.cases["end"] > last.clock))
    sample = history.select(np.sort(later[:HELD_OUT_CASES]))
    held_out = held_out_views(Explainer(fitted.earlier, explainer.buckets), sample, info.attributes)
    by_segment = {}
    if isinstance(fitted.forecaster.predictor, SequencePredictor):
        by_segment[False] = SegmentExplainer(fitted.forecaster, Segmenter.learn(history, options.segment_penalty))
        by_segment[True] = SegmentExplainer(fitted.earlier, Segmenter.learn(last.before, options.segment_penalty))
        held_out |= {stage: with_segments(held_out[stage], by_segment[True], STAGE_SECONDS) for stage in STAGES}
    cohort = Cohort.of(history, clock, kpi, plan.attributes)
    return TrainedModel(
        info=info,
        explainer=explainer,
        timeline=TimelineExplainer.fit(fitted.forecaster, history, options.segment_penalty),
        quality=quality,
        drift_reference=DriftReference.of(explainer, last.later.moments, running, Errors.of(fitted.earlier, sample)),
        evidence=tally_evidence(explainer, history),
        past=past,
        cohort=cohort,
        causes=find_causes(cohort, cohort.first_outcome),
        held_out=held_out,
        segment_explainers=by_segment,
    )
