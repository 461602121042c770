"""The commands that tell whether acting helped: results and hold-out."""

from pathlib import Path
from typing import Annotated

import typer

from dashboard.cli.logs import check_outputs
from dashboard.cli.options import KpiOption, Location, ProjectArgument
from dashboard.cli.terminal import say


def results(
    project: ProjectArgument,
    location: Location,
    kpi: KpiOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Each month, as .csv, .parquet or .xlsx.")] = None,
    actions: Annotated[Path | None, typer.Option(metavar="FILE", help="Each kind of action, likewise.")] = None,
) -> None:
    """Say how past forecasts turned out, and whether each kind of action helped."""
    from dashboard.ui.result_words import VERDICTS, finding, flags_sentence, record_sentence
    from pipeline.logs.formats.writing import write_table
    from pipeline.services.refresh import require_run
    from pipeline.services.results import THE_LIST, UNNAMED, results_of

    check_outputs(filter(None, [out, actions]), [])
    workspace = location.open()
    run = require_run(workspace, workspace.project(project))
    found, info = results_of(workspace, run, kpi), workspace.forecast_set(run, kpi).info
    say(record_sentence(found, info.kpi, info.timezone), "bold")
    if found.record.mature and (flags := flags_sentence(found.record.mature, info.kpi)):
        say(flags)
    for name, one in [*found.actions.items(), *([(THE_LIST, found.the_list)] if found.the_list else [])]:
        text = finding(one, info.kpi, info.timezone, is_list=one is found.the_list)
        say(f"{name or UNNAMED}: {VERDICTS[one.verdict][0].lower()}. {text}")
    for path, table in ((out, found.months()), (actions, found.effects())):
        if path:
            write_table(table, path, info.timezone)


def hold_out(
    project: ProjectArgument,
    location: Location,
    percent: Annotated[float | None, typer.Option(metavar="N", help="From 0, which ends it, to 50.")] = None,
) -> None:
    """Show or set the random share of cases that is kept off the day's list, to measure what the list achieves."""
    workspace = location.open()
    found = workspace.project(project)
    if percent is not None:
        workspace.work_store.set_hold_out(found, percent / 100)
    share = workspace.work_store.hold_out(found).share
    say(
        f"{share * 100:g}% of the cases are kept off the list and raise no alerts." if share else "No case is held out."
    )
