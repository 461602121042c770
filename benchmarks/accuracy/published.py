"""Ours beside the published figures: the paper's Tables 2 and 3, and the chronological table."""

import sys
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.datasets import load
from benchmarks.tables import show
from pipeline.core.arrays import DAY
from pipeline.features.plan import Encoding
from pipeline.models.fitting import Fitted
from pipeline.models.kinds import MODELS
from pipeline.models.predictor import ModelName
from pipeline.models.search import histories, search_history
from pipeline.quality.evaluation import Question, Score, evaluate, split_cases
from pipeline.targets.examples import known_examples


class Row(NamedTuple):
    """MAE for numbers and F1 for yes or no, as the decision-support paper reports them."""

    log: str
    kpi: str
    no_history: float
    heuristic: float
    complete: float
    lstm: float
    catboost: float


PAPER = [
    Row("Bank sample", "remaining-time", 4.18, 4.20, 4.20, 4.37, 4.18),
    Row("Bank sample", "total-cost:case_cost", 0.92, 0.92, 0.92, 0.95, 0.92),
    Row("Bank sample", "occurs:Authorization Requested", 0.95, 0.96, 0.96, 0.99, 0.96),
    Row("Bank sample", "occurs:Pending Request for acquittance of heirs", 0.88, 0.88, 0.88, 0.90, 0.88),
    Row("Bank sample", "occurs:Back-Office Adjustment Requested", 0.66, 0.66, 0.67, 0.65, 0.67),
    Row("BPIC 2012", "remaining-time", 6.61, 6.56, 6.53, 6.66, 6.53),
    Row("BPIC 2012", "occurs:A_ACCEPTED", 0.69, 0.69, 0.70, 0.60, 0.70),
    Row("BPIC 2012", "occurs:A_CANCELLED", 0.55, 0.56, 0.56, 0.37, 0.56),
    Row("BPIC 2012", "occurs:A_DECLINED", 0.56, 0.56, 0.56, 0.51, 0.57),
    Row("BPIC 2012 W", "remaining-time", 7.38, 7.36, 7.36, 7.84, 7.36),
    Row("BPIC 2013 teams", "remaining-time", 9.74, 9.58, 9.58, 11.82, 9.58),
    Row("BPIC 2013 teams", "occurs:ST Level=L2|L3", 0.87, 0.87, 0.87, 0.81, 0.87),
    Row("BPIC 2013 teams", "occurs:Wait - User", 0.69, 0.69, 0.69, 0.45, 0.69),
    Row("Helpdesk", "remaining-time", 5.27, 5.27, 5.27, 5.96, 5.27),
    Row("Fines", "remaining-time", 196.93, 185.69, 185.69, 233, 185.69),
    Row("Fines", "occurs:Send for Credit Collection", 0.81, 0.81, 0.81, 0.77, 0.81),
    Row("Fines", "occurs:Send Appeal to Prefecture", 0.43, 0.37, 0.37, 0.52, 0.43),
]
CHRONOLOGICAL = {
    "Helpdesk": 4.80,
    "BPIC 2012": 5.41,
    "BPIC 2012 W": 5.88,
    "BPIC 2013": 2.39,
    "Fines, all cases": 144.28,
    "Sepsis": 15.71,
    "BPIC 2015-1": 20.36,
    "BPIC 2020 domestic": 3.43,
}
"""The best MAE in days in PGTNet's table, which takes every case of a log as finished."""


def _figure(score: Score) -> float:
    return score.error if score.f1 is None else score.f1


def _print_rows(title: str, rows: Iterable[dict[str, Any]], digits: int = 3) -> None:
    done = []
    for row in rows:
        print(*row.values(), sep=" | ", file=sys.stderr, flush=True)
        done.append(row)
    show(title, pd.DataFrame(done), digits)


def paper_table(model: ModelName) -> None:
    def compare(row: Row) -> dict[str, Any]:
        score = evaluate(load(row.log), Question(row.kpi, model=model), "random").scores[0]
        names = {"Log": row.log, "KPI": row.kpi.replace("|", " or ")}
        return names | {"Casecast": _figure(score), "The paper": getattr(row, model)}

    _print_rows(f"Table 3: {MODELS[model].title}", map(compare, PAPER))


def history_table() -> None:
    _print_rows("Table 2: history; the paper's figure in brackets", map(_compare_histories, PAPER))


def _compare_histories(row: Row) -> dict[str, Any]:
    """Train with each encoding, and choose among them by their backtests."""
    log, question = load(row.log), Question(row.kpi)
    known, prefixes = split_cases(log, "random")
    plan, _ = question.plan(known)

    @cache
    def trained(encoding: Encoding) -> Fitted:
        return question.fit(known, known.latest_time, plan.model_copy(update={"encoding": encoding}))

    def error(encoding: Encoding) -> float:
        return float(np.mean([one.errors(one.forecasts.answers).mean() for one in trained(encoding).backtests]))

    def tested(encoding: Encoding) -> float:
        return _figure(Score.of(trained(encoding), known, known_examples(plan.kpi, prefixes).moments))

    most_lags = round(len(log.events) / len(log.cases))
    heuristic, complete = search_history(error, most_lags), min(histories(most_lags), key=error)
    return {
        "Log": row.log,
        "KPI": row.kpi.replace("|", " or "),
        "No history": f"{tested(Encoding(counts=False)):.3g} ({row.no_history:g})",
        "Heuristic": f"{tested(heuristic):.3g} ({row.heuristic:g}), {heuristic}",
        "Complete": f"{tested(complete):.3g} ({row.complete:g}), {complete}",
    }


def chronological_table(model: ModelName) -> None:
    def compare(name: str) -> dict[str, Any]:
        log = load(name, all_finished=True)
        score = evaluate(log, Question("remaining-time", model=model), "chronological").scores[0]
        errors = {"Naive": score.naive_error, "Casecast": score.error, "Best published": CHRONOLOGICAL[name]}
        # Where the earlier cases and the test cases differ, the split is hard.
        known, prefixes = split_cases(log, "chronological")
        parts = {"Mean earlier case": known, "Mean test case": prefixes.log}
        days = {title: float(np.mean(part.case_ends - part.case_starts) / DAY) for title, part in parts.items()}
        return {"Log": name, **errors, **days}

    _print_rows("Remaining time, chronological: MAE in days", map(compare, CHRONOLOGICAL), digits=4)
