"""A model trained at a past clock, and the moments that came after it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, Array, even_shares
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import YesNo
from pipeline.kpis.times import Late, TimeLeft
from pipeline.models.forecaster import Forecaster, Forecasts, LateForecaster
from pipeline.models.lookup import LookUpTable
from pipeline.targets.examples import Examples


@dataclass(frozen=True, eq=False)
class Backtest:
    clock: pd.Timestamp
    before: EventLog
    """The log as it stood at the clock, which is all that the forecaster and the table know."""
    forecaster: Forecaster
    table: LookUpTable
    later: Examples
    """Moments from the clock to the next backtest's, with the open cases completed."""
    now: int
    running: Moments
    """The cases that were open at the clock, with what came later."""

    def of_lateness(self, late: Late) -> Self:
        """Turn a backtest of the time left into one of whether that is too long."""
        later = self.later.of_lateness(late, self.forecaster.unsaved)
        return replace(self, forecaster=LateForecaster.of(self.forecaster, late), later=later)

    @cached_property
    def forecasts(self) -> Forecasts:
        return self.forecaster.forecast(self.later.moments)

    @cached_property
    def baseline(self) -> Array:
        return self.forecaster.looked_up(self.table, self.later.moments)

    @cached_property
    def outcomes(self) -> Array:
        """In the terms of `Kpi.truth`; for open cases, drawn."""
        if isinstance(kpi := self.forecaster.kpi, YesNo):
            return (self.later.targets > even_shares(len(self.later))).astype(float)
        return kpi.so_far(self.later.moments) + self.later.targets

    @cached_property
    def limits(self) -> Array:
        """How much of each time has been observed. Other outcomes have no limit."""
        if isinstance(self.forecaster.kpi, TimeLeft):
            return (self.now - self.later.moments.clock) / DAY
        return np.full(len(self.later), np.inf)

    def errors(self, answers: Array) -> Array:
        """Times are cut off at their limits, which needs no guess and favours neither short nor long forecasts."""
        return self.forecaster.kpi.errors(np.minimum(answers, self.limits), np.minimum(self.outcomes, self.limits))
