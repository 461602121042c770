"""What can go wrong with disks and servers: an outage is worth waiting for, and every fault has a message."""

import errno
from collections.abc import Iterator

import sqlalchemy as sa

from pipeline.core.errors import InputError

OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, ConnectionError, TimeoutError)
CLIENTS = ("botocore", "aiobotocore", "aiohttp", "fsspec", "redis")
"""Known by name, because one machine has no need to install them."""
FULL_DISK = ("No space left on device", "Disk quota exceeded", "database or disk is full")
"""CatBoost, DuckDB, PostgreSQL and SQLite report it in words, without an errno."""
BAD_DATABASE = ("database disk image is malformed", "file is not a database")


class StorageFault(InputError):
    """The request was right, but a disk or a server is not. Whoever runs Casecast can mend it."""


class DamagedFile(StorageFault):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(
            f"The stored file {path} is {problem}. If the disk or bucket is in its place (CASECAST_STORAGE_URL), "
            "restore a backup, or train the project on its log again."
        )


def is_outage(error: BaseException) -> bool:
    return _lasting_fault(error) is None and (
        isinstance(error, OUTAGES)
        or type(error).__module__.partition(".")[0] in CLIENTS
        or s3_answer(error).get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500
        or (isinstance(error, OSError) and error.errno in (errno.EIO, errno.ESTALE))  # A shared folder has gone.
    )


def as_fault(error: BaseException) -> StorageFault | None:
    """Return what to tell the user about a library's error, or None if it is a bug in Casecast."""
    if is_outage(error):
        return StorageFault("The database, queue or storage is down. Try again in a moment.")
    return _lasting_fault(error)


def s3_answer(error: BaseException) -> dict:
    """Return S3's response behind an OSError of s3fs, if there is one."""
    answer = getattr(error.__cause__, "response", None)
    return answer if isinstance(answer, dict) else {}


def _lasting_fault(error: BaseException) -> StorageFault | None:
    for cause in _causes(error):
        if getattr(cause, "errno", None) == errno.ENOSPC or any(words in str(cause) for words in FULL_DISK):
            return StorageFault("The disk is full. Free some space, and try again. What was stored before is intact.")
        if any(words in str(cause) for words in BAD_DATABASE):
            return StorageFault("The workspace's database is damaged. Restore a backup into an empty workspace.")
        if (code := s3_answer(cause).get("Error", {}).get("Code")) == "NoSuchBucket":
            return StorageFault("The bucket in CASECAST_STORAGE_URL does not exist. Create it, or correct the name.")
        if code and isinstance(cause, PermissionError):
            return StorageFault(f"S3 refuses access ({code}). Check the AWS_* variables and the bucket's policy.")
        if getattr(cause, "errno", None) in (errno.EACCES, errno.EROFS):
            return StorageFault(f"Casecast may not use a file or folder: {cause}. Check its owner and permissions.")
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
