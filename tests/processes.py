"""Simulated processes whose truth is known, and a model's forecasts for the cases open on some day."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import KpiOptions
from pipeline.models.fitting import LearningOptions
from pipeline.quality.backtest import measure
from pipeline.quality.evaluation import Question
from pipeline.quality.metrics import coverage
from tests.handmade import day, log_of, two_steps

MEAN_DAYS = 30
MEDIAN_LEFT = MEAN_DAYS * np.log(2)


def memoryless(first_start, cases):
    """Whatever their age, half of these cases have more than MEDIAN_LEFT days to go."""
    rng = np.random.default_rng(0)
    return rng.uniform(first_start, 100, cases), rng.exponential(MEAN_DAYS, cases)


def with_daily_costs(starts, days):
    """Return cases that cost 10 for every fourth day that they are open."""
    rows, counts = two_steps(starts, days).assign(Cost=0.0), (days // 4).astype(int)
    work = rows[: len(starts)].loc[np.repeat(np.arange(len(starts)), counts)]
    nth = work.groupby("Case").cumcount() + 1
    work = work.assign(Activity="Work", Cost=10.0, Timestamp=work["Timestamp"] + pd.to_timedelta(4 * nth, unit="D"))
    return log_of(pd.concat([rows, work]))


@dataclass
class Replay:
    log: EventLog
    spec: str = "remaining-time"
    on_day: float = 100
    target: tuple[str, ...] = ()
    model: str = "catboost"

    @cached_property
    def fitted(self):
        question = Question(self.spec, KpiOptions(target=self.target), self.model, LearningOptions(effort="quick"))
        history = self.log.as_of(day(self.on_day))
        return question.fit(history, day(self.on_day), question.plan(history)[0])

    @cached_property
    def running(self):
        return Moments.running(self.log, day(self.on_day))

    @cached_property
    def forecasts(self):
        return self.fitted.forecaster.forecast(self.running)

    @cached_property
    def truth(self):
        return self.fitted.forecaster.kpi.truth(self.running)

    @cached_property
    def quality(self):
        return measure(self.fitted, Moments.running(self.log.as_of(day(self.on_day)), day(self.on_day)))

    @property
    def error(self):
        return self._mean_error(self.forecasts.answers)

    @property
    def table_error(self):
        return self._mean_error(self.fitted.table.forecast(self.fitted.forecaster.kpi, self.running))

    def _mean_error(self, answers):
        return self.fitted.forecaster.kpi.errors(answers, self.truth)[~np.isnan(self.truth)].mean()

    @property
    def coverage(self):
        return coverage(self.forecasts.low, self.forecasts.high, self.truth)
