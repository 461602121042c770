"""Everything that is known about one case."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pipeline.analysis.cases import Cases
from pipeline.analysis.held import held
from pipeline.core.moments import Moments
from pipeline.core.names import Names
from pipeline.explain.influencers import Explainer
from pipeline.explain.timeline import trace
from pipeline.features.keys import relabelled
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.timelines import timeline_table
from pipeline.results.view import View, ViewName, no_forecast

DONE, IN_PROGRESS, LATER = "done", "in progress", "later"


@dataclass(frozen=True, eq=False)
class CaseDetail:
    case: pd.Series
    """Its row of the view's cases."""
    moment: Moments
    influencers: pd.DataFrame
    """Those of `players`, each with its effect, strongest first. With the case's base they add up to its prediction."""
    history: pd.DataFrame
    """As `timeline.trace` gives it."""
    latest: float
    """The forecast at `moment`: the case's own, unless that is an average over stages."""
    events: pd.DataFrame
    """activity, start, end, and state: done, in progress, or later than the forecast."""
    attributes: pd.DataFrame
    """The user's columns, row by row with `events`."""

    @property
    def label(self) -> str:
        """With several classes, the one that the forecast is about; otherwise empty."""
        return "" if pd.isna(self.case["label"]) else self.case["label"]

    @classmethod
    def of(cls, forecast_set: ForecastSet, view_name: ViewName, case_id: str, label: str = "") -> Self:
        """Read a case. With several classes, `label` asks for the forecast of one that was not predicted."""
        view, row = forecast_set.view(view_name), Cases(forecast_set, view_name).row_of(case_id)
        if row < 0:
            raise no_forecast(case_id)
        found = held(view.cases).take([row]).to_pandas()
        case, moment = found.iloc[0], view.moments_of(found, view.log([case_id]))
        influencers = _influencers(view, row)
        history = view.history.read(case_id=[case_id])
        detail = cls(case, moment, influencers, history, case["prediction"], *_events(moment, view_name, case["clock"]))
        if view_name == "running":  # The stored model has learnt from the completed ones.
            return (
                detail._about(forecast_set.model.explainer, label)
                if label and forecast_set.info.kpi.classes
                else detail
            )
        last = forecast_set.view("completed-end").cases.read(["label", "prediction"], case_id=[case_id]).iloc[0]
        if view_name == "completed":
            return replace(detail, latest=last["prediction"])
        # The stored history is about the class that was predicted last, which an earlier stage may not share.
        return replace(detail, history=history.iloc[:0]) if detail.label and last["label"] != detail.label else detail

    def named(self, names: Names) -> Self:
        """Return it with business names for its activities and influencers. Its moment and label keep the log's."""
        case = self.case.copy()
        case["last_activity"] = names.activity(case["last_activity"])
        events = self.events.assign(activity=names.route(self.events["activity"]))
        return replace(self, case=case, events=events, influencers=relabelled(self.influencers, names))

    def timeline(self, forecasts: ForecastSet, *, singly: bool = False) -> pd.DataFrame | None:
        """Return the pieces of the case as it unfolded, unless its earlier forecasts are about another class."""
        if self.history.empty and self.label:
            return None
        now = pd.DataFrame({"prediction": [self.latest], "label": self.label})
        return timeline_table(
            forecasts.model.timeline, forecasts.info.kpi, self.moment, now, self.history, singly=singly
        )

    def _about(self, explainer: Explainer, label: str) -> Self:
        wanted = np.array([explainer.forecaster.kpi.class_of(label)])
        explanation = explainer.explain(self.moment, wanted)
        case = self.case.copy()
        case["label"], case["base"] = label, explanation.base[0]
        case["prediction"] = explanation.base[0] + explanation.totals[0]
        history = trace(explainer.forecaster, self.moment, wanted)
        influencers = explanation.table().sort_values("effect", key=abs, ascending=False, kind="stable")
        return replace(self, case=case, influencers=influencers, history=history, latest=case["prediction"])


def _influencers(view: View, row: int) -> pd.DataFrame:
    effects = view.effects.dataset.to_table(["player", "effect", "share"], pc.field("row") == row)
    effect = pc.multiply(effects["effect"], effects["share"])
    players = held(view.players).arrow(["key", "influencer", "attribute", "definition", "derived", "group"])
    table = players.take(effects["player"]).append_column("effect", effect).append_column("size", pc.abs(effect))
    return table.sort_by([("size", "descending"), ("influencer", "ascending")]).drop_columns("size").to_pandas()


def _events(moment: Moments, view: ViewName, clock: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame]:
    log = moment.log
    if view != "running":
        seen = len(log.events) if view == "completed" else moment.completed[0]
        return log.events.assign(state=np.where(log.events.index < seen, DONE, LATER)), log.attributes
    known, later = log.as_of(clock), log.events["start"] > clock
    events = known.events.assign(state=np.where(known.events["end"].isna(), IN_PROGRESS, DONE))
    if not later.any():
        return events, known.attributes
    return (
        pd.concat([events, log.events[later].assign(state=LATER)], ignore_index=True),
        pd.concat([known.attributes, log.attributes[later]], ignore_index=True),
    )
