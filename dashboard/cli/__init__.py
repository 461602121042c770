"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import sys
from collections.abc import Sequence

import typer

from dashboard.cli import (
    advising,
    backups,
    evaluation,
    logs,
    outlook,
    projects,
    reporting,
    results,
    scoring,
    server,
    sources,
    today,
    training,
    users,
)
from dashboard.cli.options import flag, with_option_sets
from dashboard.cli.terminal import complain
from pipeline.core.errors import InputError
from pipeline.core.process import tune

COMMANDS = (
    server.demo,
    logs.inspect,
    logs.convert,
    training.train,
    scoring.predict,
    today.today,
    advising.advise,
    outlook.outlook,
    reporting.quality,
    results.results,
    results.hold_out,
    reporting.causes,
    reporting.report,
    scoring.add,
    scoring.undo,
    sources.source,
    sources.pull,
    training.retrain,
    evaluation.evaluate,
    projects.projects,
    projects.rename,
    projects.delete,
    logs.simulate,
    server.serve,
    server.worker,
    backups.backup,
    backups.restore,
)

app = typer.Typer(
    help="Casecast: which running cases will go wrong, and why. Start with `casecast demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in COMMANDS:
    app.command()(with_option_sets(command))
app.add_typer(user := typer.Typer(help="Manage accounts, roles and API tokens.", no_args_is_help=True), name="user")
for name, subcommand in users.COMMANDS.items():
    user.command(name)(with_option_sets(subcommand))


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # The process is ours.
        tune()
    try:
        app(arguments, prog_name="casecast")
    except InputError as error:
        complain(error.worded(flag))
        sys.exit(2)
    except Exception as error:
        from pipeline.workspace.faults import as_fault

        if (fault := as_fault(error)) is None:
            raise
        complain(fault.cause)
        sys.exit(2)
