"""Ours beside the published figures: the paper's Tables 2 and 3, and the chronological table."""

import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.datasets import load
from benchmarks.tables import show
from pipeline.core.arrays import DAY
from pipeline.core.event_log import EventLog
from pipeline.features.plan import Encoding
from pipeline.models.fitting import LearningOptions
from pipeline.models.predictor import Effort, loss
from pipeline.models.search import histories, search_history
from pipeline.models.trees.predictor import SEARCH_EXAMPLES, TreePredictor
from pipeline.quality.evaluation import Question, Score, Split, evaluate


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

THOROUGH = LearningOptions(effort="thorough")


def _figure(score: Score) -> float:
    return score.error if score.f1 is None else score.f1


def compare(row: Row, lstm_effort: Effort) -> dict[str, Any]:
    log = load(row.log)
    split = Split.of(log, "random")
    plan, _ = Question(row.kpi).plan(split.training)
    training_examples, validation = (
        split.training_examples(split.training, plan, LearningOptions()),
        split.examples(split.validation, plan),
    )
    training_examples = training_examples.thinned(SEARCH_EXAMPLES)

    @cache
    def trained(encoding: Encoding) -> TreePredictor:
        return TreePredictor.fit(training_examples, plan.model_copy(update={"encoding": encoding}), "standard", seed=0)

    @cache
    def error(encoding: Encoding) -> float:
        return loss(plan.kpi, trained(encoding).predict(validation.moments), validation)

    @cache
    def tested(encoding: Encoding) -> float:
        return _figure(split.score("catboost", trained(encoding), LearningOptions()))

    most_lags = round(len(log.events) / len(log.cases))
    heuristic, complete = search_history(error, most_lags), min(histories(most_lags), key=error)
    trees = evaluate(log, Question(row.kpi, learning=THOROUGH), "random")
    lstm = evaluate(log, Question(row.kpi, model="lstm", learning=LearningOptions(effort=lstm_effort)), "random")
    return {
        "Log": row.log,
        "KPI": row.kpi.replace("|", " or "),
        "No history": f"{tested(Encoding(counts=False)):.3g} ({row.no_history:g})",
        "Heuristic": f"{tested(heuristic):.3g} ({row.heuristic:g}), {heuristic}",
        "Complete": f"{tested(complete):.3g} ({row.complete:g}), {complete}",
        "CatBoost": f"{_figure(trees.scores[0]):.3g} ({row.catboost:g})",
        "LSTM": f"{_figure(lstm.scores[0]):.3g} ({row.lstm:g})",
    }


def paper_tables(lstm_effort: Effort) -> None:
    rows = []
    for row in PAPER:
        rows.append(compare(row, lstm_effort))
        print(*rows[-1].values(), sep=" | ", file=sys.stderr, flush=True)
    table = pd.DataFrame(rows)
    show("Table 2: history; the paper's figure in brackets", table.drop(columns=["CatBoost", "LSTM"]))
    show("Table 3: models; the paper's figure in brackets", table[["Log", "KPI", "CatBoost", "LSTM"]])


def mean_days(log: EventLog) -> dict[str, float]:
    """Return how long the earlier cases and the test cases took: where they differ, the split is hard."""
    split = Split.of(log, "chronological")
    parts = {"Mean earlier case": split.known, "Mean test case": split.test}
    return {name: float(np.mean(part.case_ends - part.case_starts) / DAY) for name, part in parts.items()}


def chronological_table() -> None:
    rows = []
    for name, published in CHRONOLOGICAL.items():
        log = load(name, all_finished=True)
        score = evaluate(log, Question("remaining-time"), "chronological").scores[0]
        errors = {"Naive": score.naive_error, "Casecast": score.error, "Best published": published}
        rows.append({"Log": name, **errors, **mean_days(log)})
    show("Remaining time, chronological: MAE in days", pd.DataFrame(rows), digits=4)
