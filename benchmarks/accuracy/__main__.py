"""python -m benchmarks.accuracy [time|cost|yes-no|paper|history|chronological|thorough]..."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from benchmarks.accuracy import live, published, thorough
from pipeline.models.predictor import ModelName


class Table(StrEnum):
    TIME = "time"
    COST = "cost"
    YES_NO = "yes-no"
    PAPER = "paper"
    HISTORY = "history"
    CHRONOLOGICAL = "chronological"
    THOROUGH = "thorough"


def main(
    tables: Annotated[list[Table] | None, typer.Argument(help="All of them unless given.")] = None,
    tuning: Annotated[bool, typer.Option(help="Leave the check set alone, as when choosing a default.")] = False,
    model: ModelName = "catboost",
) -> None:
    runs: dict[Table, Callable[[], None]] = {
        Table.PAPER: partial(published.paper_table, model),
        Table.HISTORY: published.history_table,
        Table.CHRONOLOGICAL: partial(published.chronological_table, model),
        Table.THOROUGH: thorough.run,
    }
    for table in tables or Table:
        runs.get(table, partial(live.run, table, model, tuning=tuning))()


if __name__ == "__main__":
    typer.run(main)
