"""What more KPIs, columns and classes add to a training, each beside the plain one on the same log."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.driving import Usage, casecast, measure
from benchmarks.speed.training import PROJECT, as_csv
from benchmarks.tables import show
from pipeline.logs.formats.writing import write_table
from pipeline.logs.simulator import OUTCOMES, simulate

TEN_KPIS = {
    "BPIC 2012": (
        "remaining-time", "late", "time-until:O_SENT", "time-until:A_APPROVED", "occurs:A_CANCELLED",
        "occurs:A_DECLINED", "occurs:A_ACCEPTED", "follows:O_SENT->O_ACCEPTED",
        "outcome:A_APPROVED,A_DECLINED,A_CANCELLED", "next-activity",
    ),
    "Fines": (
        "remaining-time", "late", "time-until:Send Fine", "total-cost:paymentAmount", "final:amount",
        "occurs:Send for Credit Collection", "occurs:Add penalty", "follows:Send Fine->Payment",
        "outcome:Payment,Send for Credit Collection", "next-activity",
    ),
}  # fmt: skip
"""Of every kind, the costly ones with several classes too."""
CASES, COLUMNS, ACTIVITIES = 4000, 500, 100


def _train(file: Path, kpis: tuple[str, ...], *options: object) -> Usage:
    workspace = file.with_name(f"{file.stem}-{len(kpis)}-{kpis[0]}")
    asked = [word for kpi in kpis for word in ("--kpi", kpi)]
    return measure(
        casecast("train", file, "--project", PROJECT, "--model", "catboost", "--workspace", workspace, *asked, *options)
    )


def wide(export: pd.DataFrame) -> pd.DataFrame:
    """Add columns of noise: numbers and texts, half of them fixed for a case."""
    rng, case, more = np.random.default_rng(0), pd.factorize(export["Case ID"])[0], {}
    for number in range(COLUMNS - len(export.columns)):
        values = rng.integers(1000 if number % 2 else 8, size=len(export))[case if number % 4 < 2 else slice(None)]
        more[f"Field {number}"] = values / 10 if number % 2 else pd.Categorical.from_codes(values, list("ABCDEFGH"))
    return pd.concat([export, pd.DataFrame(more, export.index)], axis=1)


def varied(export: pd.DataFrame) -> pd.DataFrame:
    """Split each activity but the endings into variants, of which a case mostly keeps to one."""
    rng, case = np.random.default_rng(0), pd.factorize(export["Case ID"])[0]
    names = export["Activity"].astype("str")
    variants = -(-ACTIVITIES // (names.nunique() - len(OUTCOMES)))
    variant = pd.Series((case + (rng.random(len(export)) < 0.2)) % variants, export.index).astype("str")
    return export.assign(Activity=names.where(names.isin(OUTCOMES), names + " " + variant))


def run(scratch: Path) -> None:
    rows = []

    def compare(work: str, plain: Usage, more: Usage) -> None:
        figures = {"Plain": str(plain), "With it": str(more), "Times as long": more.seconds / plain.seconds}
        rows.append({"Work": work, **figures, "Peak, GB": more.gigabytes})

    for name, kpis in TEN_KPIS.items():
        file, clock = as_csv(name, scratch)
        compare(f"Ten KPIs, {name}", *(_train(file, some, "--as-of", clock) for some in (kpis[:1], kpis)))
    export = simulate(CASES)
    files = [scratch / f"{name}.csv" for name in ("plain", "wide", "varied")]
    for file, table in zip(files, (export, wide(export), varied(export)), strict=True):
        write_table(table, file)
    plain = _train(files[0], ("remaining-time",))
    compare(f"{COLUMNS} columns, {len(export):,} events", plain, _train(files[1], ("remaining-time",)))
    compare(f"The next activity among {ACTIVITIES}", plain, _train(files[2], ("next-activity",)))
    show("Beside the remaining time alone, with CatBoost", pd.DataFrame(rows))
