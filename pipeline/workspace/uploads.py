"""Files that users send. They go through storage, because the worker that reads them may be on another machine."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column

from pipeline.core.errors import InputError
from pipeline.workspace.database import Database, Record, age_of
from pipeline.workspace.records import Identified
from pipeline.workspace.storage import Storage
from pipeline.workspace.trash import discard

OWNER = "uploads"
CHUNK_BYTES = 1 << 20
KEPT_FOR = pd.Timedelta(days=7)


class Upload(Identified, Record):
    __tablename__ = "uploads"

    name: Mapped[str]
    """As the user had it."""
    size: Mapped[int] = mapped_column(sa.BigInteger)
    account_id: Mapped[str | None]
    """Who sent it, where there is a login."""

    @property
    def file_name(self) -> str:
        """Our own name for the file, with the endings that tell its format."""
        endings = re.search(r"(\.[A-Za-z0-9]{1,8}){0,2}\Z", self.name)
        return f"upload{endings[0] if endings else ''}"


class Uploads:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def add(
        self,
        name: str,
        stream: IO[bytes],
        max_bytes: int | None = None,
        account_id: str | None = None,
        size: int | None = None,
    ) -> Upload:
        """Store a stream, which must bring `size` bytes if that is known. The upload then outlives any crash."""
        upload = Upload(name=re.sub("[\0-\x1f\ud800-\udfff]", " ", name)[-255:], account_id=account_id)
        upload.id, upload.size = self._storage.put_stream(
            OWNER, upload.file_name, _chunks(upload.name, stream, max_bytes, size)
        )
        try:
            with self._database.write() as session:
                session.add(upload)
        except BaseException:
            self._storage.remove(OWNER, upload.id)
            raise
        return upload

    def get(self, upload_id: str) -> Upload:
        return self._database.get(Upload, upload_id)

    def path(self, upload: Upload) -> Path:
        return self._storage.local(OWNER, upload.id) / upload.file_name

    def expired(self) -> set[str]:
        return {upload_id for upload_id in self._storage.folders(OWNER) if age_of(upload_id) > KEPT_FOR}


def discard_uploads(session: Session, upload_ids: Collection[str]) -> None:
    for upload_id in upload_ids:
        session.execute(sa.delete(Upload).filter_by(id=upload_id))
    discard(session, OWNER, upload_ids)


def _chunks(name: str, stream: IO[bytes], max_bytes: int | None, size: int | None) -> Iterator[bytes]:
    received = 0
    while chunk := stream.read(CHUNK_BYTES):
        received += len(chunk)
        if max_bytes and received > max_bytes:
            raise InputError(f"{name!r} is over the limit of {max_bytes / 1e6:,.0f} MB. Send less at once.")
        yield chunk
    if size is not None and received != size:  # When a connection breaks, gunicorn just ends the stream.
        raise InputError(f"Only {received:,} of the {size:,} bytes of {name!r} arrived. Send it again.")
