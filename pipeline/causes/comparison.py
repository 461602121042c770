"""A cohort over time, and one part of it against another."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pipeline.causes.breakdown import by_step
from pipeline.causes.cohort import Cohort
from pipeline.causes.regression import Z_95
from pipeline.causes.search import Cause
from pipeline.core.arrays import Array
from pipeline.core.names import AS_IN_THE_LOG, Names

PERIOD_LENGTHS = ("D", "W", "M", "Q", "Y")
MAX_PERIODS, PERIOD_CASES = 30, 25
"""A trend takes the shortest periods of which there are at most so many, with on average so many cases."""


def periods(cohort: Cohort) -> pd.Series:
    """Return each case's day, week, month, quarter or year."""
    most = np.clip(len(cohort) // PERIOD_CASES, 3, MAX_PERIODS)
    days = pd.DatetimeIndex(cohort.dates.dt.normalize().unique())
    length = next((length for length in PERIOD_LENGTHS if days.to_period(length).nunique() <= most), "Y")
    return cohort.dates.dt.to_period(length)


def trend(cohort: Cohort, values: Array, among: Array | None = None) -> pd.DataFrame:
    """Return, by period, the `cases`, their `mean` KPI, and the `margin` of its 95% interval."""
    chosen = slice(None) if among is None else among
    found = pd.Series(values[chosen]).groupby(periods(cohort).array[chosen]).agg(cases="size", mean="mean", error="sem")
    return found.assign(margin=Z_95 * found.pop("error"))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two parts of a cohort, each with some cases. Differences are the first's figure minus the second's."""

    cases: tuple[int, int]
    means: tuple[float, float]
    margin: float
    """Of the difference's 95% interval, by Welch: 1.96 sqrt(s1² / n1 + s2² / n2)."""
    steps: pd.DataFrame
    """By activity, the amount in the average case of the `first` and the `second`, and their `difference`."""
    causes: pd.DataFrame
    """Each `cause`, the share of the cases that have it in the `first` and the `second`, and the `difference` in the
    KPI that this accounts for: effect × the difference of the shares, as in the Oaxaca-Blinder decomposition."""

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        values: Array,
        causes: list[Cause],
        first: Array,
        second: Array,
        names: Names = AS_IN_THE_LOG,
    ) -> Self:
        one, other = pd.Series(values[first]), pd.Series(values[second])
        amounts = {"first": by_step(cohort, first)["amount"], "second": by_step(cohort, second)["amount"]}
        steps = pd.DataFrame(amounts).fillna(0).eval("difference = first - second")
        rows = []
        for cause in causes:
            holds = cause.condition.holds(cohort)
            shares = holds[first].mean(), holds[second].mean()
            rows.append((cause.condition.worded(names), *shares, cause.effect * (shares[0] - shares[1])))
        mix = pd.DataFrame(rows, columns=["cause", "first", "second", "difference"])
        return cls(
            cases=(len(one), len(other)),
            means=(one.mean(), other.mean()),
            margin=Z_95 * np.hypot(one.sem(), other.sem()),
            steps=steps.sort_values("difference", key=abs, ascending=False),
            causes=mix.sort_values("difference", key=abs, ascending=False),
        )

    @property
    def difference(self) -> float:
        return self.means[0] - self.means[1]
