"""How forecast cases turned out, as far as a clock can tell."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array, to_instant, to_times
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi, Quantity, YesNo
from pipeline.kpis.times import Timed


def outcomes(kpi: Kpi, log: EventLog, forecast_at: Array, clock: pd.Timestamp) -> pd.DataFrame:
    """Return the `OUTCOME` of each case of the log, seen from its own instant. What follows the clock is ignored."""
    now, every = to_instant(clock), np.arange(len(log.cases))
    then = Moments.at(log, every, np.maximum(forecast_at, log.case_starts))
    settled = kpi.settled(then)
    truth = np.where(settled <= now, kpi.truth(then), np.nan)
    if isinstance(kpi, Timed):
        breaches = kpi.breaches(log, now)
        settled, is_more = np.minimum(breaches, kpi.stops(log, now)), breaches < NEVER
        went_wrong = is_more != kpi.higher_is_better
        truth = np.where(settled <= now, is_more, np.nan) if isinstance(kpi, YesNo) else truth
    elif isinstance(kpi, Quantity):
        latest = Moments.at(log, every, np.maximum(np.minimum(log.case_ends, now), log.case_starts))
        is_over = kpi.already_over(latest)
        went_wrong = is_over | (kpi.worse * (truth - kpi.target(latest)) > 0)
        settled = np.where(is_over, latest.clock, np.where(np.isnan(truth), NEVER, settled))
    else:
        went_wrong = (truth > 0) != kpi.higher_is_better
        settled = np.where(np.isnan(truth), NEVER, settled)
    labels = pd.array([*kpi.classes, None], dtype="str")
    return pd.DataFrame(
        {
            "went_wrong": np.where((settled <= now) & (not kpi.classes), went_wrong, np.nan),
            "settled_at": to_times(np.where(settled <= now, settled, NEVER)),
            "ended_at": to_times(np.where(log.case_ends <= now, log.case_ends, NEVER)),
            "actual": np.nan if kpi.classes else truth,
            "actual_label": labels.take(np.where(np.isnan(truth) | (not kpi.classes), -1, truth).astype(int)),
        }
    )
