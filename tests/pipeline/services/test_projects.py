"""What is removed, and what stays, when work is cut short or a file has served its purpose."""

import pandas as pd
import pytest

from dashboard.cli import main
from dashboard.frame.context import AppContext
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.preview import preview_file
from pipeline.kpis import KpiOptions
from pipeline.logs.intake import IntakeOptions
from pipeline.logs.options import ReadOptions
from pipeline.services import projects
from pipeline.services.jobs import Jobs, State
from pipeline.services.projects import clean_up, clear_leftovers, delete_project, scratch_folder
from pipeline.workspace import Workspace
from pipeline.workspace.backup import back_up, restore
from pipeline.workspace.storage import Storage
from tests.exports import DAYS, QUICKLY, do_jobs, export_at, forecasts, latest, uploaded


def stored_files(workspace):
    return {path for path in workspace.folder.glob("files/**/*") if path.is_file()}


def casecast(workspace, *words):
    with pytest.raises(SystemExit):
        main([*words, "--workspace", str(workspace.folder)])


@pytest.mark.parametrize("carry_on", [clear_leftovers, lambda loans: casecast(loans, "delete", "Loans", "--yes")])
def test_a_killed_delete_is_finished_by_a_worker_or_the_next_delete(loans, monkeypatch, carry_on):
    def die(*_):
        raise KeyboardInterrupt

    Jobs(loans).add_events(loans.project("Loans"), uploaded(loans, export_at(DAYS[1])))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Storage, "remove", die)
        delete_project(loans, loans.project("Loans"))
    assert stored_files(loans)
    carry_on(loans)
    assert (loans.projects(), stored_files(loans)) == ([], set())


def test_what_a_job_writes_after_the_delete_goes_too_but_a_restored_project_stays(loans, tmp_path):
    project, before = loans.project("Loans"), forecasts(loans)
    back_up(loans, tmp_path / "backup.zip")
    delete_project(loans, project)
    loans.storage.put_stream(project.id, "events.parquet", [b"late"])
    clear_leftovers(loans)
    assert stored_files(loans) == set()
    restore(loans, tmp_path / "backup.zip")
    clean_up(loans)
    pd.testing.assert_frame_equal(forecasts(loans), before)


def test_a_failed_first_training_leaves_no_files_and_in_the_end_no_project(loans, monkeypatch, capsys):
    jobs, before = Jobs(loans), stored_files(loans)
    loans.create_project("Waiting for its log")
    project, upload = loans.create_project("Claims"), uploaded(loans, export_at(DAYS[0]))
    job = jobs.train(project, upload, QUICKLY.model_copy(update={"kpis": {"occurs:Submit application": KpiOptions()}}))
    do_jobs(loans)
    clean_up(loans)
    assert (jobs.status(job.id).state, loans.storage.folders(project.id)) == (State.FAILED, set())
    casecast(loans, "projects")
    assert "training failed" in " ".join(capsys.readouterr().out.split())

    monkeypatch.setattr(projects, "KEPT_FOR", pd.Timedelta(0))
    clean_up(loans)
    assert [project.name for project in loans.projects()] == ["Loans", "Waiting for its log"]
    assert stored_files(loans) == before


def test_a_cancelled_training_leaves_the_project_as_it_was(loans):
    jobs, project, before = Jobs(loans), loans.project("Loans"), loans.storage.folders(latest(loans).project_id)
    for submit in (
        lambda: jobs.retrain(project),
        lambda: jobs.train(project, uploaded(loans, export_at(DAYS[1])), QUICKLY),
    ):
        job = submit()
        do_jobs(loans, limit=1)
        assert len(loans.run_store.unpublished()) == 1
        jobs.cancel(job.id)
        clear_leftovers(loans)
        assert (loans.run_store.unpublished(), loans.storage.folders(project.id)) == ([], before)


def test_a_dead_workers_scratch_goes_and_a_live_ones_stays(loans):
    store, job = loans.job_store, Jobs(loans).retrain(loans.project("Loans"))
    dead = store.claim(job.id)
    store.requeue_lapsed(timeout_seconds=0)
    live = store.claim(job.id)
    for attempt in (dead, live):
        (scratch_folder(loans, attempt) / "model").mkdir(parents=True)
    clear_leftovers(loans)
    assert list(loans.folder.glob("scratch/*")) == [scratch_folder(loans, live)]


def test_a_left_out_column_is_nowhere_once_its_file_is_imported(tmp_path):
    workspace = Workspace(tmp_path)
    jobs, project = Jobs(workspace), workspace.create_project("Loans")
    first, second = (uploaded(workspace, export_at(day).assign(Email="pat@example.com")) for day in DAYS[:2])

    def traces():
        return [file for file in tmp_path.rglob("*") if file.is_file() and b"pat@example.com" in file.read_bytes()]

    preview_file(AppContext(workspace), Draft(files={"log": first.id}))
    cached = {file for file in tmp_path.glob("cache/*") if file.stat().st_size > 500}
    jobs.read(first, IntakeOptions())
    settings = QUICKLY.model_copy(update={"intake": IntakeOptions(reading=ReadOptions(ignore=("Email",)))})
    jobs.train(project, first, settings)
    jobs.add_events(project, second)
    assert (len(traces()), len(cached)) == (2, 1)
    do_jobs(workspace)
    assert (latest(workspace).number, traces(), cached.pop().exists()) == (2, [], False)
