"""Every feature through every interface, on a small log and on a wide one with long cases and many activities."""

import time
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.datasets import DATASETS, load, log_path
from benchmarks.driving import casecast, measure, seconds_to_draw, server_on
from benchmarks.speed.training import PROJECT, train
from benchmarks.tables import show
from dashboard.frame.selection import CASE, Selection
from dashboard.pages import PAGES
from dashboard.pages.case.address import CaseAddress
from pipeline import api
from pipeline.quality.evaluation import clock_at
from pipeline.workspace import Workspace

LOGS = ("Helpdesk", "BPIC 2011")


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _commands(file: Path, clock: str, folder: Path) -> dict[str, float]:
    at, out = ("--workspace", folder), ("--out", folder / "out.csv")
    commands = {
        "--help": casecast("--help"),
        "inspect": casecast("inspect", file),
        "convert": casecast("convert", file, folder.with_suffix(".parquet")),
        "train": train(file, folder, "--as-of", clock),
        "predict --influencers": casecast("predict", PROJECT, *out, "--influencers", folder / "why.csv", *at),
        **{name: casecast(name, PROJECT, *out, *at) for name in ("today", "outlook", "causes", "results")},
        "report": casecast("report", PROJECT, "--out", folder / "report.html", *at),
        "evaluate": casecast("evaluate", file, "--kpi", "remaining-time"),
    }
    return {f"`casecast {name}`": measure(command).seconds for name, command in commands.items()}


def _served(folder: Path) -> dict[str, float]:
    """Time each page's first drawing on the server, the Case page on the longest case."""
    workspace = Workspace(folder)
    cases = workspace.forecast_set(workspace.runs(workspace.project(PROJECT))[0]).view().cases.read()
    longest = CaseAddress(path=CASE, case=cases["case_id"][cases["events"].idxmax()])
    pages = {page.title: Selection(path=page.path).link() for page in PAGES if page.icon and not page.needs_login}
    pages |= {"Case": longest.link(), "What if": longest.link(tab="what-if"), "Similar": longest.link(tab="similar")}
    with server_on(folder) as (url, _):
        seconds = {f"Page: {title}": seconds_to_draw(url, address) for title, address in pages.items()}
        for result in ("forecasts", "influencers", "today", "outlook", "causes", "results"):
            fetch = partial(urllib.request.urlopen, f"{url}/api/v1/projects/{workspace.project(PROJECT).id}/{result}")
            seconds[f"HTTP: {result}"] = _seconds(fetch)
    return seconds


def _in_python(file: Path, clock: str) -> dict[str, float]:
    made = []

    def read_train_and_forecast() -> None:
        log = api.read_log(file, as_of=clock)
        made.append(api.train(log, "remaining-time").forecast(log))

    seconds = {"Python: read, train and forecast": _seconds(read_train_and_forecast)}
    return seconds | {f"Python: {name}": _seconds(getattr(made[0], name)) for name in ("today", "outlook")}


def run(scratch: Path) -> None:
    columns = {}
    for name in LOGS:
        file, clock, folder = log_path(DATASETS[name].file), clock_at(load(name), 0.7).isoformat(), scratch / name
        columns[name] = _commands(file, clock, folder) | _served(folder) | _in_python(file, clock)
    show("Features, in seconds", pd.DataFrame(columns).round(2).reset_index(names="Feature"))
