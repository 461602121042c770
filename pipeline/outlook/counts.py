"""Daily counts: their weekly rhythm, their scatter, and the 80% range of a sum of them.

Arrays have a row for each group and a column for each day. Past ones end on the day that ends at the clock.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv, gammaincinv

from pipeline.core.arrays import Array
from pipeline.models.distribution import HIGH, LOW

HALF_LIFE_WEEKS = 3
RHYTHM_CASES = 30
"""As how many of a group's own cases the rhythm of all groups counts."""
WANDER_DAYS = 28
"""A level wanders, so that its variance doubles over so many days."""
USUAL_WEEKLY_SD, USUAL_DAILY_SD, USUAL_WEEKS = 0.15, 0.25, 3
"""Relative to the mean. They count as `USUAL_WEEKS` more weeks, since a log's own are few."""


def weekly_rhythm(past: Array, days: int) -> Array:
    """Return the counts to expect on day 1, 2, ...: each weekday's exponentially weighted mean."""
    if past.shape[1] < 7:
        return np.repeat(past.sum(axis=1, keepdims=True) / max(past.shape[1], 1), days, axis=1)
    weeks = _by_week(past)
    level = np.average(weeks.sum(axis=2), axis=1, weights=0.5 ** (-np.arange(weeks.shape[1]) / HALF_LIFE_WEEKS))
    own = weeks.sum(axis=1)
    rhythm = (own + RHYTHM_CASES * own.sum(axis=0) / max(own.sum(), 1)) / (own.sum(axis=1)[:, None] + RHYTHM_CASES)
    return level[:, None] * rhythm[:, np.arange(days) % 7]


@dataclass(frozen=True, eq=False)
class Scatter:
    """How much more counts vary than Poisson ones, as variances relative to the squared mean, for each group."""

    weekly: Array
    """Of the level, which moves all coming days together."""
    daily: Array

    @classmethod
    def of(cls, past: Array) -> Self:
        weeks = _by_week(past)
        totals, count = weeks.sum(axis=2), max(weeks.shape[1] - 1, 0)
        mean = np.maximum(totals.sum(axis=1) / (count + 1), 1)
        weekly = (np.diff(totals) ** 2).sum(axis=1) / 2 - count * mean
        usual = totals[:, :, None] * (weeks.sum(axis=1) / np.maximum(totals.sum(axis=1), 1)[:, None])[:, None, :]
        daily = ((weeks - usual) ** 2 - usual).sum(axis=(1, 2)) / np.maximum((usual**2).sum(axis=(1, 2)), 1)

        def shrunk(summed: Array, usual_sd: float) -> Array:
            return ((summed.clip(0) + USUAL_WEEKS * usual_sd**2) / (count + USUAL_WEEKS))[:, None]

        return cls(shrunk(weekly / mean**2, USUAL_WEEKLY_SD), shrunk(count * daily, USUAL_DAILY_SD))

    def variance(self, sums: Array, squares: Array) -> Array:
        """Return the variance of sums of days, given their means and the sums of the days' squared means."""
        wander = 1 + np.arange(sums.shape[1]) / WANDER_DAYS
        return sums + self.weekly * wander * sums**2 + self.daily * squares


def count_range(mean: Array, variance: Array) -> tuple[Array, Array]:
    """Return the 80% range of a count, from the gamma distribution with these moments."""
    scale = np.maximum(variance, 1e-9) / np.maximum(mean, 1e-9)
    low, high = (scale * gammaincinv(np.maximum(mean, 1e-9) / scale, level) for level in (LOW, HIGH))
    return _whole(low, mean, high)


def share_range(mean: Array, variance: Array, cases: Array) -> tuple[Array, Array]:
    """Return the 80% range of how many of some cases, from the beta distribution with these moments."""
    share = (mean / np.maximum(cases, 1)).clip(1e-9, 1 - 1e-9)
    size = np.maximum(share * (1 - share) * cases**2 / np.maximum(variance, 1e-9) - 1, 0.01).clip(max=1e9)
    low, high = (cases * betaincinv(size * share, size * (1 - share), level) for level in (LOW, HIGH))
    return _whole(low, mean, high)


def _whole(low: Array, mean: Array, high: Array) -> tuple[Array, Array]:
    """Return a range's ends as the counts that they are, as far as they then still hold the mean."""
    return np.minimum(low.round(), mean), np.maximum(high.round(), mean)


def _by_week(past: Array) -> Array:
    """Return the whole weeks, by group, week and weekday. The first weekday is that of day 1."""
    return past[:, past.shape[1] % 7 :].reshape(len(past), past.shape[1] // 7, 7)
