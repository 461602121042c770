"""Replays of the day's list: how often its cases miss their deadline, beside "oldest first" and "due first".

python -m benchmarks.today [--tuning]
python -m benchmarks.today --speed WORKSPACE
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from plotly.io.json import to_json_plotly

from benchmarks.accuracy.live import CHECK, TUNING
from benchmarks.datasets import load
from benchmarks.tables import show
from dashboard.frame.context import AppContext
from dashboard.frame.packing import packed
from dashboard.frame.selection import CHANGES, OVERVIEW, TODAY, Selection
from dashboard.frame.shell import draw
from dashboard.pages import PAGES
from pipeline.analysis.cases import Cases
from pipeline.analysis.day_list import DayList
from pipeline.analysis.triage import LISTED, triage
from pipeline.core.arrays import NEVER, to_instant
from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions, Sla, Timed, define_kpi
from pipeline.logs.intake import not_ended_by
from pipeline.models.fitting import LearningOptions
from pipeline.quality.evaluation import clock_at
from pipeline.results.forecast_set import forecast
from pipeline.results.trained_model import train_model
from pipeline.workspace import Workspace

KPI = "remaining-time"
TRAININGS = {0.5: (), 0.7: ("average",)}
"""The share of the cases that have started at each training, and its target: what nine in ten meet, or the average."""
LATER = (0, 0.04, 0.08)
"""Each model also makes the lists of days on which these further shares have started."""
STOPS = {"ServiceNow": "Resolved"}
MIN_ELIGIBLE, MIN_LISTED = 60, 10
"""With fewer cases that are not late yet, all the rules would choose much the same."""
ROUNDS = 5
RULES = ["Today", "Oldest first", "Due first", "Due first, savable"]


def days(name: str) -> Iterator[pd.DataFrame]:
    """Yield each day's cases that the product takes to be in time, the list first, with what became of them."""
    log = load(name)
    for cut, target in TRAININGS.items():
        trained_at, sla = clock_at(log, cut), Sla.model_validate({"target": target, "stops_at": STOPS.get(name, ())})
        try:
            kpi = define_kpi(KPI, log.as_of(trained_at), sla.applied_to({KPI: KpiOptions()})[KPI])
            model = train_model(log, trained_at, kpi, "catboost", LearningOptions(effort="quick"))
        except InputError:  # Nothing had finished yet.
            continue
        assert isinstance(kpi, Timed)
        breaches, stops = kpi.breaches(log), kpi.stops(log)
        missed = np.where(breaches < NEVER, 1, np.where(stops < NEVER, 0, np.nan))
        for clock in (clock_at(log, cut + later) for later in LATER):
            day = DayList(Cases(forecast(model, not_ended_by(log, clock), clock)))
            cases = pd.concat([day.rows(LISTED), day.rows(("next", "unlikely", "other"))], ignore_index=True)
            truth = pd.DataFrame({"missed": missed, "was_late": breaches < to_instant(clock)}, log.cases["id"])
            yield cases.join(truth, on="case_id")


def score(cases: pd.DataFrame) -> dict[str, Any]:
    """Each baseline takes as many cases as the list has, from all that are not late yet or from the savable ones."""
    listed, hopeless = cases[cases["section"].isin(LISTED)], cases[cases["section"] == "unlikely"]
    lists = [listed, *(cases.sort_values([by, "case_id"]).head(len(listed)) for by in ("started", "due"))]
    lists.append(cases.drop(hopeless.index).sort_values(["due", "case_id"]).head(len(listed)))
    rates = {rule: chosen["missed"].mean() for rule, chosen in zip(RULES, lists, strict=True)}
    return rates | {
        "Any": cases["missed"].mean(),
        "Stated": listed["chance"].mean(),
        "Hopeless": hopeless["missed"].mean(),
        "Listed": len(listed),
        "Late": listed["was_late"].sum(),
    }


def trials(name: str) -> Iterator[dict[str, Any]]:
    for cases in days(name):
        known = cases["missed"].notna()
        if known.sum() >= MIN_ELIGIBLE and (known & cases["section"].isin(LISTED)).sum() >= MIN_LISTED:
            print(name, row := score(cases), file=sys.stderr, flush=True)
            yield {"Log": name} | row


def report(title: str, logs: tuple[str, ...]) -> None:
    by_log = pd.DataFrame(row for name in logs for row in trials(name)).groupby("Log", sort=False)
    table = by_log.mean().assign(Late=by_log["Late"].sum(), Days=by_log.size())
    table.loc["Mean"] = table.mean().to_dict() | table[["Late", "Days"]].sum().to_dict()
    shares = table.columns[:-3]
    table = table.round(dict.fromkeys(["Listed"], 0)).astype(dict.fromkeys(table.columns[-3:], int))
    table[shares] = table[shares].map(lambda share: "" if np.isnan(share) else f"{share:.0%}")
    show(f"{title}: the share of the chosen cases that missed their deadline", table.reset_index())


def speed(folder: Path) -> None:
    """Time the server's part of some pages of a workspace's first project, without the page cache and with it."""
    app = AppContext(Workspace(folder))

    def milliseconds(address: str, *forget: Callable[[], object]) -> int:
        times = []
        for _ in range(ROUNDS):
            for clear in forget:
                clear()
            started = time.process_time()
            to_json_plotly(packed(draw(app, PAGES, address)[2]))
            times.append(time.process_time() - started)
        return round(1000 * np.median(times))

    both = (app.cache.clear, triage.cache_clear)
    rows = [
        (address, *(milliseconds(address, *forget) for forget in (both, both[:1], ())))
        for address in (OVERVIEW, TODAY, f"{TODAY}?work=late&page=2", f"{TODAY}?work=open&sort=due", CHANGES)
    ]
    title = f"CPU milliseconds on the server, at {app.open(Selection()).info.running_cases:,} running cases"
    show(title, pd.DataFrame(rows, columns=["Page", "After a new mark", "Not seen before", "Seen before"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="Leave out the check logs.")
    parser.add_argument("--speed", type=Path, metavar="WORKSPACE", help="Time the pages instead.")
    given = parser.parse_args()
    if given.speed:
        speed(given.speed)
    else:
        report("Tuning logs", TUNING)
        if not given.tuning:
            report("Check logs", CHECK)
