"""One database, SQLite or PostgreSQL, brought up to date when it is opened.

To add tables, declare them on `Record` in a module of their own, and put their migration in `migrations/versions`.
"""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Session

from pipeline.core.errors import InputError, NotFound
from pipeline.workspace.faults import StorageFault, as_fault

VERSION_TABLE = "casecast_version"
MIGRATION_LOCK = 0xCA5ECA57
CONNECT_SECONDS = 10
"""Left to itself, psycopg waits 130."""
NEWER_FORMAT = "This workspace was written by a newer version of Casecast. Upgrade Casecast to open it."


def now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC").as_unit("us")


def new_id() -> str:
    """Return an id that is never used twice, is safe in paths and addresses, and tells its age."""
    return f"{int(time.time()):09x}{secrets.token_hex(8)}"


def age_of(identifier: str) -> pd.Timedelta:
    return pd.Timedelta(seconds=time.time() - int(identifier[:9], 16))


def is_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{25}", text) is not None


class Instant(sa.TypeDecorator[pd.Timestamp]):
    """A UTC time, kept without its zone because SQLite has none."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: pd.Timestamp | None, dialect: sa.Dialect) -> Any:
        return None if value is None else value.tz_convert(None).to_pydatetime(warn=False)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> pd.Timestamp | None:
        return None if value is None else pd.Timestamp(value, tz="UTC")


class Record(DeclarativeBase):
    """A row. Outside its transaction it is a snapshot: read it, and ask again for news."""

    type_annotation_map: ClassVar = {
        str: sa.Text,
        pd.Timestamp: Instant,
        dict[str, Any]: sa.JSON,
        dict[str, str]: sa.JSON,
        list[str]: sa.JSON,
    }


R = TypeVar("R", bound=Record)


def fetch(session: Session, kind: type[R], identifier: str, *, lock: bool = False) -> R:
    """Return a row, locked until the transaction ends if asked."""
    if is_id(identifier) and (
        row := session.get(kind, identifier, with_for_update={"key_share": True} if lock else None)
    ):
        return row
    raise missing(kind)


def changed_rows(session: Session, statement: sa.Update | sa.Delete) -> int:
    """Execute a statement and count its rows. RETURNING would need SQLite 3.35, and RHEL 9 has 3.34."""
    return session.connection().execute(statement).rowcount


def missing(kind: type[Record]) -> NotFound:
    return NotFound(f"This {kind.__tablename__.removesuffix('s')} does not exist. It may have been deleted.")


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        url = sa.make_url(url)
        if url.drivername in ("postgres", "postgresql"):  # As hosting platforms give it, naming no driver.
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "postgresql" and "connect_timeout" not in url.query:
            url = url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
        self.engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, max_overflow=40)
        if self.engine.dialect.name == "sqlite":
            sa.event.listen(self.engine, "connect", _set_up_sqlite)
            sa.event.listen(self.engine, "begin", _begin_in_sqlite)
        self._writer = self.engine.execution_options(writes=True)
        try:
            self._migrate()
        except sa.exc.DatabaseError as error:
            advice = as_fault(error) or "Check DATABASE_URL."
            raise StorageFault(f"Cannot open the database {url.render_as_string()} ({error.orig}). {advice}") from error

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Open one transaction. Rows that decide what it writes must be read `with_for_update`."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Open a connection that sees every table as it was at one instant."""
        with self.engine.connect() as connection:
            if self.engine.dialect.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def get(self, kind: type[R], identifier: str) -> R:
        with self.read() as session:
            return fetch(session, kind, identifier)

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.migration import MigrationContext
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        scripts = ScriptDirectory.from_config(config)
        with self._writer.begin() as connection:
            if self.engine.dialect.name == "postgresql":
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
            applied = set(context.get_current_heads())
            if applied - {script.revision for script in scripts.walk_revisions()}:
                raise InputError(NEWER_FORMAT)
            if applied != set(scripts.get_heads()):
                config.attributes["connection"] = connection
                command.upgrade(config, "heads")


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # The driver would begin too late to cover reads and migrations.
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA busy_timeout = 60000; PRAGMA secure_delete = ON")


def _begin_in_sqlite(connection: sa.Connection) -> None:
    # SQLite has no row locks, so writers take turns from their first statement.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
