"""The observation window: the time in which a log shows how cases end today."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.core.arrays import DAY, NEVER, Array

STRAY_SHARE = 0.02
"""So many of the first starts and endings may be strays, which say nothing about the export's period."""
MIN_EARLY_CASES = 20
THINNING = 4
"""Starts thin out if they reach this many times as far back as their median does. Steady starts give two."""

CHANGE_POINTS = 40
MIN_PACE_CHANGE = 1.5
"""Seasons move the pace by less than this factor."""
MIN_ENDINGS_AT_PACE = 200
MIN_DURATIONS_AT_PACE = 4
"""A new pace has to last for this many mean case durations, which a lull or a batch does not."""

HORIZON_AGES = 2
"""However short the window, a time left of this many median ages is no extrapolation."""


@dataclass(frozen=True, eq=False)
class Window:
    since: int
    until: int
    ages: Array
    """Of the cases that are open at its end, in days."""

    @classmethod
    def of(cls, starts: Array, ends: Array, now: int) -> Self:
        """Return the window of cases with these starts and ends, which are NEVER while they are open."""
        since = pace_since(starts, ends, exported_since(starts, ends), now)
        return cls(since, now, (now - starts[ends == NEVER]) / DAY)

    @property
    def days(self) -> float:
        return (self.until - self.since) / DAY

    @property
    def is_long(self) -> bool:
        return not len(self.ages) or self.days >= HORIZON_AGES * np.median(self.ages)

    def bounded(self, days_left: Array, levels: Array) -> Array:
        """Return rows of quantiles, held to what the window can vouch for.

        A window shorter than the median age has seen only scraps of each case. There the quantiles are shrunk towards
        those of the ages, since in a steady process the time left is spread like the ages (renewal theory).
        """
        if self.is_long:
            return np.minimum(days_left, self.days)
        seen = min(self.days / (age := np.median(self.ages)), 1)
        horizon = HORIZON_AGES * age
        return seen * np.minimum(days_left, horizon) + (1 - seen) * np.minimum(np.quantile(self.ages, levels), horizon)


def exported_since(starts: Array, ends: Array) -> int:
    """Return from when on a log shows every ending.

    An export of the cases closed in some period is left-truncated: it reaches back through its slow cases alone, so
    its starts thin out before its first endings. That earlier time would teach that cases never end.
    """
    if not (ends < NEVER).any():
        return int(starts.min())
    first_endings = int(np.quantile(ends[ends < NEVER], STRAY_SHARE, method="lower"))
    leads = first_endings - starts[starts < first_endings]
    thins_out = len(leads) >= MIN_EARLY_CASES and THINNING * np.median(leads) < np.quantile(leads, 1 - STRAY_SHARE)
    return first_endings if thins_out else int(starts.min())


def pace_since(starts: Array, ends: Array, since: int, now: int) -> int:
    """Return when cases began to end at their present pace, or `since` if that has not changed for good.

    The pace is endings over the time that cases were open, the inverse of the mean duration by Little's law. Its
    change point is the one with the highest Poisson likelihood.
    """
    endings = np.sort(ends[(ends >= since) & (ends <= now) & (ends > starts)])
    if len(endings) <= 2 * MIN_ENDINGS_AT_PACE:
        return since
    ranks = np.linspace(MIN_ENDINGS_AT_PACE, len(endings) - MIN_ENDINGS_AT_PACE, CHANGE_POINTS).astype(int)
    points, closed = endings[ranks], np.minimum(ends, now)

    def open_time(after: int) -> float:
        return np.maximum(closed - np.maximum(starts, after), 0).sum(dtype=float)

    # Before the first ending the process was only filling up.
    time_after = np.array([open_time(point) for point in points])
    times = np.maximum([open_time(endings[0]) - time_after, time_after], 1)
    counts = np.array([(before := np.searchsorted(endings, points, side="right")), len(endings) - before]).clip(1)
    best = np.argmax((counts * np.log(counts / times)).sum(axis=0))
    durations = times[:, best] / counts[:, best]
    is_large = durations.max() >= MIN_PACE_CHANGE * durations.min()
    was_steady = points[best] - endings[0] >= durations.max()
    has_lasted = now - points[best] >= MIN_DURATIONS_AT_PACE * durations[1]
    return int(points[best]) if is_large and was_steady and has_lasted else since
