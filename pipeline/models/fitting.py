"""From a log to a calibrated forecaster: one model is checked on the latest cases, and a second learns from all."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.core.arrays import to_instant
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.progress import Progress, silent, within
from pipeline.features.leaks import screen_columns
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import AnyKpi, Quantity
from pipeline.models.calibration import Calibration
from pipeline.models.forecaster import Forecaster
from pipeline.models.kinds import MODELS
from pipeline.models.predictor import Effort, ModelName, one_vs_rest_logit
from pipeline.targets.examples import Examples

EXAMPLES = {"quick": 8_000, "standard": 24_000, "thorough": 60_000}
SEGMENT_PENALTY = 1.0
"""What AIC gives: two for each cut, against twice the cost."""
MAX_CASES = 40_000
MAX_EVENTS = 2_000_000
"""A larger log is learned from a random sample of its cases, which holds more than the examples can use."""


class LearningOptions(BaseModel, frozen=True):
    effort: Effort = "standard"
    seed: int = Field(default=0, ge=0, lt=2**31)
    keep: tuple[str, ...] = ()
    """Columns to use although the leak check objects."""
    segment_penalty: float = Field(default=SEGMENT_PENALTY, ge=0, allow_inf_nan=False)
    """What a cut between two segments costs."""


def plan_features(history: EventLog, kpi: AnyKpi, options: LearningOptions) -> tuple[FeaturePlan, dict[str, str]]:
    """Return the features that this history alone leads to, and why each other column is left out."""
    usable, left_out = screen_columns(history, kpi, options.keep)
    return FeaturePlan.of(history, kpi, usable), left_out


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
    from pipeline.models.censoring import CensoredTargets  # It imports CatBoost, which the pages must not wait for.

    kind, size = MODELS[model].predictor, EXAMPLES[effort]
    history = history.sample(min(MAX_CASES, MAX_EVENTS * len(history.cases) // len(history.events)), seed)
    split = _split(history, clock)
    progress("Choosing examples", 0)
    before = history.as_of(split)
    earlier_examples = CensoredTargets(before, to_instant(split), plan, size // 4, seed).examples(size // 2)
    targets = CensoredTargets(history, to_instant(clock), plan, size // 2, seed)
    examples, later = targets.examples(size), targets.examples(size // 4, since=to_instant(split))
    if not len(earlier_examples) or not history.finished[later.moments.case].any():
        raise InputError(
            f"Too few cases were open for any length of time to learn {plan.kpi.spec} and to check it on later ones.",
            "Use a log with more finished cases of several events, or a later {as_of}.",
        )
    first = kind.fit(earlier_examples, plan, effort, seed, within(progress, 0.2, 0.6))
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
    logits, case = one_vs_rest_logit(scores, classes), later.moments.case
    if isinstance(kpi, Quantity):
        return Calibration.for_numbers(forecaster.link(logits), later.targets, later.weights, case)
    happened = np.equal(later.targets, classes).astype(float) if kpi.classes else later.targets
    return Calibration.for_chances(logits, happened, later.weights, case)
