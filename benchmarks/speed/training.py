"""`casecast train` beside the recipe, as whole processes on the same CSV files."""

import sys
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from benchmarks.datasets import load
from benchmarks.driving import casecast, measure
from benchmarks.tables import show
from pipeline.logs.formats.writing import to_table, write_table
from pipeline.quality.evaluation import clock_at

LOGS = ("BPIC 2012", "Fines", "Hospital billing", "BPIC 2017 W")
RECIPE = [sys.executable, "-m", "benchmarks.speed.recipe_process"]
PROJECT = "Benchmark"


def train(log: Path, workspace: Path, *options: object, model: str = "catboost") -> list[str]:
    choices = ("--project", PROJECT, "--kpi", "remaining-time", "--model", model, "--workspace", workspace)
    return casecast("train", log, *choices, *options)


def run(scratch: Path, patience: float | None) -> None:
    rows, ratios = [], []
    for name in LOGS:
        log, file = load(name), scratch / f"{name}.csv"
        write_table(to_table(log), file)
        clock = clock_at(log, 0.7).isoformat()
        ours = measure(train(file, scratch / name, "--as-of", clock))
        recipe = measure([*RECIPE, str(file), clock], patience and patience * ours.seconds)
        ratios.append(recipe.seconds / ours.seconds)
        times = {"Casecast": str(ours), "Recipe": str(recipe), "Times faster": ratios[-1]}
        rows.append({"Log": name, "Events": f"{len(log.events):,}", **times, "Casecast's peak, GB": ours.gigabytes})
    show("Training at the 70% cut", pd.DataFrame(rows))
    print(f"Geometric mean: {geometric_mean(ratios):.1f} times faster\n", flush=True)
