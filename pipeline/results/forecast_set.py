"""One model applied to the cases that run at one clock."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Literal

import pandas as pd

from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.core.progress import Progress, silent, within
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.timeline import SEGMENT
from pipeline.outlook.recent import Recent
from pipeline.quality.drift import Errors
from pipeline.quality.expected_error import implied_error
from pipeline.quality.report import Quality
from pipeline.results.advice import advice_table
from pipeline.results.flow import Flow
from pipeline.results.segments import read_segments, with_segments
from pipeline.results.stretches import stretch_table
from pipeline.results.table import Table
from pipeline.results.timelines import timeline_table
from pipeline.results.trained_model import ModelInfo, TrainedModel
from pipeline.results.view import View, ViewName
from pipeline.results.view_tables import running_view

Effects = Literal["unfolded", "ordinary"]
"""A segment's effect is the change in the forecast as the case unfolded, or its SHAP value against ordinary events."""


class ForecastInfo(ModelInfo, frozen=True):
    clock: datetime
    running_cases: int
    replay: bool
    """Whether the log goes on past the clock, so that `actual` can be shown."""
    implied_error: float | None = None
    """By the forecasts of the running cases, if there are any."""
    latest_errors: Errors = Errors()
    """On the cases that have finished since training."""
    drift: tuple[str, ...] = ()
    """Sentences on how the running cases differ from those at training; any of them is a reason to retrain."""


@dataclass(frozen=True, eq=False, repr=False)
class ForecastSet:
    info: ForecastInfo
    model: TrainedModel
    running: View
    advice: Table
    """With the columns of `advice.ADVICE`."""
    flow: Flow | None = field(default=None, kw_only=True)
    """Format 1 lacks it."""

    def with_flow(self, recent: Recent) -> "ForecastSet":
        return replace(self, flow=Flow.of(recent, self.running))

    @property
    def quality(self) -> Quality:
        """The model's, with the errors to expect on these running cases."""
        return self.model.quality.given(self.info.implied_error)

    def view(self, name: ViewName = "running") -> View:
        return self.running if name == "running" else self.model.held_out[name]

    def segment_explainer(self, view: View) -> SegmentExplainer:
        return self.model.segment_explainers[view.is_held_out]

    def segments(self, case_ids: list[str] | None = None, name: ViewName = "running") -> pd.DataFrame:
        """Return what `predict --segments` writes, for some cases or all."""
        view = self.view(name)
        return read_segments(view, lambda: self.segment_explainer(view), case_ids)

    def timelines(self, case_ids: list[str] | None = None) -> pd.DataFrame:
        """Return what `predict --timeline` writes, for some running cases or all."""
        return _timelines(self.model, self.running, self.running.moments(case_ids), case_ids).drop(columns="moment")

    def stretches(self, name: ViewName, effects: Effects) -> Table:
        stored = self.view(name).stretches
        return stored if stored is not None and effects == "unfolded" else _stretches_on_demand(self, name, effects)


@dataclass(frozen=True)
class Feedback:
    """What has come true since the model's previous run."""

    finished: EventLog
    earlier: Errors


def forecast(
    model: TrainedModel,
    log: EventLog,
    clock: pd.Timestamp,
    progress: Progress = silent,
    feedback: Feedback | None = None,
    earlier: View | None = None,
) -> ForecastSet:
    """Forecast and explain the cases that run at the clock. Later events only serve to show what really happened.

    `earlier` is a running view of the same model. It saves time, and changes no result.
    """
    progress("Explaining running cases", 0)
    trained, explainer = model.info, model.explainer
    running = _running(log, clock)
    moments = running[trained.kpi.applies(running)].compact()
    view = running_view(explainer, moments, trained.attributes, earlier)
    view = replace(view, stretches=_unfolded_stretches(model, view, moments))
    if model.segment_explainers:
        view = with_segments(view, model.segment_explainers[False], progress=within(progress, 0.8, 1))

    errors = feedback.earlier.then(Errors.of(explainer.forecaster, feedback.finished)) if feedback else Errors()
    info = ForecastInfo(
        **dict(trained),
        clock=clock,
        running_cases=len(moments),
        replay=log.latest_time > clock,
        implied_error=implied_error(explainer.forecaster, moments)[0] if len(moments) else None,
        latest_errors=errors,
        # Right after training there is nothing newer to retrain on.
        drift=model.drift_reference.changes(explainer, moments, errors) if clock > trained.trained_at else (),
    )
    progress("Forecast", 1)
    predictions = view.cases.read(["prediction"])["prediction"].to_numpy(float)
    return ForecastSet(info, model, view, advice_table(model.levers, trained.kpi, moments, predictions))


@once
def _running(log: EventLog, clock: pd.Timestamp) -> Moments:
    """All KPIs get the same moments, and so read their features once."""
    return Moments.running(log.twin(), clock).compact()


def _timelines(model: TrainedModel, view: View, moments: Moments, case_ids: list[str] | None = None) -> pd.DataFrame:
    cases, history = view.cases.read(["prediction", "label"], case_id=case_ids), view.history.read(case_id=case_ids)
    table = timeline_table(model.timeline, model.info.kpi, moments, cases, history)
    if not view.is_held_out:
        return table
    # A held-out case's history is about the class that was predicted last, which an earlier stage may not share.
    same = model.held_out["completed-end"].cases.read(["label"])["label"].fillna("") == cases["label"].fillna("")
    return table.assign(effect=table["effect"].where(same.to_numpy()[table["moment"]]))


def _unfolded_stretches(model: TrainedModel, view: View, moments: Moments) -> Table:
    table = _timelines(model, view, moments)
    return stretch_table(table[table["piece"] == SEGMENT], moments, model.timeline.usual_activities)


@lru_cache(maxsize=16)
def _stretches_on_demand(forecasts: ForecastSet, name: ViewName, effects: Effects) -> Table:
    view, model = forecasts.view(name), forecasts.model
    moments = view.moments()
    if effects == "unfolded" or view.segments is None:
        return _unfolded_stretches(model, view, moments)
    segments = view.segments.read()
    segments["moment"] = pd.Index(moments.case_ids).get_indexer(segments["case_id"])
    return stretch_table(segments, moments, model.timeline.usual_activities)
