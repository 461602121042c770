"""KPIs that are an amount: a case's cost, or a column's last number."""

from typing import Literal

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis.base import Quantity, at_end, once_finished
from pipeline.kpis.rates import Rates
from pipeline.kpis.targets import Target, amounts


class Amount(Quantity, frozen=True):
    targets: tuple[Target, ...] = ()
    nine_in_ten: float | None = None
    """The target of the cases that have no other. Without it, that is the average."""

    def target(self, moments: Moments) -> Array:
        return amounts(self.targets, self.average if self.nine_in_ten is None else self.nine_in_ten, moments)

    def already_over(self, moments: Moments) -> Array:
        return (self.so_far(moments) > self.target(moments)) & self.only_grows & (not self.higher_is_better)

    @property
    def target_text(self) -> str:
        if self.targets:
            return "the target amount"
        if self.nine_in_ten is None:
            return "the average finished case"
        return f"{self.write(self.nine_in_ten)}, which nine cases in ten meet"


class TotalCost(Amount, frozen=True):
    """The finished case's cost: from the column `source`, or else from rates."""

    kind: Literal["total-cost"] = "total-cost"
    running_total: bool = False
    rates: Rates = Rates()

    def truth(self, moments: Moments) -> Array:
        return once_finished(moments, self.so_far(at_end(moments.log))[moments.case])

    def so_far(self, moments: Moments) -> Array:
        log = moments.log
        if self.source is None:
            hours = np.where(log.ends < NEVER, log.ends - log.starts, 0) * 24 / DAY
            return moments.total(self.rates.fixed(log) + self.rates.hourly(log) * hours)
        if self.running_total:
            return moments.value(self.source).fillna(0).to_numpy()
        return moments.total(log.attributes[self.source].fillna(0).to_numpy())


class FinalNumber(Amount, frozen=True):
    """The last value of a numeric column."""

    kind: Literal["final-number"] = "final-number"
    column: str

    def truth(self, moments: Moments) -> Array:
        return once_finished(moments, at_end(moments.log).value(self.column).to_numpy()[moments.case])


def is_running_total(log: EventLog, column: str) -> bool:
    return bool((_steps(log, column) > 0).any()) and never_falls(log, column)


def never_falls(log: EventLog, column: str) -> bool:
    """Return whether a column falls in at most 1% of the cases where it could."""
    falls = _steps(log, column).groupby(level=0).min() < 0
    return bool(falls.sum() <= 0.01 * len(falls))


def _steps(log: EventLog, column: str) -> pd.Series:
    """Return a column's changes from each value to the next, by case."""
    values = pd.Series(log.attributes[column].to_numpy(), index=log.case_of).dropna()
    return values.groupby(level=0).diff().dropna()
