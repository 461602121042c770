"""The commands that explain a project: quality, causes and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dashboard.cli.logs import check_outputs
from dashboard.cli.options import JsonFlag, KpiOption, Location, ModelOption, ProjectArgument
from dashboard.cli.terminal import say, say_json, warn
from pipeline.core.errors import InputError

if TYPE_CHECKING:
    from pipeline.analysis.assessment import Assessment


def quality(
    project: ProjectArgument,
    location: Location,
    kpi: KpiOption = None,
    model: ModelOption = None,
    as_json: JsonFlag = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The figures, as .csv, .parquet or .xlsx.")] = None,
) -> None:
    """Say what error to expect on the cases that are open now, and in a replay what it really was."""
    from pipeline.analysis.assessment import assess
    from pipeline.logs.formats.writing import write_table
    from pipeline.services.refresh import require_run

    check_outputs(filter(None, [out]), [])
    workspace = location.open()
    forecast_set = workspace.forecast_set(require_run(workspace, workspace.project(project)), kpi, model)
    found = assess(forecast_set)
    if out:
        write_table(found.table(), out, forecast_set.info.timezone)
    if as_json:
        say_json(found.model_dump(mode="json"))
    else:
        describe_quality(found)
        warn(*(f"The process has changed since training. {change}" for change in found.drift))


def describe_quality(found: "Assessment", indent: str = "") -> None:
    from pipeline.quality.report import write_coverage

    coverage = None if found.coverage is None else write_coverage(found.coverage)
    for sentence in filter(None, (found.weakness, *found.verdict, coverage)):
        say(indent + sentence)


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
