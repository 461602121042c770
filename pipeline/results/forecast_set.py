"""One model applied to the cases that run at one clock."""

from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, silent, within
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.quality.drift import Errors
from pipeline.results.segments import read_segments, with_segments
from pipeline.results.trained_model import ModelInfo, TrainedModel
from pipeline.results.view import View, ViewName
from pipeline.results.view_tables import running_view


class ForecastInfo(ModelInfo, frozen=True):
    clock: datetime
    running_cases: int
    replay: bool
    """Whether the log goes on past the clock, so that `actual` can be shown."""
    latest_errors: Errors = Errors()
    """On the cases that have finished since training."""
    drift: tuple[str, ...] = ()
    """Sentences on how the running cases differ from those at training; any of them is a reason to retrain."""


@dataclass(frozen=True, eq=False, repr=False)
class ForecastSet:
    info: ForecastInfo
    model: TrainedModel
    running: View

    def view(self, name: ViewName = "running") -> View:
        return self.running if name == "running" else self.model.held_out[name]

    def segment_explainer(self, view: View) -> SegmentExplainer:
        return self.model.segment_explainers[view.is_held_out]

    def segments(self, case_ids: list[str] | None = None, name: ViewName = "running") -> pd.DataFrame:
        """Return what `predict --segments` writes, for some cases or all."""
        view = self.view(name)
        return read_segments(view, lambda: self.segment_explainer(view), case_ids)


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
) -> ForecastSet:
    """Forecast and explain the cases that run at the clock. Later events only serve to show what really happened."""
    progress("Explaining running cases", 0)
    trained, explainer = model.info, model.explainer
    running = Moments.running(log, clock).compact()
    moments = running[trained.kpi.applies(running)].compact()
    view = running_view(explainer, moments, trained.attributes)
    if model.segment_explainers:
        view = with_segments(view, model.segment_explainers[False], progress=within(progress, 0.8, 1))

    errors = feedback.earlier.then(Errors.of(explainer.forecaster, feedback.finished)) if feedback else Errors()
    info = ForecastInfo(
        **dict(trained),
        clock=clock,
        running_cases=len(moments),
        replay=log.latest_time > clock,
        latest_errors=errors,
        # Right after training there is nothing newer to retrain on.
        drift=model.drift_reference.changes(explainer, moments, errors) if clock > trained.trained_at else (),
    )
    progress("Forecast", 1)
    return ForecastSet(info, model, view)
