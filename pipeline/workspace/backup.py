"""A whole workspace in one zip file. Unpacked, it is a workspace folder, wherever the original was stored."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import sqlalchemy as sa

from pipeline.core.errors import InputError
from pipeline.workspace.accounts import Attempt, Secret
from pipeline.workspace.database import Record, now
from pipeline.workspace.encryption import KEYS, key_folders
from pipeline.workspace.faults import DamagedFile, StorageFault, as_fault
from pipeline.workspace.integrity import sync
from pipeline.workspace.run_store import folders_in_use
from pipeline.workspace.trash import BACKUP, Discarded, Hold
from pipeline.workspace.uploads import OWNER, Upload
from pipeline.workspace.workspace import DATABASE_FILE, FILES, Workspace

LEFT_OUT = tuple(kind.__tablename__ for kind in (Secret, Attempt, Discarded, Hold))
"""Without the cookie key, a backup signs nobody in."""
ROWS_AT_ONCE = 5_000
HOLD_FOR = pd.Timedelta(hours=1)
"""How long a backup that is killed keeps the trash from being emptied. A live one renews its hold halfway."""
UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    RuntimeError,
    OSError,
    sa.exc.DatabaseError,
)
"""What zipfile and SQLite raise, depending on which bytes are wrong."""


def back_up(workspace: Workspace, file: Path) -> None:
    """Write the workspace as it is at this instant. It may stay in use. Only a whole backup replaces the file."""
    holds, held_at = [workspace.trash.hold(BACKUP, HOLD_FOR)], now()
    try:
        with _scratch_workspace(file.parent) as snapshot:
            _copy_rows(workspace, snapshot)
            (partial := snapshot.folder / "backup.zip").touch(mode=0o600)
            with zipfile.ZipFile(
                partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
            ) as archive:
                archive.write(snapshot.folder / DATABASE_FILE, DATABASE_FILE)
                for owner, folder, whose in _folders(snapshot) + _keys(workspace):
                    if now() - held_at > HOLD_FOR / 2:
                        holds, held_at = [*holds, workspace.trash.hold(BACKUP, HOLD_FOR)], now()
                    _pack(workspace, owner, folder, whose, archive)
            sync(partial)
            partial.replace(file)
            sync(file.parent)
    finally:
        for hold in holds:
            workspace.trash.release(hold)
    workspace.trash.empty()


def restore(workspace: Workspace, file: Path) -> None:
    """Fill an empty workspace from a backup, which may come from an older version."""
    if workspace.projects() or workspace.accounts.exist():
        raise InputError("This workspace already has projects or accounts. Restore into an empty one.")
    with _scratch_workspace(workspace.folder) as snapshot:
        folders = _unpack(file, snapshot)
        workspace.trash.empty()
        with workspace.database.write() as session:
            # The backup may bring back a project that is still in the trash, with its uploads.
            for kind in (Discarded, Upload):
                session.execute(sa.delete(kind))
        for (owner, folder), path in folders.items():
            workspace.storage.put(owner, path, folder)
        _copy_rows(snapshot, workspace)  # Last, so that an interrupted restore can be started again.


@contextmanager
def _scratch_workspace(parent: Path) -> Iterator[Workspace]:
    with TemporaryDirectory(dir=parent) as scratch:
        workspace = Workspace(Path(scratch))
        try:
            yield workspace
        finally:
            workspace.close()


def _pack(workspace: Workspace, owner: str, folder: str, whose: str, archive: zipfile.ZipFile) -> None:
    try:
        with workspace.storage.original(owner, folder) as path:
            for file in filter(Path.is_file, path.rglob("*")):
                archive.write(file, f"{FILES}/{owner}/{folder}/{file.relative_to(path).as_posix()}")
    except DamagedFile as damage:
        raise StorageFault(f"No backup was written, because of {whose}. {damage}") from damage


def _unpack(file: Path, snapshot: Workspace) -> dict[tuple[str, str], Path]:
    """Return the backup's folders, once all of it has been checked."""
    try:
        with zipfile.ZipFile(file) as archive:
            if not archive.getinfo(DATABASE_FILE).file_size:
                raise EOFError
            archive.extractall(snapshot.folder)
        with snapshot.database.read() as session:
            if session.scalar(sa.text("PRAGMA quick_check")) != "ok":
                raise EOFError
        folders = _folders(snapshot) + _keys(snapshot)
        return {(owner, folder): snapshot.storage.local(owner, folder) for owner, folder, _ in folders}
    except (*UNREADABLE, StorageFault) as error:
        if isinstance(error, OSError) and as_fault(error):  # The fault is this disk's.
            raise
        raise InputError(
            f"{file.name} is damaged, or was not written by `casecast backup`. Nothing was restored; try another."
        ) from None


def _copy_rows(source: Workspace, target: Workspace) -> None:
    with source.database.snapshot() as reading, target.database.write() as writing:
        for table in Record.metadata.sorted_tables:
            if table.name not in LEFT_OUT:
                for rows in reading.execute(table.select()).mappings().partitions(ROWS_AT_ONCE):
                    writing.execute(table.insert(), [dict(row) for row in rows])


def _keys(workspace: Workspace) -> list[tuple[str, str, str]]:
    return [(KEYS, folder, "the key of the stored secrets") for folder in key_folders(workspace.storage)]


def _folders(workspace: Workspace) -> list[tuple[str, str, str]]:
    """Return the owner and id of each folder that a row names, and what a user would call its owner."""
    with workspace.database.read() as session:
        uploads = [(OWNER, upload.id, f"the upload {upload.name!r}") for upload in session.scalars(sa.select(Upload))]
        return uploads + [
            (project.id, folder, f"the project {project.name!r}")
            for project in workspace.projects()
            for folder in folders_in_use(session, project.id)
        ]
