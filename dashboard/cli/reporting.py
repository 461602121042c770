"""The command that writes a report."""

from pathlib import Path
from typing import Annotated

import typer

from dashboard.cli.options import KpiOption, Location, ModelOption, ProjectArgument
from dashboard.cli.terminal import say
from pipeline.core.errors import InputError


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
