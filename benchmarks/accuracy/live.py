"""The live protocol: Casecast beside both baselines, on the cases that were open at a past clock."""

import sys
from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.accuracy.baseline import recipe_forecasts
from benchmarks.accuracy.table import table_forecasts
from benchmarks.datasets import load
from benchmarks.tables import show
from pipeline.core.arrays import to_instant
from pipeline.core.errors import InputError
from pipeline.core.moments import Moments
from pipeline.kpis import KpiOptions, Quantity, Rates
from pipeline.models.predictor import ModelName
from pipeline.quality import metrics
from pipeline.quality.backtest import measure
from pipeline.quality.evaluation import Question, clock_at

TUNING = (
    "Helpdesk", "Bank sample", "ServiceNow", "Fines", "BPIC 2012", "BPIC 2017 W", "BPIC 2015-1", "BPIC 2015-5",
    "BPIC 2020 domestic", "BPIC 2020 international", "BPIC 2020 prepaid",
)  # fmt: skip
CHECK = ("Sepsis", "Hospital billing", "BPIC 2011", "Permit receipts", "Call centre")
"""Of other organisations, and never used to choose a default."""
CLOSED_ONLY = "BPIC 2013"
"""An export of closed cases, on which the table is useless. It stays out of the means."""

CUTS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
FEWER_CUTS = (0.3, 0.5, 0.7)
"""For costs and outcomes."""
RECIPE_CUT = 0.5
"""The recipe takes minutes for each row, so it is run at one cut, on the check set."""
MIN_SCORED, MIN_KNOWN_SHARE = 30, 0.5
"""A row needs this many open cases whose outcome the log holds, and they must be this share of all."""


class Task(NamedTuple):
    log: str
    kpi: str = "remaining-time"
    """Few logs hold costs, so a plain `total-cost` charges 1 for each step."""


TIMES = [Task(name) for name in (*TUNING, CLOSED_ONLY, *CHECK)]
COSTS = [
    Task("Bank sample", "total-cost:case_cost"),
    Task("Fines", "total-cost:paymentAmount"),
    *(Task(name, "total-cost") for name in ("BPIC 2012", "ServiceNow", "BPIC 2015-1", *CHECK[:2])),
]
YES_OR_NO = [
    Task("Bank sample", "occurs:Back-Office Adjustment Requested"),
    Task("BPIC 2012", "occurs:A_CANCELLED"),
    Task("Fines", "occurs:Send for Credit Collection"),
    Task("Helpdesk", "occurs:Wait"),
    Task("Sepsis", "occurs:Return ER"),
    Task("Hospital billing", "occurs:REOPEN"),
    *(Task(name, "late") for name in ("Helpdesk", "BPIC 2012", "BPIC 2020 domestic", "ServiceNow", *CHECK[:2])),
]


def trials(task: Task, cuts: tuple[float, ...], model: ModelName) -> Iterator[dict[str, Any]]:
    log = load(task.log)
    each_step = Rates(activities=dict.fromkeys(log.events["activity"].cat.categories, 1))
    question = Question(task.kpi, KpiOptions(rates=each_step if task.kpi == "total-cost" else None), model)
    for cut in cuts:
        history = log.as_of(clock := clock_at(log, cut))
        try:
            plan, _ = question.plan(history)
        except InputError:  # Nothing had finished yet.
            continue
        kpi, running = plan.kpi, Moments.running(log, clock)
        known = ~np.isnan(kpi.truth(running))
        if known.sum() < max(MIN_SCORED, MIN_KNOWN_SHARE * len(known)):
            continue
        fitted, scored = question.fit(history, clock, plan), running[known]
        quality = measure(fitted, Moments.running(history, clock))
        truth, ours = kpi.truth(scored), fitted.forecaster.forecast(scored)
        low, table, high = table_forecasts(history, to_instant(clock), kpi, scored).T
        row: dict[str, Any] = {"log": task.log, "kpi": task.kpi, "cut": cut, "scored": len(scored)}
        row |= {"error": kpi.errors(ours.values, truth).mean(), "table": kpi.errors(table, truth).mean()}
        assert quality.error_low is not None and quality.error_high is not None
        row |= {"stated": quality.error, "held": quality.error_low <= row["error"] <= quality.error_high}
        if isinstance(kpi, Quantity):
            row["coverage"] = metrics.coverage(ours.low, ours.high, truth)
            row["interval"] = metrics.interval_score(ours.low, ours.high, truth) / metrics.interval_score(
                low, high, truth
            )
        if task in TIMES and task.log in CHECK and cut == RECIPE_CUT:
            row["recipe"] = kpi.errors(recipe_forecasts(history, clock, plan)[known], truth).mean()
        print(*row.values(), sep=" | ", file=sys.stderr, flush=True)
        yield row


def summary(rows: pd.DataFrame) -> dict[str, Any]:
    ratios, misstated = rows["error"] / rows["table"], np.abs(np.log(rows["stated"] / rows["error"]))
    figures = {"Rows": len(rows), "To the table": geometric_mean(ratios), "Worst row": ratios.max()}
    if "recipe" in rows:
        to_recipe = (rows["error"] / rows["recipe"]).dropna()
        figures["To the recipe"] = geometric_mean(to_recipe) if len(to_recipe) else ""
    if "coverage" in rows:
        figures |= {"Range held": f"{rows['coverage'].mean():.0%}", "Interval score": geometric_mean(rows["interval"])}
    return figures | {
        "Stated error, off by": np.exp(misstated.median()),
        "Its range held": f"{rows['held'].mean():.0%}",
    }


def report(title: str, tasks: list[Task], cuts: tuple[float, ...], model: ModelName) -> None:
    rows = pd.DataFrame(row for task in tasks for row in trials(task, cuts, model))
    sets = {"Tuning set": TUNING, "Check set": CHECK, "Both": TUNING + CHECK}
    by_set = [{"": name} | summary(some) for name, logs in sets.items() if len(some := rows[rows["log"].isin(logs)])]
    show(title, pd.DataFrame(by_set))
    by_task = [
        {"Log": name, "KPI": kpi, "Scored": round(some["scored"].mean())}
        | {"Error": some["error"].mean(), "Stated": some["stated"].mean()}
        | {f"{cut:.0%}": f"{ratio:.2f}" for cut, ratio in zip(some["cut"], some["error"] / some["table"], strict=True)}
        for (name, kpi), some in rows.groupby(["log", "kpi"], sort=False)
    ]
    show(f"{title}: means over the cuts, and each cut's ratio to the table", pd.DataFrame(by_task).fillna(""))


def run(kind: str, model: ModelName, *, tuning: bool) -> None:
    title, tasks, cuts = {
        "time": ("Remaining time, MAE in days", TIMES, CUTS),
        "cost": ("Total cost, MAE", COSTS, FEWER_CUTS),
        "yes-no": ("Yes or no, Brier score", YES_OR_NO, FEWER_CUTS),
    }[kind]
    report(title, [task for task in tasks if not (tuning and task.log in CHECK)], cuts, model)
