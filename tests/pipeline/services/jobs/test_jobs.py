"""What jobs do and in which order, with this process standing in for the worker."""

import io

import pandas as pd
import pytest

from dashboard.app import create_app
from pipeline.kpis import KpiOptions
from pipeline.logs.intake import IntakeOptions
from pipeline.logs.simulator import OUTCOMES
from pipeline.services.jobs import Jobs, State
from pipeline.services.jobs.process import do_job
from pipeline.services.projects import delete_project
from pipeline.workspace import Workspace
from pipeline.workspace.job_store import MAX_CRASHES
from tests.exports import DAYS, QUICKLY, do_jobs, export_at, forecasts, latest, running_in, stored_events, uploaded
from tests.team import client_of, join


def with_kpis(*texts, **changes):
    return QUICKLY.model_copy(update={"kpis": dict.fromkeys(texts, KpiOptions()), **changes})


def test_reading_an_upload_tells_a_wizard_what_to_show_or_to_ask(tmp_path):
    workspace, export = Workspace(tmp_path), export_at(DAYS[0])
    jobs = Jobs(workspace)
    clear = jobs.read(uploaded(workspace, export), IntakeOptions())
    dates = b"case,activity,time\n1,A,01/02/2024\n1,B,02/02/2024\n2,A,03/04/2024\n2,B,04/04/2024\n"
    unclear = jobs.read(workspace.uploads.add("dates.csv", io.BytesIO(dates)), IntakeOptions())
    do_jobs(workspace)
    result = jobs.status(clear.id).result
    assert (result["report"]["events"], result["running_cases"]) == (len(export), len(running_in(export)))
    assert set(result["endings"]["rules"]["end_activities"]) == set(OUTCOMES)
    assert set(result["profile"]["activities"]) == set(export["Activity"])
    assert jobs.status(unclear.id).result["question"]["option"] == "time_format"
    assert workspace.projects() == []


def test_kpis_train_in_one_job_and_events_wait_only_for_the_first_run(tmp_path):
    workspace = Workspace(tmp_path)
    jobs, project, store = Jobs(workspace), workspace.create_project("Loans"), workspace.job_store
    settings = with_kpis("remaining-time", "late", models=("catboost", "lstm"))
    training = jobs.train(project, uploaded(workspace, export_at(DAYS[0])), settings)
    jobs.add_events(project, uploaded(workspace, export_at(DAYS[1])))
    do_jobs(workspace, limit=1)
    assert [job.arguments["model"] for job in store.ready()] == ["catboost"]
    halfway = jobs.status(training.id)
    assert (halfway.state, latest(workspace)) == (State.RUNNING, None)
    assert 0 < halfway.progress < 0.5
    do_jobs(workspace, limit=1)
    assert (jobs.status(training.id).state, jobs.status(training.id).progress) == (State.DONE, 1)
    assert [latest(workspace).models(kpi) for kpi in settings.kpis] == [["catboost"]] * 2
    *slow, adding = store.ready()
    assert ([job.background for job in slow], adding.kind) == ([True, True], "add")
    jobs.cancel(slow[0].id)
    assert [job.state for job in jobs.of(project)] == [State.QUEUED, State.QUEUED, State.CANCELLED, State.DONE]


def test_a_burst_is_one_job_and_a_bad_file_keeps_out_no_other(loans):
    jobs, project = Jobs(loans), loans.project("Loans")
    first = jobs.add_events(project, uploaded(loans, export_at(DAYS[1], since=DAYS[0])))
    running = loans.job_store.claim(first.id)
    bad = loans.uploads.add("<b>login.csv", io.BytesIO(b"<html>"))
    files = [uploaded(loans, export_at(DAYS[2])), bad, uploaded(loans, export_at(DAYS[3], since=DAYS[2]))]
    (burst,) = {jobs.add_events(project, upload).id for upload in files}
    assert burst != first.id
    assert loans.job_store.claim(burst) is None
    do_job(loans, running)
    do_jobs(loans)
    assert jobs.status(burst).result["refused"][bad.id].startswith("<b>login.csv: This is a web page")
    assert (latest(loans).number, stored_events(loans)) == (3, len(export_at(DAYS[3])))
    assert set(forecasts(loans).index) == running_in(export_at(DAYS[3]))


def test_a_file_that_does_not_fit_the_log_keeps_out_no_other(loans):
    jobs, project, later = Jobs(loans), loans.project("Loans"), export_at(DAYS[1])
    hour, century = pd.Timedelta(hours=1), pd.Timedelta(days=36500)
    moved = uploaded(loans, later.assign(Start=later["Start"] - hour, End=later["End"] - hour), "moved.csv")
    future = uploaded(loans, later.tail(1).assign(Start=DAYS[1] + century, End=DAYS[1] + century), "future.csv")
    (burst,) = {jobs.add_events(project, upload).id for upload in (moved, uploaded(loans, later), future)}
    do_jobs(loans)
    refused = jobs.status(burst).result["refused"]
    assert refused.keys() == {moved.id, future.id}
    assert refused[moved.id].startswith("moved.csv: The file repeats known events")
    assert (latest(loans).number, stored_events(loans)) == (2, len(later))
    assert latest(loans).clock <= DAYS[1]

    (burst,) = {jobs.add_events(project, upload).id for upload in (moved, future)}
    do_jobs(loans)
    assert jobs.status(burst).state == State.FAILED
    assert all(reason[:50] in jobs.status(burst).error for reason in refused.values())


def test_a_burst_gives_each_warning_once(loans):
    jobs, project = Jobs(loans), loans.project("Loans")
    new = export_at(DAYS[1], since=DAYS[0]).drop(columns="Region")
    (burst,) = {jobs.add_events(project, uploaded(loans, rows)).id for rows in (new[:20], new[20:])}
    do_jobs(loans)
    assert sum("Region" in warning for warning in jobs.status(burst).result["warnings"]) == 1


def test_a_failure_is_readable_and_holds_up_nothing(loans):
    jobs, project = Jobs(loans), loans.project("Loans")
    failing = jobs.retrain(project, with_kpis("occurs:Send remindr"))
    next_in_line = jobs.retrain(project)
    do_jobs(loans)
    assert jobs.status(failing.id).state == State.FAILED
    assert "Did you mean 'Send reminder'?" in jobs.status(failing.id).error
    assert (jobs.status(next_in_line.id).state, latest(loans).number) == (State.DONE, 2)


def test_cancelling_stops_the_whole_family(loans):
    jobs = Jobs(loans)
    job = jobs.retrain(loans.project("Loans"), with_kpis("remaining-time", "late", models=("catboost", "lstm")))
    do_jobs(loans, limit=1)
    started = loans.job_store.claim(loans.job_store.ready()[0].id)
    jobs.cancel(job.id)
    with pytest.raises(SystemExit):
        do_job(loans, started)
    assert {status.state for status in jobs.of(loans.project("Loans"))} == {State.CANCELLED}
    assert latest(loans).number == 1


def test_a_job_that_keeps_dying_fails_and_its_old_attempts_are_powerless(loans):
    jobs, store = Jobs(loans), loans.job_store
    job = jobs.retrain(loans.project("Loans"))
    attempts = []
    for _ in range(MAX_CRASHES):
        attempts.append(store.claim(job.id))
        store.requeue_lapsed(timeout_seconds=60)
        assert [store.report(attempt) for attempt in attempts] == [False] * (len(attempts) - 1) + [True]
        store.requeue_lapsed(timeout_seconds=0)
    store.finish(attempts[0], {})
    assert jobs.status(job.id).state == State.FAILED
    assert "stopped unexpectedly" in jobs.status(job.id).error


def test_deleting_a_project_takes_its_jobs_and_uploads_along(loans):
    project = loans.project("Loans")
    job = Jobs(loans).add_events(project, uploaded(loans, export_at(DAYS[1])))
    started = loans.job_store.claim(job.id)
    delete_project(loans, project)
    assert not loans.job_store.report(started)
    assert [path for path in (loans.folder / "files").rglob("*") if path.is_file()] == []


def test_cancelling_ones_own_events_keeps_everyone_elses(loans):
    app, new = create_app(loans), export_at(DAYS[1], since=DAYS[0])
    clients = [client_of(app, loans, join(loans, name, "editor").name) for name in ("ann", "bob")]

    def post(client, rows):
        log = client.post("/api/v1/uploads?name=new.csv", data=rows.to_csv(index=False)).json["id"]
        return client.post("/api/v1/projects/Loans/events", json={"log": log}).json["id"]

    later = export_at(DAYS[3])
    anns, bobs, anns_again, bobs_again = map(post, clients * 2, [later, new[:20], later, new[20:]])
    assert anns == anns_again != bobs == bobs_again
    clients[0].post(f"/api/v1/jobs/{anns}/cancel")
    do_jobs(loans)
    assert stored_events(loans) == len(export_at(DAYS[1]))


def test_a_second_retrain_is_the_first_until_that_ends_or_events_come_between(loans):
    jobs, project = Jobs(loans), loans.project("Loans")
    first = jobs.retrain(project)
    started = loans.job_store.claim(first.id)
    assert jobs.retrain(project).id == first.id
    do_job(loans, started)
    again = jobs.retrain(project)
    assert (again.id, again.state) == (first.id, State.RUNNING)
    jobs.add_events(project, uploaded(loans, export_at(DAYS[1])))
    assert jobs.retrain(project).id != first.id
