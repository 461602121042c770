"""python -m benchmarks.reasons [LOG...]: how still the reasons hold, with another seed and a week later."""

from typing import Annotated

import pandas as pd
import typer

from benchmarks.datasets import load
from benchmarks.tables import show
from pipeline.analysis.cases import Cases
from pipeline.analysis.ranking import Floors, rank
from pipeline.core.event_log import EventLog
from pipeline.kpis import define_kpi
from pipeline.models.fitting import LearningOptions
from pipeline.quality.evaluation import clock_at
from pipeline.results.forecast_set import forecast
from pipeline.results.trained_model import train_model

LOGS = ["Helpdesk", "BPIC 2012", "BPIC 2017 W", "BPIC 2020 domestic", "Bank sample", "ServiceNow"]
CUT, TOP, WEEK = 0.6, 10, pd.Timedelta(days=7)


def reasons(log: EventLog, trained_at: pd.Timestamp, clock: pd.Timestamp, seed: int) -> tuple[set[str], pd.Series]:
    """Return the keys of the Overview's bars, and of each running case's main reason, which is empty if it has none."""
    kpi = define_kpi("remaining-time", log.as_of(trained_at))
    cases = Cases(forecast(train_model(log, trained_at, kpi, "catboost", LearningOptions(seed=seed)), log, clock))
    main = cases.query("SELECT case_id, coalesce(key, '') AS key FROM cases LEFT JOIN players ON player = main_player")
    ranked = rank(cases.influencers(), "impact", "reasons")
    shown = ranked[Floors.of(ranked, len(main), "standard", cases.forecast_set.quality).passed_by(ranked)].head(TOP)
    return set(shown["key"]), main.set_index("case_id")["key"].sort_index()


def steadiness(name: str) -> dict[str, object]:
    """All three models explain the same cases at the same clock, so that only the training differs."""
    log = load(name)
    clock = clock_at(log, CUT) + WEEK
    top, main = reasons(log, clock, clock, 0)
    row: dict[str, object] = {"Log": name, "Cases": len(main), "With a main reason": (main != "").mean()}
    for change, (trained_at, seed) in {"seed": (clock, 1), "week": (clock - WEEK, 0)}.items():
        other_top, other_main = reasons(log, trained_at, clock, seed)
        row[f"Top ten kept, {change}"] = len(top & other_top) / max(len(top), len(other_top), 1)
        row[f"Main reason kept, {change}"] = (main == other_main).mean()
    return row


def main(logs: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    table = pd.DataFrame(map(steadiness, logs or LOGS))
    mean = {"Log": "Mean", "Cases": "", **table.iloc[:, 2:].mean()}
    show("Reasons that stay the same", pd.concat([table, pd.DataFrame([mean])]), digits=2)


if __name__ == "__main__":
    typer.run(main)
