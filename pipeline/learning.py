"""One model for one KPI: a log in, a model folder out."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.explain.influencers import Explainer
from pipeline.explain.segmentation import PENALTY
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import AnyKpi
from pipeline.logs.event_log import EventLog
from pipeline.models.fitting import fit
from pipeline.models.predictor import Effort, ModelName
from pipeline.progress import Progress, silent, within
from pipeline.quality.backtest import measure
from pipeline.quality.drift import Errors, Usual
from pipeline.quality.leaks import screen_columns
from pipeline.quality.report import Quality
from pipeline.views.completed import write_completed
from pipeline.views.evidence import write_evidence
from pipeline.views.part import ModelInfo
from pipeline.views.past import write_past
from pipeline.views.segments import learn_segments

COMPLETED_CASES = {"catboost": 600, "lstm": 300}
"""How many held-out cases the completed views explain."""


class LearningOptions(BaseModel, frozen=True):
    effort: Effort = "standard"
    seed: int = Field(default=0, ge=0, lt=2**31)
    keep: tuple[str, ...] = ()
    """Columns to use although the leak check objects."""
    segment_penalty: float = Field(default=PENALTY, ge=0, allow_inf_nan=False)
    """What a cut between two segments costs."""


def plan_features(history: EventLog, kpi: AnyKpi, options: LearningOptions) -> tuple[FeaturePlan, dict[str, str]]:
    """Return the features that this history alone leads to, and why each other column is left out."""
    usable, left_out = screen_columns(history, kpi, options.keep)
    return FeaturePlan.of(history, kpi, usable), left_out


def learn(
    log: EventLog,
    clock: pd.Timestamp,
    kpi: AnyKpi,
    model: ModelName,
    options: LearningOptions,
    folder: Path,
    progress: Progress = silent,
) -> Quality:
    """Learn from the log as it stood at the clock; store the model, its quality and its completed views."""
    progress("Checking the columns", 0)
    history = log.as_of(clock)
    plan, left_out = plan_features(history, kpi, options)
    fitted = fit(history, clock, plan, model, options.effort, options.seed, within(progress, 0.05, 0.75))

    progress("Checking against held-out cases", 0.75)
    quality = measure(fitted, clock).model_copy(update={"left_out": left_out, "used": tuple(plan.attributes)})
    explainer = Explainer.fit(fitted.forecaster, fitted.examples)
    info = ModelInfo(
        kpi=kpi,
        model=model,
        trained_at=clock,
        timezone=log.schema.timezone,
        attributes=tuple(name for name in log.attributes if name not in left_out),
        finished_cases=history.finished.sum(),
        average_days=(history.cases["end"] - history.cases["start"]).mean() / pd.Timedelta(days=1),
    )
    folder.mkdir(parents=True, exist_ok=True)
    explainer.save(folder)
    (folder / "model.json").write_text(info.model_dump_json(), encoding="utf-8")
    (folder / "quality.json").write_text(quality.model_dump_json(), encoding="utf-8")

    write_past(history, folder)
    write_evidence(explainer, history, options.seed, folder)

    progress("Explaining held-out cases", 0.85)
    held_out = np.random.default_rng(options.seed).permutation(np.flatnonzero(history.cases["end"] > fitted.split))
    sample = history.select(np.sort(held_out[: COMPLETED_CASES[model]]))
    write_completed(Explainer(fitted.earlier, explainer.buckets), sample, info.attributes, folder)
    usual = Usual.of(explainer, fitted.later.moments, Errors.of(fitted.earlier, sample))
    (folder / "usual.json").write_text(usual.model_dump_json(), encoding="utf-8")
    if model == "lstm":
        learn_segments(fitted, history, options.segment_penalty, folder)
    progress("Learned", 1)
    return quality
