"""python -m benchmarks.results [half-year|coverage|cost]...: print the tables of docs/results.md."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.results.cost import share_of_rescoring, size
from benchmarks.results.coverage import coverage
from benchmarks.results.operation import operate
from benchmarks.tables import show
from pipeline.workspace import Workspace


def half_year(folder: Path) -> None:
    for share in (0, 0.2):
        show(f"182 daily runs, {share:.0%} held out", operate(folder / str(share), 182, 1, 40, share), 4)
        show("Its history", pd.DataFrame([size(Workspace(folder / str(share)))]))


PARTS = {
    "half-year": half_year,
    "coverage": lambda _: show("Means of 200 seeds", coverage(200).reset_index()),
    "cost": lambda folder: show("A day at 100,000 running cases", share_of_rescoring(folder)),
}

for part in sys.argv[1:] or PARTS:
    with TemporaryDirectory() as scratch:
        PARTS[part](Path(scratch))
