"""The same promises, on one machine and on a team's servers."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import fsspec
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from pipeline import FORMAT
from pipeline.core.errors import InputError
from pipeline.logs.simulator import simulated_log
from pipeline.services.projects import clean_up, delete_project
from pipeline.workspace import Settings, Training, Workspace, run_store, uploads
from pipeline.workspace.database import VERSION_TABLE, Record
from pipeline.workspace.job_store import Job
from pipeline.workspace.storage import FORMAT_FILE


@cache
def bank():
    return simulated_log(60, seed=1, running_share=0.3)


@pytest.fixture(params=["laptop", "team"])
def open_workspace(request, tmp_path):
    """Opens the same workspace again and again, as other processes or machines would."""
    if request.param == "laptop":
        return lambda: Workspace(Settings(folder=tmp_path / "a 100% odd?folder#", keep_runs=2))
    machine = request.getfixturevalue("machine")
    return lambda: Workspace(machine(keep_runs=2))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "source" / "inner").mkdir(parents=True)
    (tmp_path / "source" / "inner" / "weights").write_text("42")
    return tmp_path / "source"


def cases(log, mask):
    return log.select(np.flatnonzero(mask))


def add_log(workspace, project, base=None):
    archived = cases(bank(), bank().finished & (base is None))
    current = cases(bank(), ~bank().finished)
    return workspace.log_store.add(project.id, current, archived, bank().latest_time, report={}, endings={}, base=base)


def add_training(workspace, project):
    choices = {"settings": {}, "kpis": {"z": "Z", "a": "A"}, "models": ["catboost", "lstm"], "replaces_log": True}
    return workspace.run_store.add_training(
        Training(project_id=project.id, log_id=add_log(workspace, project).id, **choices)
    )


def add_forecast_set(workspace, training, folder, model="catboost", log=None):
    save = partial(shutil.copytree, folder, dirs_exist_ok=True)
    record = workspace.run_store.add_model(training, "z", model, save)
    return workspace.run_store.add_forecast_set(training, log or training.log, record, save)


def test_any_text_names_a_project(open_workspace):
    workspace = open_workspace()
    names = ["../../etc", "<b>'; DROP TABLE projects; --", "Ünïcode 贷款 100%", "CON"]
    for name in names:
        workspace.create_project(name)
    assert {project.name for project in open_workspace().projects()} == set(names)
    assert workspace.project(" U\u0308ni\u0308code 贷款 100% ").name == names[2]
    assert workspace.rename_project(workspace.project("CON"), "=1+1").name == "=1+1"
    for taken in (workspace.create_project, lambda name: workspace.rename_project(workspace.project("=1+1"), name)):
        with pytest.raises(InputError, match="already a project"):
            taken("../../etc")
    for name in ("", "  ", "a\nb", "a\0", "x" * 201):
        with pytest.raises(InputError, match="needs a name"):
            workspace.create_project(name)
    with pytest.raises(InputError, match=r"Did you mean '=1\+1'"):
        workspace.project("=1+2")


def test_migrations_build_what_the_records_declare_even_when_opened_at_once(open_workspace):
    with ThreadPoolExecutor(4) as pool:
        databases = list(pool.map(lambda _: open_workspace().database, range(4)))
    with databases[0].engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        missing = [change for change in compare_metadata(context, Record.metadata) if change[0] != "remove_table"]
    assert [change for change in missing if change[0] != "remove_index"] == []


def test_a_newer_format_is_refused(open_workspace, folder):
    workspace = open_workspace()
    stored = workspace.storage.put("owner", folder)
    with fsspec.open(
        f"{workspace.settings.storage_url or workspace.folder / 'files'}/owner/{stored}/{FORMAT_FILE}", "wb"
    ) as file:
        file.write(str(FORMAT + 1).encode())
    with pytest.raises(InputError, match="newer version"):
        workspace.storage.local("owner", stored)
    with workspace.database.write() as session:
        session.execute(sa.text(f"INSERT INTO {VERSION_TABLE} VALUES ('from the future')"))
    with pytest.raises(InputError, match="newer version"):
        open_workspace().projects()


def test_a_run_shows_only_once_published_and_slower_parts_join_it(open_workspace, folder):
    writer, reader = open_workspace(), open_workspace()
    project = writer.create_project("Loans")
    training = add_training(writer, project)
    forecast_set = add_forecast_set(writer, training, folder)
    assert reader.latest_run(project) is None
    assert writer.run_store.publish(training, training.log, after=None)
    run = reader.latest_run(project)
    assert (run.find().id, run.clock, list(run.kpis)) == (forecast_set.id, bank().latest_time, ["z", "a"])
    assert (reader.storage.local(project.id, forecast_set.id) / "inner" / "weights").read_text() == "42"
    with pytest.raises(InputError, match="has not finished training"):
        run.find("z", "lstm")
    assert (
        add_forecast_set(writer, training, folder, "lstm").id == add_forecast_set(writer, training, folder, "lstm").id
    )
    assert reader.latest_run(project).models("z") == ["catboost", "lstm"]


def test_of_writers_that_start_from_one_run_only_one_publishes(open_workspace):
    workspace = open_workspace()
    project = workspace.create_project("Loans")
    training = add_training(workspace, project)
    stores = [open_workspace().run_store for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        won = pool.map(lambda store: store.publish(training, training.log, after=None), stores)
    assert sum(map(bool, won)) == len(workspace.runs(project)) == 1


def test_pruning_keeps_the_newest_runs_whole_and_nothing_else(open_workspace, folder, monkeypatch):
    workspace = open_workspace()
    project = workspace.create_project("Loans")
    unfinished = add_training(workspace, project)
    for _ in range(2):
        training = add_training(workspace, project)
        for log in (training.log, *(add_log(workspace, project, training.log) for _ in range(2))):
            add_forecast_set(workspace, training, folder, log=log)
            assert workspace.run_store.publish(training, log, after=workspace.latest_run(project))
    runs = workspace.runs(project)
    assert [run.number for run in runs] == [6, 5]
    assert all(len(open_workspace().log_store.whole(run.log).events) == len(bank().events) for run in runs)
    # Of the last training: its archive, its model, and three log versions with a part each.
    assert len(workspace.storage.folders(project.id)) == 2 + 6 + 2
    assert unfinished.log.current in workspace.storage.folders(project.id)

    left_by_a_crash = workspace.storage.put(project.id, folder)
    monkeypatch.setattr(run_store, "ABANDONED_AFTER", pd.Timedelta(0))
    workspace.run_store.publish(training, log, after=runs[0])
    assert not {unfinished.log.current, left_by_a_crash} & workspace.storage.folders(project.id)
    delete_project(workspace, project)
    assert (workspace.projects(), workspace.runs(project), workspace.storage.folders(project.id)) == ([], [], set())


def test_a_stored_log_comes_back_whole_or_by_case(open_workspace):
    workspace = open_workspace()
    version = add_log(workspace, workspace.create_project("Loans"))
    assert (version.running_cases, version.finished_cases) == ((~bank().finished).sum(), bank().finished.sum())
    some = np.arange(len(bank().cases)) % 7 == 3
    store = open_workspace().log_store
    for found, expected in (
        (store.whole(version), bank()),
        (store.archived(version, [*bank().cases["id"][some], "unknown"]), cases(bank(), some & bank().finished)),
    ):
        for table in ("events", "attributes", "cases"):
            pd.testing.assert_frame_equal(getattr(found, table), getattr(expected, table), check_categorical=False)


def test_uploads_reach_other_machines_and_expire_unless_a_job_waits(open_workspace, monkeypatch):
    web, worker = open_workspace(), open_workspace()
    wanted, stale = (web.uploads.add("../<b>März.csv.gz", io.BytesIO(b"a,b")) for _ in range(2))
    path = worker.uploads.path(worker.uploads.get(wanted.id))
    assert (path.name, path.read_bytes(), wanted.name) == ("upload.csv.gz", b"a,b", "../<b>März.csv.gz")
    with pytest.raises(InputError, match="over the limit"):
        web.uploads.add("big.csv", io.BytesIO(b"12345"), max_bytes=4)
    web.job_store.add(Job(kind="read", title="Read", uploads=[wanted.id]))
    monkeypatch.setattr(uploads, "KEPT_FOR", pd.Timedelta(0))
    clean_up(worker)
    assert web.storage.folders(uploads.OWNER) == {wanted.id}
    with pytest.raises(InputError, match="does not exist"):
        web.uploads.get(stale.id)
