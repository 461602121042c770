"""The commands that explain a project: causes and report."""

from pathlib import Path
from typing import Annotated

import typer

from dashboard.cli.logs import check_outputs
from dashboard.cli.options import KpiOption, Location, ModelOption, ProjectArgument
from dashboard.cli.terminal import say
from pipeline.core.errors import InputError


def causes(
    project: ProjectArgument,
    location: Location,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="All causes, as .csv, .parquet or .xlsx.")] = None,
    kpi: KpiOption = None,
    outcome: Annotated[str, typer.Option(metavar="CLASS", help="With several classes, which; else the first.")] = "",
) -> None:
    """Say what makes a project's finished cases slow, dear or lost, the largest saving first."""
    from dashboard.ui.cause_words import average_sentence, coverage_sentence, findings
    from pipeline.analysis.causes import Causes
    from pipeline.logs.formats.writing import write_table
    from pipeline.services.refresh import require_run

    check_outputs([out] if out else [], [])
    workspace = location.open()
    run = require_run(workspace, workspace.project(project))
    found = Causes.of(workspace.forecast_set(run, kpi).model, outcome)
    if len(found.cohort):
        say(average_sentence(found), "bold")
        for number, finding in enumerate(findings(found), 1):
            say(f"{number}. {finding}")
    say(coverage_sentence(found.cohort))
    if out:
        write_table(found.table(), out)
        say(f"Wrote the causes to {out}: {len(found.found):,} in all.")


def report(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="Where to write it.")],
    location: Location,
    kpi: KpiOption = None,
    model: ModelOption = None,
) -> None:
    """Write one self-contained page about a project's latest forecasts, to send to someone."""
    from dashboard.frame.context import AppContext
    from dashboard.frame.selection import Selection
    from dashboard.pages.overview.report import report_html
    from pipeline.logs.formats.writing import write_whole

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end the name {out.name!r} with .html.")
    workspace = location.open()
    selection = Selection(project=workspace.project(project).name, kpi=kpi or "", model=model or "")
    page = report_html(AppContext(workspace).open(selection))
    write_whole(out, lambda file: file.write(page.encode()))
    say(f"Wrote the report to {out}.")
