"""Where a project's digests go, and each one until it has reached every recipient."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship

from pipeline.core.errors import NotFound
from pipeline.workspace.database import Database, Record, changed_rows, now
from pipeline.workspace.encryption import Cipher
from pipeline.workspace.records import Identified, Project, belongs_to, changing

HELD_FOR = pd.Timedelta(minutes=5)
"""Longer than any attempt, so that two senders never send one digest."""
FIRST_PAUSE, LONGEST_PAUSE = pd.Timedelta(minutes=1), pd.Timedelta(hours=1)
SECRET_FIELDS = ("address", "password")


class Channel(Identified, Record):
    __tablename__ = "channels"

    project_id: Mapped[str] = belongs_to("projects")
    destination: Mapped[dict[str, Any]]
    """What a page may show: no password, and of a webhook's address only the host."""
    secrets: Mapped[str | None]
    """The rest, encrypted. Missing only in the rows of version 0.1.0, until `encrypt_secrets` has run."""


class Delivery(Identified, Record):
    __tablename__ = "deliveries"

    channel_id: Mapped[str] = belongs_to("channels")
    title: Mapped[str]
    body: Mapped[str]
    morning_list_id: Mapped[str | None]
    to: Mapped[str] = mapped_column(default="")
    """Email addresses that get it instead of the destination's own."""
    reached: Mapped[list[str]] = mapped_column(default=list)
    """The recipients who have it, while it waits for others."""
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[pd.Timestamp] = mapped_column(default=now)
    held_until: Mapped[pd.Timestamp] = mapped_column(default=now)
    sent_at: Mapped[pd.Timestamp | None]
    error: Mapped[str | None]

    channel: Mapped[Channel] = relationship(lazy="joined", viewonly=True)


Check = Callable[[list[Channel]], None]
"""Given the project's other channels, it may refuse a change."""


class Outbox:
    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database, self._cipher = database, cipher

    def channels(self, project: Project) -> list[Channel]:
        with self._database.read() as session:
            return channels_of(session, project.id)

    def channel(self, project: Project, channel_id: str) -> Channel:
        return _among(self.channels(project), channel_id)

    def with_secrets(self, channel: Channel) -> dict[str, Any]:
        """Return the whole destination, which is never for a page."""
        return channel.destination | (self._cipher.decrypt(channel.secrets) if channel.secrets else {})

    def add_channel(
        self,
        project: Project,
        destination: dict[str, Any],
        check: Check,
        first_digest: Callable[[Session, Channel], Delivery | None],
    ) -> None:
        """One transaction, so that an alert raised meanwhile is in either the first digest or the next."""
        channel = Channel(project_id=project.id, **self._columns(destination))
        with changing(self._database, project.id) as session:
            check(channels_of(session, project.id))
            session.add(channel)
            session.flush()
            if digest := first_digest(session, channel):
                session.add(digest)

    def change_channel(self, project: Project, channel_id: str, destination: dict[str, Any], check: Check) -> None:
        """Its waiting digests are kept, and are due at once."""
        columns = self._columns(destination)
        with changing(self._database, project.id) as session:
            channels = channels_of(session, project.id)
            channels.remove(_among(channels, channel_id))
            check(channels)
            session.execute(sa.update(Channel).filter_by(id=channel_id).values(columns))
            waiting = sa.update(Delivery).filter_by(channel_id=channel_id, sent_at=None)
            session.execute(waiting.values(due_at=now(), attempts=0, error=None))

    def delete_channel(self, project: Project, channel_id: str) -> None:
        with changing(self._database, project.id) as session:
            session.execute(sa.delete(Channel).filter_by(project_id=project.id, id=channel_id))

    def encrypt_secrets(self) -> None:
        """Encrypt the secrets that version 0.1.0 stored as plain text, and renew those under a former key."""
        with self._database.read() as session:
            channels = session.scalars(sa.select(Channel)).all()
        for channel in channels:
            secrets = channel.secrets
            columns = {"secrets": self._cipher.renewed(secrets)} if secrets else self._columns(channel.destination)
            if columns["secrets"] != secrets:
                with self._database.write() as session:  # Unless it has been edited meanwhile.
                    session.execute(sa.update(Channel).filter_by(id=channel.id, secrets=secrets).values(columns))

    def deliveries(self, project: Project | None = None, *, sent: bool = False) -> list[Delivery]:
        """Return the digests that wait, oldest first; or else each channel's last one that arrived."""
        query = sa.select(Delivery).where(Delivery.sent_at.is_not(None) if sent else Delivery.sent_at.is_(None))
        if project:
            query = query.join(Channel).where(Channel.project_id == project.id)
        with self._database.read() as session:
            return list(session.scalars(query.order_by(Delivery.created_at)))

    def claim(self, delivery: Delivery) -> bool:
        """Take a digest for one attempt, unless another sender has it or has made one since it was read."""
        as_read = sa.update(Delivery).filter_by(id=delivery.id, sent_at=None, held_until=delivery.held_until)
        taken = as_read.where(Delivery.held_until <= now()).values(held_until=now() + HELD_FOR)
        with self._database.write() as session:
            return changed_rows(session, taken) == 1

    def note_sent(self, delivery: Delivery) -> None:
        earlier = sa.delete(Delivery).filter_by(channel_id=delivery.channel_id).where(Delivery.sent_at.is_not(None))
        with self._database.write() as session:
            session.execute(earlier)
            session.execute(sa.update(Delivery).filter_by(id=delivery.id).values(sent_at=now(), error=None, body=""))

    def note_waiting(self, delivery: Delivery, reached: list[str], error: str | None) -> None:
        """Note who has got a digest, and try the others again after a pause that doubles each time."""
        pause = min(FIRST_PAUSE * 2 ** min(delivery.attempts, 10), LONGEST_PAUSE)
        retry = {"error": error, "due_at": now() + pause, "held_until": now(), "attempts": delivery.attempts + 1}
        with self._database.write() as session:
            session.execute(
                sa.update(Delivery).filter_by(id=delivery.id).values(reached=delivery.reached + reached, **retry)
            )

    def _columns(self, destination: dict[str, Any]) -> dict[str, Any]:
        shown = destination | {"password": ""}
        if destination["kind"] != "email":  # A webhook's path, query and user name are its password.
            parts = urlsplit(destination["address"].strip())
            shown["address"] = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        secrets = self._cipher.encrypt({name: destination[name] for name in SECRET_FIELDS})
        return {"destination": shown, "secrets": secrets}


def channels_of(session: Session, project_id: str) -> list[Channel]:
    return list(session.scalars(sa.select(Channel).filter_by(project_id=project_id).order_by(Channel.created_at)))


def _among(channels: list[Channel], channel_id: str) -> Channel:
    for channel in channels:
        if channel.id == channel_id:
            return channel
    raise NotFound("This destination has been removed.")
