"""A case as it unfolded: asymmetric Shapley values, with time as the order (Frye, Rowat and Feige, 2020).

A piece's effect is the change, over that piece, in the forecast of the whole case: for a time, its age plus the time
left. The effects are exact, need one forecast for each event, and suit any model.
"""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import DAY, Array, ranges, to_micros, to_times
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.explain.explanation import Explanation
from pipeline.explain.segmentation import Segmenter, Segments
from pipeline.kpis import Kpi
from pipeline.kpis.base import at_start
from pipeline.models.forecaster import Forecaster

START, SEGMENT, WAITING = "start", "segment", "waiting"
COUNTED_CASES, TYPICAL_CASES = 20_000, 2000
USUAL_SHARE = 0.5
"""An activity is a usual one if at least this share of the finished cases have it."""


class TimelineExplainer(BaseModel, frozen=True):
    segmenter: Segmenter
    typical: tuple[float, ...]
    """The mean forecast at a case's start, for each class."""
    usual_activities: tuple[str, ...]

    @classmethod
    def fit(cls, forecaster: Forecaster, history: EventLog, penalty: float) -> Self:
        starts, segmenter, usual = _common_ground(history, penalty)
        classes = range(len(forecaster.kpi.classes) or 1)
        typical = tuple(forecaster.forecast(starts, np.full(len(starts), one)).values.mean() for one in classes)
        return cls(segmenter=segmenter, typical=typical, usual_activities=usual)

    def explain(
        self, kpi: Kpi, moments: Moments, history: pd.DataFrame, now: Array, classes: Array, segments: Segments
    ) -> Explanation:
        """Share the whole case's forecast among its start, its segments and its present wait.

        `history` is what `trace` gives for the moments' cases, and `now` their forecasts. The players are piece,
        first_event and last_event.
        """
        now, base = now + kpi.used_up(moments.elapsed_days), np.array(self.typical)[classes]
        offsets = np.cumsum(moments.length + 1) - moments.length - 1
        line = _whole_forecasts(kpi, moments, history, offsets, now)
        at, everyone = offsets[segments.moment], np.arange(len(moments))
        within = segments.table().assign(effect=line[at + segments.stop] - line[at + segments.first])
        waiting = pd.DataFrame({"moment": everyone, "piece": WAITING, "effect": now - line[offsets + moments.length]})
        pieces = [
            pd.DataFrame({"moment": everyone, "piece": START, "effect": line[offsets] - base}),
            within.assign(moment=segments.moment, piece=SEGMENT),
            waiting[moments.waiting_days > 0],
        ]
        table = pd.concat(pieces).sort_values("moment", kind="stable", ignore_index=True)
        players = table[["piece", "first_event", "last_event"]].astype({"first_event": "Int32", "last_event": "Int32"})
        return Explanation(base, table[["moment", "effect"]].assign(player=table.index), players)


@once
def _common_ground(history: EventLog, penalty: float) -> tuple[Moments, Segmenter, tuple[str, ...]]:
    """Return what no model changes: some cases at their starts, the segmenter, and the usual activities."""
    log = history.sample(COUNTED_CASES)
    finished = log.events[log.finished[log.case_of]]
    shares = finished.groupby("activity", observed=True)["case"].nunique() / log.finished.sum()
    starts = at_start(log.sample(TYPICAL_CASES).twin())
    return starts, Segmenter.learn(log, penalty), tuple(shares.index[shares >= USUAL_SHARE])


def trace(forecaster: Forecaster, moments: Moments, classes: Array) -> pd.DataFrame:
    """Return case_id, position, time, prediction, low and high: each case's forecast at its start (position 0), after
    each completed event, and when the activity in progress began."""
    moment, position, then = _earlier_moments(moments)
    applies = forecaster.kpi.applies(then)
    forecasts = forecaster.forecast(then[applies], classes[moment[applies]])
    ids = then.log.cases["id"].array.take(then.case[applies])
    places = {"case_id": ids, "position": position[applies], "time": to_times(then.clock[applies])}
    return pd.DataFrame(places | {"prediction": forecasts.values, "low": forecasts.low, "high": forecasts.high})


@once
def _earlier_moments(moments: Moments) -> tuple[Array, Array, Moments]:
    """Return those of `trace`, each with the moment that it led to and its position."""
    log, moment = moments.log, np.repeat(np.arange(len(moments)), moments.length + 1)
    position, each = ranges(np.zeros(len(moments), dtype=int), moments.length + 1), moments[moment]
    ends = log.ends[(each.first + position - 1).clip(0)]
    clock = np.where(
        position == 0, log.case_starts[each.case], np.where(position > each.completed, each.last_seen, ends)
    )
    # Events at one instant share a clock, and an activity that starts right then is already known.
    return moment, position, Moments.at(log, each.case, clock)


def _whole_forecasts(kpi: Kpi, moments: Moments, history: pd.DataFrame, offsets: Array, now: Array) -> Array:
    """Return each moment's line, from position 0 to its length. A position without a forecast changes nothing."""
    # A case's rows are adjacent, so only its first needs looking up.
    ids, position = history["case_id"].array, history["position"].to_numpy()
    heads = np.flatnonzero(np.append(True, ids[1:] != ids[:-1])[: len(ids)])
    moment = pd.Index(moments.log.cases["id"].take(moments.case)).get_indexer(ids.take(heads))
    moment = np.repeat(moment, np.diff(heads, append=len(ids)))
    seen = (moment >= 0) & (position <= moments.length[moment])
    moment, predictions = moment[seen], history["prediction"].to_numpy()[seen]
    ages = (to_micros(history["time"])[seen] - moments.log.case_starts[moments.case[moment]]) / DAY
    line = np.full((moments.length + 1).sum(), np.nan)
    line[offsets[moment] + position[seen]] = predictions + kpi.used_up(ages)
    fresh = moments.waiting_days == 0
    line[(offsets + moments.length)[fresh]] = now[fresh]
    if not np.isnan(line).any():
        return line
    owner = np.repeat(np.arange(len(moments)), moments.length + 1)
    filled = pd.Series(line).groupby(owner).ffill().groupby(owner).bfill()
    return filled.fillna(pd.Series(now[owner])).to_numpy()
