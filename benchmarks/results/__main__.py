"""python -m benchmarks.results [half-year|coverage]...: print the tables of docs/results.md."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.results.coverage import coverage
from benchmarks.results.operation import operate
from benchmarks.tables import show


def half_year() -> None:
    for share in (0, 0.2):
        with TemporaryDirectory() as scratch:
            show(f"182 daily runs, {share:.0%} held out", operate(Path(scratch), 182, 1, 40, share))


PARTS = {"half-year": half_year, "coverage": lambda: show("Means of 300 seeds", coverage(300).reset_index())}

for part in sys.argv[1:] or PARTS:
    PARTS[part]()
