"""For which running cases a lever's choice is open."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import DAY, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.levers.covariates import Covariates
from pipeline.levers.decisions import Decisions, first_rows, step_of, stops_before
from pipeline.levers.lever import Lever
from pipeline.models.trees.portable import Trees

MIN_TAKEN = 10
"""A choice is open after a step if this many past cases made it there."""
USUAL_WAIT = 0.9
MIN_WAIT_DAYS = 3
"""A list is looked at on working days, so a case stays on it over a weekend."""
MIN_CHANCE_NEXT = 0.25
MAX_PREFIXES = 10_000


class Opening(BaseModel, frozen=True):
    steps: dict[str, float]
    """The steps after which the choice is made, the most common first, each with the longest wait in days at which a
    step is still advised: beyond it, the case is unlike the past ones."""
    covariates: Covariates | None = None
    is_next: Trees | None = None
    """For a choice of steps or values, the chance that a case at one of the steps goes on to it."""

    @classmethod
    def fit(cls, lever: Lever, decisions: Decisions, covariates: Covariates, seed: int) -> Self:
        moments, log = decisions.moments, decisions.moments.log
        taken = moments[decisions.option == 1] if lever.kind == "step" else moments
        waits = pd.Series(taken.waiting_days).groupby(step_of(taken)).agg(["size", "max"])
        waits = waits[waits["size"] >= MIN_TAKEN].sort_values("size", ascending=False, kind="stable")
        steps = {step: max(days, _usual_wait(log, step), MIN_WAIT_DAYS) for step, days in waits["max"].items()}
        rows = np.flatnonzero(log.events["activity"].isin(steps) & (log.has_successor | log.finished[log.case_of]))
        rows = rows[:: len(rows) // MAX_PREFIXES + 1]
        leads_there = np.isin(rows + 1, stops_before(log, lever.rows(log)))
        if lever.kind == "step" or leads_there.all():
            return cls(steps=steps)
        covariates, table = Covariates.of(covariates.plan, Moments.after(log, rows))
        is_next = Trees.fit(table, leads_there, np.ones(len(rows)), seed, is_chance=True)
        return cls(steps=steps, covariates=covariates, is_next=is_next)

    def verdicts(self, lever: Lever, moments: Moments) -> Array:
        """Return why the choice is not open at each moment, or empty text if it is."""
        log, longest = moments.log, step_of(moments).map(self.steps).to_numpy(float)
        firsts = first_rows(lever, log)
        started = np.full(len(log.cases), np.inf)
        started[log.case_of[firsts]] = log.starts[firsts]
        is_made, is_there = started[moments.case] <= moments.clock, ~np.isnan(longest)
        if lever.kind == "step":
            return np.select([is_made, ~is_there, moments.waiting_days > longest], ["made", "not-due", "stale"], "")
        is_there &= ~moments.busy
        if self.covariates and self.is_next and is_there.any():
            table = self.covariates.table(as_decided(lever, moments[is_there]))
            is_there[is_there] = self.is_next.predict(table) >= MIN_CHANCE_NEXT
        return np.where(is_there, "", np.where(is_made, "made", "not-due"))


def as_decided(lever: Lever, moments: Moments) -> Moments:
    """Return open moments as the past ones were seen."""
    return moments if lever.kind == "step" else Moments.after(moments.log, moments.stop - 1)


def _usual_wait(log: EventLog, step: str) -> float:
    rows = log.rows_of(step)
    rows = rows[log.has_successor[rows]]
    return float(np.quantile(log.starts[rows + 1] - log.ends[rows], USUAL_WAIT)) / DAY
