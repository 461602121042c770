"""The recipe's live forecasts, kept on disk because they take far longer than ours."""

import hashlib

import numpy as np
import pandas as pd

from benchmarks.datasets import CACHE
from benchmarks.recipe import Recipe, prefix_examples
from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.features.plan import FeaturePlan


def recipe_forecasts(history: EventLog, clock: pd.Timestamp, plan: FeaturePlan) -> Array:
    """Return the recipe's forecast for each case that runs at the clock, given the plan's columns."""
    inputs = (str(clock), len(history.events), int(history.finished.sum()), plan.kpi.spec, list(plan.attributes))
    path = CACHE / "recipe" / f"{hashlib.sha256(repr(inputs).encode()).hexdigest()}.npy"
    if not path.exists():
        forecasts = Recipe.fit(prefix_examples(history, plan), plan).forecast(Moments.running(history, clock))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, forecasts)
    return np.load(path)
