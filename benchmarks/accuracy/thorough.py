"""`--effort thorough` beside the paper's own search, on Helpdesk under the random protocol."""

import time
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.datasets import load
from benchmarks.recipe import Recipe, prefix_examples
from benchmarks.tables import show
from pipeline.core.event_log import EventLog
from pipeline.features.plan import Encoding
from pipeline.models.fitting import LearningOptions
from pipeline.models.search import search_history
from pipeline.quality.evaluation import Question, evaluate, split_cases
from pipeline.targets.examples import Examples, known_examples

TREES, DEPTHS = (1500, 3000, 4000), (3, 6, 10)
VALIDATION_SHARE = 0.2


def papers_search(log: EventLog) -> float:
    """Search the history at the default settings, then the grid on the winner, each depth's trees grown only once.

    That is the cheapest reading of the paper, so the time saved is a lower bound.
    """
    known, tested = split_cases(log, "random")
    plan, _ = Question("remaining-time").plan(known)
    training, validation = prefix_examples(known, plan).split(VALIDATION_SHARE, seed=0)
    test = known_examples(plan.kpi, tested)

    def error(recipe: Recipe, examples: Examples, trees: int = 0) -> float:
        return float(np.abs(recipe.forecast(examples.moments, trees) - examples.targets).mean())

    @cache
    def error_with(encoding: Encoding) -> float:
        return error(Recipe.fit(training, plan.model_copy(update={"encoding": encoding})), validation)

    best = plan.model_copy(update={"encoding": search_history(error_with, round(len(log.events) / len(log.cases)))})
    recipes = [Recipe.fit(training, best, max(TREES), depth) for depth in DEPTHS]
    grid = [(recipe, trees) for recipe in recipes for trees in TREES]
    recipe, trees = min(grid, key=lambda setting: error(setting[0], validation, setting[1]))
    return error(recipe, test, trees)


def our_search(log: EventLog) -> float:
    question = Question("remaining-time", learning=LearningOptions(effort="thorough"))
    return evaluate(log, question, "random").scores[0].error


def run() -> None:
    log, rows = load("Helpdesk"), []
    for name, search in (("--effort thorough", our_search), ("The paper's search", papers_search)):
        started = time.process_time()
        rows.append({"Search": name, "MAE, days": search(log), "CPU seconds": time.process_time() - started})
    show("Searching on Helpdesk", pd.DataFrame(rows), digits=4)
