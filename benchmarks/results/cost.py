"""What the case history costs: its size, and its share of a day's rescoring of 100,000 running cases."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.results.operation import CALLED
from pipeline.kpis import KpiOptions
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import CUT_OFF, OUTCOMES, simulate
from pipeline.models.fitting import LearningOptions
from pipeline.services.history import extended_history
from pipeline.services.refresh import add_events, read_export, require_run
from pipeline.services.results import results_of
from pipeline.services.train import TrainingSettings, train
from pipeline.workspace import Workspace


def size(workspace: Workspace) -> dict[str, float]:
    """Return how much the latest run of a workspace's only project holds of its history."""
    run = require_run(workspace, project := workspace.projects()[0])
    folders = [workspace.storage.local(project.id, folder) for folder in run.history or ()]
    stored = sum(file.stat().st_size for folder in folders for file in folder.iterdir())
    cases = len(workspace.history_store.cases(run, columns=[]))
    return {"runs": run.number, "folders": len(folders), "cases × KPIs": cases, "bytes for each": stored / cases}


def share_of_rescoring(folder: Path, running: int = 100_000, actions: int = 1_000) -> pd.DataFrame:
    """Add a whole day's events after a day's actions, and then do the history's part of that again by itself."""
    export, yesterday = simulate(2 * running, running_share=0.5), CUT_OFF - pd.Timedelta(days=1)
    before = export[export["Start"] <= yesterday]
    before = before.assign(**{name: before[name].where(before["End"] <= yesterday) for name in ("End", "Cost")})
    kpis, quickly = {"remaining-time": KpiOptions()}, LearningOptions(effort="quick")
    intake = ingest(LogFiles(before), IntakeOptions(endings=EndingOptions(end_activities=OUTCOMES)))
    train(
        workspace := Workspace(folder),
        "Bank",
        intake,
        TrainingSettings(kpis=kpis, models=("catboost",), learning=quickly),
    )
    first = require_run(workspace, project := workspace.project("Bank"))
    ids = workspace.history_store.open_cases(first)["case_id"]
    workspace.work_store.mark_handled(project, np.random.default_rng(0).choice(ids, actions).tolist(), name=CALLED)
    news = read_export(workspace, project, LogFiles(export[~(export["End"] <= yesterday)]))

    marks = [time.process_time()]
    run = add_events(workspace, project, [news]).run
    marks.append(time.process_time())
    at_hand = [workspace.log_store.archived(run.log, ids), workspace.log_store.current(run.log)]
    marks.append(time.process_time())
    extended_history(workspace, run.training, run.log, first, at_hand)
    marks.append(time.process_time())
    results_of(workspace, run)
    marks.append(time.process_time())
    rescoring, _, history, results = np.diff(marks)
    seconds = {"rescoring, CPU s": rescoring, "its history": history, "Results": results}
    return pd.DataFrame([{"running": run.log.running_cases, **seconds, **size(workspace)}])
