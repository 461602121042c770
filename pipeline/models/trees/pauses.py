"""How often the pauses that are still to come save a case which ends after its present due time.

Pauses only ever move a due time later, so P(breach) = P(ends after its due time) × P(breach, given that it does).
The first factor is read from the forecast's own distribution, and this is the second.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from catboost import CatBoost
from pydantic import BaseModel

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.moments import Moments
from pipeline.core.survival import MAX_CENSORING_WEIGHT
from pipeline.features.feature import Feature
from pipeline.features.plan import FeaturePlan
from pipeline.kpis.targets import Deadline
from pipeline.kpis.times import Timed, missed
from pipeline.models.distribution import expit
from pipeline.models.predictor import Attribution, rescale
from pipeline.models.trees.boosting import TreeSettings, boost
from pipeline.models.trees.leaf_shap import LeafTables
from pipeline.models.trees.target_encoding import TargetEncodings, encode, fit_target_encodings

SETTINGS = TreeSettings(iterations=60, learning_rate=0.12, depth=3, l2_leaf_reg=20, border_count=32, rsm=0.6)
MIN_CASES = 10
"""With fewer cases that were saved, there is nothing to learn from."""


class Stored(BaseModel, frozen=True):
    plan: FeaturePlan
    codes: TargetEncodings
    usual: float
    """The share of all such cases that were not saved."""


@dataclass(eq=False)
class Pauses:
    stored: Stored
    trees: CatBoost

    @classmethod
    def fit(cls, moments: Moments, now: int, plan: FeaturePlan, seed: int) -> Self | None:
        """Learn from the moments whose outcome is known. Each also stands for those that came too late to show it
        (inverse probability of censoring weights)."""
        if not isinstance(kpi := plan.kpi, Timed) or not (
            kpi.deadline.clock.pauses_during or kpi.deadline.clock.stops_at
        ):
            return None
        follow_up, stops, outcomes = np.sort(now - moments.clock), kpi.reached(moments), missed(kpi, moments)
        spans = np.minimum(stops, kpi.deadline.runs_out(moments)) - moments.clock
        weights = 1 / np.maximum(1 - np.searchsorted(follow_up, spans) / len(moments), 1 / MAX_CENSORING_WEIGHT)
        known = _can_move(kpi.deadline, moments) & (stops > kpi.deadline.instants(moments)) & ~np.isnan(outcomes)
        moments, outcomes, weights = moments[known], outcomes[known], weights[known]
        if len(np.unique(moments.case[outcomes == 0])) < MIN_CASES:
            return None
        codes, table = fit_target_encodings(plan.features(), moments, outcomes, weights)
        table = np.column_stack([table, _on_the_clock(kpi.deadline, moments)])
        stored = Stored(plan=plan, codes=codes, usual=np.average(outcomes, weights=weights))
        return cls(stored, boost(table, outcomes.clip(0.001, 0.999), weights, "CrossEntropy", SETTINGS, seed))

    def unsaved(self, moments: Moments) -> Array:
        """Return a column with each moment's chance of a breach, given that it ends after its present due time."""
        log_odds = self.trees.predict(self._table(moments), prediction_type="RawFormulaVal")
        return np.where(_can_move(self._deadline, moments), expit(log_odds), 1)[:, None]

    def attribute(self, moments: Moments) -> Attribution:
        """Share `unsaved` among the plan's features. What is left of it is the clock's own part."""
        values, movable = self._leaf_tables.look_up(self._table(moments))[:, 0], _can_move(self._deadline, moments)
        effects = rescale(values[:, -1], values[:, :-1], expit)[:, : len(self._features)]
        return Attribution(np.where(movable, expit(values[:, -1]), 1), effects * movable[:, None])

    def usually_unsaved(self, moments: Moments) -> Array:
        """Like `unsaved`, without a model."""
        return np.where(_can_move(self._deadline, moments), self.stored.usual, 1)

    def save_weights(self, path: Path) -> None:
        self.trees.save_model(str(path))

    @classmethod
    def restore(cls, stored: bytes, weights: Path) -> Self:
        return cls(Stored.model_validate_json(stored), CatBoost().load_model(blob=weights.read_bytes()))

    def _table(self, moments: Moments) -> Array:
        return np.column_stack(
            [encode(self._features, self.stored.codes, moments), _on_the_clock(self._deadline, moments)]
        )

    @cached_property
    def _leaf_tables(self) -> LeafTables:
        return LeafTables.of(self.trees)

    @cached_property
    def _features(self) -> list[Feature]:
        return self.stored.plan.features()

    @property
    def _deadline(self) -> Deadline:
        assert isinstance(self.stored.plan.kpi, Timed)
        return self.stored.plan.kpi.deadline


def _can_move(deadline: Deadline, moments: Moments) -> Array:
    return (deadline.terms(moments).date == NEVER) & (deadline.days_left(moments) >= 0)


def _on_the_clock(deadline: Deadline, moments: Moments) -> Array:
    """Return the days that each clock has left, and whether it is paused."""
    left = deadline.terms(moments).allowed / DAY - deadline.counted_days(moments.log, moments.case, moments.clock)
    return np.column_stack([left, deadline.paused(moments)]).astype(np.float32)
