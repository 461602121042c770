"""The yardstick: a look-up table, written out case by case and apart from the one that Casecast uses.

For a running case, take the past events with its last activity that were followed by at least as long a wait, and the
Kaplan-Meier curve of their time from there to the end, with open cases censored at the clock. Where a curve never
reaches a level, its quantile is the day on which it stops rising. For costs and outcomes, each finished case counts
by its step in that curve.
"""

from functools import cache

import numpy as np

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi, Quantity
from pipeline.kpis.times import Late, TimeLeft
from pipeline.models.distribution import HIGH, LOW, MEDIAN

MIN_ENDINGS = 30
"""With fewer, the condition on the activity is dropped."""
LEVELS = np.array([LOW, MEDIAN, HIGH])


def table_forecasts(history: EventLog, now: int, kpi: Kpi, running: Moments) -> Array:
    """Return the low end, the forecast and the high end for each running case; for a chance, thrice the same."""
    past = Moments.prefixes(history)
    closed = np.minimum(history.case_ends, now)[past.case]
    following = np.where(past.stop < history.bounds[past.case + 1], np.append(history.ends, 0)[past.stop], NEVER)
    waits, spans, ended = np.minimum(following, closed) - past.clock, closed - past.clock, history.finished[past.case]
    order = np.lexsort((~ended, spans))
    order = order[waits[order] > 0]
    codes = history.events["activity"].cat.codes.to_numpy()
    activities, outcomes = codes[past.stop - 1], kpi.truth(past) - kpi.so_far(past)

    @cache
    def events_of(activity: int) -> Array:
        return order[activities[order] == activity]

    def look_up(activity: int, wait: int, days_to_deadline: float) -> Array:
        alike = events_of(activity)[waits[events_of(activity)] >= wait]
        alike = alike if ended[alike].sum() >= MIN_ENDINGS else order[waits[order] >= wait]
        if not ended[alike].any():
            return np.full(3, float(isinstance(kpi, Late)))
        curve = 1 - np.cumprod(1 - ended[alike] / np.arange(len(alike), 0, -1))
        days = (spans[alike] - wait) / DAY
        if isinstance(kpi, TimeLeft):
            return days[np.searchsorted(curve, np.minimum(LEVELS, curve[-1]) - 1e-12)]
        if isinstance(kpi, Late):
            return np.full(3, 1 - curve[days <= days_to_deadline].max(initial=0))
        values, steps = outcomes[alike][ended[alike]], np.diff(curve, prepend=0)[ended[alike]]
        if isinstance(kpi, Quantity):
            return np.quantile(values, LEVELS, weights=steps, method="inverted_cdf")
        return np.full(3, np.average(values, weights=steps))

    done = running.completed > 0
    last = np.where(done, running.log.events["activity"].cat.codes.to_numpy()[running.stop - 1], -1)
    waited = np.where(done, running.clock - running.log.ends[running.stop - 1], 0)
    deadlines = kpi.deadline.days_left(running) if isinstance(kpi, Late) else np.zeros(len(running))
    rows = np.array(list(map(cache(look_up), last, waited, deadlines)))
    return np.where(kpi.certain(running)[:, None], 1, rows + kpi.so_far(running)[:, None])
