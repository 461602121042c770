"""Pulls from real databases, a folder and S3 equal one import of everything, whatever breaks on the way."""

import pandas as pd
import pytest
import sqlalchemy as sa

from pipeline.core.errors import InputError
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.services.jobs import Jobs, State, Worker
from pipeline.services.sources.connecting import require_source
from pipeline.services.sources.freshness import Freshness
from pipeline.services.sources.pulling import PullOptions, pull
from pipeline.services.undo import undo
from pipeline.workspace import Workspace
from pipeline.workspace.source_store import SourceStore
from tests.exports import DAYS, export_at, forecasts, latest, running_in, saved, train_on
from tests.feeds import DATABASES, PLACES
from tests.pipeline.logs.shapes import CUT_OFF, as_cases, as_changes, as_intervals, headings, tickets
from tests.pipeline.services.jobs.test_workers import ended, process_of
from tests.servers import Forwarder, wait_until


def pulled(workspace, **options):
    return pull(workspace, workspace.project("Loans"), PullOptions(**options))


def state_of(workspace):
    return Freshness.of(require_source(workspace, workspace.project("Loans")))


def rows_of(log):
    rows = pd.concat([log.events.assign(case=log.cases["id"].to_numpy()[log.case_of]), log.attributes], axis=1)
    return sorted(map(tuple, rows.map(str).to_numpy()))


def assert_as_one_import(workspace, export):
    whole = ingest(LogFiles(saved(export, workspace.folder.parent / "whole.csv")), IntakeOptions())
    assert rows_of(workspace.log_store.whole(latest(workspace).log)) == rows_of(whole.log)
    assert (set(forecasts(workspace).index), latest(workspace).clock) == (running_in(export), whole.clock)


@pytest.mark.parametrize("feed", [*DATABASES, *PLACES], indirect=True)
def test_repeated_pulls_with_late_rows_and_a_crash_equal_one_import(loans, feed, monkeypatch):
    def die(*_):
        raise SystemExit

    late = export_at(DAYS[1], since=DAYS[0]).dropna().query("Activity == 'Check documents'").index[:2]
    assert len(late) == 2
    feed.holds(export_at(DAYS[1]).drop(late))
    feed.connect(loans)
    assert pulled(loans).is_news
    feed.holds(export_at(DAYS[2]).drop(late))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # Between publishing and noting how far it read.
        patch.setattr(SourceStore, "save_position", die)
        pulled(loans)
    assert 0 < pulled(loans).rows < len(export_at(DAYS[2])) / 2
    feed.holds(export_at(DAYS[3]))
    pulled(loans)
    assert_as_one_import(loans, export_at(DAYS[3]))
    again = pulled(loans)
    assert (again.rows, again.is_news, latest(loans).number) == (0, False, 4)


@pytest.mark.parametrize(
    ("feed", "server"), [("PostgreSQL", "postgres"), ("MariaDB", "mariadb"), ("S3", "s3")], indirect=["feed"]
)
@pytest.mark.filterwarnings("ignore:Exception ignored in")  # PyMySQL, closing a cursor whose server has gone.
def test_a_source_that_dies_halfway_loses_nothing(request, loans, feed, server, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    port = request.getfixturevalue(f"{server}_server").port
    feed.holds(export_at(DAYS[2]))
    with Forwarder(port) as line:
        through = feed.url.replace(str(port), str(line.server_address[1]))
        feed.connect(loans, f"{feed.url}?endpoint_url={line.url}" if server == "s3" else through)
        line.bytes_left = 60_000
        with pytest.raises(InputError, match="Cannot read"):
            pulled(loans)
        assert (latest(loans).number, state_of(loans).state) == (1, "failing")
        line.bytes_left = float("inf")
        pulled(loans)
    assert state_of(loans).state == "fresh"
    assert_as_one_import(loans, export_at(DAYS[2]))


def test_a_worker_pulls_on_schedule_and_again_if_the_pull_is_killed(loans, feed):
    feed.holds(export_at(DAYS[1]))
    feed.connect(loans, every="1h")
    jobs, project = Jobs(loans), loans.project("Loans")
    with Worker(loans), Worker(loans):
        (job,) = wait_until(lambda: jobs.of(project), "the first pull")
        process_of(job.id).kill()
        assert ended(jobs, job).state == State.DONE
    assert (len(jobs.of(project)), loans.job_store.get(job.id).crashes) == (1, 1)
    assert require_source(loans, project).due_at > pd.Timestamp.now("UTC") + pd.Timedelta(minutes=50)
    assert_as_one_import(loans, export_at(DAYS[1]))


def test_a_suspect_pull_waits_for_a_decision_and_an_undone_one_comes_again(loans, feed):
    export, before = export_at(DAYS[2]), forecasts(loans)
    feed.holds(export.astype({"Activity": str}).replace({"Activity": {"Check documents": "CHECK DOCUMENTS"}}))
    feed.connect(loans)
    with pytest.raises(InputError, match="map_activity"):
        pulled(loans)
    assert pulled(loans, force=True).is_news
    undo(loans, loans.project("Loans"))
    pd.testing.assert_frame_equal(forecasts(loans), before)
    pulled(loans, renames={"activities": {"CHECK DOCUMENTS": "Check documents"}})
    assert_as_one_import(loans, export)


@pytest.mark.parametrize(
    ("feed", "shape"), [("MariaDB", as_changes), ("PostgreSQL", as_intervals), ("SQLite", as_cases)], indirect=["feed"]
)
def test_pulls_of_other_shapes_equal_one_import(feed, shape, tmp_path):
    def written(days_before):
        table = tickets(cases=150)
        return shape(table[table["time"] <= CUT_OFF - pd.Timedelta(days=days_before)], headings("database"))

    workspace = Workspace(tmp_path / "workspace")
    train_on(workspace, saved(written(9), tmp_path / "first.csv"))
    for days_before in (6, 3, 0):
        feed.holds(written(days_before))
        feed.connect(workspace)
        rows = pulled(workspace).rows
    assert 0 < rows < len(written(0)) / 2
    first = latest(workspace).training.settings["intake"]["reading"]
    whole = ingest(LogFiles(saved(written(0), tmp_path / "whole.csv")), IntakeOptions(reading=first))
    assert rows_of(workspace.log_store.whole(latest(workspace).log)) == rows_of(whole.log)


def test_a_replaced_log_is_pulled_up_to_date_again(loans, feed, tmp_path):
    feed.holds(export_at(DAYS[1]))
    feed.connect(loans)
    pulled(loans)
    train_on(loans, saved(export_at(DAYS[0]), tmp_path / "old.csv"))
    pulled(loans)
    assert_as_one_import(loans, export_at(DAYS[1]))


@pytest.mark.parametrize("feed", ["folder"], indirect=True)
def test_a_folders_bad_and_unfinished_files_keep_out_no_other(loans, feed):
    whole = export_at(DAYS[2], since=DAYS[1]).to_csv(index=False)
    feed.holds(export_at(DAYS[1]))
    feed.write("login.csv", "<html>\n")
    feed.write("growing.csv", whole[:-30], age=10)
    for no_log in ("~$day.xlsx", ".hidden.csv", "day.csv.part", "_SUCCESS", "notes.md", ".trash/old.csv"):
        feed.write(no_log, "<html>\n")
    feed.connect(loans)
    assert [refusal.cause[:29] for refusal in pulled(loans).refusals] == ["login.csv: This is a web page"]
    assert state_of(loans).state == "failing"
    with pytest.raises(InputError, match="web page"):
        pulled(loans)
    assert_as_one_import(loans, export_at(DAYS[1]))

    feed.write("login.csv", "")
    assert "growing.csv seems to be still being written" in " ".join(pulled(loans).warnings)
    feed.write("growing.csv", whole)
    pulled(loans)
    assert_as_one_import(loans, export_at(DAYS[2]))


@pytest.mark.parametrize("feed", DATABASES, indirect=True)
def test_a_query_can_write_nothing_and_has_a_time_limit(loans, feed):
    feed.holds(export := export_at(DAYS[0]))
    writing = ["DELETE FROM events", "SELECT * FROM events) AS q; DELETE FROM events; COMMIT; SELECT * FROM (SELECT 1"]
    if feed.engine.name != "sqlite":
        feed.execute("CREATE SEQUENCE counter")
        writing.append(
            f"SELECT *, nextval({'counter' if feed.engine.name == 'mariadb' else repr('counter')}) FROM events"
        )
    for query in writing:
        with pytest.raises(InputError, match=r"(?i)read.only" if "nextval" in query else "Cannot read"):
            feed.connect(loans, query=query)
    assert len(pd.read_sql_table("events", feed.engine)) == len(export)

    quote = feed.engine.dialect.identifier_preparer.quote
    endless = " + ".join(f"{name}.{quote('Amount')}" for name in "abcd")
    slow = f"SELECT * FROM events WHERE (SELECT min({endless}) FROM events a, events b, events c, events d) > 0"
    with pytest.raises(InputError, match="not read within 1s"):
        feed.connect(loans, query=slow, time_limit="1s")
    assert loans.source_store.all() == []


@pytest.mark.parametrize("feed", DATABASES, indirect=True)
def test_a_query_may_be_written_as_in_any_client(loans, feed):
    feed.holds(export := export_at(DAYS[1]))
    cast = "'1'::int" if feed.engine.name == "postgresql" else "1"
    feed.connect(
        loans,
        query=f"WITH e AS (SELECT * FROM events)\nSELECT * FROM e WHERE ':a 1:30' LIKE ':a %' AND {cast} = 1 --\n;",
    )
    assert pulled(loans).rows == len(export)
    assert_as_one_import(loans, export)


@pytest.mark.parametrize(
    ("url", "query", "message"),
    [
        (None, "", "needs a query"),
        (None, "evnts", "no such table"),
        (None, 'SELECT "Case ID", Activity, "End" AS Ended FROM events', "no column 'End'"),
        (None, 'SELECT Activity, Start, "End" FROM events', "Case ID"),
        ("sqlite:///{folder}/mistyped.db", "events", "unable to open"),
        ("{folder}/nowhere", "", "does not exist"),
        ("{folder}", "events", "file by file"),
        ("https://127.0.0.1/export.csv", "", "A source is a database"),
        ("nosuchbase://127.0.0.1/name", "events", "no driver"),
        ("postgresql://me:p@ss@127.0.0.1/name", "events", "%40"),
    ],
)
def test_a_source_that_cannot_work_is_refused_at_once(loans, feed, tmp_path, url, query, message):
    feed.holds(export_at(DAYS[0]).head(30))
    with pytest.raises(InputError, match=message):
        feed.connect(loans, url and url.format(folder=tmp_path), query=query)
    assert (loans.source_store.all(), (tmp_path / "mistyped.db").exists()) == ([], False)


@pytest.mark.parametrize("feed", ["S3"], indirect=True)
def test_an_empty_prefix_is_quiet_and_a_missing_bucket_is_not(loans, feed):
    feed.connect(loans, feed.url.replace("://", "://key:s3cr%2Ft@"))
    assert (pulled(loans).rows, loans.source_store.all()[0].shown) == (0, feed.url)
    with pytest.raises(InputError, match="does not exist"):
        feed.connect(loans, "s3://no-such-bucket/exports")


@pytest.mark.parametrize("feed", ["PostgreSQL"], indirect=True)
def test_a_password_is_neither_stored_in_the_clear_nor_quoted(loans, feed):
    feed.holds(export_at(DAYS[1]))
    url = sa.make_url(feed.url).set(password="hunter2")
    source = feed.connect(loans, url.render_as_string(hide_password=False))
    pulled(loans)
    with pytest.raises(InputError) as refusal:
        feed.connect(loans, query="hunter2", url=url.render_as_string(hide_password=False))
    assert "hunter2" not in f"{source.shown} {refusal.value}"
    assert not any(b"hunter2" in file.read_bytes() for file in loans.folder.rglob("*") if file.is_file())
