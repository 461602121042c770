"""From a path to a table. A file is known by its first bytes, whatever it is called."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from pipeline.core.errors import InputError
from pipeline.core.progress import Progress, silent
from pipeline.logs import limits
from pipeline.logs.formats.delimited import DelimitedRows
from pipeline.logs.formats.json_records import read_json
from pipeline.logs.formats.mxml import read_mxml
from pipeline.logs.formats.ocel import read_ocel
from pipeline.logs.formats.parquet import ParquetRows
from pipeline.logs.formats.rows import Rows
from pipeline.logs.formats.workbook import read_workbook
from pipeline.logs.formats.xes import read_xes
from pipeline.logs.formats.xml_traces import refuse_doctype
from pipeline.logs.options import ReadOptions
from pipeline.logs.table import Table

GZIP, OLD_EXCEL, PARQUET, SQLITE = b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"PAR1", b"SQLite format 3"
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
JSON = rb'\{\s*"|\[\s*(\{|\]\s*$)'
XML = rb"<(\?xml|!|(\w+:)?log\b|WorkflowLog)"
OCEL_JSON = rb'(?s)\{.*("(object|event)Types"|"relationships"\s*:\s*\[\s*\{\s*"(objectId|qualifier)")'
OCEL_XML = rb"(?s).*<(object|event)-types"
OCEL_CSV = rb'"?id"?,"?activity"?,"?timestamp"?,([^\n]*,)?"?ot:'
ROW_BYTES = 400
"""What a row counts for in the start of a file that is not text."""
FORMATS = "CSV, Excel, Parquet, JSON, XES or OCEL 2.0"
NOT_LOGS = {
    rb"(?is)(<\?xml.*?>\s*)?(<!--.*?-->\s*)*<(!doctype html|html|head|body|table|meta)": "a web page, perhaps a login",
    rb"%PDF": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8": "a picture",
    rb"7z\xbc\xaf|Rar!|BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd": "an archive other than zip or gzip",
    rb'(?s)\{.*"ocel:(global-\w+|events)"|<.*<global scope="log">.*"object-types"': "OCEL 1.0",
    rb"version https://git-lfs": "a Git LFS pointer to a file",
}


def read_table(path: Path, options: ReadOptions, head_bytes: int | None = None, progress: Progress = silent) -> Table:
    """Read a file's cells; with `head_bytes`, only about that much of it, where the format allows."""
    with open_table(path, options, head_bytes, progress) as opened:
        if isinstance(opened, Table):
            return opened
        if not head_bytes:
            limits.check_whole(opened.size, "A case table, or a file of only the running cases,")
        return opened.whole()


@contextmanager
def open_table(
    path: Path, options: ReadOptions, head_bytes: int | None = None, progress: Progress = silent
) -> Iterator[Rows | Table]:
    """Give the rows of a CSV or Parquet file, still to be read, or the table of any other."""
    try:
        limits.check_size(path.stat().st_size, limits.MAX_FILE_BYTES, "The file")
        with TemporaryDirectory(prefix="casecast-") as folder:
            yield _read_plain(_unpack(path, Path(folder) / "log", head_bytes), options, head_bytes, progress)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise InputError(f"{path.name} is cut off or damaged. Export or download it again.") from None
    except NotImplementedError:
        raise InputError(f"{path.name} is damaged, or packed in an unusual way. Unpack it first.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _text(start: bytes) -> bytes:
    """Return a file's first letters, whether they are UTF-8 or UTF-16."""
    return start[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


def _unpack(path: Path, target: Path, head_bytes: int | None) -> Path:
    start = _first_bytes(path)
    limit = min(limits.MAX_FILE_BYTES, max(limits.SMALL_FILE_BYTES, path.stat().st_size * limits.MAX_PACKING_RATIO))
    if start.startswith(GZIP):
        with gzip.open(path) as packed:
            return _copy(packed, target, limit, head_bytes)  # type: ignore[arg-type]
    if not start.startswith(ZIP_STARTS):
        return path
    with zipfile.ZipFile(path) as archive:
        if WORKBOOK_PARTS & set(archive.namelist()):
            return path
        members = [member for member in archive.infolist() if not re.search(r"(^|/)(__MACOSX|\.\w|$)", member.filename)]
        logs = [member for member in members if not re.search(r"(?i)readme|licen[cs]e|\.(pdf|md)$", member.filename)]
        if len(logs) != 1:
            held = ", ".join(member.filename for member in members[:5]) or "nothing"
            raise InputError(f"{path.name} should hold one log, but holds {held}. Unpack it and choose the log.")
        limits.check_size(logs[0].file_size, limit, "Unpacked, the file")
        try:
            with archive.open(logs[0]) as member:
                return _copy(member, target, limit, head_bytes)
        except RuntimeError:
            raise InputError(f"{path.name} has a password or an unusual compression. Unpack it first.") from None


def _copy(packed: IO[bytes], target: Path, limit: int, head_bytes: int | None) -> Path:
    with target.open("wb") as plain:
        while block := packed.read(2**22):
            if not plain.tell() and _must_be_whole(start := block):
                head_bytes = None
            plain.write(block)
            _check_streamed(start, plain.tell())
            limits.check_size(plain.tell(), limit, "Unpacked, the file")
            if head_bytes and plain.tell() > head_bytes:
                break
    return target


def _must_be_whole(start: bytes) -> bool:
    """Tell the formats that cannot be read from their beginning alone."""
    is_binary = start.startswith((*ZIP_STARTS, OLD_EXCEL, PARQUET, SQLITE))
    return is_binary or any(re.match(signature, _text(start)) for signature in (JSON, OCEL_XML, OCEL_CSV))


def _check_streamed(start: bytes, size: int) -> None:
    if not start.startswith(PARQUET) and (_must_be_whole(start) or re.match(XML, _text(start))):
        limits.check_whole(size, "A file that is neither CSV nor Parquet")


def _read_plain(path: Path, options: ReadOptions, head_bytes: int | None, progress: Progress) -> Rows | Table:
    start = _first_bytes(path)
    if start.startswith(GZIP):
        raise InputError("The file is packed twice. Unpack it once first.")
    _check_streamed(start, path.stat().st_size)
    head_rows = head_bytes and head_bytes // ROW_BYTES
    if start.startswith((*ZIP_STARTS, OLD_EXCEL)):
        return read_workbook(path, options.sheet, head_rows)
    if start.startswith(PARQUET):
        return ParquetRows(path, head_rows)
    for signature, what in NOT_LOGS.items():
        if re.match(signature, start.removeprefix(b"\xef\xbb\xbf").lstrip()):
            raise InputError(f"This is {what}, not an event log that can be read. Export it as {FORMATS}.")
    text = _text(start)
    if start.startswith(SQLITE):
        return read_ocel(path, "SQLite")
    if re.match(JSON, text):
        return read_ocel(path, "JSON") if re.match(OCEL_JSON, text) else read_json(path, head_bytes)
    if re.match(OCEL_CSV, text):
        return read_ocel(path, "CSV")
    if re.match(XML, text):
        if b"<!DOCTYPE" in text:
            refuse_doctype()
        if re.match(OCEL_XML, text):
            return read_ocel(path, "XML")
        if b"<WorkflowLog" in text:
            return read_mxml(path, head_bytes, progress)
        return read_xes(path, options.activity, head_bytes, progress)
    return DelimitedRows(path, options.encoding, head_bytes)
