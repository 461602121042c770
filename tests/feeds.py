"""Sources that a test fills: a table in each kind of database, a folder and a bucket."""

import itertools
import os
import time

import fsspec
import pytest
import sqlalchemy as sa

from pipeline.logs.sources.database import parse_url
from pipeline.services.sources.connecting import connect
from pipeline.services.sources.settings import SourceSettings

DATABASES, PLACES = ("SQLite", "PostgreSQL", "MariaDB"), ("folder", "S3")


class Feed:
    query = ""

    def connect(self, workspace, url=None, **settings):
        settings = SourceSettings(**{"query": self.query} | settings)
        return connect(workspace, workspace.project("Loans"), url or self.url, settings)


class Table(Feed):
    query = "SELECT * FROM events"

    def __init__(self, url):
        self.url, self.engine = url, sa.create_engine(parse_url(url), poolclass=sa.NullPool)

    def holds(self, rows):
        """As a source system keeps them: times without a zone, and a row is updated when its activity ends."""
        rows = rows.assign(**{name: rows[name].dt.tz_localize(None) for name in rows.select_dtypes("datetimetz")})
        rows.to_sql(
            "events",
            self.engine,
            if_exists="replace",
            index=False,
            dtype=dict.fromkeys(rows.select_dtypes("float"), sa.Double),
        )

    def execute(self, *statements):
        with self.engine.begin() as connection:
            return [connection.execute(sa.text(statement)) for statement in statements][-1]


class Place(Feed):
    def __init__(self, url):
        self.url, self._known, self._numbers = url, set(), itertools.count()

    def holds(self, rows):
        """Add a file with the rows that no earlier file has."""
        header, *lines = rows.to_csv(index=False).splitlines(keepends=True)
        self.write(
            f"day {next(self._numbers)}.csv", "".join([header, *(one for one in lines if one not in self._known)])
        )
        self._known.update(lines)

    def write(self, name, text, age=60):
        with fsspec.open(f"{self.url}/{name}", "w", encoding="utf-8") as file:
            file.write(text)
        if "://" not in self.url:
            os.utime(f"{self.url}/{name}", (time.time() - age,) * 2)


@pytest.fixture
def feed(request, tmp_path):
    """By default a SQLite database; parametrize it indirectly for the others."""
    kind = getattr(request, "param", "SQLite")
    if kind == "folder":
        return Place(str(tmp_path / "exports"))
    if kind == "S3":
        return Place(request.getfixturevalue("storage_url"))
    if kind == "SQLite":
        return Table(f"sqlite:///{tmp_path / 'source system.db'}")
    return Table(request.getfixturevalue({"PostgreSQL": "database_url", "MariaDB": "mariadb_url"}[kind]))
