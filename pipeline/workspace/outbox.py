"""Where a project's digests go, and each one until it has arrived."""

from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from pipeline.workspace.database import Database, Record, now
from pipeline.workspace.records import Identified, Project, belongs_to, changing

HELD_FOR = pd.Timedelta(minutes=5)
"""Longer than any attempt, so that two senders never send one digest."""
FIRST_PAUSE, LONGEST_PAUSE = pd.Timedelta(minutes=1), pd.Timedelta(hours=1)


class Channel(Identified, Record):
    __tablename__ = "channels"

    project_id: Mapped[str] = belongs_to("projects")
    destination: Mapped[dict[str, Any]]
    """With its secrets, so never for a page."""


class Delivery(Identified, Record):
    __tablename__ = "deliveries"

    channel_id: Mapped[str] = belongs_to("channels")
    title: Mapped[str]
    body: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[pd.Timestamp] = mapped_column(default=now)
    held_until: Mapped[pd.Timestamp] = mapped_column(default=now)
    sent_at: Mapped[pd.Timestamp | None]
    error: Mapped[str | None]

    channel: Mapped[Channel] = relationship(lazy="joined", viewonly=True)


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def channels(self, project: Project) -> list[Channel]:
        with self._database.read() as session:
            query = sa.select(Channel).filter_by(project_id=project.id).order_by(Channel.created_at)
            return list(session.scalars(query))

    def add_channel(self, project: Project, destination: dict[str, Any]) -> None:
        with changing(self._database, project.id) as session:
            session.add(Channel(project_id=project.id, destination=destination))

    def delete_channel(self, project: Project, channel_id: str) -> None:
        with changing(self._database, project.id) as session:
            session.execute(sa.delete(Channel).filter_by(project_id=project.id, id=channel_id))

    def deliveries(self, project: Project | None = None, *, sent: bool = False) -> list[Delivery]:
        """Return the digests that wait, oldest first; or else each channel's last one that arrived."""
        query = sa.select(Delivery).where(Delivery.sent_at.is_not(None) if sent else Delivery.sent_at.is_(None))
        if project:
            query = query.join(Channel).where(Channel.project_id == project.id)
        with self._database.read() as session:
            return list(session.scalars(query.order_by(Delivery.created_at)))

    def claim(self, delivery: Delivery) -> bool:
        """Take a digest for one attempt, unless it has been sent or is being."""
        free = sa.update(Delivery).filter_by(id=delivery.id, sent_at=None).where(Delivery.held_until <= now())
        with self._database.write() as session:
            taken = free.values(held_until=now() + HELD_FOR, attempts=Delivery.attempts + 1)
            return session.scalar(taken.returning(Delivery.id)) is not None

    def note_sent(self, delivery: Delivery) -> None:
        earlier = sa.delete(Delivery).filter_by(channel_id=delivery.channel_id).where(Delivery.sent_at.is_not(None))
        with self._database.write() as session:
            session.execute(earlier)
            session.execute(sa.update(Delivery).filter_by(id=delivery.id).values(sent_at=now(), error=None, body=""))

    def note_failed(self, delivery: Delivery, error: str) -> None:
        due_at = now() + min(FIRST_PAUSE * 2 ** min(delivery.attempts, 10), LONGEST_PAUSE)
        with self._database.write() as session:
            failed = {"error": error, "due_at": due_at, "held_until": now()}
            session.execute(sa.update(Delivery).filter_by(id=delivery.id).values(failed))
