"""One model applied to the running cases: a model folder in, a part folder out."""

from pathlib import Path

import pandas as pd

from pipeline.explain.influencers import Explainer
from pipeline.logs.event_log import EventLog
from pipeline.logs.moments import Moments
from pipeline.progress import Progress, silent, within
from pipeline.views.part import ModelInfo, Part, PartInfo
from pipeline.views.segments import write_segments
from pipeline.views.tables import Tables, classes_of, write_log


def forecast(model_folder: Path, log: EventLog, clock: pd.Timestamp, folder: Path, progress: Progress = silent) -> None:
    """Forecast and explain the cases that run at the clock. Later events only serve to show what really happened."""
    progress("Explaining running cases", 0)
    trained = ModelInfo.model_validate_json((model_folder / "model.json").read_bytes())
    explainer = Explainer.load(model_folder)
    running = Moments.running(log, clock).compact()
    moments = running[trained.kpi.applies(running)].compact()
    classes = classes_of(explainer.forecaster, moments)
    Tables.of(explainer, moments, trained.attributes, classes).write(folder / "running")

    progress("Tracing each case's forecast", 0.7)
    write_log(explainer.forecaster, moments, classes, folder / "log")
    if trained.model == "lstm":
        write_segments(Part(folder, model_folder).view(), progress=within(progress, 0.8, 1))
    info = PartInfo(**dict(trained), clock=clock, running_cases=len(moments), replay=log.latest_time > clock)
    (folder / "part.json").write_text(info.model_dump_json(), encoding="utf-8")
    progress("Forecast", 1)
