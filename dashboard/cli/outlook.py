"""The command that looks ahead."""

from pathlib import Path
from typing import Annotated

import typer

from dashboard.cli.logs import check_outputs
from dashboard.cli.options import KpiOption, Location, ModelOption, ProjectArgument
from dashboard.cli.terminal import say, warn

SHOWN_GROUPS = 10


def outlook(
    project: ProjectArgument,
    location: Location,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A row for each day and group, as .csv, .parquet or .xlsx.")
    ] = None,
    days: Annotated[int, typer.Option(help="How far to look ahead.")] = 14,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Group by a column, or by team or owner.")] = None,
    kpi: KpiOption = None,
    model: ModelOption = None,
    past: Annotated[Path | None, typer.Option(metavar="FILE", help="The counts of the last eight weeks.")] = None,
    groups: Annotated[Path | None, typer.Option(metavar="FILE", help="Each group's pace and expected totals.")] = None,
    arrivals_change: Annotated[float, typer.Option(metavar="PERCENT", help="What if more or fewer arrived?")] = 0,
    capacity_change: Annotated[float, typer.Option(metavar="PERCENT", help="What if capacity changed?")] = 0,
) -> None:
    """Say how many cases will finish, arrive and miss their deadline, and whose backlog grows."""
    from dashboard.ui import outlook_words as words
    from pipeline.analysis.cases import Cases
    from pipeline.analysis.outlook import Outlook, shares_of
    from pipeline.core.names import Names
    from pipeline.logs.formats.writing import write_table
    from pipeline.services.refresh import require_run
    from pipeline.services.today import column_named

    check_outputs(filter(None, [out, past, groups]), [])
    changes, workspace = shares_of(arrivals_change, capacity_change), location.open()
    run = require_run(workspace, workspace.project(project))
    forecast_set, by = workspace.forecast_set(run, kpi, model), column_named(workspace, run, kpi, by)
    found, info = Outlook.of(Cases(forecast_set), by, days), forecast_set.info
    warn(*filter(None, [forecast_set.quality.weakness]), *words.cautions(found, info.timezone))
    say(words.cleared_sentence(found.whole, 0, days), "bold")
    largest = found.paces().head(SHOWN_GROUPS)
    lines = [
        words.backlog_sentence(found.whole, 0, days),
        words.breach_sentence(found.whole, 0, days, int(found.late.sum())) * found.has_deadline,
        words.expected_sentence(info.kpi, found.expected.sum(), Names()),
        words.finished_means(info.kpi, Names()),
        *(f"{pace['group']}: " * bool(by) + f"{words.pace_sentence(pace)}." for _, pace in largest.iterrows()),
        *([words.what_if_sentence(found.whole, 0, days, *changes), words.ASSUMPTION] if any(changes) else []),
    ]
    for line in filter(None, lines):
        say(line)
    tables = {out: found.table(arrivals_change, capacity_change), past: found.history(), groups: found.paces()}
    for file, table in tables.items():
        if file:
            write_table(table, file, info.timezone)
            say(f"Wrote {file}.")
