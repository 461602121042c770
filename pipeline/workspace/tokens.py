"""The secrets that stand for an account: a browser's login, or a program's API token. Only their digests are kept."""

import hashlib
import secrets
from typing import Literal

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from pipeline.core.errors import NotFound
from pipeline.workspace.accounts import Account
from pipeline.workspace.database import Database, Record, changed_rows, is_id, now
from pipeline.workspace.records import Identified, belongs_to, one_line

Kind = Literal["login", "api"]

USE_NOTED_EVERY = pd.Timedelta(minutes=10)
"""So that reading does not mean writing."""
UNCONFIRMED_DAYS = {"login": 1, "api": 30}
"""How long a token works after single sign-on last vouched for its account. Providers do not say whom they block."""


class Token(Identified, Record):
    __tablename__ = "tokens"

    account_id: Mapped[str] = belongs_to("accounts")
    kind: Mapped[str]
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    expires_at: Mapped[pd.Timestamp | None]
    used_at: Mapped[pd.Timestamp | None]

    account: Mapped[Account] = relationship(lazy="joined", viewonly=True)

    @property
    def has_lapsed(self) -> bool:
        """A login counts from its own start, so that signing in on one browser does not prolong another's."""
        since = self.created_at if self.kind == "login" else self.account.confirmed_at
        return bool(self.account.identity and since and now() - since > pd.Timedelta(days=UNCONFIRMED_DAYS[self.kind]))


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def issue(self, account: Account, kind: Kind, name: str, days: float | None = None) -> str:
        """Return a new secret, which cannot be read again."""
        secret = f"casecast_{secrets.token_urlsafe(32)}"
        token = Token(account_id=account.id, kind=kind, name=one_line(name, "A token"), digest=_digest(secret))
        token.expires_at = None if days is None else now() + pd.Timedelta(days=days)
        with self._database.write() as session:
            session.execute(sa.delete(Token).where(Token.expires_at < now()))
            session.add(token)
        return secret

    def check(self, secret: str, kind: Kind) -> Token | None:
        with self._database.read() as session:
            token = session.scalar(_valid(kind).filter_by(digest=_digest(secret)))
        if token is None or token.has_lapsed or not token.account.is_admitted:
            return None
        if token.used_at is None or now() - token.used_at > USE_NOTED_EVERY:
            with self._database.write() as session:
                session.execute(sa.update(Token).filter_by(id=token.id).values(used_at=now()))
        return token

    def of(self, account: Account) -> list[Token]:
        """Return an account's API tokens, oldest first."""
        with self._database.read() as session:
            return list(session.scalars(_valid("api").filter_by(account_id=account.id).order_by(Token.created_at)))

    def revoke(self, account: Account, token_id: str) -> None:
        gone = sa.delete(Token).filter_by(account_id=account.id, id=token_id)
        with self._database.write() as session:
            if not is_id(token_id) or not changed_rows(session, gone):
                raise NotFound(f"{account.name!r} has no such token. It may have been revoked already.")

    def sign_out_everywhere(self, account: Account) -> None:
        with self._database.write() as session:
            session.execute(sa.delete(Token).filter_by(account_id=account.id, kind="login"))


def _valid(kind: Kind) -> sa.Select:
    return sa.select(Token).filter_by(kind=kind).where(Token.expires_at.is_(None) | (Token.expires_at > now()))


def _digest(secret: str) -> str:
    """A fast hash will do, because 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode()).hexdigest()
