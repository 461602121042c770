"""python -m benchmarks.accuracy [live|paper|chronological|thorough]..."""

from enum import StrEnum
from typing import Annotated

import typer

from benchmarks.accuracy import live, published, thorough
from pipeline.models.predictor import Effort
from pipeline.quality.evaluation import LIVE_CUTS

TUNING_CUTS = (0.4, 0.6)


class Table(StrEnum):
    LIVE = "live"
    PAPER = "paper"
    CHRONOLOGICAL = "chronological"
    THOROUGH = "thorough"


def main(
    tables: Annotated[list[Table] | None, typer.Argument(help="All of them unless given.")] = None,
    tuning: Annotated[bool, typer.Option(help="Use the live cuts that defaults are chosen on.")] = False,
    lstm_effort: Effort = "standard",
) -> None:
    runs = {
        Table.LIVE: lambda: live.run(TUNING_CUTS if tuning else LIVE_CUTS),
        Table.PAPER: lambda: published.paper_tables(lstm_effort),
        Table.CHRONOLOGICAL: published.chronological_table,
        Table.THOROUGH: thorough.run,
    }
    for table in tables or Table:
        runs[table]()


if __name__ == "__main__":
    typer.run(main)
