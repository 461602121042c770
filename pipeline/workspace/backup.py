"""A whole workspace in one zip file. Unpacked, it is a workspace folder, wherever the original was stored."""

import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from pipeline.core.errors import InputError
from pipeline.workspace.accounts import Attempt, Secret
from pipeline.workspace.database import Record
from pipeline.workspace.run_store import folders_in_use
from pipeline.workspace.uploads import OWNER, Upload
from pipeline.workspace.workspace import DATABASE_FILE, FILES, Workspace

LEFT_OUT = (Secret.__tablename__, Attempt.__tablename__)
"""Without the cookie key, a backup signs nobody in."""
ROWS_AT_ONCE = 5_000


def back_up(workspace: Workspace, file: Path) -> None:
    """Write the workspace as it is at this instant. It may stay in use."""
    with TemporaryDirectory(dir=file.parent) as scratch:
        snapshot, partial = Workspace(Path(scratch)), Path(scratch, "backup.zip")
        _copy_rows(workspace, snapshot)
        partial.touch(mode=0o600)
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(snapshot.folder / DATABASE_FILE, DATABASE_FILE)
            try:
                for owner, folder in _folders(snapshot):
                    for name in workspace.storage.files(owner, folder):
                        with (
                            workspace.storage.open(owner, folder, name) as source,
                            archive.open(f"{FILES}/{owner}/{folder}/{name}", "w", force_zip64=True) as target,
                        ):
                            shutil.copyfileobj(source, target)
            except FileNotFoundError as error:
                advice = "If a run was pruned meanwhile, back up again; otherwise check CASECAST_STORAGE_URL."
                raise InputError(f"A stored file is missing. {advice}") from error
            finally:
                snapshot.database.engine.dispose()
        partial.replace(file)


def restore(workspace: Workspace, file: Path) -> None:
    """Fill an empty workspace from a backup, which may come from an older version."""
    if workspace.projects() or workspace.accounts.exist():
        raise InputError("This workspace already has projects or accounts. Restore into an empty one.")
    with TemporaryDirectory(dir=workspace.folder) as scratch:
        try:
            with zipfile.ZipFile(file) as archive:
                archive.getinfo(DATABASE_FILE)
                archive.extractall(scratch)
        except (zipfile.BadZipFile, KeyError) as error:
            raise InputError(f"{file.name} is damaged, or was not written by `casecast backup`.") from error
        snapshot = Workspace(Path(scratch))
        for owner, folder in _folders(snapshot):
            workspace.storage.put(owner, snapshot.storage.local(owner, folder), folder)
        _copy_rows(snapshot, workspace)  # Last, so that an interrupted restore can be started again.
        snapshot.database.engine.dispose()


def _copy_rows(source: Workspace, target: Workspace) -> None:
    with source.database.snapshot() as reading, target.database.write() as writing:
        for table in Record.metadata.sorted_tables:
            if table.name not in LEFT_OUT:
                for rows in reading.execute(table.select()).mappings().partitions(ROWS_AT_ONCE):
                    writing.execute(table.insert(), [dict(row) for row in rows])


def _folders(workspace: Workspace) -> list[tuple[str, str]]:
    with workspace.database.read() as session:
        uploads = [(OWNER, upload_id) for upload_id in session.scalars(sa.select(Upload.id))]
        return uploads + [
            (project.id, folder) for project in workspace.projects() for folder in folders_in_use(session, project.id)
        ]
