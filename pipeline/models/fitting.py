"""From a log to a calibrated forecaster: one model is checked on the latest cases, and a second learns from all."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.arrays import to_instant
from pipeline.errors import InputError
from pipeline.features.plan import FeaturePlan
from pipeline.logs.event_log import EventLog
from pipeline.models.calibration import Calibration
from pipeline.models.forecaster import Forecaster
from pipeline.models.predictor import Effort, Examples, ModelName, focus, predictor_type
from pipeline.progress import Progress, silent, within

EXAMPLES = {"quick": 8_000, "standard": 24_000, "thorough": 60_000}
MOST_CASES = 40_000
MOST_EVENTS = 2_000_000
"""A larger log is learned from a random sample of its cases, which holds more than the examples can use."""


@dataclass(frozen=True, eq=False)
class Fitted:
    forecaster: Forecaster
    """Has learned from the whole history."""
    examples: Examples
    earlier: Forecaster
    """Has learned only what was known at `split`."""
    split: pd.Timestamp
    before: EventLog
    """The log as it stood at `split`."""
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
    from pipeline.models.teacher import Teacher  # It imports CatBoost, which the pages must not wait for.

    kind, size = predictor_type(model), EXAMPLES[effort]
    history = history.sample(min(MOST_CASES, MOST_EVENTS * len(history.cases) // len(history.events)), seed)
    split = _split(history, clock)
    progress("Choosing examples", 0)
    before = history.as_of(split)
    lessons = Teacher(before, to_instant(split), plan, size // 4, seed).examples(size // 2)
    teacher = Teacher(history, to_instant(clock), plan, size // 2, seed)
    examples, later = teacher.examples(size), teacher.examples(size // 4, since=to_instant(split))
    if not len(lessons) or not history.finished[later.moments.case].any():
        raise InputError(
            f"Too few cases were open for any length of time to learn {plan.kpi.spec} and to check it on later ones. "
            "Use a log with more finished cases of several events, or a later --as-of."
        )
    first = kind.fit(lessons, plan, effort, seed, within(progress, 0.2, 0.6))
    earlier = Forecaster(model, first, calibrate(Forecaster(model, first, Calibration()), later))
    final = kind.fit(examples, plan, effort, seed, within(progress, 0.6, 1), previous=first)
    return Fitted(replace(earlier, predictor=final), examples, earlier, split, before, later)


def _split(history: EventLog, clock: pd.Timestamp) -> pd.Timestamp:
    """Hold out the last quarter of the endings, or up to half if that gives slow cases the time to end."""
    finished = history.cases[history.cases["end"] > history.cases["start"]]
    if finished.empty:
        return clock
    slow = (finished["end"] - finished["start"]).quantile(0.9)
    half, three_quarters = finished["end"].quantile([0.5, 0.75], interpolation="lower")
    # Endings may come in one batch, and the last batch must fall after the split.
    return min(max(half, min(three_quarters, clock - 1.5 * slow)), _before_last(finished["end"])).as_unit("us")


def _before_last(ends: pd.Series) -> pd.Timestamp:
    earlier = ends[ends < ends.max()]
    return earlier.max() if len(earlier) else ends.max() - pd.Timedelta(minutes=1)


def calibrate(forecaster: Forecaster, later: Examples) -> Calibration:
    kpi, scores = forecaster.kpi, forecaster.scores(later.moments)
    classes = scores.argmax(axis=1)
    focused, case = focus(scores, classes), later.moments.case
    if kpi.is_number:
        return Calibration.for_numbers(forecaster.link(focused), later.targets, later.weights, case)
    happened = np.equal(later.targets, classes).astype(float) if kpi.classes else later.targets
    return Calibration.for_chances(focused, happened, later.weights, case)
