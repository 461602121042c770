"""One option of a lever against another: on average, by group and case by case."""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import ndtri

from pipeline.core.arrays import Array
from pipeline.levers.decisions import Decisions
from pipeline.levers.groups import MIN_CASES, Rule, find_groups, members
from pipeline.levers.nuisance import Expected
from pipeline.levers.scores import Estimate, LinearEffect, Scores, predicted_gain

LEVEL = 0.01
"""Of the tests that decide whether there is any effect, and how finely it is told. Advice from noise costs trust."""
LEVEL_OF_GROUPS = LEVEL / 100
"""They were picked from about a hundred splits for how well they fit these very scores."""


class Group(BaseModel, frozen=True):
    rule: Rule
    effect: Estimate
    cases: tuple[int, int]
    """The past cases that it rests on, with the first option and with the second."""
    share: float
    """Of the compared cases."""
    unevenness: float = 1
    """Birge's ratio, max(1, |z|) of the best split that was not made. It widens a case's interval, since the case may
    belong to a part of the group that gains more or less than the whole."""


class Basis(BaseModel, frozen=True):
    """What a case's gain goes by."""

    by_group: bool
    by_ranking: bool
    """Its place in the outcome model's ranking of gains."""
    by_prospects: list[int]
    """The groups in which it also goes by the outcome that is expected with the first option."""
    is_bent: bool = False
    """The ranking has a slope of its own on each side of no gain, so that the many cases on one side do not set the
    gains and the intervals of the few on the other."""

    def at(self, in_group: Array, expected: Expected, first: int, second: int) -> Array:
        levels = in_group if self.by_group else np.ones((len(in_group), 1))
        slopes = in_group[:, self.by_prospects] * expected.outcome[:, [first]]
        ranking = predicted_gain(expected, first, second)
        return np.column_stack([levels, slopes, *[ranking] * self.by_ranking, *[ranking.clip(0)] * self.is_bent])


class Comparison(BaseModel, frozen=True):
    """The second option against the first, before costs."""

    first: int
    second: int
    average: Estimate
    cases: tuple[int, int]
    groups: list[Group]
    basis: Basis
    effect: LinearEffect
    p_value: float
    """The least of three tests of there being no effect for anyone: on average, by group, and along the ranking."""

    @classmethod
    def fit(
        cls,
        decisions: Decisions,
        expected: Expected,
        table: Array,
        keys: tuple[str, ...],
        pair: tuple[int, int],
        *,
        is_bounded: bool,
    ) -> Self | None:
        """Return None if too few similar cases went both ways.

        A time or a chance is bounded: a case can gain only as much as it has to lose, so its prospects always count.
        """
        scores = Scores.of(decisions, expected, *pair)
        compared = scores.weight > 0
        if min(cases := scores.cases(compared)) < MIN_CASES:
            return None
        rules, p_of_groups = find_groups(scores, table, keys)
        in_group = np.column_stack([members(rule, table) for rule in rules])
        grouped, count = scores.fit(in_group.astype(float)), len(rules)
        moved = [at for at in range(count) if is_bounded and grouped.p_value(np.eye(count)[[at]]) < LEVEL]

        # Backward elimination: the ranking stays if it adds to the groups, and then the groups if they add to it.
        chosen = Basis(by_group=True, by_ranking=True, by_prospects=moved)
        full, unit = scores.fit(chosen.at(in_group, expected, *pair)), np.eye(count + len(moved) + 1)
        beyond_ranking = np.vstack([unit[1:count] - unit[0], unit[count:-1]])
        if full.coefficients[-1] <= 0 or full.p_value(unit[-1:]) >= LEVEL:
            chosen = chosen.model_copy(update={"by_ranking": False})
        elif not len(beyond_ranking) or full.p_value(beyond_ranking) >= LEVEL_OF_GROUPS:
            chosen = Basis(by_group=False, by_ranking=True, by_prospects=[])
        gaining = predicted_gain(expected, *pair) > 0
        if chosen.by_ranking and min(*scores.cases(gaining), *scores.cases(~gaining)) >= MIN_CASES:
            chosen = chosen.model_copy(update={"is_bent": True})
        effect = scores.fit(basis := chosen.at(in_group, expected, *pair))

        # Each case counts once, however many moments it has.
        case = decisions.moments.case
        share = compared / np.bincount(case, compared).clip(1)[case]
        share /= share.sum()
        gain, error = effect.predict((share @ basis)[None])
        between_cases = np.linalg.norm(scores.by_case(share * (effect.predict(basis)[0] - gain)))
        average = Estimate.of(gain[0], np.hypot(error[0], between_cases))
        gains, errors = grouped.predict(np.eye(count))
        return cls(
            first=pair[0],
            second=pair[1],
            average=average,
            cases=cases,
            groups=[
                Group(
                    rule=rule,
                    effect=Estimate.of(*own),
                    cases=scores.cases(rows),
                    share=share @ rows,
                    unevenness=max(1, -ndtri(rules[rule] / 2)) if chosen.by_group else 1,
                )
                for rule, rows, *own in zip(rules, in_group.T, gains, errors, strict=True)
            ],
            basis=chosen,
            effect=effect,
            p_value=min(
                scores.fit(np.ones((len(table), 1))).p_value(np.eye(1)),
                p_of_groups,
                full.p_value(unit[-1:]) if chosen.by_ranking else 1,
            ),
        )

    def predict(self, table: Array, expected: Expected) -> tuple[Array, Array, Array]:
        """Return each moment's gain, its standard error, and its group."""
        in_group = np.column_stack([members(group.rule, table) for group in self.groups])
        basis = self.basis.at(in_group, expected, self.first, self.second)
        return *self.effect.predict(basis), in_group.argmax(axis=1)
