"""One model applied to the running cases: a model folder in, a part folder out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, silent, within
from pipeline.explain.influencers import Explainer
from pipeline.quality.drift import DriftReference, Errors
from pipeline.results.files import ForecastInfo, ForecastSet, ModelInfo
from pipeline.results.segments import write_segments
from pipeline.results.tables import Tables, classes_of, write_log


@dataclass(frozen=True)
class Feedback:
    """What has come true since the model's previous run."""

    finished: EventLog
    earlier: Errors


def forecast(
    model_folder: Path,
    log: EventLog,
    clock: pd.Timestamp,
    folder: Path,
    progress: Progress = silent,
    feedback: Feedback | None = None,
) -> None:
    """Forecast and explain the cases that run at the clock. Later events only serve to show what really happened."""
    progress("Explaining running cases", 0)
    trained = ModelInfo.model_validate_json((model_folder / "model.json").read_bytes())
    explainer = Explainer.load(model_folder)
    running = Moments.running(log, clock).compact()
    moments = running[trained.kpi.applies(running)].compact()
    classes = classes_of(explainer.forecaster, moments)
    # The LSTM sets the whole process's thread count, so only trees trace their cases on the side.
    with ThreadPoolExecutor(2 if trained.model == "catboost" else 1) as pool:
        tracing = pool.submit(write_log, explainer.forecaster, moments, classes, folder / "log")
        tables = pool.submit(Tables.of, explainer, moments, trained.attributes, classes)
        tables.result().write(folder / "running")
        progress("Tracing each case's forecast", 0.7)
        tracing.result()
    if trained.model == "lstm":
        write_segments(ForecastSet(folder, model_folder).view(), progress=within(progress, 0.8, 1))
    errors = feedback.earlier.then(Errors.of(explainer.forecaster, feedback.finished)) if feedback else Errors()
    usual = DriftReference.model_validate_json((model_folder / "usual.json").read_bytes())
    info = ForecastInfo(
        **dict(trained),
        clock=clock,
        running_cases=len(moments),
        replay=log.latest_time > clock,
        latest_errors=errors,
        # Right after training there is nothing newer to retrain on.
        drift=usual.changes(explainer, moments, errors) if clock > trained.trained_at else (),
    )
    (folder / "part.json").write_text(info.model_dump_json(), encoding="utf-8")
    progress("Forecast", 1)
