"""A folder or a prefix in S3 as a source: each file is read when it appears, and again when it changes."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qsl, unquote

import fsspec

from pipeline.core.errors import InputError
from pipeline.logs import limits
from pipeline.logs.sources.connector import Extract, Position

S3_ADDRESS = r"s3://(?:(?P<key>[^:@/]+):(?P<secret>[^@]*)@)?(?P<path>[^@:/?]+(?:/[^?]*)?)(?:\?(?P<parameters>.*))?"
S3_PARAMETERS = {"endpoint_url", "region_name"}
LOG_NAME = r"(?i)[^._~].*\.(csv|tsv|txt|xlsx|xlsm|xlsb|xls|ods|parquet|xes|mxml|xml|json|jsonl|ndjson|sqlite|gz|zip)"
"""Hidden files, Excel's lock files, Spark's markers and downloads under way are no logs."""
MAX_BATCH_FILES, MAX_BATCH_BYTES = 200, 500 * 10**6
QUIET_SECONDS, STALLED_SECONDS = 2, 300
"""A local file is taken once it has not changed for the first; a CSV that ends in mid-line, for the second."""


@dataclass(frozen=True)
class Folder:
    location: str
    """A path, or s3://[KEY:SECRET@]bucket/prefix[?endpoint_url=...]. It may end in a pattern such as *.csv."""

    @property
    def kind(self) -> str:
        return "S3" if self.location.startswith("s3://") else "folder"

    @property
    def address(self) -> str:
        return self.location if self.kind == "S3" else self._path

    @property
    def shown(self) -> str:
        return f"s3://{self._path}" if self.kind == "S3" else self._path

    def sample(self) -> None:
        self._list()

    def batches(self, position: Position) -> Iterator[list[Extract]]:
        files = self._list()
        for gone in position.keys() - files.keys():
            del position[gone]
        new = [path for path, facts in files.items() if position.get(path) != _stamp(facts)]
        new.sort(key=lambda path: (_modified(files[path]), path))  # Of two exports of a row, the later counts.
        while new:
            with TemporaryDirectory(prefix="casecast-") as scratch:
                batch: list[Extract] = []
                room = MAX_BATCH_BYTES
                while new and room > 0 and len(batch) < MAX_BATCH_FILES:
                    facts = files[new.pop(0)]
                    batch.append(self._copy(facts, Path(scratch, str(len(batch)))))
                    room -= facts["size"]
                yield batch

    @cached_property
    def _s3(self) -> re.Match[str]:
        parts = re.fullmatch(S3_ADDRESS, self.location)
        if not parts or dict(parse_qsl(parts["parameters"] or "")).keys() - S3_PARAMETERS:
            form = "s3://bucket/prefix, or s3://KEY:SECRET@bucket/prefix?endpoint_url=...&region_name=..."
            raise InputError(f"Write an address in S3 like {form}", option="url")
        return parts

    @cached_property
    def _path(self) -> str:
        if self.kind == "S3":
            return self._s3["path"].rstrip("/")
        return Path(self.location.removeprefix("file://")).expanduser().absolute().as_posix()

    @cached_property
    def _root(self) -> str:
        """The path up to its first pattern."""
        return re.split(r"/[^/]*\*", self._path)[0]

    @cached_property
    def _files(self) -> fsspec.AbstractFileSystem:
        if self.kind != "S3":
            return fsspec.filesystem("file")
        login = {name: unquote(self._s3[name]) for name in ("key", "secret") if self._s3["key"]}
        client = dict(parse_qsl(self._s3["parameters"] or ""))
        return fsspec.filesystem(
            "s3", use_listings_cache=False, skip_instance_cache=True, client_kwargs=client, **login
        )

    def _list(self) -> dict[str, dict[str, Any]]:
        root = self._root
        with self._reading():
            # Both ways of listing would call a missing or forbidden folder empty.
            self._files.ls(root.partition("/")[0] if self.kind == "S3" and not self._files.exists(root) else root)
            is_pattern = root != self._path
            found = self._files.glob(self._path, detail=True) if is_pattern else self._files.find(root, detail=True)
        return {
            path: facts
            for path, facts in found.items()
            if facts["type"] != "directory"
            and (is_pattern or path == root or re.fullmatch(LOG_NAME, path.rpartition("/")[2]))
            and not re.search("/[._]", path.removeprefix(root))
        }

    def _copy(self, facts: dict[str, Any], folder: Path) -> Extract:
        path = facts["name"]
        name = path.removeprefix(f"{self._root}/") if path != self._root else path.rpartition("/")[2]
        limits.check_size(facts["size"], limits.MAX_FILE_BYTES, f"The file {name}")
        if not facts["size"]:
            return Extract(name, None, {path: _stamp(facts)})
        folder.mkdir()
        copy = folder / re.sub(r"[^\w. -]", "_", name)
        with self._reading():
            if self.kind != "S3":  # There an object appears whole.
                time.sleep(min(QUIET_SECONDS, max(0, _modified(facts) + QUIET_SECONDS - time.time())))
            self._files.get_file(path, str(copy))
            if self.kind != "S3" and (_stamp(self._files.info(path)) != _stamp(facts) or _is_cut_off(copy, facts)):
                return Extract(name, None, {}, f"{name} seems to be still being written, and waits for the next pull.")
        return Extract(name, copy, {path: _stamp(facts)})

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # s3fs passes on the errors of botocore and aiohttp, which share no class.
            reason = "it does not exist" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None)
            raise InputError(f"Cannot read the source: {str(reason or error).rstrip('.')}.") from None


def _stamp(facts: dict[str, Any]) -> str:
    return f"{facts['size']} {facts.get('ETag') or facts['mtime']}"


def _modified(facts: dict[str, Any]) -> float:
    return facts["LastModified"].timestamp() if "LastModified" in facts else facts["mtime"]


def _is_cut_off(copy: Path, facts: dict[str, Any]) -> bool:
    if copy.suffix.lower() not in (".csv", ".tsv", ".txt") or time.time() - _modified(facts) > STALLED_SECONDS:
        return False
    with copy.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2))
        return not file.read().rstrip(b"\0").endswith((b"\n", b"\r"))
