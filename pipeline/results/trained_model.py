"""One model for one KPI: a log in, a model folder out."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.core.event_log import EventLog
from pipeline.core.progress import Progress, silent, within
from pipeline.explain.influencers import Explainer
from pipeline.kpis import AnyKpi
from pipeline.models.fitting import LearningOptions, fit, plan_features
from pipeline.models.predictor import ModelName
from pipeline.quality.backtest import measure
from pipeline.quality.drift import DriftReference, Errors
from pipeline.quality.report import Quality
from pipeline.results.completed import write_completed
from pipeline.results.evidence import write_evidence
from pipeline.results.files import ModelInfo
from pipeline.results.past import write_past
from pipeline.results.segments import learn_segments

COMPLETED_CASES = {"catboost": 600, "lstm": 300}
"""How many held-out cases the completed views explain."""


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
    usual = DriftReference.of(explainer, fitted.later.moments, Errors.of(fitted.earlier, sample))
    (folder / "usual.json").write_text(usual.model_dump_json(), encoding="utf-8")
    if model == "lstm":
        learn_segments(fitted, history, options.segment_penalty, folder)
    progress("Learned", 1)
    return quality
