"""A SQL query as a source. It runs read-only and with a time limit, always as a subquery of Casecast's own."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from pipeline.core.errors import InputError, suggest
from pipeline.logs.sources.connector import Extract, Position
from pipeline.logs.sources.ranges import Range, WatchedColumn, newest

DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
"""For an address that names none."""
CONNECT_SECONDS = 10
SAMPLE_ROWS, ROWS_AT_ONCE, MAX_ROWS = 200, 50_000, 10_000_000

SMALL_TABLE_ROWS = 250_000
"""Up to here counting takes milliseconds, so every pull counts every range, and the first fetches all of them."""
RECENT_ROWS, RECOUNT_EVERY = 10_000, pd.Timedelta(days=1)
"""Of a larger table, every pull counts the newest rows, and one pull a day counts them all."""
FIRST_OVERLAP = pd.Timedelta(days=2)
"""How far the first pull of a larger table goes back before the project's clock: beyond any time zone's offset."""


@dataclass(frozen=True)
class Query:
    url: sa.URL
    sql: str
    watched: Sequence[str]
    """Columns in which new rows get higher values."""
    clock: pd.Timestamp
    """Up to here, the project has its events from the file that it was trained on."""
    seconds: float
    whole_cases: str | None = None
    """The case column, where a row can be understood only with the rest of its case."""
    recount: bool = False
    """Count every range, whenever that was last done."""

    kind = "database"

    @property
    def address(self) -> str:
        return self.url.render_as_string(hide_password=False)

    @property
    def shown(self) -> str:
        url = self.url
        return sa.URL.create(url.get_backend_name(), None, None, url.host, url.port, url.database).render_as_string()

    def sample(self) -> pd.DataFrame | None:
        with self._connect() as connection:
            rows = self._subquery(connection)
            for name in self.watched:
                _column(rows, name)
            return _fetch(connection, sa.select(rows).limit(SAMPLE_ROWS))

    def batches(self, position: Position) -> Iterator[list[Extract]]:
        """Counts are taken before rows are fetched, so a row that arrives in between is fetched twice, never missed."""
        now, known = pd.Timestamp.now("UTC"), position.get("ranges", {})
        counts_all = self.recount or not known or now - pd.Timestamp(position["counted_at"]) > RECOUNT_EVERY
        with self._connect() as connection:
            rows, ranges, conditions = self._subquery(connection), {}, []
            for name in self.watched:
                column = WatchedColumn(connection, _column(rows, name))
                if name in known:
                    found, condition = _changes(column, [Range.load(*one) for one in known[name]], counts_all)
                else:
                    found = column.cut()
                    condition = column.among(found, self._unknown_at_first(found))
                ranges[name] = [one.dump() for one in found]
                conditions.append(condition)
            wanted = sa.or_(*conditions)
            if self.whole_cases:
                case = _column(rows, self.whole_cases)
                wanted = case.in_(sa.select(case).where(wanted).correlate(None))
            frame = _fetch(connection, sa.select(rows).where(wanted).limit(MAX_ROWS + 1))
        counted_at = now.isoformat() if counts_all else position["counted_at"]
        yield [Extract("The query", frame, {"ranges": ranges, "counted_at": counted_at})]

    def _unknown_at_first(self, ranges: list[Range]) -> list[bool]:
        if sum(one.rows for one in ranges) <= SMALL_TABLE_ROWS:
            return [True] * len(ranges)
        return [not _is_before(one.top, self.clock - FIRST_OVERLAP) for one in ranges]

    def _subquery(self, connection: sa.Connection) -> sa.Subquery:
        sql = self.sql.strip().rstrip("; \t\r\n")
        sql = f"SELECT * FROM {sql}" if re.fullmatch(r"[\w.]+", sql) else sql
        # A colon would begin a parameter. The line break ends a comment at the query's end.
        text = sa.text(sql.replace(":", r"\:") + "\n")
        names = list(
            connection.execute(sa.select(sa.text("*")).select_from(text.columns().subquery("q")).limit(0)).keys()
        )
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"The query has two columns {repeated[0]!r}. Rename one with AS.", option="query")
        return text.columns(*(sa.column(sa.quoted_name(name, True)) for name in names)).subquery("q")

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            engine = sa.create_engine(_safe(self.url), poolclass=sa.NullPool, hide_parameters=True)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise InputError(f"There is no driver for {self.url.drivername} here ({error}). Install it.") from None
        except (sa.exc.ArgumentError, ValueError):
            raise InputError("The address has a part that its driver does not take.") from None
        started = time.monotonic()
        try:
            with engine.connect() as connection:  # Its transaction is rolled back.
                _restrict(connection, self.seconds)
                yield connection
        except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error, TypeError, OSError) as error:
            if time.monotonic() - started >= self.seconds:
                raise TimeoutError from None
            reason = " ".join(str(getattr(error, "orig", None) or error).split("\n")[0].split())
            secrets = [
                self.url.password,
                *(
                    value
                    for key, value in self.url.query.items()
                    if re.search("pass|pwd|odbc|key|token|secret", key, re.I)
                ),
            ]
            for secret in filter(None, secrets):
                reason = reason.replace(str(secret), "***")
            raise InputError(f"Cannot read the database: {reason.rstrip('.')}.") from None


def parse_url(address: str) -> sa.URL:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in f"{url.host}":  # The rest of a password would be shown as the host.
        raise InputError(
            "Write a database's address like postgresql://user:password@host/name, with @ in a password as %40.",
            option="url",
        )
    if url.get_backend_name() == "sqlite":
        return url.set(database=str(Path(url.database or "").expanduser().absolute()))
    return url.set(drivername=DRIVERS.get(url.drivername, url.drivername))


def _safe(url: sa.URL) -> sa.URL:
    if url.get_backend_name() == "sqlite":  # Read-only, so that a mistyped name creates no file either.
        return url.set(database=Path(url.database or "").as_uri(), query={"mode": "ro", "uri": "true"})
    if url.get_backend_name() in DRIVERS:
        return url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
    return url


def _restrict(connection: sa.Connection, seconds: float) -> None:
    """Have the database itself refuse writes and stop slow statements."""
    dialect, milliseconds = connection.dialect, round(1000 * seconds)
    if dialect.name == "sqlite":
        deadline, driver = time.monotonic() + seconds, connection.connection.driver_connection
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)  # type: ignore[union-attr]
    elif dialect.name == "postgresql":
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = {milliseconds}")
    elif dialect.name in ("mysql", "mariadb"):
        is_mariadb = getattr(dialect, "is_mariadb", False)
        limit = f"max_statement_time = {seconds}" if is_mariadb else f"max_execution_time = {milliseconds}"
        connection.exec_driver_sql(f"SET SESSION {limit}")
        connection.exec_driver_sql("START TRANSACTION READ ONLY")


def _column(rows: sa.Subquery, name: str) -> sa.ColumnElement[Any]:
    columns = {known.casefold(): column for known, column in rows.c.items()} | dict(rows.c.items())
    if (column := columns.get(name, columns.get(name.casefold()))) is None:
        cause = f"The query has no column {name!r}. {suggest(name, rows.c.keys())}"
        raise InputError(cause, "Name its columns as in the project's log, with AS.", option="query")
    return column


def _changes(column: WatchedColumn, known: list[Range], counts_all: bool) -> tuple[list[Range], sa.ColumnElement[bool]]:
    """Return the ranges as they are now, and the condition for the rows that may be new."""
    is_small = sum(one.rows for one in known) <= SMALL_TABLE_ROWS
    settled = known[: 0 if counts_all or is_small else newest(known, RECENT_ROWS)]
    floor, checked = settled[-1].top if settled else None, known[len(settled) :]
    ranges = settled + column.cut(floor)
    counted = settled + column.count([one.top for one in checked], floor)
    return ranges, column.among(known, [now.rows != then.rows for now, then in zip(counted, known, strict=True)])


def _is_before(value: Any, time: pd.Timestamp) -> bool:
    """Only times and ISO 8601 text sort by time, so nothing else is known to be earlier."""
    with suppress(ValueError):
        if isinstance(value, date) or (isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)):
            return datetime.fromisoformat(str(value)[:10]).date() < time.date()
    return False


def _fetch(connection: sa.Connection, select: sa.Select) -> pd.DataFrame | None:
    result = connection.execute(select, execution_options={"yield_per": ROWS_AT_ONCE})
    names, chunks = list(result.keys()), []
    for rows in result.partitions():
        chunks.append([_as_array(cells) for cells in zip(*rows, strict=True)])
        if sum(len(chunk[0]) for chunk in chunks) > MAX_ROWS:
            raise InputError(f"Over {MAX_ROWS:,} rows are new. Train the project on a fresh export, then pull again.")
    if not chunks:
        return None
    columns = map(_joined, zip(*chunks, strict=True))
    return pa.table(dict(zip(names, columns, strict=True))).to_pandas(types_mapper=pd.ArrowDtype)


def _as_array(cells: Sequence[Any]) -> pa.Array:
    if not isinstance(next((cell for cell in cells if cell is not None), None), UUID | dict | list):
        with suppress(pa.ArrowException, OverflowError):  # SQLite lets a column mix types.
            return pa.array(cells)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _joined(chunks: Sequence[pa.Array]) -> pa.ChunkedArray:
    try:
        return pa.concat_tables([pa.table([chunk], ["cells"]) for chunk in chunks], promote_options="permissive")[0]
    except pa.ArrowException:
        return pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])
