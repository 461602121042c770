"""Telling a server that is down, which is worth waiting for, from a mistake, which is not."""

import errno
from collections.abc import Callable

import sqlalchemy as sa

OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, ConnectionError, TimeoutError)
CLIENTS = ("botocore", "aiobotocore", "aiohttp", "fsspec", "redis")
"""Known by name, because one machine has no need to install them."""


def answers(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except Exception:  # Wrong credentials count too: no work can be done until they are put right.
        return False
    return True


def is_outage(error: BaseException) -> bool:
    answer = getattr(error.__cause__, "response", None)  # s3fs turns S3's answers into OSErrors.
    return (
        isinstance(error, OUTAGES)
        or type(error).__module__.partition(".")[0] in CLIENTS
        or (isinstance(answer, dict) and answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500)
        or (isinstance(error, OSError) and error.errno in (errno.EIO, errno.ESTALE))  # A shared folder has gone.
    )
