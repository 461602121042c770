"""Damaged files, full disks and servers that fail: each is named, and nothing good is lost to it."""

import io
import os
import pickle
import random
import shutil
import signal
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from dashboard.app import create_app
from dashboard.cli import main
from dashboard.frame.context import AppContext
from pipeline.core.errors import InputError
from pipeline.services.jobs import Jobs, State
from pipeline.workspace import Settings, Workspace, health, storage
from pipeline.workspace.backup import back_up, restore
from pipeline.workspace.faults import DamagedFile, StorageFault, as_fault
from pipeline.workspace.job_store import Job
from tests.exports import DAYS, do_jobs, export_at, forecasts, latest, uploaded
from tests.servers import wait_until


def cut_short(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def refusal(capsys, workspace, *words):
    with pytest.raises(SystemExit, match="2"):
        main([*map(str, words), "--workspace", str(workspace.folder)])
    return capsys.readouterr().err


def health_of(workspace):
    return create_app(workspace).server.test_client().get("/health").json.get("down", [])


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("loans", Path.unlink),
        ("loans", cut_short),
        ("loans", flip_a_bit),
        ("stored", Path.unlink),
        ("stored", cut_short),
    ],
)
def test_harm_to_any_stored_file_is_noticed(request, name, harm):
    """`stored` is in format 1, which has no checksums."""
    workspace = request.getfixturevalue(name)
    files = [file for file in workspace.folder.glob("files/*/*/**/[!.]*") if file.is_file()]
    files = [file for file in files if file.stat().st_size or harm is Path.unlink]  # An empty one can only go missing.
    assert len(files) > 30
    for file in files:
        owner, folder = file.relative_to(workspace.folder).parts[1:3]
        whole = file.read_bytes()
        workspace.storage.local(owner, folder)
        harm(file)
        with pytest.raises(DamagedFile, match=file.name):
            workspace.storage.local(owner, folder)
        file.write_bytes(whole)


@pytest.mark.parametrize("name", ["loans", "stored"])
@pytest.mark.parametrize(("file", "harm"), [("trees.cbm", Path.unlink), ("events.parquet", cut_short)])
def test_a_damaged_workspace_never_replaces_a_good_backup(request, tmp_path, name, file, harm):
    workspace, backup = request.getfixturevalue(name), tmp_path / "backup.zip"
    back_up(workspace, backup)
    good = backup.read_bytes()
    harm(next(workspace.folder.glob(f"files/*/*/{file}")))
    with pytest.raises(StorageFault, match=f"No backup was written, because of the project 'Loans'.*{file}"):
        back_up(workspace, backup)
    assert backup.read_bytes() == good


def test_every_door_names_a_damaged_file(loans, tmp_path, capsys):
    cut_short(next(loans.folder.glob("files/*/*/running/cases.parquet")))
    words = "running/cases.parquet is damaged"
    assert words in refusal(capsys, loans, "predict", "Loans", "--out", tmp_path / "out.csv")
    answer = create_app(loans).server.test_client().get("/api/v1/projects/Loans/forecasts")
    assert (answer.status_code, words in answer.json["error"]) == (503, True)
    job = Jobs(loans).add_events(loans.project("Loans"), uploaded(loans, export_at(DAYS[1])))
    do_jobs(loans)
    assert words in Jobs(loans).status(job.id).error


def test_a_damaged_copy_is_fetched_again_and_a_damaged_original_is_not_backed_up(loans, machine, tmp_path):
    import fsspec

    back_up(loans, tmp_path / "backup.zip")
    restore(team := Workspace(machine()), tmp_path / "backup.zip")
    forecasts(team)
    whole = (copy := next(team.folder.glob("copies/*/*/trees.cbm"))).read_bytes()
    cut_short(copy)
    forecasts(team)
    assert copy.read_bytes() == whole
    with fsspec.open("/".join([team.settings.storage_url, *copy.parts[-3:]]), "wb") as original:
        original.write(whole[:-1])
    with pytest.raises(StorageFault, match=r"trees\.cbm is damaged"):
        back_up(team, tmp_path / "backup.zip")


def test_a_corrupt_backup_is_refused_and_restores_nothing(loans, tmp_path):
    back_up(loans, good := tmp_path / "good.zip")
    data, bad, empty, draw = good.read_bytes(), tmp_path / "bad.zip", Workspace(tmp_path / "empty"), random.Random(0)

    def repacked(change):
        with zipfile.ZipFile(good) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
            for name in old.namelist():
                if (content := change(name, old.read(name))) is not None:
                    new.writestr(name, content)
        return buffer.getvalue()

    starts = [draw.randrange(len(data) * 9 // 10) for _ in range(12)]
    for content in (
        data[: len(data) // 2],
        *(data[:start] + draw.randbytes(300) + data[start + 300 :] for start in starts),
        repacked(lambda name, content: None if name.endswith("trees.cbm") else content),
        repacked(lambda name, content: content[:5000] if name.endswith(".db") else content),
        repacked(lambda name, content: b"" if name.endswith(".db") else content),
    ):
        bad.write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.zip is damaged"):
            restore(empty, bad)
    assert (empty.projects(), empty.storage.owners()) == ([], set())


def test_files_are_synced_before_their_run_is_published(loans, monkeypatch):
    before, synced, fsync = set(loans.folder.glob("files/**/*")), set(), os.fsync

    def note(descriptor):
        if latest(loans).number == 1:
            synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    Jobs(loans).add_events(loans.project("Loans"), uploaded(loans, export_at(DAYS[1])))
    do_jobs(loans)
    new = set(loans.folder.glob("files/**/*")) - before
    assert (latest(loans).number, len(new) > 10) == (2, True)
    assert {path.stat().st_ino for path in new | {path.parent for path in new}} <= synced


def test_half_an_upload_is_refused(tmp_path):
    workspace = Workspace(tmp_path)
    # As gunicorn presents a body whose connection broke.
    broken = {"CONTENT_LENGTH": "1000", "wsgi.input_terminated": True}
    client = create_app(workspace).server.test_client()
    answer = client.post("/api/v1/uploads?name=log.csv", data=b"x" * 400, environ_overrides=broken)
    assert (answer.status_code, "400 of the 1,000 bytes" in answer.json["error"]) == (400, True)
    assert workspace.storage.folders("uploads") == set()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_a_full_disk_is_named_and_the_last_run_stays(loans, tmp_path, monkeypatch, capsys):
    project, export = loans.project("Loans"), export_at(DAYS[1])
    job, new_id = Jobs(loans).add_events(project, uploaded(loans, export)), storage.new_id

    def folder_on_a_full_disk():
        folder = new_id()
        for owner in ("uploads", project.id):
            (loans.folder / "files" / owner / folder).mkdir()
            (loans.folder / "files" / owner / folder / storage.FORMAT_FILE).symlink_to("/dev/full")
        return folder

    monkeypatch.setattr(storage, "new_id", folder_on_a_full_disk)
    do_jobs(loans)
    assert Jobs(loans).status(job.id).error.startswith("The disk is full.")
    answer = create_app(loans).server.test_client().post("/api/v1/uploads", data=b"a,b")
    assert (answer.status_code, answer.json["error"].startswith("The disk is full.")) == (503, True)
    export.to_csv(tmp_path / "new.csv", index=False)
    assert "The disk is full." in refusal(capsys, loans, "add", "Loans", tmp_path / "new.csv")
    assert (latest(loans).number, len(forecasts(loans)) > 0) == (1, True)


def test_a_full_database_is_no_outage(tmp_path):
    with pytest.raises(sa.exc.OperationalError) as full, Workspace(tmp_path).database.write() as session:
        session.execute(sa.text("PRAGMA max_page_count = 1"))
        session.execute(sa.text("CREATE TABLE large AS SELECT zeroblob(1000000)"))
    assert "disk is full" in str(as_fault(full.value))


def test_a_missing_bucket_is_named(loans, s3_server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CASECAST_STORAGE_URL", "s3://no-such-bucket/casecast")
    workspace, words = (
        Workspace(Settings.from_environment(loans.folder)),
        "bucket in CASECAST_STORAGE_URL does not exist",
    )
    assert words in refusal(capsys, loans, "predict", "Loans", "--out", tmp_path / "out.csv")
    assert words in create_app(workspace).server.test_client().post("/api/v1/uploads", data=b"a,b").json["error"]
    assert health_of(workspace) == health_of(Workspace(Settings.from_environment(tmp_path / "new"))) == ["storage"]


def test_health_notices_a_missing_folder_and_a_full_disk(loans, tmp_path, monkeypatch):
    assert health_of(loans) == []
    assert health_of(Workspace(Settings(folder=tmp_path, storage_url=str(tmp_path / "share" / "files")))) == ["storage"]
    with monkeypatch.context() as patch:
        patch.setattr(health, "MIN_FREE_BYTES", shutil.disk_usage(tmp_path).total)
        assert health_of(loans) == ["storage"]
    shutil.rmtree(loans.folder / "files")
    assert health_of(loans) == ["storage"]


def test_health_answers_while_the_storage_hangs(s3_server, storage_url, tmp_path, monkeypatch):
    app = create_app(Workspace(Settings(folder=tmp_path, storage_url=storage_url)))
    wait_until(lambda: app.server.test_client().get("/health").status_code == 200, "the first answer")
    monkeypatch.setattr(health, "TIMEOUT_SECONDS", 1)
    s3_server.process.send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda _: app.server.test_client().get("/health").json, range(20)))
    finally:
        s3_server.process.send_signal(signal.SIGCONT)
    assert all("storage" in answer["down"] for answer in answers)
    wait_until(lambda: app.server.test_client().get("/health").status_code == 200, "the storage to be back")


def test_the_page_cache_leaves_room_for_the_queue_and_health_notices_a_full_redis(redis_server, tmp_path):
    import redis

    client, workspace = (
        redis.from_url(redis_server.url),
        Workspace(Settings(folder=tmp_path, redis_url=redis_server.url)),
    )
    client.config_set("maxmemory", 8 * 2**20)
    for number in range(200):
        AppContext(workspace).cache.set(str(number), answer := os.urandom(100_000))
        assert workspace.cache.get(str(number)) == answer
    assert client.info("memory")["used_memory"] < 5 * 2**20
    assert health_of(workspace) == []
    client.config_set("maxmemory", 1)
    assert health_of(workspace) == ["queue"]


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_the_page_cache_reads_only_what_it_wrote_under_that_key(redis_server, tmp_path):
    import redis

    client, cache = (
        redis.from_url(redis_server.url),
        Workspace(Settings(folder=tmp_path, redis_url=redis_server.url)).cache,
    )
    cache.set("ours", "Mortgage")
    entry = client.get("casecast-cache-ours")
    assert b"Mortgage" not in entry
    for foreign in (b"!" + pickle.dumps(MakesAFolder(str(tmp_path / "ran"))), entry, entry[:-1], b"7", b""):
        client.set("casecast-cache-other", foreign)
        assert cache.get("other") is None
    assert (cache.get("ours"), (tmp_path / "ran").exists()) == ("Mortgage", False)


def test_jobs_need_nothing_newer_than_sqlite_3_34(tmp_path, monkeypatch):
    """SQLAlchemy goes by the version, so any RETURNING that remains is Casecast's own."""
    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 34, 1))
    workspace, statements = Workspace(tmp_path), []
    sa.event.listen(workspace.database.engine, "before_cursor_execute", lambda *event: statements.append(event[2]))
    store = workspace.job_store
    job = store.claim(store.add(Job(kind="read", title="Read")).id)
    assert store.claim(job.id) is None
    store.finish(job, {})
    assert store.get(job.id).state == State.DONE
    assert statements
    assert not any("RETURNING" in statement for statement in statements)
