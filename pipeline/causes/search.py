"""From a cohort to its causes: three rounds of stepwise regression, each adjusted for the rounds before it."""

from collections import Counter
from collections.abc import Collection, Iterator
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

from pipeline.causes.candidates import Candidates, Factor
from pipeline.causes.cohort import Cohort
from pipeline.causes.columns import MIN_CASES, USUAL, opposite
from pipeline.causes.conditions import AnyCondition, Condition, HasValue, InRange, IsMissing
from pipeline.causes.regression import Z_95, Estimate, LeastSquares
from pipeline.core.arrays import Array
from pipeline.core.units import Unit

FALSE_ALARMS = 0.01
"""The chance that a log without any cause gets one, shared among all candidates (Bonferroni)."""
WINSORISED = 0.025
"""The test caps this share of the values at either end, so that a few extreme cases neither make nor hide a cause."""
MIN_EFFECT = 0.05
"""In standard deviations. In a large log, smaller effects are significant without mattering."""
MAX_SCREENED = 150
"""Of a round's candidates, those most correlated with the KPI go on (sure independence screening)."""
MAX_PERIODS, PERIOD_CASES = 6, 100
GOOD_OVERLAP = 2 / 3
"""The tolerance from which a condition's cases have enough others like them."""


class Cause(BaseModel, frozen=True):
    condition: AnyCondition
    twins: tuple[AnyCondition, ...]
    """Steps that nearly always come with it."""
    cases: int
    mean_with: float
    mean_without: float
    effect: float
    """The difference, other things equal."""
    low: float
    high: float
    """The effect's 95% interval."""
    saving: float
    """How much better the average case would be without it: effect × share of the cases. Negative if it helps."""

    @property
    def is_masked(self) -> bool:
        """Whether the plain difference points the other way, because these cases differ in more than this."""
        return self.effect * (self.mean_with - self.mean_without) < 0


def find_causes(cohort: Cohort, outcome: str = "") -> list[Cause]:
    """Return the conditions that change the KPI beyond chance, the largest saving first."""
    values = cohort.values(outcome)
    if len(cohort) < 2 * MIN_CASES or np.ptp(values) == 0:
        return []
    return sorted(_Search(cohort, values).causes(), key=lambda cause: -cause.saving)


class _Search:
    def __init__(self, cohort: Cohort, values: Array) -> None:
        self.cohort, self.values, self.found = cohort, values, Candidates.of(cohort, values)
        capped = np.clip(values, *np.quantile(values, [WINSORISED, 1 - WINSORISED]))
        self.capped = values if cohort.kpi.unit is Unit.PROBABILITY or np.ptp(capped) == 0 else capped
        self.min_t = NormalDist().inv_cdf(1 - FALSE_ALARMS / max(1, len(self.found)) / 2)

    def causes(self) -> list[Cause]:
        """A round holds equal what comes before it, and never what follows from it, which would hide its effect."""
        found = self.found
        held: list[Array] = []
        causes: list[Cause] = []
        for factors, controls in (
            (found.traits, _periods(self.cohort)),
            (found.distinct_steps(), found.progress()),
            (found.handling, found.exposure()),
        ):
            held += controls
            chosen = self._select(factors, held)
            causes += self._measure(chosen | dict.fromkeys(_last_values(factors, chosen), 0.0), held)
            held += [factor.holds for factor in chosen]
        return causes

    def _select(self, factors: list[Factor], held: list[Array]) -> dict[Factor, float]:
        if not factors:
            return {}
        factors = sorted(factors, key=lambda factor: -factor.correlation(self.capped))[:MAX_SCREENED]
        model = LeastSquares([*(factor.holds for factor in factors), *held, self.capped])
        tested, controls = list(range(len(factors))), list(range(len(factors), len(factors) + len(held)))
        return {factors[at]: sign for at, sign in model.select(-1, tested, controls, self.min_t).items()}

    def _measure(self, chosen: dict[Factor, float], held: list[Array]) -> Iterator[Cause]:
        # Of several limits on one number, the first to enter speaks for all.
        first_ranges = {f.condition.column: f for f in reversed(chosen) if isinstance(f.condition, InRange)}
        named = {
            f: self._worse_side(f, sign) for f, sign in chosen.items() if first_ranges.get(f.condition.column, f) is f
        }
        named = {tested: factor for tested, factor in named.items() if factor.holds.mean() <= USUAL}
        if not named:
            return
        others = [*chosen, *self.found.gates]
        model = LeastSquares(
            [*(factor.holds for factor in (*others, *named.values())), *held, self.capped, self.values]
        )
        always = range(len(others) + len(named), len(others) + len(named) + len(held))
        for column, (tested, factor) in enumerate(named.items(), len(others)):
            controls = [
                at
                for at, other in enumerate(others)
                if not _are_siblings(tested.condition, other.condition) and (other in chosen or other.precedes(tested))
            ]
            test, size = model.estimate([-2, -1], column, [*controls, *always])
            mean_with, mean_without = self.values[factor.holds].mean(), self.values[~factor.holds].mean()
            seen = (mean_with - mean_without, self.found.spent_at(factor))
            if self._is_beyond_chance(test, size) and not _is_extrapolated(size, seen):
                yield Cause(
                    condition=factor.condition,
                    twins=tuple(twin.condition for twin in self.found.twins_of(factor)),
                    cases=len(factor.rows),
                    mean_with=mean_with,
                    mean_without=mean_without,
                    effect=size.effect,
                    low=size.effect - Z_95 * size.error,
                    high=size.effect + Z_95 * size.error,
                    saving=self.cohort.kpi.worse * size.effect * factor.holds.mean(),
                )

    def _is_beyond_chance(self, test: Estimate, size: Estimate) -> bool:
        is_sure = abs(test.effect) > max(self.min_t * test.error, MIN_EFFECT * self.capped.std())
        return bool(is_sure and np.sign(test.effect) * size.effect > Z_95 * size.error)

    def _worse_side(self, factor: Factor, sign: float) -> Factor:
        """Return the factor or its opposite, which say the same: the worse one, unless that is the rule."""
        condition = opposite(factor.condition, self.cohort)
        if condition is None:
            return factor
        sides = [factor, Factor.of(condition, self.cohort)]
        worse, better = sides if sign == self.cohort.kpi.worse else sides[::-1]
        return worse if worse.holds.mean() <= USUAL else better


def _last_values(factors: list[Factor], chosen: Collection[Factor]) -> Iterator[Factor]:
    """Yield the value that a column has left when all its others were chosen. It only happens to be the baseline."""
    columns = Counter(factor.condition.column for factor in chosen if isinstance(factor.condition, HasValue))
    for column, count in columns.items():
        left = [factor for factor in factors if factor.condition.column == column and factor not in chosen]
        if count > 1 and len(left) == 1:
            yield from left


def _is_extrapolated(size: Estimate, seen: tuple[float, ...]) -> bool:
    """Where few cases are comparable, adjusting may explain a difference away, but not reverse or double it.

    What can be seen without adjusting is the plain difference, and the time or money spent at the step itself.
    """
    support = max(np.sign(size.effect) * difference for difference in seen)
    return size.tolerance < GOOD_OVERLAP and 2 * support <= max(0, abs(size.effect) - Z_95 * size.error)


def _periods(cohort: Cohort) -> list[Array]:
    """Without these, whatever was common in a slow period would be blamed for it."""
    count = np.clip(len(cohort) // PERIOD_CASES, 1, MAX_PERIODS)
    period = np.ceil(cohort.dates.rank(method="max", pct=True).to_numpy() * count)
    return [period == number for number in range(2, count + 1)]


def _are_siblings(one: Condition, other: Condition) -> bool:
    """A value is compared with all the rest of its column, so the column's other values are not held equal."""
    is_trait = all(isinstance(condition, HasValue | IsMissing | InRange) for condition in (one, other))
    return one == other or (is_trait and one.column == other.column)
