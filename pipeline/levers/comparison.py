"""One option of a lever against another: on average, by group and case by case."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.levers.decisions import Decisions
from pipeline.levers.groups import MIN_CASES, Rule, find_groups, members
from pipeline.levers.nuisance import Expected
from pipeline.levers.scores import Estimate, LinearEffect, Scores, predicted_gain

LEVEL = 0.01
"""Of the tests that decide whether there is any effect, and how finely it is told. Advice from noise costs trust."""


class Group(BaseModel, frozen=True):
    rule: Rule
    effect: Estimate
    cases: tuple[int, int]
    """The past cases that it rests on, with the first option and with the second."""
    share: float
    """Of the compared cases."""


class Comparison(BaseModel, frozen=True):
    """The second option against the first, before costs."""

    first: int
    second: int
    average: Estimate
    cases: tuple[int, int]
    groups: list[Group]
    by_group: bool
    by_ranking: bool
    """What a case's gain goes by: its group, its place in the outcome model's ranking, or both."""
    effect: LinearEffect
    p_value: float
    """Of there being no effect for anyone."""

    @classmethod
    def fit(
        cls, decisions: Decisions, expected: Expected, table: Array, keys: tuple[str, ...], first: int, second: int
    ) -> Self | None:
        """Return None if too few similar cases went both ways."""
        scores = Scores.of(decisions, expected, first, second)
        compared = scores.weight > 0
        if min(cases := scores.cases(compared)) < MIN_CASES:
            return None
        rules = find_groups(scores, table, keys)
        in_group = np.column_stack([members(rule, table) for rule in rules])
        ranking = predicted_gain(expected, first, second)

        both, count = scores.fit(_basis(in_group, ranking, True, True)), len(rules)
        unit = np.eye(count + 1)
        by_ranking = both.coefficients[-1] > 0 and both.p_value(unit[-1:]) < LEVEL
        by_group = not by_ranking or (count > 1 and both.p_value(unit[1:-1] - unit[0]) < LEVEL)
        basis = _basis(in_group, ranking, by_group, by_ranking)
        effect, grouped = scores.fit(basis), scores.fit(in_group.astype(float))

        # Each case counts once, however many moments it has.
        case = decisions.moments.case
        share = compared / np.bincount(case, compared).clip(1)[case]
        share /= share.sum()
        gain, error = effect.predict((share @ basis)[None])
        between_cases = np.linalg.norm(scores.by_case(share * (effect.predict(basis)[0] - gain)))
        gains, errors = grouped.predict(np.eye(count))
        return cls(
            first=first,
            second=second,
            average=Estimate.of(gain[0], np.hypot(error[0], between_cases)),
            cases=cases,
            groups=[
                Group(rule=rule, effect=Estimate.of(*own), cases=scores.cases(rows), share=share @ rows)
                for rule, rows, *own in zip(rules, in_group.T, gains, errors, strict=True)
            ],
            by_group=by_group,
            by_ranking=by_ranking,
            effect=effect,
            p_value=effect.p_value(np.eye(basis.shape[1])),
        )

    def predict(self, table: Array, expected: Expected) -> tuple[Array, Array, Array]:
        """Return each moment's gain, its standard error, and its group."""
        in_group = np.column_stack([members(group.rule, table) for group in self.groups])
        basis = _basis(in_group, predicted_gain(expected, self.first, self.second), self.by_group, self.by_ranking)
        return *self.effect.predict(basis), in_group.argmax(axis=1)


def _basis(in_group: Array, ranking: Array, by_group: bool, by_ranking: bool) -> Array:
    levels = in_group.astype(float) if by_group else np.ones((len(ranking), 1))
    return np.column_stack([levels, ranking]) if by_ranking else levels
