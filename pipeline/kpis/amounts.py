"""KPIs that are an amount: a case's cost, or a column's last number."""

from typing import Literal

import numpy as np
import pandas as pd

from pipeline.arrays import DAY, NEVER, Array
from pipeline.kpis.base import Kpi, at_end, once_finished
from pipeline.kpis.rates import Rates
from pipeline.kpis.targets import Target, amounts
from pipeline.logs.event_log import EventLog
from pipeline.logs.moments import Moments


class Amount(Kpi, frozen=True):
    targets: tuple[Target, ...] = ()

    def target(self, moments: Moments) -> Array:
        return amounts(self.targets, self.average, moments)

    def already_over(self, moments: Moments) -> Array:
        return (self.so_far(moments) > self.target(moments)) & self.only_grows & (not self.higher_is_better)

    @property
    def target_text(self) -> str:
        return "the target amount" if self.targets else "the average finished case"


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
    """Return whether a cost column never falls within 99% of the cases where it could."""
    filled = log.attributes[column].notna().to_numpy()
    steps = pd.Series(log.attributes[column].to_numpy()[filled]).groupby(log.case_of[filled]).diff()
    lowest = steps.groupby(log.case_of[filled]).min().dropna()
    return bool((steps > 0).any() and (lowest >= 0).mean() >= 0.99)
