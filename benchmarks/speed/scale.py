"""From a simulated CSV file to a served dashboard, at up to ten million events."""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from benchmarks.driving import Usage, casecast, measure, seconds_to_draw, server_on
from benchmarks.speed.training import PROJECT, RECIPE, train
from benchmarks.tables import show
from dashboard.frame.selection import OVERVIEW
from pipeline.logs.formats.writing import write_table
from pipeline.logs.simulator import CUT_OFF, OUTCOMES, simulate

CASES_FOR_EACH_RUNNING = 8.5
"""This gives a hundred events for each running case."""
NEW_EVENTS = 1000


@dataclass(frozen=True)
class Project:
    running: int
    events: int
    log: Path
    news: Path
    """An hour's later events."""
    workspace: Path
    training: Usage
    serving_seconds: float

    @classmethod
    def of(cls, running: int, scratch: Path) -> Self:
        log, news, workspace = (scratch / f"{running}{ending}" for ending in (".csv", "-news.csv", ""))
        # A process inherits its parent's peak memory, so the parent must stay small.
        with ProcessPoolExecutor(1) as pool:
            events = pool.submit(_write_logs, running, log, news).result()
        training, started = measure(train(log, workspace)), time.perf_counter()
        with server_on(workspace) as (url, _):
            seconds_to_draw(url, OVERVIEW)
            return cls(running, events, log, news, workspace, training, time.perf_counter() - started)

    @property
    def seconds(self) -> float:
        return self.training.seconds + self.serving_seconds


def _write_logs(running: int, log: Path, news: Path) -> int:
    export = simulate(round(running * CASES_FOR_EACH_RUNNING), running_share=1 / CASES_FOR_EACH_RUNNING)
    write_table(export, log)
    last = export.drop_duplicates("Case ID", keep="last")
    waiting, later = last[~last["Activity"].isin(OUTCOMES) & last["End"].notna()], CUT_OFF + pd.Timedelta(hours=1)
    write_table(waiting.head(NEW_EVENTS).assign(Activity="Send reminder", Start=later, End=later), news)
    return len(export)


def run(medium: Project, large: Project, patience: float | None) -> None:
    rows = [
        (f"{project.events:,} events, {project.running:,} running: CSV to dashboard", project.seconds, project.training)
        for project in (medium, large)
    ]
    adding = measure(casecast("add", PROJECT, large.news, "--workspace", large.workspace))
    rows.append((f"Adding {NEW_EVENTS:,} events to the larger, and rescoring", adding.seconds, adding))
    recipe = measure([*RECIPE, str(medium.log)], patience and 1.2 * large.seconds)
    rows.append((f"The recipe on the smaller{', stopped unfinished' * recipe.stopped}", recipe.seconds, recipe))
    table = [{"Work": work, "Seconds": seconds, "Peak, GB": usage.gigabytes} for work, seconds, usage in rows]
    show("Scale", pd.DataFrame(table))


def run_lstm(large: Project) -> None:
    usage = measure(train(large.log, large.workspace.with_name("lstm"), model="lstm"))
    print(f"The LSTM on {large.events:,} events, reading included: {usage}, {usage.gigabytes:.2f} GB\n", flush=True)
