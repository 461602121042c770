"""The yardstick: a look-up table, written out case by case and apart from the one that Casecast uses.

For a running case, take the past events with its last activity that were followed by at least as long a wait, and the
Kaplan-Meier curve of their time from there to the end, with open cases censored at the clock. Where a curve never
reaches a level, its quantile is the day on which it stops rising. For costs and outcomes, each finished case counts
by its step in that curve.
"""

from functools import cache

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi, Quantity
from pipeline.kpis.times import Late, TimeLeft
from pipeline.models.distribution import HIGH, LOW, MEDIAN

MIN_ENDINGS = 30
"""With fewer, the condition on the activity is dropped."""
LEVELS = np.array([LOW, MEDIAN, HIGH])


class _Past:
    def __init__(self, history: EventLog, now: int) -> None:
        self.moments = past = Moments.prefixes(history)
        closed, self.ended = np.minimum(history.case_ends, now)[past.case], history.finished[past.case]
        following = np.where(past.stop < history.bounds[past.case + 1], np.append(history.ends, 0)[past.stop], NEVER)
        self.waits, self.spans = np.minimum(following, closed) - past.clock, closed - past.clock
        order = np.lexsort((~self.ended, self.spans))
        self.order = order = order[self.waits[order] > 0]
        activities = history.events["activity"].cat.codes.to_numpy()[past.stop - 1]
        self.events_of = cache(lambda activity: order[activities[order] == activity])

    def curve(self, activity: int, wait: int) -> tuple[Array, Array, Array]:
        """Return the like events, their days from the wait on, and the share that had ended by then."""
        alike = self.events_of(activity)[self.waits[self.events_of(activity)] >= wait]
        alike = alike if self.ended[alike].sum() >= MIN_ENDINGS else self.order[self.waits[self.order] >= wait]
        curve = 1 - np.cumprod(1 - self.ended[alike] / np.arange(len(alike), 0, -1))
        return alike, (self.spans[alike] - wait) / DAY, curve


def table_forecasts(history: EventLog, now: int, kpi: Kpi, running: Moments) -> Array:
    """Return the low end, the forecast and the high end for each running case; for a chance, thrice the same."""
    past = _Past(history, now)
    outcomes = kpi.truth(past.moments) - kpi.so_far(past.moments)

    def look_up(activity: int, wait: int, days_to_deadline: float) -> Array:
        alike, days, curve = past.curve(activity, wait)
        if not (ended := past.ended[alike]).any():
            return np.full(3, float(isinstance(kpi, Late)))
        if isinstance(kpi, TimeLeft):
            return days[np.searchsorted(curve, np.minimum(LEVELS, curve[-1]) - 1e-12)]
        if isinstance(kpi, Late):
            return np.full(3, 1 - curve[days <= days_to_deadline].max(initial=0))
        values, steps = outcomes[alike][ended], np.diff(curve, prepend=0)[ended]
        if isinstance(kpi, Quantity):
            return np.quantile(values, LEVELS, weights=steps, method="inverted_cdf")
        return np.full(3, np.average(values, weights=steps))

    deadlines = kpi.deadline.days_left(running) if isinstance(kpi, Late) else np.zeros(len(running))
    rows = np.array(list(map(cache(look_up), *_step_and_wait(running), deadlines)))
    return np.where(kpi.certain(running)[:, None], 1, rows + kpi.so_far(running)[:, None])


def table_chances(history: EventLog, now: int, running: Moments, within_days: tuple[int, ...]) -> Array:
    """Return each running case's chances of ending within some days. Waits within a few percent share a curve."""
    past, (steps, waits) = _Past(history, now), _step_and_wait(running)
    waits = pd.Series(waits).groupby([steps, np.round(12 * np.log1p(24 * waits / DAY))]).transform("median")

    def look_up(activity: int, wait: int) -> Array:
        _, days, curve = past.curve(activity, wait)
        return np.append(0, curve)[np.searchsorted(days, within_days, side="right")]

    return np.array(list(map(cache(look_up), steps, waits)))


def _step_and_wait(running: Moments) -> tuple[Array, Array]:
    done = running.completed > 0
    last = np.where(done, running.log.events["activity"].cat.codes.to_numpy()[running.stop - 1], -1)
    return last, np.where(done, running.clock - running.log.ends[running.stop - 1], 0)
