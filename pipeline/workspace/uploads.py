"""Files that users send. They go through storage, because the worker that reads them may be on another machine."""

import re
from pathlib import Path
from typing import IO

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from pipeline.core.errors import InputError
from pipeline.workspace.database import Database, Record, age_of
from pipeline.workspace.records import Identified
from pipeline.workspace.storage import Storage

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

    def add(self, name: str, stream: IO[bytes], max_bytes: int | None = None, account_id: str | None = None) -> Upload:
        """Store a stream a little at a time. Once this returns, the upload outlives any crash."""
        name = re.sub("[\0-\x1f\ud800-\udfff]", " ", name)[-255:]
        upload = Upload(id=self._storage.create(OWNER), name=name, size=0, account_id=account_id)
        try:
            with self._storage.open(OWNER, upload.id, upload.file_name, "wb") as file:
                while chunk := stream.read(CHUNK_BYTES):
                    upload.size += file.write(chunk)
                    if max_bytes and upload.size > max_bytes:
                        raise InputError(f"{name!r} is over the limit of {max_bytes / 1e6:,.0f} MB. Send less at once.")
            with self._database.write() as session:
                session.add(upload)
        except BaseException:
            self._storage.remove(OWNER, [upload.id])
            raise
        return upload

    def get(self, upload_id: str) -> Upload:
        return self._database.get(Upload, upload_id)

    def path(self, upload: Upload) -> Path:
        return self._storage.local(OWNER, upload.id) / upload.file_name

    def remove(self, upload_ids: set[str]) -> None:
        with self._database.write() as session:
            session.execute(sa.delete(Upload).where(Upload.id.in_(upload_ids)))
        self._storage.remove(OWNER, upload_ids)

    def expired(self) -> set[str]:
        return {upload_id for upload_id in self._storage.folders(OWNER) if age_of(upload_id) > KEPT_FOR}
