"""The command that says what to do: advise."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dashboard.cli.logs import check_outputs
from dashboard.cli.options import KpiOption, Location, ProjectArgument
from dashboard.cli.terminal import say

if TYPE_CHECKING:
    from pipeline.results.forecast_set import ForecastSet


def advise(
    project: ProjectArgument,
    location: Location,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The advice, as .csv, .parquet or .xlsx.")] = None,
    effects: Annotated[Path | None, typer.Option(metavar="FILE", help="Each lever's effect, and by group.")] = None,
    kpi: KpiOption = None,
) -> None:
    """Say what each lever does, whom it helps, and what to do with the running cases."""
    from pipeline.analysis.advice import advice, effects_table
    from pipeline.levers.words import assumption
    from pipeline.logs.formats.writing import write_table
    from pipeline.services.refresh import require_run

    check_outputs(filter(None, [out, effects]), [])
    workspace = location.open()
    forecast_set = workspace.forecast_set(require_run(workspace, workspace.project(project)), kpi)
    table = advice(forecast_set)
    say(forecast_set.info.kpi.title, "bold")
    describe_levers(forecast_set)
    for effect in forecast_set.model.levers:
        if effect.comparisons:
            say(assumption(effect.lever))
    for path, written, what in ((out, table, "advice"), (effects, effects_table(forecast_set.model), "effects")):
        if path:
            write_table(written, path)
            say(f"Wrote the {what} to {path}.")


def describe_levers(forecast_set: "ForecastSet", indent: str = "") -> None:
    from pipeline.analysis.advice import advice_sentence
    from pipeline.levers.words import findings

    if levers := forecast_set.model.levers:
        for sentence in (
            *(one for effect in levers for one in findings(effect, forecast_set.info.kpi)),
            advice_sentence(forecast_set),
        ):
            say(indent + sentence)
