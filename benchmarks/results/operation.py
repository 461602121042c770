"""Months of runs and calls in the simulated shop, through the services that the pages use."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.results.shop import CANCELLED, DELIVERED, REFUNDED, START, at, draw_orders, export
from pipeline.history.comparison import Comparison
from pipeline.kpis import KpiOptions
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.models.fitting import LearningOptions
from pipeline.services.refresh import add_events, read_export, require_run
from pipeline.services.results import results_of
from pipeline.services.today import change_workload, day_list
from pipeline.services.train import TrainingSettings, train
from pipeline.workspace import Run, Workspace

KPIS = {f"occurs:{CANCELLED}": "cancels", f"occurs:{REFUNDED}": "refunded"}
SETTINGS = TrainingSettings(
    kpis=dict.fromkeys(KPIS, KpiOptions()), models=("catboost",), learning=LearningOptions(effort="quick")
)
PAST_DAYS, CALLED = 40, "Called"
REACHED = 0.5
"""The chance that a listed order is called before the next run. If not, it may be called later."""


def operate(folder: Path, days: int, step: int, arrivals: int, held_out: float, seed: int = 0) -> pd.DataFrame:
    """Run the shop with so many arrivals a day and a run every `step` days, and return Results beside the truth."""
    random, workspace = np.random.default_rng(seed), Workspace(folder)
    orders = draw_orders(arrivals * (PAST_DAYS + days), (-PAST_DAYS, days), random)
    called: set[str] = set()
    first = IntakeOptions(endings=EndingOptions(end_activities=(CANCELLED, DELIVERED)))
    train(workspace, "Shop", ingest(LogFiles(export(orders, called, -np.inf, 0)), first), SETTINGS)
    run = require_run(workspace, project := workspace.project("Shop"))
    change_workload(workspace, run, capacity=arrivals * step // 2)
    workspace.work_store.set_hold_out(project, held_out, seed=str(seed))
    for day in range(0, days, step):
        listed = day_list(workspace, run).table()["case_id"]
        if reached := listed[random.random(len(listed)) < REACHED].tolist():
            workspace.work_store.mark_handled(project, reached, name=CALLED)
        called.update(reached)
        news = read_export(workspace, project, LogFiles(export(orders, called, day, day + step)))
        run = add_events(workspace, project, [news]).run
    return pd.DataFrame(row for kpi in KPIS for row in _beside_the_truth(workspace, run, kpi, orders))


def _beside_the_truth(workspace: Workspace, run: Run, kpi: str, orders: pd.DataFrame) -> list[dict[str, object]]:
    results, store = results_of(workspace, run, kpi), workspace.history_store
    uncalled = orders[KPIS[kpi]] & (at(orders["ended"]) <= run.clock)
    cases, matches = store.cases(run, kpi), store.matches(run, kpi)

    def row(method: str, found: Comparison, ids: pd.Series) -> dict[str, object]:
        figures = ("verdict", "compared", "expected", "happened", "without", "low", "high")
        shown = {name: getattr(found, name) for name in figures}
        return {"outcome": KPIS[kpi], "method": method, **shown, "truly without": uncalled[ids.unique()].sum()}

    found = results.actions[CALLED]
    rows = [
        row("matched", found, matches["case_id"][matches["control_id"].notna() & (matches["taken_at"] <= found.until)])
    ]
    if found_listed := results.the_list:
        listed = cases["case_id"][cases["listed_at"] <= (found_listed.until or START)]
        rows.append(row("hold-out", found_listed, listed[~results.hold_out.holds(listed)]))
    return rows
