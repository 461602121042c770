"""What a forecast set holds for the outlook: the last weeks, and each running case's chances of finishing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.kpis.times import Timed
from pipeline.models.distribution import HIGH, LOW, MEDIAN
from pipeline.models.forecaster import Forecaster, Forecasts
from pipeline.models.predictor import one_vs_rest_logit
from pipeline.outlook.clearing import Clearing
from pipeline.outlook.recent import Recent, breaches
from pipeline.results.table import Table
from pipeline.results.view import View

DAYS_LEFT = {"days_low": LOW, "days_median": MEDIAN, "days_high": HIGH}
STATE = ["last_activity", "in_progress", "waiting_days", "elapsed_days"]


class FlowInfo(BaseModel, frozen=True):
    """See `Clearing` and `Recent`."""

    since: int
    last_stop: int | None
    pace_sd: tuple[float, ...]
    sampled_up_to: int


@dataclass(frozen=True, eq=False)
class Flow:
    info: FlowInfo
    finished: Table
    stays: Table
    """As `Recent` has them."""
    running: Table
    """For each `row` of the running view: its `cell`, and when it had its `breach`."""
    chances: Table
    """A row for each cell, and a column for each day."""

    @classmethod
    def of(cls, recent: Recent, view: View) -> Self:
        is_timed = isinstance(recent.kpi, Timed)
        cases = view.cases.read(["row", "case_id", *STATE, *(DAYS_LEFT if is_timed else ())])
        # Format 1's models of lateness know no time left.
        days_left = cases[list(DAYS_LEFT)].to_numpy() if is_timed and cases["days_low"].notna().all() else None
        clearing, log = Clearing.of(recent, cases, days_left), view.log(None)
        missed = pd.Series(breaches(log, recent.kpi, recent.now), log.cases["id"]).reindex(cases["case_id"])
        info = FlowInfo(
            since=clearing.since,
            last_stop=clearing.last_stop,
            pace_sd=tuple(clearing.pace_sd),
            sampled_up_to=recent.sampled_up_to,
        )
        running = cases[["row"]].assign(cell=clearing.cell.astype(np.int32), breach=missed.to_numpy())
        chances = pd.DataFrame(clearing.chances.astype(np.float32)).rename(columns=lambda day: f"day{day + 1}")
        return cls(info, Table(recent.finished), Table(recent.stays), Table.of(running), Table.of(chances))


def summed_columns(forecaster: Forecaster, moments: Moments, forecasts: Forecasts) -> dict[str, Array]:
    """Return the columns of a view that the outlook adds up: a time's quantiles, a mean, or each class's chance."""
    kpi, distribution = forecaster.kpi, forecasts.distribution
    if isinstance(kpi, Timed):
        unknown = np.full(len(moments), np.nan)
        return {name: unknown if distribution is None else distribution.quantile(at) for name, at in DAYS_LEFT.items()}
    if kpi.classes:
        scores = forecaster.scores(moments)
        odds = [one_vs_rest_logit(scores, np.full(len(moments), one)) for one in range(len(kpi.classes))]
        chances = forecaster.link(np.array(odds))
        return {f"mean{number}": row for number, row in enumerate(chances / chances.sum(axis=0))}
    return {"mean0": forecasts.values if distribution is None else distribution.mean}
