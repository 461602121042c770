"""Telling whether a stored folder still holds what was written, by the sizes and CRC-32s in its manifest."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path

MANIFEST = ".manifest"
CHUNK_BYTES = 1 << 20

FILE_GROUPS = (
    ("events.parquet", "schema.json", "cases.parquet"),
    ("effects.parquet", "players.parquet", "cases.parquet"),
    ("segments.parquet", "patterns.json"),
    ("trees.json", "trees.cbm", "forecaster.json"),
    ("lstm.json", "lstm.pt", "forecaster.json"),
    ("part.json", "running/effects.parquet", "log/history.parquet", "log/events.parquet"),
    ("model.json", "quality.json", "buckets.json", "usual.json", "evidence.parquet", "forecaster.json"),
    ("model.json", "quality.json", "log/history.parquet", "past/events.parquet", "completed/effects.parquet"),
    ("model.json", "quality.json", *(f"completed-{stage}/effects.parquet" for stage in ("start", "halfway", "end"))),
)
"""Format 1 had no manifest. There, a folder that holds one of a group's first two files must hold all of the group."""


def fingerprint(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, _crc32(file, status.st_size, status.st_mtime_ns)]


def find_damage(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield the name of each file that is not as it was written, with "missing" or "damaged"."""
    if not (folder / MANIFEST).exists():
        yield from _damage_in_format_1(folder)
    elif not _is_well_formed(folder / MANIFEST):
        yield MANIFEST, "damaged"
    else:
        for name, written in json.loads((folder / MANIFEST).read_bytes()).items():
            if not (folder / name).exists():
                yield name, "missing"
            elif fingerprint(folder / name) != written:
                yield name, "damaged"


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of files, would outlast a power cut."""
    if path.is_dir() and os.name == "nt":  # Windows cannot open a folder, and NTFS journals its entries.
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@lru_cache(maxsize=4096)
def _crc32(file: Path, size: int, modified: int) -> int:
    """The size and the time are part of the cache's key, so a process reads an unchanged file once."""
    crc = 0
    with file.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
    return crc


def _damage_in_format_1(folder: Path) -> Iterator[tuple[str, str]]:
    files = set(filter(Path.is_file, folder.rglob("*")))
    wanted = {segments / "segmenter.json" for segments in folder.glob("segments/*")}
    for inner, group in product({folder, *(file.parent for file in files)}, FILE_GROUPS):
        if inner / group[0] in files or inner / group[1] in files:
            wanted.update(inner / name for name in group)
    for file in sorted(files | wanted):
        if file not in files:
            yield file.relative_to(folder).as_posix(), "missing"
        elif not file.name.startswith("upload") and not _is_well_formed(file):  # Uploads are as users sent them.
            yield file.relative_to(folder).as_posix(), "damaged"


def _is_well_formed(file: Path) -> bool:
    status = file.stat()
    return _ends_properly(file, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=4096)
def _ends_properly(file: Path, size: int, modified: int) -> bool:
    """Tell from its format whether a file has been cut short."""
    with file.open("rb") as stream:
        if file.suffix == ".parquet":
            stream.seek(max(0, size - 4))
            return stream.read() == b"PAR1"
        if file.suffix == ".cbm":  # "CBM1", then the length of what follows.
            return size >= 8 + int.from_bytes(stream.read(8)[4:], "little")
        if file.suffix == ".pt":
            return zipfile.is_zipfile(stream)
        try:
            return not file.name.endswith((".json", MANIFEST)) or json.load(stream) is not None
        except ValueError:
            return False
