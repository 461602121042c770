"""Outcomes to learn from, for open cases too.

Finished cases alone are a biased sample, since the slow ones are still open. So an open case is completed: it counts
with what it has used up to now, plus a draw of the rest (multiple imputation, with one draw for each of its moments).
"""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.arrays import DAY, NEVER, Array, even_shares
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.core.units import Unit
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import Quantity, YesNo
from pipeline.kpis.outcomes import Occurs
from pipeline.kpis.times import TimeLeft
from pipeline.models.calibration import Calibration
from pipeline.models.distribution import Distribution, expit
from pipeline.models.forecaster import Forecaster
from pipeline.models.lookup import LookUpTable
from pipeline.models.reopening import final_stops
from pipeline.models.trees.predictor import TreePredictor
from pipeline.models.trees.spread import Spread
from pipeline.targets.examples import Examples, examples_at, known_examples
from pipeline.targets.snapshot import Snapshot
from pipeline.targets.window import Window


@dataclass(frozen=True, eq=False)
class CensoredTargets:
    """Draws one KPI's examples from a log as it stands."""

    snapshot: Snapshot
    plan: FeaturePlan
    size: int
    """How many moments of finished cases the completion of costs and outcomes learns from."""

    @property
    def history(self) -> EventLog:
        return self.snapshot.log

    @property
    def now(self) -> int:
        return self.snapshot.now

    @property
    @once
    def window(self) -> Window:
        if isinstance(self.plan.kpi, TimeLeft):
            return Window.of(self.history.case_starts, self._ends, self.now)
        return Window(int(self.history.case_starts.min()), self.now, np.zeros(0))

    @property
    @once
    def table(self) -> LookUpTable:
        return LookUpTable.of(self.history, self.plan.kpi, self._ends, self.window)

    @once
    def examples(self, size: int, since: int, until: int, /) -> Examples:
        period = max(since, self.window.since), min(until, self.now)
        examples = examples_at(self.plan.kpi, self.snapshot.drawn(*period, size, self._stopping))
        # A time that ended at a stop is unknown too, if that case is taken to be reopened.
        unknown = (np.isnan(examples.targets) | bool(self._stopping)) & (self._ends[examples.moments.case] == NEVER)
        if unknown.any():
            examples.targets[unknown] = self._complete(examples.moments[unknown])
        return examples[~np.isnan(examples.targets)]

    def _complete(self, moments: Moments) -> Array:
        kpi, (cases, which) = self.plan.kpi, np.unique(moments.case, return_inverse=True)
        today, levels = self._today(cases), even_shares(len(moments))
        if isinstance(kpi, TimeLeft):
            return (self.now - moments.clock) / DAY + _draw(self.table.distribution(today)[which], levels)
        if (model := self._model_of_finished) is None:
            return np.full(len(moments), np.nan)
        if isinstance(kpi, Quantity):
            return _draw(model.distribution(today)[which], levels) - kpi.so_far(moments)
        scores = model.scores(today)
        if isinstance(kpi, YesNo):
            return expit(scores[which, 0])
        chances = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        return (np.cumsum(chances, axis=1)[which, :-1] < levels[:, None]).sum(axis=1)

    @property
    def _stopping(self) -> TimeLeft | None:
        """The KPI, if its clock may stop before its case ends."""
        kpi = self.plan.kpi
        return kpi if isinstance(kpi, TimeLeft) and kpi.deadline.clock.stops_at else None

    def _today(self, cases: Array) -> Moments:
        return Moments.at(self.history, cases, np.full(len(cases), self.now))

    @property
    @once
    def _ends(self) -> Array:
        """When each case reached what the KPI waits for. One that does without a milestone gets an empty span."""
        log, kpi = self.history, self.plan.kpi
        if self._stopping:
            return final_stops(self._stopping, log, self.now)
        if not isinstance(kpi, TimeLeft) or not kpi.milestones:
            return log.case_ends
        reached = kpi.reached(Moments.before_all(log))
        skips, waiting = log.finished & (reached == NEVER), np.flatnonzero(~log.finished & (reached == NEVER))
        if skips.any() and len(waiting):
            # Some open cases will never get there either, and would otherwise count as very slow ones.
            occurs = Occurs(spec="", title="", unit=Unit.PROBABILITY, values=kpi.milestones)
            if model := replace(self, plan=self.plan.model_copy(update={"kpi": occurs}))._model_of_finished:
                skips[waiting] = even_shares(len(waiting)) > model.forecast(self._today(waiting)).values
        return np.where(skips, log.case_starts, reached)

    @property
    @once
    def _model_of_finished(self) -> Forecaster | None:
        """A quick model of the finished cases, in which the slow ones also stand for those that are still open."""
        moments, weights = self.snapshot.of_finished(self.size)
        if not len(examples := known_examples(self.plan.kpi, moments)):
            return None
        examples = replace(examples, weights=weights[examples.moments.case])
        # All open cases share the clock, so chance patterns in its hour or weekday would shift them all alike.
        plan = self.plan.model_copy(update={"reads_calendar": False})
        trees, spread = TreePredictor.fit(examples, plan, "quick", self.snapshot.seed), None
        if isinstance(self.plan.kpi, Quantity):
            spread = Spread.fit(examples, trees.predict(examples.moments)[:, 0], plan, self.snapshot.seed)
        return Forecaster("catboost", trees, Calibration(), spread)


def _draw(distribution: Distribution, levels: Array) -> Array:
    """Tails beyond the outer knots are not drawn from, since nothing has been seen there."""
    return distribution.quantile(levels.clip(distribution.levels[0], distribution.levels[-1]))
