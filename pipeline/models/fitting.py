"""From a log to a calibrated forecaster."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.arrays import to_instant
from pipeline.errors import InputError
from pipeline.features.plan import FeaturePlan
from pipeline.logs.event_log import EventLog
from pipeline.models.calibration import Calibration
from pipeline.models.examples import draw_examples, draw_moments, known_examples
from pipeline.models.forecaster import Forecaster
from pipeline.models.predictor import Effort, Examples, ModelName, focus, predictor_type
from pipeline.progress import Progress, silent, within

EXAMPLES = {"quick": 10_000, "standard": 30_000, "thorough": 60_000}
HELD_OUT = 0.25


@dataclass(frozen=True, eq=False)
class Fitted:
    forecaster: Forecaster
    """Has learned from the whole history."""
    examples: Examples
    earlier: Forecaster
    """Has learned only what was known at `split`."""
    split: pd.Timestamp
    later: Examples
    """Moments after the split."""


def fit(
    history: EventLog,
    clock: pd.Timestamp,
    plan: FeaturePlan,
    model: ModelName,
    effort: Effort,
    seed: int,
    progress: Progress = silent,
) -> Fitted:
    kpi, kind, now = plan.kpi, predictor_type(model), to_instant(clock)
    split = history.cases["end"].quantile(1 - HELD_OUT, interpolation="lower")
    before = draw_examples(history.as_of(split), to_instant(split), kpi, EXAMPLES[effort] // 2, seed)
    later = known_examples(kpi, draw_moments(history, to_instant(split), now, 6000, np.random.default_rng(seed)))
    later = later[history.finished[later.moments.case]]
    if not len(before) or not len(later):
        raise InputError("Too few cases were open for any length of time to learn from. Use a longer log.")
    first = kind.fit(before, plan, effort, seed, within(progress, 0, 0.5))
    calibration = calibrate(Forecaster(model, first, Calibration()), later)
    examples = draw_examples(history, now, kpi, EXAMPLES[effort], seed)
    final = kind.fit(examples, plan, effort, seed, within(progress, 0.5, 1), previous=first)
    earlier = Forecaster(model, first, calibration)
    return Fitted(replace(earlier, predictor=final), examples, earlier, split, later)


def calibrate(forecaster: Forecaster, later: Examples) -> Calibration:
    kpi, scores = forecaster.kpi, forecaster.scores(later.moments)
    classes = scores.argmax(axis=1)
    focused, case = focus(scores, classes), later.moments.case
    if kpi.is_number:
        return Calibration.for_numbers(forecaster.link(focused), later.targets, later.weights, case)
    happened = (later.targets == classes).astype(float) if kpi.classes else later.targets
    return Calibration.for_chances(focused, happened, later.weights, case)
