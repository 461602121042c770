"""Reading each shape of export, and storing a column with a unique value on each row."""

import json
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.driving import casecast, measure
from benchmarks.speed.training import PROJECT, train
from benchmarks.tables import show
from pipeline.logs.formats.writing import write_table
from pipeline.logs.reading import read_log
from pipeline.logs.simulator import simulate

ROWS = 1_000_000
STATUSES = np.array(["New", "Assigned", "In progress", "Solved", "Closed"])
EVENTS_A_CASE = 12
"""In the simulator, about."""


def _apart(work: Callable[..., Any], *arguments: object) -> Any:
    """Do it in a fresh process, so that this one stays small: a child's peak memory counts its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _events(rows: int) -> pd.DataFrame:
    random, (case, step) = np.random.default_rng(0), np.divmod(np.arange(rows), len(STATUSES))
    seconds = case * 30 + random.integers(1, 10**5, rows).reshape(-1, len(STATUSES)).cumsum(axis=1).ravel()
    return pd.DataFrame(
        {
            "Ticket": "T-" + pd.Series(case).astype("str"),
            "Status": STATUSES[step],
            "Time": pd.Timestamp("2024", tz="UTC") + pd.to_timedelta(seconds, "s"),
            "User": pd.Categorical.from_codes(random.integers(0, 50, rows), [f"User {n}" for n in range(50)]),
            "Type": np.where(case % 3, "Bug", "Request"),
        }
    )


def _changes(events: pd.DataFrame) -> pd.DataFrame:
    fields = {"status": events["Status"], "assignee": events["User"].astype("str")}
    cases, common = events["Ticket"], events.drop(columns="Status")
    parts = [common.assign(Field=name, Old=new.groupby(cases).shift(), New=new) for name, new in fields.items()]
    return pd.concat(parts).sort_index(kind="stable").head(len(events))


def _cases(events: pd.DataFrame) -> pd.DataFrame:
    dates = {name: events["Time"].array[step :: len(STATUSES)] for step, name in enumerate(STATUSES)}
    return events[:: len(STATUSES)].drop(columns="Time").assign(**dates)


def _ocel_table(events: pd.DataFrame) -> pd.DataFrame:
    names = {"Ticket": "ocel:type:ticket", "Status": "ocel:activity", "Time": "ocel:timestamp"}
    return events.assign(Ticket="['" + events["Ticket"] + "']").rename(columns=names)


def _write_ocel(events: pd.DataFrame, path: Path) -> None:
    rows = enumerate(zip(events["Ticket"], events["Status"], events["Time"].astype("str"), strict=True))
    log = {
        "objectTypes": [],
        "objects": [{"id": ticket, "type": "ticket"} for ticket in events["Ticket"].unique()],
        "events": [
            {"id": f"e{row}", "type": status, "time": when, "relationships": [{"objectId": ticket, "qualifier": ""}]}
            for row, (ticket, status, when) in rows
        ],
    }
    path.write_text(json.dumps(log))


def _write_mxml(events: pd.DataFrame, path: Path) -> None:
    entries = "<AuditTrailEntry><WorkflowModelElement>" + events["Status"] + "</WorkflowModelElement><Timestamp>"
    entries += events["Time"].astype("str") + "</Timestamp></AuditTrailEntry>"
    entries = entries.where(events["Status"] != "New", '<ProcessInstance id="' + events["Ticket"] + '">' + entries)
    entries = entries.where(events["Status"] != "Closed", entries + "</ProcessInstance>")
    path.write_text("\n".join(["<WorkflowLog><Process>", *entries, "</Process></WorkflowLog>"]))


FORMS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "Plain event log": write_table,
    "Change history": lambda events, path: write_table(_changes(events), path),
    "Status intervals": lambda events, path: write_table(
        events.assign(Until=events.groupby("Ticket")["Time"].shift(-1)), path
    ),
    "One row a case, as many events": lambda events, path: write_table(_cases(events), path),
    "One row a case, as many rows": lambda events, path: write_table(
        _cases(_events(len(STATUSES) * len(events))), path
    ),
    "OCEL table": lambda events, path: write_table(_ocel_table(events), path),
    "JSON lines": lambda events, path: events.to_json(path, orient="records", lines=True, date_format="iso"),
    "JSON": lambda events, path: events.to_json(path, orient="records", date_format="iso"),
    "MXML": _write_mxml,
    "OCEL 2.0 JSON": _write_ocel,
}


def _write(form: str, path: Path) -> None:
    FORMS[form](_events(ROWS), path)


def _read(path: Path) -> dict[str, float]:
    started = time.process_time()
    events = read_log(path).report.events
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {"Events": events, "CPU seconds": time.process_time() - started, "Peak, GB": peak}


def run_shapes(scratch: Path) -> None:
    rows, path = [], scratch / "shape.csv"
    for form in FORMS:
        _apart(_write, form, path)
        rows.append({"Export": form, **_apart(_read, path)})
    show("Reading a million rows", pd.DataFrame(rows))


def _write_notes(events: int, log: Path, news: Path) -> int:
    export = simulate(events // EVENTS_A_CASE)
    export["Note"] = pd.util.hash_pandas_object(export.index).map("Called the customer about {:x}".format).array
    export = export.sort_values("Start", kind="stable")
    write_table(export[:-21], log)
    write_table(export[-21:], news)
    return len(export)


def run_unique_values(scratch: Path) -> None:
    rows = []
    for events in (ROWS // 10, ROWS):
        log, news, workspace = (scratch / f"notes-{events}{ending}" for ending in (".csv", "-news.csv", ""))
        row = {"Events": _apart(_write_notes, events, log, news), "CSV, MB": log.stat().st_size / 1e6}
        training = measure(train(log, workspace, "--effort", "quick"))
        row["Stored, MB"] = sum(file.stat().st_size for file in workspace.rglob("*")) / 1e6
        adding = measure(casecast("add", PROJECT, news, "--workspace", workspace))
        row |= {"Training, CPU s": training.cpu_seconds, "Peak, GB": training.gigabytes}
        rows.append(row | {"Adding 21 rows, CPU s": adding.cpu_seconds})
    show("A unique value on each row", pd.DataFrame(rows))
