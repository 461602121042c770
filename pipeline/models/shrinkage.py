"""Shrinkage: a model learns w * outcome + (1 - w) * look-up table, so its forecast is that blend of the two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.kpis.times import TimeLeft
from pipeline.models.backtest import Backtest
from pipeline.models.lookup import LookUpTable
from pipeline.targets.examples import Examples

WEIGHTS = np.linspace(0, 1, 21)
PRIOR_WEIGHT, PRIOR_STRENGTH = 0.9, 0.2
"""Backtests are few and their models small, so a weight pays PRIOR_STRENGTH * (w - PRIOR_WEIGHT)² in relative error."""


def model_weight(backtests: Sequence[Backtest]) -> float:
    """Return the w that would have given the least error in the backtests."""
    if backtests[0].forecaster.kpi.classes:
        return 1.0
    errors = np.array(
        [[one.errors(w * one.forecasts.answers + (1 - w) * one.baseline).mean() for w in WEIGHTS] for one in backtests]
    )
    relative = errors / np.maximum(errors[:, [0]], np.finfo(float).tiny + errors[:, [-1]] / 10)
    return float(WEIGHTS[np.argmin(relative.mean(axis=0) + PRIOR_STRENGTH * (WEIGHTS - PRIOR_WEIGHT) ** 2)])


def shrink(examples: Examples, table: LookUpTable, weight: float) -> Examples:
    """A time also leans on the table where much of its curve is unobserved, as the outcomes there are guesses."""
    if table.kpi.classes:
        return examples
    trust = weight * (table.observed(examples.moments) ** 2 if isinstance(table.kpi, TimeLeft) else 1)
    return replace(examples, targets=trust * examples.targets + (1 - trust) * table.answers(examples.moments))
