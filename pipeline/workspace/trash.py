"""Removing stored folders so that neither a crash nor a backup comes between a row and its files.

The transaction that deletes a row also puts its folders in the trash. Anyone may empty the trash afterwards, except
while a backup holds it.
"""

from collections.abc import Iterable

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session

from pipeline.workspace.database import Database, Record, now
from pipeline.workspace.records import Identified
from pipeline.workspace.storage import Storage

EVERY_FOLDER = ""
STRAGGLERS_FOR = pd.Timedelta(days=1)
"""A deleted project stays in the trash this long, since a job of it may still be writing files."""
BACKUP = "backup"


class Discarded(Identified, Record):
    __tablename__ = "trash"

    owner: Mapped[str]
    folder: Mapped[str]


class Hold(Identified, Record):
    """A reader's claim on what would otherwise be removed. It lapses, so that a dead reader blocks nothing."""

    __tablename__ = "holds"

    subject: Mapped[str]
    """A run's id, or BACKUP for every file."""
    until: Mapped[pd.Timestamp]


def discard(session: Session, owner: str, folders: Iterable[str]) -> None:
    session.add_all(Discarded(owner=owner, folder=folder) for folder in folders)


def held(session: Session) -> set[str]:
    return set(session.scalars(sa.select(Hold.subject).where(Hold.until > now())))


class Trash:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def hold(self, subject: str, duration: pd.Timedelta) -> str:
        with self._database.write() as session:
            session.execute(sa.delete(Hold).where(Hold.until < now()))
            session.add(hold := Hold(subject=subject, until=now() + duration))
        return hold.id

    def release(self, hold_id: str) -> None:
        with self._database.write() as session:
            session.execute(sa.delete(Hold).filter_by(id=hold_id))

    def empty(self) -> None:
        with self._database.read() as session:
            # In this order: what was discarded before a backup took its hold is not in that backup.
            rows = session.scalars(sa.select(Discarded)).all()
            if BACKUP in held(session):
                return
        for row in rows:
            is_gone = self._storage.remove(row.owner, row.folder)
            if is_gone and (row.folder != EVERY_FOLDER or now() - row.created_at > STRAGGLERS_FOR):
                with self._database.write() as session:
                    session.execute(sa.delete(Discarded).filter_by(id=row.id))
