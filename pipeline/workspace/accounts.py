"""Who may sign in, with a password or through an identity provider."""

import secrets
import unicodedata
from functools import cache

import pandas as pd
import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy.orm import Mapped, mapped_column

from pipeline.core.errors import InputError, suggest
from pipeline.workspace.database import Database, Record, now
from pipeline.workspace.records import Identified, one_line

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1000
ATTEMPTS_COUNT_FOR = pd.Timedelta(minutes=15)
MAX_FOR_BOTH, MAX_FOR_A_NAME, MAX_FROM_AN_ADDRESS = 5, 30, 100
"""Wrong passwords. One address cannot use up a name's allowance, and so cannot lock its owner out."""

HASHER = PasswordHasher()


class TooManyAttempts(InputError):
    pass


class Account(Identified, Record):
    __tablename__ = "accounts"

    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str | None]
    identity: Mapped[str | None] = mapped_column(unique=True)
    """With single sign-on, the provider and its id for this person."""
    is_admin: Mapped[bool] = mapped_column(default=False)
    """Counts as an owner of every project."""
    is_admitted: Mapped[bool] = mapped_column(default=True)
    """A newcomer from single sign-on cannot sign in until this is set."""
    confirmed_at: Mapped[pd.Timestamp | None]
    """With single sign-on, when the provider last vouched for this person."""


class Attempt(Identified, Record):
    __tablename__ = "attempts"

    name: Mapped[str]
    address: Mapped[str]


class Secret(Record):
    __tablename__ = "secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def exist(self) -> bool:
        with self._database.read() as session:
            return session.scalar(sa.select(Account.id).limit(1)) is not None

    def everyone(self) -> list[Account]:
        with self._database.read() as session:
            return list(session.scalars(sa.select(Account).order_by(Account.name)))

    def named(self, name: str) -> Account:
        if account := self._find(name=account_name(name)):
            return account
        raise InputError(f"There is no account {name!r}. {suggest(name, [one.name for one in self.everyone()])}")

    def waiting(self) -> list[Account]:
        """Return the accounts that an administrator has yet to admit or remove."""
        return [account for account in self.everyone() if not account.is_admitted]

    def add(self, name: str, password: str | None, *, is_admin: bool = False, identity: str | None = None) -> Account:
        hashed = None if password is None else _hash(password)
        account = Account(name=account_name(name), password_hash=hashed, is_admin=is_admin)
        account.identity, account.is_admitted = identity, identity is None
        try:
            with self._database.write() as session:
                session.add(account)
        except sa.exc.IntegrityError as error:
            raise InputError(f"There is already an account {account.name!r}. Choose another name.") from error
        return account

    def confirm_identity(self, identity: str, name: str, *, admit: bool) -> Account:
        """Return the account of someone whom a provider has just vouched for, creating it on their first visit.

        A name never leads to an existing account, because people can often choose theirs at the provider.
        """
        if not (account := self._find(identity=identity)):
            is_taken = self._find(name=account_name(name))
            account = self.add(f"{name} ({secrets.token_hex(2)})" if is_taken else name, None, identity=identity)
        self._change(account, confirmed_at=now(), **({"is_admitted": True} if admit else {}))
        return self._database.get(Account, account.id)

    def admit(self, account: Account) -> None:
        self._change(account, is_admitted=True)

    def set_password(self, account: Account, password: str) -> None:
        hashed = _hash(password)
        with self._database.write() as session:
            session.execute(sa.update(Account).filter_by(id=account.id).values(password_hash=hashed))
            session.execute(sa.delete(Attempt).filter_by(name=account.name))

    def set_admin(self, account: Account, is_admin: bool) -> None:
        self._change(account, is_admin=is_admin)

    def remove(self, account: Account, *, allow_last: bool = False) -> None:
        with self._database.write() as session:
            others = set(session.scalars(sa.select(Account.id).with_for_update())) - {account.id}
            if not others and not allow_last:
                raise InputError(
                    f"{account.name!r} is the last account. Without one, a dashboard that listens on 127.0.0.1 asks "
                    "for no login, and whoever reaches it owns every project.",
                    "Add another account first, or give {allow_last}.",
                    option="allow_last",
                )
            session.execute(sa.delete(Account).filter_by(id=account.id))

    def check_password(self, name: str, password: str, address: str) -> Account:
        """Return the account, or refuse in the same words and time whether the name or the password is wrong."""
        name = account_name(name)
        self._count_attempt(name, address)
        account = self._find(name=name)
        try:
            HASHER.verify((account and account.password_hash) or _unguessable_hash(), _as_bytes(password))
        except VerificationError:
            account = None
        if account is None:
            raise InputError("The name or the password is wrong.")
        with self._database.write() as session:
            session.execute(sa.delete(Attempt).filter_by(name=name, address=address))
        return account

    def cookie_key(self) -> str:
        """Return the key that signs cookies. It is made on first use, and every web process finds it here."""
        try:
            with self._database.write() as session:
                if (key := session.get(Secret, "cookies")) is None:
                    session.add(key := Secret(name="cookies", value=secrets.token_hex(32)))
        except sa.exc.IntegrityError:  # Another process has just made it.
            return self.cookie_key()
        return key.value

    def _change(self, account: Account, **values: object) -> None:
        with self._database.write() as session:
            session.execute(sa.update(Account).filter_by(id=account.id).values(values))

    def _find(self, **values: str) -> Account | None:
        with self._database.read() as session:
            return session.scalar(sa.select(Account).filter_by(**values))

    def _count_attempt(self, name: str, address: str) -> None:
        # Stored before it is counted, so that attempts made at the same instant see each other.
        with self._database.write() as session:
            session.execute(sa.delete(Attempt).where(Attempt.created_at < now() - ATTEMPTS_COUNT_FOR))
            session.add(attempt := Attempt(name=name, address=address))
        same_name, same_address = Attempt.name == name, Attempt.address == address
        limits = [
            (same_name & same_address, MAX_FOR_BOTH),
            (same_name, MAX_FOR_A_NAME),
            (same_address, MAX_FROM_AN_ADDRESS),
        ]
        within = (sa.func.count().filter(alike) <= most for alike, most in limits)
        with self._database.write() as session:
            if session.scalar(sa.select(sa.and_(*within)).select_from(Attempt)):
                return
            session.execute(sa.delete(Attempt).filter_by(id=attempt.id))
        raise TooManyAttempts(f"Too many wrong passwords. Try again in {ATTEMPTS_COUNT_FOR.seconds // 60} minutes.")


def account_name(text: str) -> str:
    return one_line(text.lower(), "An account")


def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise InputError(f"A password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
    return HASHER.hash(_as_bytes(password))


def _as_bytes(password: str) -> bytes:
    """Keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


@cache
def _unguessable_hash() -> str:
    return HASHER.hash(secrets.token_bytes())
