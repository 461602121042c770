"""The guess that needs no model."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi, Quantity
from pipeline.kpis.base import at_start
from pipeline.targets.examples import draw_moments, known_examples

SAMPLE = 10_000


def naive_forecasts(history: EventLog, kpi: Kpi, moments: Moments) -> Array:
    """Return the typical finished case less what is spent, the usual rate of a yes, or the commonest class."""
    if isinstance(kpi, Quantity):
        starts = at_start(history)[history.finished]
        totals = kpi.truth(starts)
        typical = float(np.nanmedian(totals)) if not np.isnan(totals).all() else 0.0
        remainder = typical - kpi.spent(moments)
        return kpi.so_far(moments) + (np.maximum(remainder, 0) if kpi.only_grows else remainder)
    seen = draw_moments(history, history.case_starts.min(), history.known_until, SAMPLE, np.random.default_rng(0))
    targets = known_examples(kpi, seen[history.finished[seen.case]]).targets
    if kpi.classes:
        return np.full(len(moments), np.bincount(targets.astype(int), minlength=1).argmax(), dtype=float)
    return np.where(kpi.certain(moments), 1.0, targets.mean() if len(targets) else 0.5)
