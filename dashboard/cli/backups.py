"""Commands that copy a whole workspace: backup and restore."""

from pathlib import Path
from typing import Annotated

import typer

from dashboard.cli.options import Location
from dashboard.cli.terminal import say
from pipeline.core.errors import InputError


def backup(file: Annotated[Path, typer.Argument(metavar="FILE.zip", dir_okay=False)], location: Location) -> None:
    """Write every project and account to one file. The dashboard may keep running."""
    from pipeline.workspace.backup import back_up

    workspace = location.open()
    if file.suffix != ".zip" or not file.parent.is_dir():
        raise InputError(f"Cannot write {file}. Name a .zip file in a folder that exists.")
    if not workspace.projects() and not workspace.accounts.exist():
        raise InputError("This workspace is empty. Check --workspace, CASECAST_WORKSPACE or DATABASE_URL.")
    back_up(workspace, file)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", exists=True, dir_okay=False)], location: Location
) -> None:
    """Fill an empty workspace from a backup."""
    from pipeline.workspace.backup import restore

    restore(workspace := location.open(), file)
    say(f"Restored {', '.join(repr(project.name) for project in workspace.projects()) or 'the accounts'}.")
