"""The conditions that could be causes in a cohort, and what must be held equal to compare like with like."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.causes.cohort import Cohort
from pipeline.causes.columns import MIN_CASES, handler_columns, handlers_of, trait_columns, values_of
from pipeline.causes.conditions import AnyCondition, HandedOver, Skips, Step
from pipeline.causes.route import NEARLY_ALL, TWINS, Route, correlations
from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.kpis.base import has_activity
from pipeline.kpis.outcomes import Occurs, Outcome

KNOWN_AT_START = 0.9
"""A column describes a case from its start if the first event has it in this share of the cases that ever do."""
MAX_AFTERWARDS = 0.25
"""What comes with or after the outcome in a larger share of its cases is a consequence of it."""
COUNTED_ACTIVITIES = 30


@dataclass(frozen=True, eq=False)
class Factor:
    """A condition, with the cases that meet it."""

    condition: AnyCondition
    rows: Array
    holds: Array

    @classmethod
    def of(cls, condition: AnyCondition, cohort: Cohort) -> Self:
        rows = condition.rows(cohort)
        return cls(condition, rows, cohort.having(rows))

    def correlation(self, values: Array) -> float:
        """Return |r|, up to a factor that is the same for all."""
        share = len(self.rows) / len(values)
        return abs(values[self.holds].mean() - values.mean()) * np.sqrt(share / (1 - share))

    def precedes(self, other: Self) -> bool:
        """Return whether nearly all cases that meet the other condition had met this one before."""
        earlier = self.rows[other.holds[self.holds]] < other.rows[self.holds[other.holds]]
        return bool(earlier.sum() >= NEARLY_ALL * len(other.rows))


@dataclass(frozen=True, eq=False)
class Candidates:
    cohort: Cohort
    values: Array
    route: Route

    @classmethod
    def of(cls, cohort: Cohort, values: Array) -> Self:
        return cls(cohort, values, Route.of(cohort))

    def __len__(self) -> int:
        return len(self.traits) + len(self.steps) + len(self.handling)

    @cached_property
    def traits(self) -> list[Factor]:
        """What a case brings with it."""
        columns = [name for name in self._trait_columns if name not in self._set_later]
        return self._factors(found for name in columns for found in values_of(self.cohort, name))

    @cached_property
    def steps(self) -> list[Factor]:
        """Detours, and steps done more often than in the typical case."""

        def conditions() -> Iterator[Step]:
            for name, counts in self.route.counts.drop(columns=self._outcomes, errors="ignore").items():
                if name not in self._milestones:
                    yield self._step(name)
                if usual := int(counts.median()) or int(name in self._milestones):
                    yield self._step(name, usual + 1)

        return self._factors(conditions())

    @cached_property
    def handling(self) -> list[Factor]:
        """Who had a case, and the values that it got along the way."""
        cohort, at_an_ending = self.cohort, has_activity(self.cohort.log, tuple(self.route.endings))
        values = self._factors(found for name in self._set_later for found in values_of(cohort, name))
        apart_from = () if cohort.accrues else tuple(self._outcomes)
        people = (found for name in handler_columns(cohort) for found in handlers_of(cohort, name, apart_from))
        return [value for value in values if at_an_ending[value.rows].mean() <= MAX_AFTERWARDS] + self._factors(people)

    def distinct_steps(self) -> list[Factor]:
        """Return one of each set of twins: where the time or money goes, or else the one closest to the outcome."""

        def weight(factor: Factor) -> float:
            return abs(self._spent_difference(factor)) if self.cohort.accrues else factor.correlation(self.values)

        if not self.steps:
            return []
        alike = np.abs(correlations(self._step_table, self._step_table))
        kept: list[int] = []
        for at in sorted(range(len(self.steps)), key=lambda at: -weight(self.steps[at])):
            if (alike[at, kept] < TWINS).all():
                kept.append(at)
        return [self.steps[at] for at in kept]

    def twins_of(self, factor: Factor) -> list[Factor]:
        if not self.steps:
            return []
        alike = correlations(factor.holds[None], self._step_table)[0]
        return [step for step, r in zip(self.steps, alike, strict=True) if r >= TWINS and step is not factor]

    def spent_at(self, factor: Factor) -> float:
        """Return how much more of the KPI goes to a step itself in the cases that meet its condition, or else 0."""
        can_be_seen = isinstance(factor.condition, Step | Skips) and self.cohort.is_sum_of_steps
        return self._spent_difference(factor) if can_be_seen else 0.0

    def progress(self) -> list[Array]:
        """Return how far each case got: one that ended early took less, and had no occasion for later detours."""
        if not self.cohort.accrues:
            return []
        return [*self.route.ways_out, *(self.route.counts[name].to_numpy() > 0 for name in self._milestones)]

    @cached_property
    def gates(self) -> list[Factor]:
        """Progress for an outcome. Later progress is the outcome itself, so only what precedes a step is held equal."""
        names = [] if self.cohort.accrues else self.route.milestones(self.route.ways_out)
        return [Factor.of(self._step(name), self.cohort) for name in names]

    def exposure(self) -> list[Array]:
        """Return which steps each case did and how often: with more of them it meets more people and more values."""
        cohort = self.cohort
        counts = self.route.counts.drop(columns=[] if cohort.accrues else self._outcomes, errors="ignore").to_numpy().T
        common = counts[:COUNTED_ACTIVITIES]
        filled = [cohort.having(cohort.first_values(name).index.to_numpy()) for name in self._set_later]
        length = counts.sum(axis=0)
        longer = [length > limit for limit in np.unique(np.quantile(length, np.arange(1, 10) / 10))]
        hand_overs = [found.condition for found in self.handling if isinstance(found.condition, HandedOver)]
        by_route = [condition.is_expected(cohort) for condition in hand_overs]
        return [length, *longer, *common, *(common[common.max(axis=1) > 1] > 0), *filled, *by_route]

    def _factors(self, conditions: Iterable[AnyCondition]) -> list[Factor]:
        factors = (Factor.of(condition, self.cohort) for condition in conditions)
        most = len(self.cohort) - MIN_CASES
        return [factor for factor in factors if MIN_CASES <= len(factor.rows) <= most and not self._follows(factor)]

    def _follows(self, factor: Factor) -> bool:
        onsets = self._onsets[factor.holds]
        return bool(((onsets >= 0) & (factor.rows >= onsets)).sum() > MAX_AFTERWARDS * (onsets >= 0).sum())

    def _spent_difference(self, factor: Factor) -> float:
        assert isinstance(factor.condition, Step | Skips)
        log, rows = self.cohort.log, self.cohort.log.rows_of(factor.condition.activity)
        spent = np.bincount(log.case_of[rows], self.cohort.amounts[rows], len(self.cohort))
        return spent[factor.holds].mean() - spent[~factor.holds].mean()

    def _step(self, activity: str, times: int = 1) -> Step:
        return Step(column=self.cohort.log.schema.activity, activity=activity, times=times)

    @cached_property
    def _onsets(self) -> Array:
        """The row at which each case's outcome happened, or -1."""
        log, kpi = self.cohort.log, self.cohort.kpi
        happened = has_activity(log, kpi.activities if isinstance(kpi, Outcome) else ())
        return Moments.before_all(log).next_row(kpi.matches(log) if isinstance(kpi, Occurs) else happened)

    @cached_property
    def _outcomes(self) -> list[str]:
        return [*self.route.endings, *self.cohort.kpi.activities]

    @cached_property
    def _milestones(self) -> list[str]:
        """For an outcome, only the way to a good ending is plain progress: a step that all lost cases do may be why."""
        values, worse = self.values, self.cohort.kpi.worse
        ways = [
            way
            for way in self.route.ways_out
            if self.cohort.accrues or worse * (values[way].mean() - values.mean()) <= 0
        ]
        return self.route.milestones(ways)

    @cached_property
    def _trait_columns(self) -> list[str]:
        return trait_columns(self.cohort)

    @cached_property
    def _set_later(self) -> list[str]:
        is_first = ~self.cohort.log.has_predecessor
        first_rows = {name: self.cohort.first_values(name).index for name in self._trait_columns}
        return [name for name, rows in first_rows.items() if is_first[rows].sum() < KNOWN_AT_START * len(rows)]

    @cached_property
    def _step_table(self) -> Array:
        return np.array([step.holds for step in self.steps])
