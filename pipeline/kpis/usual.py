"""What is usual for a KPI, from which the default target and warning level follow.

The finished cases alone are a biased sample, since slow ones are still open. So each case whose outcome is known is
weighted by Kaplan-Meier, and also stands for the open cases that are like it.
"""

import numpy as np

from pipeline.core.arrays import NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.survival import kaplan_meier_weights
from pipeline.kpis.base import Kpi, at_start
from pipeline.kpis.times import TimeLeft

MET_BY = 0.9
"""Half of all cases miss the average, which says little. One in ten is few enough to act on."""
TIMES_THE_USUAL = 3
"""A rare outcome hardly ever gets an even chance, so it is flagged once it is this many times as likely as usual."""
EVEN_CHANCE = 0.5


def met_by_nine_in_ten(kpi: Kpi, log: EventLog) -> float:
    """Return the value that nine cases in ten meet. It never lies beyond the values that the log has seen."""
    values, weights, unseen = _weighted_outcomes(kpi, log)
    if not len(values):
        return 0.0
    # A case that outlasts all others takes longer than they did. What it will cost is unknown.
    total = weights.sum() + unseen * isinstance(kpi, TimeLeft)
    order = np.argsort(values, kind="stable")
    level = 1 - MET_BY if kpi.higher_is_better else MET_BY
    return float(np.interp(level, np.cumsum(weights[order]) / total, values[order]))


def usual_rate(kpi: Kpi, log: EventLog) -> float:
    """Return the share of cases whose answer is yes, seen from their start."""
    values, weights, _ = _weighted_outcomes(kpi, log)
    return float(np.average(values, weights=weights))


def default_warning_level(kpi: Kpi, rate: float) -> float:
    """Return the lower of an even chance and three times the usual one, both of going wrong, as a chance of yes."""
    wrong = 1 - rate if kpi.higher_is_better else rate
    level = min(EVEN_CHANCE, TIMES_THE_USUAL * wrong) or EVEN_CHANCE
    return 1 - level if kpi.higher_is_better else level


def _weighted_outcomes(kpi: Kpi, log: EventLog) -> tuple[Array, Array, float]:
    """Return the known outcomes, the share of cases that each stands for, and the share that outlasts them all."""
    starts = at_start(log)
    starts = starts[kpi.applies(starts)]
    settled, truth = kpi.settled(starts), kpi.counted(starts) if isinstance(kpi, TimeLeft) else kpi.truth(starts)
    spans = np.maximum(np.minimum(settled, log.known_until) - starts.clock, 0)
    weights = kaplan_meier_weights(spans, settled < NEVER)
    known = ~np.isnan(truth)
    return truth[known], weights[known], 1 - weights.sum()
