"""Immutable folders, on this machine, on a shared disk or in S3."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from pipeline import FORMAT
from pipeline.core.errors import InputError
from pipeline.workspace.database import NEWER_FORMAT, is_id, new_id

FORMAT_FILE = ".format"


class Storage:
    """Folders named by an owner and an id. One is written whole before any row names it, and never changes."""

    def __init__(self, url: str, copies: Path) -> None:
        self._files, root = fsspec.url_to_fs(url, use_listings_cache=False)
        self._root = root.rstrip("/")
        self._is_local = isinstance(self._files, LocalFileSystem)
        self._copies = copies

    def put(self, owner: str, source: Path, folder: str | None = None) -> str:
        """Store a local folder and return its id. Only one that comes from a backup has an id already."""
        folder = folder or self.create(owner)
        for file in filter(Path.is_file, source.rglob("*")):
            target = f"{self._path(owner, folder)}/{file.relative_to(source).as_posix()}"
            self._make_folder(target.rpartition("/")[0])
            self._files.put_file(str(file), target)
        return folder

    def create(self, owner: str) -> str:
        """Return the id of a new folder, to be filled through `open`."""
        folder = new_id()
        self._make_folder(self._path(owner, folder))
        self._files.pipe_file(f"{self._path(owner, folder)}/{FORMAT_FILE}", str(FORMAT).encode())
        return folder

    def open(self, owner: str, folder: str, name: str, mode: str = "rb") -> BinaryIO:
        """Open one file where it lies, without copying the folder."""
        return self._files.open(f"{self._path(owner, folder)}/{name}", mode)

    def local(self, owner: str, folder: str) -> Path:
        """Return a folder on this machine, copying it here on first use. It must not be changed."""
        path = Path(self._path(owner, folder)) if self._is_local else self._copy(owner, folder)
        if int((path / FORMAT_FILE).read_bytes()) > FORMAT:
            raise InputError(NEWER_FORMAT)
        return path

    def files(self, owner: str, folder: str) -> list[str]:
        source = self._path(owner, folder)
        if files := self._files.find(source):
            return [file.removeprefix(f"{source}/") for file in files]
        raise FileNotFoundError(source)

    def probe(self) -> None:
        self.folders("probe")

    def folders(self, owner: str) -> set[str]:
        try:
            paths = self._files.ls(f"{self._root}/{owner}", detail=False)
        except FileNotFoundError:
            return set()
        return set(filter(is_id, (path.rstrip("/").rpartition("/")[2] for path in paths)))

    def remove(self, owner: str, folders: Iterable[str]) -> None:
        for folder in folders:
            # Another writer may be removing it too, or Windows may hold it open; the next pruning tries again.
            with suppress(FileNotFoundError, PermissionError):
                self._files.rm(self._path(owner, folder), recursive=True)
            shutil.rmtree(self._copies / owner / folder, ignore_errors=True)

    def _path(self, owner: str, folder: str) -> str:
        return f"{self._root}/{owner}/{folder}"

    def _make_folder(self, path: str) -> None:
        if self._is_local:  # Object stores have no folders, and would try to create the bucket.
            self._files.makedirs(path, exist_ok=True)

    def _copy(self, owner: str, folder: str) -> Path:
        path = self._copies / owner / folder
        if not path.exists():
            self._drop_stale_copies()
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent) as scratch:
                for name in self.files(owner, folder):
                    target = Path(scratch, folder, name)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    self._files.get_file(f"{self._path(owner, folder)}/{name}", str(target))
                with suppress(OSError):  # Another process got there first.
                    Path(scratch, folder).rename(path)
        return path

    def _drop_stale_copies(self) -> None:
        for owner in self._copies.glob("*"):
            copied = {path.name for path in owner.iterdir() if is_id(path.name)}
            for folder in copied - self.folders(owner.name) if copied else ():
                shutil.rmtree(owner / folder, ignore_errors=True)
