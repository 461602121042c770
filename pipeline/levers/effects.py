"""What a lever does to one KPI, as far as the log shows it."""

from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.features.plan import Encoding, FeaturePlan
from pipeline.kpis import Kpi
from pipeline.kpis.base import at_start
from pipeline.levers.comparison import LEVEL, Comparison
from pipeline.levers.covariates import Covariates
from pipeline.levers.decisions import Decisions, best_outcome, first_rows, is_undecided, stops_before
from pipeline.levers.groups import MIN_CASES
from pipeline.levers.lever import Lever
from pipeline.levers.nuisance import Expected, Nuisance
from pipeline.levers.opening import Opening
from pipeline.levers.precedents import Precedents

MAX_CASES = 40_000
MAX_MOMENTS = 20_000
MIN_KNOWN = 0.75
"""The share of the cases that those with a known outcome must stand for."""

Obstacle = Literal["no-direction", "is-the-kpi", "too-late", "too-few", "unsettled", "no-overlap"]
"""Why a lever's effect on a KPI cannot be estimated."""


class EffectModel(BaseModel, frozen=True):
    covariates: Covariates
    nuisance: Nuisance
    opening: Opening
    precedents: Precedents
    working_time: dict[int, float]
    """For a step, the hour and the weekday at which it is usually taken, by column."""

    def read(self, moments: Moments) -> tuple[Array, Expected]:
        """Return the moments' covariates and prospects. Advice that is worked out at night is followed by day."""
        table = self.covariates.table(moments)
        table[:, list(self.working_time)] = list(self.working_time.values())
        return table, self.nuisance.predict(table, moments.clock)


class LeverEffect(BaseModel, frozen=True):
    lever: Lever
    costs: tuple[float, ...] = ()
    """Of each option, in the KPI's unit."""
    cases: tuple[int, ...] = ()
    plain: tuple[float | None, ...] = ()
    """How many finished cases got each option, and their average KPI, with nothing held equal."""
    obstacle: Obstacle | None = None
    refusal: str = ""
    """Why a lever that was kept from an earlier training does not fit this log."""
    comparisons: list[Comparison] = []
    model: EffectModel | None = None

    def is_proven(self, comparison: Comparison) -> bool:
        """Tell whether the two options differ beyond chance, allowing for how many pairs were compared."""
        return comparison.p_value < LEVEL / len(self.comparisons)


def estimate_effect(
    lever: Lever, costs: tuple[float, ...], plan: FeaturePlan, history: EventLog, now: int, seed: int = 0
) -> LeverEffect:
    """Learn from the log as it stands now. The plan names the KPI and the columns that passed the leak check."""
    kpi, log, options = plan.kpi, history.sample(MAX_CASES, seed), len(lever.options)
    cases, plain = _plain_averages(lever, kpi, log)
    effect = LeverEffect(lever=lever, costs=costs, cases=cases, plain=plain)
    if obstacle := misfit(lever, kpi, log):
        return effect.model_copy(update={"obstacle": obstacle})
    decisions = Decisions.of(lever, kpi, log, now, MAX_MOMENTS, seed)
    if obstacle := _shortfall(lever, decisions):
        return effect.model_copy(update={"obstacle": obstacle})

    covariates, table = Covariates.of(plan.model_copy(update={"encoding": Encoding()}), decisions.moments)
    nuisance, expected = Nuisance.cross_fit(table, decisions, options, seed)
    compare = partial(
        Comparison.fit, decisions, expected, table, covariates.keys, is_bounded=best_outcome(kpi) < np.inf
    )
    pairs = map(compare, combinations(range(options), 2))
    if not (comparisons := list(filter(None, pairs))):
        return effect.model_copy(update={"obstacle": "no-overlap"})
    groups = np.column_stack([comparison.predict(table, expected)[2] for comparison in comparisons])
    calendar = [at for at, column in enumerate(covariates.columns) if column.feature.kind in ("hour", "weekday")]
    model = EffectModel(
        covariates=covariates,
        nuisance=nuisance,
        opening=Opening.fit(lever, decisions, covariates, seed),
        precedents=Precedents.of(decisions, kpi, expected, groups),
        working_time={at: np.median(table[decisions.option == 1, at]) for at in calendar if lever.kind == "step"},
    )
    return effect.model_copy(update={"comparisons": comparisons, "model": model})


def misfit(lever: Lever, kpi: Kpi, log: EventLog) -> Obstacle | None:
    """Return what rules the lever out for this KPI, however many cases there are."""
    if kpi.classes:
        return "no-direction"
    if lever.column == getattr(kpi, "column", None) or set(lever.actions) & set(kpi.activities):
        return "is-the-kpi"
    rows = first_rows(lever, log)
    stops = stops_before(log, rows)
    before = Moments.after(log, stops[stops > log.bounds[log.case_of[rows]]] - 1)
    return None if len(before) and is_undecided(kpi, before).any() else "too-late"


def _shortfall(lever: Lever, decisions: Decisions) -> Obstacle | None:
    known = pd.Series(decisions.moments.case).groupby(np.where(decisions.weight > 0, decisions.option, -1)).nunique()
    known = known.reindex(range(len(lever.options)), fill_value=0)
    if (known >= MIN_CASES).sum() < 2:
        return "no-overlap" if known.max() >= 10 * MIN_CASES and lever.kind == "step" else "too-few"
    return "unsettled" if decisions.weight.mean() < MIN_KNOWN else None


def _plain_averages(lever: Lever, kpi: Kpi, log: EventLog) -> tuple[tuple[int, ...], tuple[float | None, ...]]:
    option = lever.first_options(log)
    results = pd.Series(kpi.truth(at_start(log))[log.finished]).groupby(option[log.finished])
    found = results.agg(["count", "mean"]).reindex(range(len(lever.options)))
    return tuple(found["count"].fillna(0).astype(int)), tuple(None if np.isnan(one) else one for one in found["mean"])
