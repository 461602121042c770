"""The command that gives the day's list."""

from pathlib import Path
from typing import Annotated

import typer

from dashboard.cli.logs import check_outputs
from dashboard.cli.options import KpiOption, Location, ModelOption, ProjectArgument
from dashboard.cli.terminal import say, say_table, warn


def _column(holds: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"Holds {holds}; else guessed. '' is none.", show_default=False)


def today(
    project: ProjectArgument,
    location: Location,
    capacity: Annotated[
        int | None, typer.Option(metavar="N", help="Cases a day; else the project's, at first 30.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each of its values has that capacity. Or team, owner, all.")
    ] = None,
    team: Annotated[str | None, typer.Option(metavar="NAME", help="Only this team's part of the list.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Only this owner's part of the list.")] = None,
    team_column: Annotated[str | None, _column("the team")] = None,
    owner_column: Annotated[str | None, _column("the owner")] = None,
    amount_column: Annotated[str | None, _column("what is at stake")] = None,
    save: Annotated[
        bool, typer.Option("--save", help="Keep the capacity, --by and the columns for the project.")
    ] = False,
    kpi: KpiOption = None,
    model: ModelOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The list, as .csv, .parquet or .xlsx.")] = None,
) -> None:
    """List the cases to work on today: at risk, not yet lost, and as many as the team can handle."""
    from dashboard.ui.day_words import day_sentences
    from dashboard.ui.wording import write_share, write_time
    from pipeline.analysis.triage import has_due
    from pipeline.logs.formats.writing import write_table
    from pipeline.services.refresh import require_run
    from pipeline.services.today import change_workload, day_list, workload_of

    check_outputs(filter(None, [out]), [])
    workspace, columns = location.open(), {"team": team_column, "owner": owner_column, "amount": amount_column}
    run = require_run(workspace, workspace.project(project))
    day = day_list(workspace, run, kpi, model, team=team, owner=owner, capacity=capacity, by=by, columns=columns)
    cases, counts, forecasts = day.table(), day.counts(), day.cases.forecast_set
    if out:
        write_table(cases, out, forecasts.info.timezone)
    if save:
        change_workload(workspace, run, kpi, **dict(set(day.workload) - set(workload_of(workspace, run.project_id))))
    warn(*filter(None, [forecasts.quality.weakness]))
    if counts.empty and (team, owner) != (None, None):
        warn(f"No running case belongs to {' and '.join(repr(name) for name in (team, owner) if name is not None)}.")
    say(" ".join(day_sentences(day, counts, day.kpi)), "bold")
    if out:
        say(f"Wrote the list to {out}.")
    elif len(cases):
        shown = {
            "Case": cases["case_id"],
            "Team": cases["team"],
            "Owner": cases["owner"],
            "Due": [write_time(due, forecasts.info.timezone) * has_due(day.kpi) for due in cases["due"]],
            "Chance": cases["chance"].clip(0.001, 0.999).map(write_share),
            "Why": cases["reason"],
            "What to do": cases["advice"],
        }
        shown = {title: cells for title, cells in shown.items() if any(cells)}
        say_table(zip(*shown.values(), strict=True), list(shown))
