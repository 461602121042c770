"""Immutable folders, on this machine, on a shared disk or in S3."""

import json
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import fsspec
import pandas as pd
from fsspec.implementations.local import LocalFileSystem

from pipeline import FORMAT
from pipeline.core.errors import InputError
from pipeline.workspace.database import NEWER_FORMAT, age_of, is_id, new_id
from pipeline.workspace.faults import DamagedFile, StorageFault, is_outage, s3_answer
from pipeline.workspace.integrity import MANIFEST, find_damage, fingerprint, sync

FORMAT_FILE = ".format"
PARTIAL = ".partial"
LONGEST_DOWNLOAD = pd.Timedelta(hours=6)
"""An older partial copy was left by a process that died."""


class Storage:
    """Folders named by an owner and an id. One is written whole and synced before any row names it, and never changes.

    Each is checked against its manifest before it is read.
    """

    def __init__(self, url: str, copies: Path) -> None:
        self._files, root = fsspec.url_to_fs(url, use_listings_cache=False)
        self._root = root.rstrip("/")
        self._is_local = isinstance(self._files, LocalFileSystem)
        self._copies = copies

    def put(self, owner: str, source: Path, folder: str | None = None) -> str:
        """Store a local folder and return its id. Only one that comes from a backup has an id already."""
        names = [file.relative_to(source).as_posix() for file in source.rglob("*") if file.is_file()]
        with self._filling(owner, folder := folder or new_id()) as manifest:
            for name in names:
                target = f"{self._path(owner, folder)}/{name}"
                self._make_folder(target.rpartition("/")[0])
                self._files.put_file(str(source / name), target)
                if name not in (FORMAT_FILE, MANIFEST):
                    manifest[name] = fingerprint(source / name)
        return folder

    def put_stream(self, owner: str, name: str, chunks: Iterable[bytes]) -> tuple[str, int]:
        """Store a folder with one file, a little at a time. Return its id and the file's size."""
        size = crc = 0
        with self._filling(owner, folder := new_id()) as manifest:
            with self._files.open(f"{self._path(owner, folder)}/{name}", "wb") as file:
                for chunk in chunks:
                    size, crc = size + file.write(chunk), zlib.crc32(chunk, crc)
            manifest[name] = [size, crc]
        return folder, size

    @contextmanager
    def open(self, owner: str, folder: str, name: str) -> Iterator[BinaryIO]:
        """Read one file where it lies, without copying the folder. That is checked only if the reading fails."""
        try:
            with self._files.open(f"{self._path(owner, folder)}/{name}") as file:
                yield file
        except Exception as error:
            if not is_outage(error):
                with self.original(owner, folder):
                    pass
            raise

    def local(self, owner: str, folder: str) -> Path:
        """Return a folder on this machine, copying it here on first use. It must not be changed."""
        if self._is_local:
            return _checked(Path(self._path(owner, folder)))
        path = self._copies / owner / folder
        if path.exists():
            with suppress(DamagedFile):
                return _checked(path)
            shutil.rmtree(path, ignore_errors=True)
        self.drop_stale_copies()
        with self.original(owner, folder) as fetched, suppress(OSError):  # Another process got there first.
            fetched.rename(path)
        return _checked(path)

    @contextmanager
    def original(self, owner: str, folder: str) -> Iterator[Path]:
        """Give a checked folder as it is in the storage now, whatever copy this machine has."""
        source = self._path(owner, folder)
        if self._is_local:
            yield _checked(Path(source))
            return
        (self._copies / owner).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(PARTIAL, new_id(), self._copies / owner) as scratch:
            for name in self.files(owner, folder):
                target = Path(scratch, folder, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                self._files.get_file(f"{source}/{name}", str(target))
            if not Path(scratch, folder).exists():
                self.owners()  # A missing bucket has a message of its own.
            yield _checked(Path(scratch, folder))

    def files(self, owner: str, folder: str) -> list[str]:
        source = self._path(owner, folder)
        return [file.removeprefix(f"{source}/") for file in self._files.find(source)]

    def owners(self) -> set[str]:
        return self._list(self._root)

    def folders(self, owner: str) -> set[str]:
        return set(filter(is_id, self._list(f"{self._root}/{owner}")))

    def require_place(self, owners: Collection[str]) -> None:
        """Raise unless this is the place where at least one of these owners keeps its folders."""
        if self._is_local and not Path(self._root).parent.is_dir():
            raise StorageFault(f"The folder {Path(self._root).parent} does not exist.")
        if self.owners().isdisjoint(owners) and owners:
            raise StorageFault("The storage holds none of the projects' files.")

    def free_bytes(self) -> float:
        existing = (path for path in (Path(self._root), *Path(self._root).parents) if path.exists())
        return shutil.disk_usage(next(existing)).free if self._is_local else float("inf")

    def remove(self, owner: str, folder: str) -> bool:
        """Remove a folder, or with "" all of an owner's. Return False if it must be tried again."""
        shutil.rmtree(self._copies / owner / folder, ignore_errors=True)
        try:
            self._files.rm(self._path(owner, folder).rstrip("/"), recursive=True)
        except FileNotFoundError:
            pass
        except PermissionError:  # Windows keeps a file that is open.
            return False
        return True

    def drop_stale_copies(self) -> None:
        """Remove this machine's copies of folders that another machine has removed, and broken-off copies."""
        for owner in self._copies.glob("*"):
            copied = {path.name for path in owner.glob("*") if is_id(path.name)}
            stale = copied - self.folders(owner.name) if copied else set()
            stale.update(path.name for path in owner.glob(f"*{PARTIAL}") if age_of(path.name) > LONGEST_DOWNLOAD)
            for folder in stale:
                shutil.rmtree(owner / folder, ignore_errors=True)

    @contextmanager
    def _filling(self, owner: str, folder: str) -> Iterator[dict[str, list[int]]]:
        """Make a folder and give its manifest to fill. If that fails, nothing of the folder stays."""
        path = self._path(owner, folder)
        manifest: dict[str, list[int]] = {}
        try:
            self._make_folder(path)
            self._files.pipe_file(f"{path}/{FORMAT_FILE}", str(FORMAT).encode())
            yield manifest
            self._files.pipe_file(f"{path}/{MANIFEST}", json.dumps(manifest).encode())
            if self._is_local:  # An object store answers only once it has the data.
                for written in (*Path(path).rglob("*"), Path(path), *Path(path).parents[:2]):
                    sync(written)
        except BaseException as error:
            if not is_outage(error):
                with suppress(OSError):
                    self.remove(owner, folder)
            raise

    def _list(self, path: str) -> set[str]:
        try:
            return {entry.rstrip("/").rpartition("/")[2] for entry in self._files.ls(path, detail=False)}
        except FileNotFoundError as error:
            if s3_answer(error):  # S3 calls an empty prefix empty, so this is about the bucket.
                raise
            return set()

    def _path(self, owner: str, folder: str) -> str:
        return f"{self._root}/{owner}/{folder}"

    def _make_folder(self, path: str) -> None:
        if self._is_local:  # Object stores have no folders, and would try to create the bucket.
            self._files.makedirs(path, exist_ok=True)


def _checked(folder: Path) -> Path:
    if not (folder / FORMAT_FILE).exists():
        raise DamagedFile(f"{folder.name}/{FORMAT_FILE}" if folder.exists() else folder.name, "missing")
    if not (version := (folder / FORMAT_FILE).read_bytes()).isdigit():
        raise DamagedFile(f"{folder.name}/{FORMAT_FILE}", "damaged")
    if int(version) > FORMAT:
        raise InputError(NEWER_FORMAT)
    for name, problem in find_damage(folder):
        raise DamagedFile(f"{folder.name}/{name}", problem)
    return folder
