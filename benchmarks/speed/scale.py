"""From a simulated CSV file to a served dashboard, at up to a hundred million events."""

import os
import time
from collections.abc import Iterator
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
CACHE = "CASECAST_BENCHMARK_CACHE"
"""The variable that names a folder in which the logs are kept for the next run."""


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
    def of(cls, running: int, scratch: Path, times: float = 1, *, all_run: bool = False) -> Self:
        """Train on a log with a hundred events for each running case, or `times` as many. See `_write_log`."""
        workspace = scratch / f"{running}x{times:g}{'-running' * all_run}"
        log, news = (
            Path(os.environ.get(CACHE, scratch), name) for name in (f"{workspace.name}.csv", f"{running}-news.csv")
        )
        # A process inherits its parent's peak memory, so the parent must stay small.
        with ProcessPoolExecutor(1) as pool:
            events = pool.submit(_write_log, log, news, running, times, all_run).result()
        running *= int(times) if all_run else 1
        training, started = measure(train(log, workspace)), time.perf_counter()
        with server_on(workspace) as (url, _):
            seconds_to_draw(url, OVERVIEW)
            return cls(running, events, log, news, workspace, training, time.perf_counter() - started)

    @property
    def seconds(self) -> float:
        return self.training.seconds + self.serving_seconds


def _write_log(log: Path, news: Path, running: int, times: float, all_run: bool) -> int:
    """Write a log unless it is there, and return its count of events.

    A longer one repeats the simulated finished cases under other ids, each time a year earlier; or with `all_run` all
    the cases, at the same times. A shorter one keeps the running cases and as many of the latest finished as fit.
    """
    parts = {name: news.with_name(f"{running}-{name}.csv") for name in ("finished", "running")}
    if not news.exists():
        _simulate(running, parts, news)
    if not (count := log.with_suffix(".count")).exists():
        events = -1
        with log.open("wb") as file:
            for rows in _copies(parts, times, all_run):
                file.write(rows)
                events += rows.count(b"\n")
        count.write_text(str(events))
    return int(count.read_text())


def _copies(parts: dict[str, Path], times: float, all_run: bool) -> Iterator[bytes]:
    (header, finished), (_, running) = (path.read_bytes().split(b"\n", 1) for path in parts.values())
    running_copies = int(times) if all_run else 1
    size = round(times * (len(finished) + len(running))) - running_copies * len(running)

    def copied(rows: bytes, copy: int) -> bytes:
        for year in range(CUT_OFF.year - 1, CUT_OFF.year + 1) if copy and not all_run else ():
            rows = rows.replace(b'"%d-' % year, b'"%d-' % (year - copy))
        return (b"\n" + rows).replace(b'\n"L', b'\n"%c' % (ord("L") + copy))[1:]

    yield header + b"\n"
    for copy in range(-(-size // len(finished))):
        opening = finished.find(b'"Submit application"', max(0, (copy + 1) * len(finished) - size))
        for first, stop in _blocks(finished, finished.rfind(b"\n", 0, opening) + 1):
            yield copied(finished[first:stop], copy)
    for copy in range(running_copies):
        yield copied(running, copy)


def _blocks(rows: bytes, first: int) -> Iterator[tuple[int, int]]:
    while first < len(rows):
        yield first, (first := rows.find(b"\n", first + 2**20) + 1 or len(rows))


def _simulate(running: int, parts: dict[str, Path], news: Path) -> None:
    export = simulate(round(running * CASES_FOR_EACH_RUNNING), running_share=1 / CASES_FOR_EACH_RUNNING)
    last = export.drop_duplicates("Case ID", keep="last")
    has_ended = last["Activity"].isin(OUTCOMES) & last["End"].notna()
    is_finished = has_ended.to_numpy()[export["Case ID"].cat.codes]
    write_table(export[is_finished], parts["finished"])
    write_table(export[~is_finished], parts["running"])
    waiting, later = last[~has_ended & last["End"].notna()], CUT_OFF + pd.Timedelta(hours=1)
    write_table(waiting.head(NEW_EVENTS).assign(Activity="Send reminder", Start=later, End=later), news)


def _training_row(project: Project) -> tuple[str, float, Usage]:
    return (
        f"{project.events:,} events, {project.running:,} running: CSV to dashboard",
        project.seconds,
        project.training,
    )


def _adding_row(project: Project) -> tuple[str, float, Usage]:
    usage = measure(casecast("add", PROJECT, project.news, "--workspace", project.workspace))
    return f"Adding {NEW_EVENTS:,} events to {project.events:,}, and rescoring", usage.seconds, usage


def _show(title: str, rows: list[tuple[str, float, Usage]]) -> None:
    table = [(work, seconds, usage.cpu_seconds, usage.gigabytes) for work, seconds, usage in rows]
    show(title, pd.DataFrame(table, columns=["Work", "Seconds", "CPU seconds", "Peak, GB"]))


def run(medium: Project, large: Project, patience: float | None) -> None:
    rows = [_training_row(medium), _training_row(large), _adding_row(large)]
    recipe = measure([*RECIPE, str(medium.log)], patience and 1.2 * large.seconds)
    rows.append((f"The recipe on the smaller{', stopped unfinished' * recipe.stopped}", recipe.seconds, recipe))
    _show("Scale", rows)


def run_huge(large: Project, scratch: Path) -> None:
    """A tenth and ten times the events with the same running cases, and three times both."""
    short, huge = (Project.of(large.running, scratch, times) for times in (0.1, 10))
    tripled = Project.of(large.running, scratch, 3, all_run=True)
    adding = [_adding_row(short), _adding_row(huge)]
    _show("Beyond memory", [*map(_training_row, (large, tripled, huge)), *adding])
    print(f"Ten times the events take {huge.seconds / large.seconds:.1f} times as long.")
    print(f"Adding to a hundred times the events takes {adding[1][1] / adding[0][1]:.2f} times as long.\n", flush=True)


def run_lstm(large: Project) -> None:
    usage = measure(train(large.log, large.workspace.with_name("lstm"), model="lstm"))
    print(f"The LSTM on {large.events:,} events, reading included: {usage}, {usage.gigabytes:.2f} GB\n", flush=True)
