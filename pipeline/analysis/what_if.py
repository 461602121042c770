"""A running case's forecast under a scenario, and how much the log has to say about it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.analysis.moves import moves
from pipeline.core.arrays import DAY, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.influencers import Explainer
from pipeline.explain.scenario import Scenario, apply_scenario, ending_steps, latest_values, read_value
from pipeline.features.keys import Style
from pipeline.kpis import Kpi
from pipeline.kpis.outcomes import NextActivity
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.past import count_cases

RARE = 10
"""A combination that fewer finished cases went through has rarely been seen."""
COMMON = 0.05
MAX_STEPS = 8
NEAR, NEAR_SIZE = 0.1, 0.25
"""Numbers are alike if they lie within the first share of the column's values, and the second of their own size."""


@dataclass(frozen=True)
class ScenarioForecast:
    """Times count from the real clock, so that the time which a scenario takes is in them."""

    value: float
    low: float = np.nan
    high: float = np.nan
    label: str = ""
    """With several classes, the likeliest one."""
    is_settled: bool = False
    """Whether the step decides the KPI, which leaves nothing to forecast."""


@dataclass(frozen=True, eq=False)
class WhatIf:
    explainer: Explainer
    past: EventLog
    moment: Moments
    label: str = ""
    """With several classes, the one whose chance is forecast."""

    @classmethod
    def of(cls, forecast_set: ForecastSet, moment: Moments, label: str = "") -> "WhatIf":
        return cls(forecast_set.model.explainer, forecast_set.model.past, moment, label)

    @property
    def kpi(self) -> Kpi:
        return self.explainer.forecaster.kpi

    @property
    def attributes(self) -> list[str]:
        """What the model reads and a scenario can change."""
        styles = self.explainer.forecaster.predictor.plan.attributes
        return [name for name, style in styles.items() if style is not Style.DAYS and name != self.kpi.source]

    def forecast(self, scenario: Scenario) -> ScenarioForecast:
        kpi, then = self.kpi, apply_scenario(self.moment, scenario, self.past)
        if scenario.step and not np.isnan(truth := self._truth(then)):
            if kpi.classes:
                return ScenarioForecast(
                    float(truth == self._classes[0]), label=kpi.classes[int(truth)], is_settled=True
                )
            return ScenarioForecast(truth, is_settled=True)
        forecast = self.explainer.forecaster.forecast(then, self._classes)
        label = kpi.classes[self.explainer.forecaster.forecast(then).classes[0]] if kpi.classes else ""
        value, low, high = np.concatenate([forecast.values, forecast.low, forecast.high]) + self._days_passed(then)
        return ScenarioForecast(value, low, high, label)

    def moves(self, scenario: Scenario) -> pd.DataFrame:
        """Return the influencers before and after, as `moves` does."""
        then = apply_scenario(self.moment, scenario, self.past)
        before, after = (self.explainer.explain(moment, self._classes).table() for moment in (self.moment, then))
        return moves(before, after, self._days_passed(then))

    def support(self, scenario: Scenario) -> int:
        """Count the finished cases that were at this step with these values, after as long a wait.

        A value may be common in the log and unheard of for this kind of case. So the count is taken among those that
        share one of this case's own categories, and the lowest is returned: at most that many were like the scenario.
        """
        past, activities = self.past, self.past.events["activity"]
        alike = (activities == self._steps[-1]).to_numpy()
        if scenario.wait_days:
            waited = (self.moment.waiting_days[0] + scenario.wait_days) * DAY
            lasted = past.ends - past.starts if self.moment.busy[0] else np.roll(past.starts, -1) - past.ends
            alike = alike & (lasted >= waited) & past.has_successor
        if scenario.step:
            alike = np.roll(alike, 1) & past.has_predecessor & (activities == scenario.step).to_numpy()
        for name, value in scenario.values.items():
            alike = alike & _is_like(latest_values(past, name), read_value(past, name, value))
        kinds = {
            name: value for name, value in self._categories.items() if scenario.values and name not in scenario.values
        }
        masks = [alike, *(alike & (past.attributes[name] == value).to_numpy() for name, value in kinds.items())]
        return min(count_cases(past, mask) for mask in masks)

    @cached_property
    def moves_on_offer(self) -> list[str]:
        """The steps that can be tried. An ending is an outcome, and repeating the present step only resets its wait."""
        steps = sorted(self.past.events["activity"].unique())
        return [step for step in steps if step != self._steps[-1] and step not in ending_steps(self.past)]

    def next_steps(self) -> pd.DataFrame:
        """Return the `step`s that followed this point, commonest first: their `cases` and `share`, the `actual` KPI
        of those cases on average, and this case's `forecast` after those that are on offer."""
        past, activities = self.past, self.past.events["activity"]
        here = (activities == self._steps[-1]).to_numpy() & past.has_successor
        same_way = here & past.has_predecessor & (activities.shift() == self._steps[0]).to_numpy()
        rows = np.flatnonzero(same_way if len(self._steps) > 1 and count_cases(past, same_way) >= 3 * RARE else here)
        # A case may come here several times, and counts for the visit that is most like this one.
        visit = pd.Series(rows).groupby(past.case_of[rows]).cumcount().to_numpy()
        own = (self.moment.log.events["activity"].take(self.moment.rows()) == self._steps[-1]).sum()
        rows = pd.Series(rows)[visit < own].groupby(past.case_of[rows[visit < own]]).last().to_numpy(int)
        followers = pd.DataFrame({"step": activities.take(rows + 1).astype(str).to_numpy()})
        by_step = followers.assign(actual=self._actual(rows + 1)).groupby("step")
        steps = by_step["actual"].agg(cases="size", actual="mean").nlargest(MAX_STEPS, "cases").reset_index()
        return steps.assign(
            share=steps["cases"] / max(1, len(rows)),
            forecast=[
                self.forecast(Scenario(step=step)).value if step in self.moves_on_offer else np.nan
                for step in steps["step"]
            ],
        )

    @cached_property
    def _categories(self) -> dict[str, str]:
        """The case's own values that enough finished cases share."""
        past = self.past
        own = {name: self.moment.value(name).iloc[0] for name in self.attributes if name in past.schema.case_attributes}
        texts = {name: value for name, value in own.items() if isinstance(value, str)}
        return {name: value for name, value in texts.items() if (past.attributes[name] == value).mean() >= COMMON}

    @cached_property
    def _classes(self) -> Array:
        return np.array([self.kpi.class_of(self.label)])

    @cached_property
    def _steps(self) -> list[str]:
        """The case's last two activities."""
        return self.moment.log.events["activity"].take(self.moment.rows()[-2:]).tolist()

    def _actual(self, rows: Array) -> Array:
        """Return the KPI of finished cases from the start of these steps, as `forecast` counts it."""
        done = Moments.after(self.past, rows)
        starting = (
            done if isinstance(self.kpi, NextActivity) else replace(done, clock=self.past.starts[rows], stop=rows)
        )
        truth = np.where(self.kpi.applies(starting), self.kpi.truth(starting), np.nan)
        return self.kpi.actual(truth, self._classes)

    def _days_passed(self, then: Moments) -> float:
        return self.kpi.used_up(float(then.clock[0] - self.moment.clock[0]) / DAY)

    def _truth(self, then: Moments) -> float:
        """Return the KPI from the real clock if the imagined events decide it, and NaN otherwise."""
        if isinstance(self.kpi, NextActivity):
            return float(self.kpi.truth(then)[0])
        now = replace(then, clock=self.moment.clock, stop=self.moment.completed)
        return float(self.kpi.truth(now)[0])


def next_steps(cases: Cases, case_id: str, label: str = "") -> pd.DataFrame:
    """`WhatIf.next_steps`, as a question whose answer can be cached."""
    return WhatIf.of(cases.forecast_set, cases.forecast_set.view().moments([case_id]), label).next_steps()


def _is_like(column: pd.Series, value: str | float) -> Array:
    if isinstance(value, str):
        return (column == value).to_numpy()
    if not column.min() <= value <= column.max():
        return np.zeros(len(column), dtype=bool)
    rank = (column.dropna() < value).mean()
    near = column.between(*column.quantile([max(0, rank - NEAR / 2), min(1, rank + NEAR / 2)]))
    return (near & ((column - value).abs() <= NEAR_SIZE * abs(value))).to_numpy()
