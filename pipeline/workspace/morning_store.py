"""The lists that a project sends each morning, and when each is next due."""

from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, relationship

from pipeline.core.errors import InputError, NotFound
from pipeline.workspace.database import Database, Record, changed_rows, now
from pipeline.workspace.outbox import Channel, Delivery, channels_of
from pipeline.workspace.records import Identified, Project, belongs_to, changing


class MorningList(Identified, Record):
    __tablename__ = "morning_lists"

    channel_id: Mapped[str] = belongs_to("channels")
    settings: Mapped[dict[str, Any]]
    due_at: Mapped[pd.Timestamp]

    channel: Mapped[Channel] = relationship(lazy="joined", viewonly=True)


class MorningStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, project: Project) -> list[MorningList]:
        with self._database.read() as session:
            return _lists_of(session, project)

    def get(self, project: Project, list_id: str) -> MorningList:
        for morning in self.of(project):
            if morning.id == list_id:
                return morning
        raise NotFound("This morning list has been removed.")

    def due(self) -> list[MorningList]:
        with self._database.read() as session:
            return list(session.scalars(sa.select(MorningList).where(MorningList.due_at <= now())))

    def add(self, project: Project, morning: MorningList) -> None:
        with changing(self._database, project.id) as session:
            if morning.channel_id not in {channel.id for channel in channels_of(session, project.id)}:
                raise NotFound("This destination has been removed.")
            for other in _lists_of(session, project):
                if (other.channel_id, other.settings) == (morning.channel_id, morning.settings):
                    raise InputError("There already is such a morning list.")
            session.add(morning)

    def delete(self, project: Project, list_id: str) -> None:
        with changing(self._database, project.id) as session:
            if list_id in {morning.id for morning in _lists_of(session, project)}:
                session.execute(sa.delete(Delivery).filter_by(morning_list_id=list_id))
                session.execute(sa.delete(MorningList).filter_by(id=list_id))

    def queue(self, morning: MorningList, delivery: Delivery, next_at: pd.Timestamp) -> None:
        """Of several workers, one queues the message. It replaces an earlier day's that could not be delivered."""
        as_read = sa.update(MorningList).filter_by(id=morning.id, due_at=morning.due_at)
        with self._database.write() as session:
            if changed_rows(session, as_read.values(due_at=next_at)):
                session.execute(sa.delete(Delivery).filter_by(morning_list_id=morning.id, sent_at=None))
                session.add(delivery)


def _lists_of(session: Session, project: Project) -> list[MorningList]:
    channels = sa.select(Channel.id).filter_by(project_id=project.id)
    query = sa.select(MorningList).where(MorningList.channel_id.in_(channels))
    return list(session.scalars(query.order_by(MorningList.created_at)))
