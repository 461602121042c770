"""Each project's source, how its pulls have gone, and how far each version of the log has read it."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column

from pipeline.workspace.database import Database, Record, changed_rows, now
from pipeline.workspace.encryption import Cipher
from pipeline.workspace.outbox import Channel, Delivery, channels_of
from pipeline.workspace.records import Identified, LogVersion, Project, belongs_to, changing


class Source(Identified, Record):
    """It gets a new id whenever it is pointed at other rows, so that the old positions no longer count."""

    __tablename__ = "sources"
    __table_args__ = (sa.UniqueConstraint("project_id"),)

    project_id: Mapped[str] = belongs_to("projects")
    kind: Mapped[str]
    shown: Mapped[str]
    """The address without its secrets."""
    secrets: Mapped[str]
    """The whole address, encrypted."""
    settings: Mapped[dict[str, Any]]
    due_at: Mapped[pd.Timestamp | None]
    """When the next pull is; never, if there is no schedule."""
    pulled_at: Mapped[pd.Timestamp | None]
    """The last pull that worked."""
    news_at: Mapped[pd.Timestamp | None]
    """The last pull that changed the log."""
    error: Mapped[str | None]
    """Of the last pull, if it failed."""
    remedy: Mapped[str | None]
    """As InputError's template, so that whoever shows it can word it."""
    announced: Mapped[str] = mapped_column(default="fresh")
    """The state that the project's destinations have last been told."""
    retrained_at: Mapped[pd.Timestamp | None]
    """The last retraining that a pull asked for."""


class SourcePosition(Record):
    """It belongs to a version of the log, so after an undo or with another log the rows are pulled again."""

    __tablename__ = "source_positions"

    log_id: Mapped[str] = mapped_column(sa.ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True)
    source_id: Mapped[str]
    position: Mapped[dict[str, Any]]


def inherit_position(session: Session, version: LogVersion, base: LogVersion | None) -> None:
    if base and (known := session.get(SourcePosition, base.id)):
        session.flush()
        session.add(SourcePosition(log_id=version.id, source_id=known.source_id, position=known.position))


class SourceStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, project: Project) -> Source | None:
        with self._database.read() as session:
            return session.scalar(sa.select(Source).filter_by(project_id=project.id))

    def all(self) -> list[Source]:
        with self._database.read() as session:
            return list(session.scalars(sa.select(Source)))

    def replace(self, project: Project, source: Source | None) -> None:
        with changing(self._database, project.id) as session:
            session.execute(sa.delete(Source).filter_by(project_id=project.id))
            if source:
                session.add(source)

    def update(self, source: Source, **values: Any) -> None:
        with self._database.write() as session:
            session.execute(sa.update(Source).filter_by(id=source.id).values(values))

    def renew_secrets(self, cipher: Cipher) -> None:
        """Encrypt again the addresses that are under a former key."""
        for source in self.all():
            if (renewed := cipher.renewed(source.secrets)) != source.secrets:
                unchanged = sa.update(Source).filter_by(id=source.id, secrets=source.secrets)
                with self._database.write() as session:
                    session.execute(unchanged.values(secrets=renewed))

    def take_turn(self, source: Source, next_at: pd.Timestamp) -> bool:
        """Move a due pull on. Of several workers, one gets True."""
        due = sa.update(Source).where(Source.id == source.id, Source.due_at <= now())
        with self._database.write() as session:
            return changed_rows(session, due.values(due_at=next_at)) > 0

    def announce(self, source: Source, state: str, message: Callable[[Channel], Delivery]) -> None:
        """Queue a message for each of the project's destinations, unless another process has announced a change."""
        unchanged = sa.update(Source).filter_by(id=source.id, announced=source.announced)
        with self._database.write() as session:
            if changed_rows(session, unchanged.values(announced=state)):
                session.add_all(map(message, channels_of(session, source.project_id)))

    def position(self, source: Source, log: LogVersion) -> dict[str, Any]:
        with self._database.read() as session:
            known = session.get(SourcePosition, log.id)
        return known.position if known and known.source_id == source.id else {}

    def save_position(self, source: Source, log: LogVersion, position: dict[str, Any]) -> None:
        with changing(self._database, source.project_id) as session:
            if session.get(LogVersion, log.id):
                session.merge(SourcePosition(log_id=log.id, source_id=source.id, position=position))
