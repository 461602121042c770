"""python -m benchmarks.outlook [--tuning]: the outlook in live replays, against what happened."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

from benchmarks.accuracy.live import CHECK, TUNING
from benchmarks.accuracy.table import table_chances
from benchmarks.datasets import load
from benchmarks.tables import show
from pipeline.analysis.cases import Cases
from pipeline.analysis.outlook import EMPTY, Outlook
from pipeline.core.arrays import DAY, Array, to_instant
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import KpiOptions, define_kpi
from pipeline.logs.intake import not_ended_by
from pipeline.logs.work_columns import guess_work_columns
from pipeline.models.fitting import LearningOptions
from pipeline.outlook.recent import Recent, breaches
from pipeline.quality.evaluation import clock_at
from pipeline.results.forecast_set import ForecastSet, forecast
from pipeline.results.trained_model import Study

CUTS, LATER = (0.3, 0.5, 0.7), (0, 0.04, 0.08, 0.12, 0.16)
"""A model is trained when these shares of the cases had started, and rescores when so many more have."""
HORIZONS = {7: "A week", 30: "A month"}
MIN_RUNNING, MIN_TEAM = 30, 10
LAST_ARRIVALS = 0.995
"""Exports often follow their cases long after the last has arrived. No backlog is scored there."""
SMALL = 10
"""A relative error is one of at least so many cases."""


@dataclass(frozen=True)
class Replay:
    name: str
    forecasts: ForecastSet
    team: str | None
    table: Array
    """The look-up table's chances for the running cases, at each of the horizons."""


def replays(name: str, log: EventLog) -> Iterator[Replay]:
    for cut in CUTS:
        study = Study(log, clock_at(log, cut), LearningOptions())
        try:
            model = study.train(define_kpi("remaining-time", study.history, KpiOptions()), "catboost")
        except InputError:  # Nothing had finished yet.
            continue
        team = guess_work_columns(study.history, model.info.attributes).team
        for clock in (clock_at(log, cut + later) for later in LATER):
            if len(running := Moments.running(log, clock)) >= MIN_RUNNING:
                table = table_chances(history := log.as_of(clock), to_instant(clock), running, tuple(HORIZONS))
                yield Replay(name, forecast(model, not_ended_by(history, clock), clock), team, table)
        print(name, cut, file=sys.stderr, flush=True)


def scores(replay: Replay, log: EventLog) -> Iterator[dict[str, Any]]:
    """Yield a row for each horizon, of all cases and of each team, with the outlook's columns and the truth."""
    info = replay.forecasts.info
    now = to_instant(clock := pd.Timestamp(info.clock))
    cases = Cases(replay.forecasts.with_flow(Recent.of(log, info.kpi, info.attributes, now)))
    running, missed = Moments.running(log, clock), breaches(log, info.kpi, log.known_until)
    for by in dict.fromkeys([None, replay.team]):
        outlook = Outlook.of(cases, by, max(HORIZONS)).table().set_index(["day", "group"])

        def groups(moments: Moments, by: str | None = by) -> pd.Series:
            return moments.value(by).astype("str").fillna(EMPTY) if by else pd.Series(["all"] * len(moments))

        def backlog(days: int, by: str | None = by) -> pd.Series:
            return groups(Moments.running(log, clock + pd.Timedelta(days=days)), by).value_counts()

        for column, days in enumerate(HORIZONS):
            if (then := now + days * DAY) > log.known_until:
                continue
            sums = {"open": 1, "real_cleared": log.case_ends[running.case] <= then, "table": replay.table[:, column]}
            rows = pd.DataFrame(sums).groupby(groups(running)).sum().join(outlook.loc[days])
            if then <= np.quantile(log.case_starts, LAST_ARRIVALS):
                real, before = (backlog(day).reindex(rows.index, fill_value=0) for day in (days, -7))
                rows = rows.assign(real_backlog=real, trend=(rows["open"] + (rows["open"] - before) * days / 7).clip(0))
                for flow, times in {} if by else {"arrivals": log.case_starts, "breaches": missed}.items():
                    rows[f"real_{flow}"] = ((times > now) & (times <= then)).sum()
                    rows[f"last_{flow}"] = ((times > now - 7 * DAY) & (times <= now)).sum() * days / 7
            rows = rows.assign(log=replay.name, days=days, by_team=by is not None)
            yield from rows[rows["open"] >= MIN_TEAM].to_dict("records")


def summary(rows: pd.DataFrame, figure: str, rivals: dict[str, str]) -> dict[str, Any]:
    """A ratio is that of the mean relative errors; by log, that of the mean absolute errors, as a geometric mean."""
    rows = rows.dropna(subset=f"real_{figure}")
    real = rows[f"real_{figure}"]
    errors = rows[[figure, *rivals.values()]].sub(real, axis=0).abs()
    relative, by_log = errors.div(real.clip(SMALL), axis=0).mean(), errors.groupby(rows["log"]).mean()
    found = {"Rows": len(rows), "Off by": f"{relative[figure]:.0%}"}
    for title, rival in rivals.items():
        ratios = by_log[figure] / by_log[rival]
        found[f"To {title}"] = f"{relative[figure] / relative[rival]:.2f}"
        found[f"By log ({rival})"] = f"{np.exp(np.log(ratios).mean()):.2f}, worst {ratios.max():.2f}"
    return found | {"Range held": f"{real.between(rows[f'{figure}_low'], rows[f'{figure}_high']).mean():.0%}"}


RIVALS = {
    "cleared": {"the table": "table"},
    "backlog": {"no change": "open", "the trend": "trend"},
    "arrivals": {"last week's": "last_arrivals"},
    "breaches": {"last week's": "last_breaches"},
}


def report(rows: pd.DataFrame) -> None:
    whole, teams = rows[~rows["by_team"]], rows[rows["by_team"]]
    sets = {"Tuning set": whole[whole["log"].isin(TUNING)], "Check set": whole[whole["log"].isin(CHECK)]}
    sets |= {"Both": whole, "Teams": teams}
    for figure, rivals in RIVALS.items():
        lines = [
            {"": name, "Ahead": HORIZONS[days]} | summary(some, figure, rivals)
            for name, chosen in sets.items()
            for days, some in chosen.dropna(subset=f"real_{figure}").groupby("days")
        ]
        show(figure.capitalize(), pd.DataFrame(lines))
    for figure in ("cleared", "backlog"):
        by_log = [{"Log": name} | summary(some, figure, RIVALS[figure]) for name, some in whole.groupby("log")]
        show(f"{figure.capitalize()}, both horizons", pd.DataFrame(by_log).filter(regex="^(?!By log)"))


def main(tuning: Annotated[bool, typer.Option(help="Leave the check set alone.")] = False) -> None:
    rows: list[dict[str, Any]] = []
    for name in TUNING if tuning else TUNING + CHECK:
        log = load(name)
        rows += [row for replay in replays(name, log) for row in scores(replay, log)]
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    typer.run(main)
