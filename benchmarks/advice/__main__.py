"""python -m benchmarks.advice: print the tables of docs/advice.md."""

from enum import StrEnum
from typing import Annotated

import pandas as pd
import typer

from benchmarks.advice import cost, coverage, simbank
from benchmarks.advice.simulations import DESIGNS
from benchmarks.datasets import load
from benchmarks.tables import show
from pipeline.logs.simulator import CALL, simulated_log

CASES = 3_000


class Part(StrEnum):
    SIMBANK = "simbank"
    COVERAGE = "coverage"
    AGREEMENT = "agreement"
    COST = "cost"


def main(parts: Annotated[list[Part] | None, typer.Argument()] = None, seeds: int = 30) -> None:
    parts = parts or list(Part)
    if Part.SIMBANK in parts:
        show("SimBank: profit over the bank's rule", pd.DataFrame(map(simbank.profits, simbank.LEVERS)))
    if Part.COVERAGE in parts:
        # Every row has seeds of its own, so that the rows are independent of each other.
        for title, strength in (("A planted effect", 1), ("No effect", 0)):
            firsts = {design: 10_000 * (2 * at + strength) for at, design in enumerate(DESIGNS)}
            rows = [
                coverage.over_seeds(one, CASES, range(first, first + seeds), strength) for one, first in firsts.items()
            ]
            show(f"{title}, over {seeds} seeds", pd.DataFrame(rows).dropna(axis=1))
    if Part.AGREEMENT in parts:
        rows = [coverage.agreement(design, CASES, seed) for design in ("step", "choice") for seed in range(3)]
        show("Average effects beside DoubleML's", pd.DataFrame(rows))
    if Part.COST in parts:
        kpis = ("remaining-time", "total-cost:Cost")
        rows = [cost.cpu_seconds("Simulated", simulated_log(n, calls=True), kpis, CALL) for n in (3_000, 40_000)]
        kpis = ("remaining-time", "occurs:A_CANCELLED")
        rows.append(cost.cpu_seconds("BPIC 2012", load("BPIC 2012"), kpis, "W_Nabellen incomplete dossiers"))
        show("CPU seconds", pd.DataFrame(rows), digits=2)


if __name__ == "__main__":
    typer.run(main)
