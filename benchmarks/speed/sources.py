"""What a pull reads of a large table: python -m benchmarks.speed.sources URL [--rows 10000000].

URL is an empty SQLite, PostgreSQL or MariaDB database, in which this creates the table `events`.
"""

import argparse
import time
from datetime import datetime, timedelta

import pandas as pd
import sqlalchemy as sa

from benchmarks.tables import show
from pipeline.logs.sources.connector import Position
from pipeline.logs.sources.database import Query, parse_url

START, SECONDS_APART, NEW_ROWS = datetime(2021, 1, 1), 10, 1_000
NUMBERS = {
    "sqlite": "(WITH RECURSIVE s(n) AS (SELECT {0} UNION ALL SELECT n + 1 FROM s WHERE n < {1}) SELECT n FROM s) AS s",
    "postgresql": "generate_series({0}, {1}) AS n",
    "mariadb": "(SELECT seq AS n FROM seq_{0}_to_{1}) AS s",
}
TIMES = {
    "sqlite": f"datetime('{START}', (n * {SECONDS_APART}) || ' seconds')",
    "postgresql": f"timestamp '{START}' + n * interval '{SECONDS_APART} seconds'",
    "mariadb": f"'{START}' + INTERVAL n * {SECONDS_APART} SECOND",
}
ANALYZE = {"sqlite": "ANALYZE", "postgresql": "VACUUM ANALYZE", "mariadb": "ANALYZE TABLE events"}
ROWS_READ = {
    "postgresql": """SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)
        FROM pg_stat_user_tables""",
    "mariadb": """SELECT sum(variable_value) FROM information_schema.global_status
        WHERE variable_name LIKE 'HANDLER_READ%'""",
}
"""The server's own count of rows and index entries. SQLite keeps none."""


def measure(address: str, rows: int) -> pd.DataFrame:
    url = parse_url(address)
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)

    def execute(sql: str) -> object:
        with engine.connect() as connection:
            result = connection.execute(sa.text(sql.replace(":", r"\:")))
            return result.scalar() if result.returns_rows else None

    def insert(first: int, last: int) -> None:
        numbers = NUMBERS[engine.name].format(first, last)
        execute(f"INSERT INTO events SELECT n / 10, 'Check documents', {TIMES[engine.name]} FROM {numbers}")

    def rows_read() -> float:
        time.sleep(1)  # PostgreSQL counts when a connection has closed.
        return float(str(execute(ROWS_READ[engine.name]))) if engine.name in ROWS_READ else float("nan")

    def pull(name: str, *, recount: bool = False) -> dict[str, object]:
        clock = pd.Timestamp(START + timedelta(seconds=SECONDS_APART * rows), tz="UTC")
        before, started = rows_read(), time.perf_counter()
        ((export,),) = Query(url, "events", ["at"], clock, seconds=600, recount=recount).batches(position)
        seconds = time.perf_counter() - started
        position.update(export.mark)
        fetched = len(export.content) if isinstance(export.content, pd.DataFrame) else 0
        return {"Pull": name, "Rows fetched": fetched, "Read by the server": rows_read() - before, "Seconds": seconds}

    position: Position = {}
    time_type = "timestamp" if engine.name == "postgresql" else "datetime"
    execute(f"CREATE TABLE events (case_id integer, activity varchar(30), at {time_type})")
    insert(1, rows)
    execute("CREATE INDEX events_at ON events (at)")
    execute(ANALYZE[engine.name])
    results = [pull("The first")]
    insert(rows + 1, rows + NEW_ROWS)
    return pd.DataFrame([*results, pull(f"{NEW_ROWS:,} new rows"), pull("The daily recount", recount=True)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    show(f"Pulls of a table of {arguments.rows:,} rows", measure(arguments.url, arguments.rows))
