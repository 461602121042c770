"""Outcomes to learn from, for open cases too.

Finished cases alone are a biased sample, since the slow ones are still open. So an open case counts with what it has
used up to now, plus a forecast of the rest made from all that is known about it now.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.units import Unit
from pipeline.features.catalogue import HOUR, WEEKDAY
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import YesNo
from pipeline.kpis.outcomes import Occurs
from pipeline.kpis.times import Late, Timed, TimeLeft
from pipeline.models.hazard import Survival, learn_survival, typical_age_days, watched_since
from pipeline.models.trees.predictor import TreePredictor
from pipeline.targets.examples import Examples, draw_moments, examples_at, known_examples

MEMORY = 10
"""A moment counts half once it lies this many typical ages back."""


@dataclass(frozen=True, eq=False)
class CensoredTargets:
    """Draws examples from a log as it stands at `now`."""

    history: EventLog
    now: int
    plan: FeaturePlan
    size: int
    """How many moments the forecasts for the open cases learn from."""
    seed: int

    def examples(self, size: int, since: int = -NEVER) -> Examples:
        kpi, rng = self.plan.kpi, np.random.default_rng([self.seed, size])
        if isinstance(kpi, Timed):
            since = max(since, watched_since(self.history.case_starts, self._ends))
        examples = examples_at(kpi, draw_moments(self.history, since, self.now, size, rng))
        unknown = np.isnan(examples.targets) & (self._ends[examples.moments.case] == NEVER)
        if unknown.any():
            examples.targets[unknown] = self._guess(examples.moments[unknown], rng)
        if isinstance(kpi, TimeLeft) and len(self._open):
            memory_days = MEMORY * typical_age_days(self._open)
            examples.weights[:] = 1 / (1 + (self.now - examples.moments.clock) / DAY / memory_days)
        return examples[~np.isnan(examples.targets)]

    def _guess(self, moments: Moments, rng: np.random.Generator) -> Array:
        kpi, which = self.plan.kpi, np.searchsorted(self._open.case, moments.case)
        since_then = (self.now - moments.clock) / DAY
        if isinstance(kpi, Late):
            return self._survival.chance_of_lasting(which, kpi.deadline.days_left(moments) - since_then)
        if isinstance(kpi, TimeLeft):
            return since_then + self._survival.draw_days(which, rng)
        if isinstance(kpi, YesNo):
            return self._chances[which]
        scores = self._scores[which]
        if kpi.classes:
            return np.where(np.isnan(scores[:, 0]), np.nan, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1))
        rest = np.maximum(scores[:, 0], 0) if kpi.only_grows else scores[:, 0]
        return kpi.so_far(self._open)[which] - kpi.so_far(moments) + rest

    @cached_property
    def _open(self) -> Moments:
        case = np.flatnonzero(~self.history.finished)
        return Moments.at(self.history, case, np.full(len(case), self.now))

    @cached_property
    def _ends(self) -> Array:
        """When each case reached what the KPI waits for. One that does without a milestone gets an empty span."""
        log, kpi = self.history, self.plan.kpi
        if not isinstance(kpi, TimeLeft) or not kpi.milestones:
            return log.case_ends
        reached = kpi.reached(Moments.before_all(log))
        skips = log.finished & (reached == NEVER)
        if skips.any() and len(self._open):
            # Some open cases will never get there either, and would otherwise count as very slow ones.
            occurs = Occurs(spec="", title="", unit=Unit.PROBABILITY, values=kpi.milestones)
            chances = replace(self, plan=self.plan.model_copy(update={"kpi": occurs}))._chances
            drawn = np.random.default_rng(self.seed).random(len(chances))
            skips[self._open.case] = (reached[self._open.case] == NEVER) & (drawn > chances)
        return np.where(skips, log.case_starts, reached)

    @cached_property
    def _survival(self) -> Survival:
        # All open cases share the clock, so chance patterns in its hour or weekday would shift them all alike.
        features = [feature for feature in self.plan.features() if feature not in (HOUR, WEEKDAY)]
        return learn_survival(self.history, self._ends, self.now, features, self._open, self.size, self.seed)

    @property
    def _chances(self) -> Array:
        return 1 / (1 + np.exp(-self._scores[:, 0]))

    @cached_property
    def _scores(self) -> Array:
        finished = self.history.where(self.history.finished)
        moments = draw_moments(finished, -NEVER, self.now, self.size, np.random.default_rng(self.seed))
        if not len(examples := known_examples(self.plan.kpi, moments)):
            return np.full((len(self._open), 1), np.nan)
        return TreePredictor.fit(examples, self.plan, "quick", self.seed).predict(self._open)
