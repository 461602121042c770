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


def as_csv(name: str, scratch: Path) -> tuple[Path, str]:
    """Return a public log's file, and the clock of its 70% cut."""
    log, file = load(name), scratch / f"{name}.csv"
    if not file.exists():
        write_table(to_table(log), file)
    return file, clock_at(log, 0.7).isoformat()


def run(scratch: Path, patience: float | None) -> None:
    rows, ratios = [], []
    for name in LOGS:
        file, clock = as_csv(name, scratch)
        first, whole = (
            measure(train(file, scratch / f"{name}-{model}", "--as-of", clock, model=model))
            for model in ("catboost", "both")
        )
        recipe = measure([*RECIPE, str(file), clock], patience and patience * first.seconds)
        ratios.append((recipe.seconds / first.seconds, recipe.seconds / whole.seconds))
        rows.append(
            {"Log": name, "Events": f"{len(load(name).events):,}", "Recipe": str(recipe)}
            | {"First forecasts": str(first), "Times faster": ratios[-1][0]}
            | {"With the LSTM": str(whole), "Times faster with it": ratios[-1][1], "Peak, GB": whole.gigabytes}
        )
    show("Training at the 70% cut", pd.DataFrame(rows))
    first_mean, whole_mean = map(geometric_mean, zip(*ratios, strict=True))
    print(f"Geometric means: {first_mean:.1f} times faster, and {whole_mean:.1f} with the LSTM\n", flush=True)
