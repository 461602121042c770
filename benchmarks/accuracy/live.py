"""The live protocol: ours beside the recipe, on the cases open at a past clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean as gmean
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy.baseline import recipe_forecasts
from benchmarks.datasets import load
from benchmarks.tables import show
from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi, Quantity
from pipeline.models.calibration import HIGH, LOW
from pipeline.models.fitting import fit
from pipeline.quality import metrics
from pipeline.quality.baselines import naive_forecasts
from pipeline.quality.evaluation import Question, Score, clock_at
from pipeline.targets.examples import draw_moments, known_examples

LOGS = [
    "Helpdesk",
    "BPIC 2012",
    "BPIC 2013",
    "BPIC 2015-1",
    "BPIC 2020 domestic",
    "Fines",
    "Bank sample",
    "ServiceNow",
]
YES_OR_NO = [
    ("Bank sample", "occurs:Back-Office Adjustment Requested"),
    ("BPIC 2012", "occurs:A_CANCELLED"),
    ("BPIC 2013", "occurs:lifecycle:transition=Wait - User"),
    ("Helpdesk", "late"),
    ("BPIC 2020 domestic", "late"),
]


@dataclass(frozen=True)
class Trial:
    cut: float
    score: Score
    recipe_error: float
    naive_interval_score: float | None


def trials(name: str, spec: str, cuts: tuple[float, ...]) -> Iterator[Trial]:
    log = load(name)
    for cut in cuts:
        clock = clock_at(log, cut)
        plan, _ = Question(spec).plan(history := log.as_of(clock))
        kpi, running = plan.kpi, Moments.running(log, clock)
        known = ~np.isnan(truth := kpi.truth(running))
        recipe = kpi.errors(recipe_forecasts(history, clock, plan), truth)[known].mean()
        score = Score.of(fit(history, clock, plan, "catboost", "standard", seed=0).forecaster, history, running)
        naive = metrics.interval_score(*_naive_range(history, kpi, running[known]), truth[known])
        yield Trial(cut, score, recipe, naive if isinstance(kpi, Quantity) else None)


def _naive_range(history: EventLog, kpi: Kpi, moments: Moments) -> tuple[Array, Array]:
    """Return the naive forecasts, widened by their own errors on the history."""
    seen = draw_moments(history, history.case_starts.min(), history.known_until, 20_000, np.random.default_rng(0))
    seen = known_examples(kpi, seen).moments
    low, high = np.quantile(kpi.truth(seen) - naive_forecasts(history, kpi, seen), [LOW, HIGH])
    forecasts = naive_forecasts(history, kpi, moments)
    return np.maximum(forecasts + low, 0), forecasts + high


def _row(name: str, trial: Trial) -> dict[str, Any]:
    score = trial.score
    counts = {"Log": name, "Cut": f"{trial.cut:.0%}", "Scored": score.forecasts, "Unscored": score.unscored}
    errors = {"Naive": score.naive_error, "Recipe": trial.recipe_error, "Casecast": score.error}
    return counts | errors | {"Ratio": score.error / trial.recipe_error}


def run(cuts: tuple[float, ...]) -> None:
    times = pd.DataFrame(
        _row(name, trial)
        | {"Coverage": trial.score.coverage, "Interval score": trial.score.interval_score}
        | {"Naive interval score": trial.naive_interval_score}
        for name in LOGS
        for trial in trials(name, "remaining-time", cuts)
    )
    show("Remaining time, live: MAE in days", times)
    print(f"Geometric mean of the ratios {gmean(times['Ratio']):.3f}")
    print(f"Mean coverage {times['Coverage'].mean():.1%}")
    print(f"Interval score over the naive one {gmean(times['Interval score'] / times['Naive interval score']):.2f}\n")
    chances = pd.DataFrame(
        _row(f"{name}, {spec}", trial) for name, spec in YES_OR_NO for trial in trials(name, spec, cuts)
    )
    show("Yes or no, live: Brier score", chances)
    print(f"Geometric mean of the ratios {gmean(chances['Ratio']):.3f}\n")
