"""From a log to a forecaster: backtests at some past clocks, then one model that learns from everything."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.core.arrays import DAY, NEVER, to_instant, to_times
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.once import once
from pipeline.core.progress import Progress, shares, silent, within
from pipeline.core.threads import share_out
from pipeline.features.leaks import screen_columns
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import AnyKpi, Quantity
from pipeline.kpis.times import Late, as_measured
from pipeline.models.backtest import Backtest
from pipeline.models.calibration import Calibration, best_threshold
from pipeline.models.forecaster import Forecaster, LateForecaster
from pipeline.models.kinds import MODELS
from pipeline.models.lookup import LookUpTable
from pipeline.models.predictor import Effort, ModelName, one_vs_rest_logit
from pipeline.models.shrinkage import model_weight, shrink
from pipeline.targets.examples import Examples
from pipeline.targets.snapshot import Snapshot

if TYPE_CHECKING:  # It imports CatBoost, which the pages must not wait for.
    from pipeline.models.censoring import CensoredTargets

EXAMPLES = {"quick": 8_000, "standard": 16_000, "thorough": 60_000}
MIN_SPREAD_EXAMPLES = 2_000
PAST_CLOCKS = {"quick": (0.5, 0.75), "standard": (0.35, 0.55, 0.75), "thorough": (0.45, 0.6, 0.75)}
"""Backtests stand where these shares of the finished cases had ended."""
MINUTE = DAY // 1440
SEGMENT_PENALTY = 1.0
"""What AIC gives: two for each cut, against twice the cost."""
MAX_CASES = 40_000
MAX_EVENTS = 2_000_000
"""A larger log is learned from a random sample of its cases, which holds more than the examples can use."""
MIN_SAMPLED_FINISHED = 2_000
"""Where few cases have finished, the sample grows until it holds this many of them, or the whole log."""


class LearningOptions(BaseModel, frozen=True):
    effort: Effort = "standard"
    seed: int = Field(default=0, ge=0, lt=2**31)
    keep: tuple[str, ...] = ()
    """Columns to use although the leak check objects."""
    segment_penalty: float = Field(default=SEGMENT_PENALTY, ge=0, allow_inf_nan=False)
    """What a cut between two segments costs."""


def plan_features(history: EventLog, kpi: AnyKpi, options: LearningOptions) -> tuple[FeaturePlan, dict[str, str]]:
    """Return the features that this history alone leads to, and why each other column is left out."""
    usable, left_out = screen_columns(history, kpi, options.keep)
    return FeaturePlan.of(history, kpi, usable), left_out


@dataclass(frozen=True, eq=False)
class Fitted:
    forecaster: Forecaster
    """Has learned from the whole history."""
    examples: Examples
    table: LookUpTable
    model_weight: float
    """How much say the model has against the look-up table."""
    backtests: list[Backtest]
    """The earliest first."""

    @property
    def earlier(self) -> Forecaster:
        """The last backtest's model, calibrated like the one in use."""
        return replace(self.backtests[-1].forecaster, calibration=self.forecaster.calibration)


@dataclass(frozen=True, eq=False)
class Learner:
    """Fits models to one history. They share the examples, and KPIs share the moments and their features."""

    history: EventLog
    clock: pd.Timestamp
    effort: Effort
    seed: int

    def fit(self, plan: FeaturePlan, model: ModelName, progress: Progress = silent) -> Fitted:
        if isinstance(late := plan.kpi, Late):
            return of_lateness(self.fit(plan.model_copy(update={"kpi": late.time_left}), model, progress), late)
        backtests = self.backtests(plan, model, progress=within(progress, 0, 0.6))
        present, weight = self._present(plan), model_weight(backtests)
        examples = present.examples(EXAMPLES[self.effort], -NEVER, present.now)
        forecaster = self._learn(present, examples, weight, model, backtests[-1:], within(progress, 0.6, 1))
        forecaster = replace(forecaster, calibration=self.earlier(plan, model).calibration)
        return Fitted(forecaster, examples, present.table, weight, backtests)

    @once
    def earlier(self, plan: FeaturePlan, model: ModelName, /) -> Forecaster:
        """Return what will be `Fitted.earlier`, without waiting for the last model."""
        backtests = self.backtests(plan, model, progress=silent)
        return replace(backtests[-1].forecaster, calibration=_calibration(backtests))

    @once
    def backtests(self, plan: FeaturePlan, model: ModelName, /, *, progress: Progress) -> list[Backtest]:
        progress("Choosing examples", 0)
        present = self._present(plan)
        backtests: list[Backtest] = []
        clocks = _past_clocks(as_measured(plan.kpi, present.history), present.window.since, PAST_CLOCKS[self.effort])
        periods = list(pairwise([*clocks, present.now]))
        if MODELS[model].predictor.takes_over(self.effort):
            for period, share in shares(periods, progress):
                backtests += self._backtest(present, *period, model, backtests[-1:], share)
        else:
            found = share_out(
                lambda period, share: self._backtest(present, *period, model, [], share), periods[::-1], progress
            )
            backtests = list(chain(*found[::-1]))
        if not backtests:
            raise _too_few(plan.kpi)
        return backtests

    def _present(self, plan: FeaturePlan) -> "CensoredTargets":
        return self._targets(self._snapshot(), plan, EXAMPLES[self.effort] // 2)

    def _backtest(
        self,
        present: "CensoredTargets",
        since: int,
        until: int,
        model: ModelName,
        before: list[Backtest],
        progress: Progress,
    ) -> list[Backtest]:
        """Return the backtest of one period, unless there was nothing to learn from or to check on."""
        size, snapshot = EXAMPLES[self.effort], present.snapshot
        later = present.examples(size // 8, since, until)
        if not len(later) or not len(snapshot.earlier(since).log.cases):
            return []
        past = self._targets(snapshot.earlier(since), present.plan, size // 8)
        # The last backtest's model also explains the held-out cases.
        if not len(examples := past.examples(size // (2 if until == present.now else 4), -NEVER, since)):
            return []
        forecaster, clock = self._learn(past, examples, 1, model, before, progress), to_times(np.array([since]))[0]
        return [Backtest(clock, past.history, forecaster, past.table, later, present.now, snapshot.running_at(since))]

    def _learn(
        self,
        targets: "CensoredTargets",
        examples: Examples,
        weight: float,
        model: ModelName,
        before: list[Backtest],
        progress: Progress,
    ) -> Forecaster:
        from pipeline.models.trees.pauses import Pauses
        from pipeline.models.trees.spread import Spread

        plan, previous = targets.plan, before[0].forecaster.predictor if before else None
        shrunk = shrink(examples, targets.table, weight)
        predictor = MODELS[model].predictor.fit(shrunk, plan, self.effort, self.seed, progress, previous)
        forecaster = Forecaster(model, predictor, Calibration())
        if not isinstance(plan.kpi, Quantity):
            return forecaster
        some = examples.thinned(max(len(examples) // 2, MIN_SPREAD_EXAMPLES))
        spread = Spread.fit(some, forecaster.scores(some.moments)[:, 0], plan, self.seed)
        return replace(forecaster, spread=spread, pauses=Pauses.fit(examples.moments, targets.now, plan, self.seed))

    @once
    def _snapshot(self) -> Snapshot:
        return Snapshot(_sample(self.history, self.seed), to_instant(self.clock), self.seed)

    @once
    def _targets(self, snapshot: Snapshot, plan: FeaturePlan, size: int, /) -> "CensoredTargets":
        from pipeline.models.censoring import CensoredTargets

        return CensoredTargets(snapshot, plan, size)


def fit(
    history: EventLog,
    clock: pd.Timestamp,
    plan: FeaturePlan,
    model: ModelName,
    effort: Effort,
    seed: int,
    progress: Progress = silent,
) -> Fitted:
    """Fit a single model."""
    return Learner(history, clock, effort, seed).fit(plan, model, progress)


def _too_few(kpi: AnyKpi) -> InputError:
    return InputError(
        f"Too few cases were open for any length of time to learn {kpi.spec} and to check it on later ones.",
        "Use a log with more finished cases of several events, or a later {as_of}.",
    )


def _sample(history: EventLog, seed: int) -> EventLog:
    cases = len(history.cases)
    enough_finished = MIN_SAMPLED_FINISHED * cases // max(history.finished.sum(), 1)
    return history.sample(max(min(MAX_CASES, MAX_EVENTS * cases // len(history.events)), enough_finished), seed)


def _past_clocks(history: EventLog, since: int, ended_shares: tuple[float, ...]) -> list[int]:
    ends = history.case_ends[history.finished & (history.case_ends > np.maximum(history.case_starts, since))]
    if not len(ends):
        return []
    # Endings may come in one batch, and the last batch must fall after every clock.
    earlier = ends[ends < ends.max()]
    latest = earlier.max() if len(earlier) else ends.max() - MINUTE
    return np.unique(np.minimum(np.quantile(ends, ended_shares, method="lower"), latest)).tolist()


def _calibration(backtests: list[Backtest]) -> Calibration:
    """Fit the chances to what followed the backtests."""
    if isinstance(kpi := backtests[0].forecaster.kpi, Quantity):
        return Calibration()
    later = reduce(Examples.join, (one.later for one in backtests))
    scores = np.concatenate([one.forecaster.scores(one.later.moments) for one in backtests])
    classes = scores.argmax(axis=1)
    happened = np.equal(later.targets, classes).astype(float) if kpi.classes else later.targets
    return Calibration.for_chances(one_vs_rest_logit(scores, classes), happened, later.weights, later.moments.case)


def of_lateness(timed: Fitted, late: Late) -> Fitted:
    """Turn a model of the time left into one of whether that is too long."""
    backtests = [turned for one in timed.backtests if len((turned := one.of_lateness(late)).later)]
    examples = timed.examples.of_lateness(late, timed.forecaster.unsaved)
    if not backtests or not len(examples):
        raise _too_few(late)
    chances, outcomes = np.concatenate([(one.forecasts.values, one.outcomes) for one in backtests], axis=1)
    threshold = best_threshold(chances, outcomes, np.ones(len(chances)))
    calibration = Calibration(threshold=threshold, usual_chance=examples.targets.mean())
    forecaster = LateForecaster.of(replace(timed.forecaster, calibration=calibration), late)
    return replace(timed, forecaster=forecaster, examples=examples, backtests=backtests)
