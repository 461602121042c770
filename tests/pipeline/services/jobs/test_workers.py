"""Real workers and job processes, killed, stopped and cut off from their servers."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
from s3fs import S3FileSystem

from dashboard.app import create_app
from pipeline.services.jobs import Jobs, State, Worker
from pipeline.workspace import Settings, Workspace
from pipeline.workspace.backup import back_up, restore
from tests.exports import DAYS, QUICKLY, export_at, forecasts, latest, running_in, stored_events, uploaded
from tests.servers import PROCFILE, Forwarder, running, wait_until


def process_of(job_id, worker=None):
    def find():
        try:
            return next((child for child in psutil.Process(worker).children() if job_id in child.cmdline()), None)
        except psutil.Error:
            return None

    return wait_until(find, "the job's process")


def ended(jobs, job):
    wait_until(lambda: not jobs.status(job.id).is_active, job.title)
    return jobs.status(job.id)


@contextmanager
def worker_on(settings):
    command = [Path(sys.executable).with_name("casecast"), "worker"]
    with subprocess.Popen(command, env=os.environ | settings.as_environment()) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_a_job_outlives_a_restart_and_a_kill_and_can_be_cancelled(loans):
    jobs, project, before = Jobs(loans), loans.project("Loans"), forecasts(loans)
    job = jobs.add_events(project, uploaded(loans, export_at(DAYS[1])))
    with Worker(loans):
        stopped = process_of(job.id)
    assert not stopped.is_running()
    assert (jobs.status(job.id).state, loans.job_store.get(job.id).crashes) == (State.QUEUED, 0)

    with Worker(loans):
        process_of(job.id).kill()
        assert ended(jobs, job).state == State.DONE
        assert loans.job_store.get(job.id).crashes == 1

        unwanted = jobs.retrain(project)
        process = process_of(unwanted.id)
        process.suspend()  # So that only the worker can end it.
        jobs.cancel(unwanted.id)
        wait_until(lambda: not process.is_running(), "the cancelled job to be killed")
    newest, previous = loans.runs(project)
    assert set(forecasts(loans, newest).index) == running_in(export_at(DAYS[1]))
    pd.testing.assert_frame_equal(forecasts(loans, previous), before)


def test_a_separate_worker_on_redis_is_restarted_and_cancels(loans, redis_server):
    web = Workspace(Settings(folder=loans.folder, redis_url=redis_server.url))
    jobs, project = Jobs(web), web.project("Loans")
    job = jobs.add_events(project, uploaded(web, export_at(DAYS[1])))
    with worker_on(web.settings) as first:
        stopped = process_of(job.id, first.pid)
        stopped.suspend()  # So that only the worker can end it.
    assert (stopped.is_running(), jobs.status(job.id).state) == (False, State.QUEUED)

    with worker_on(web.settings) as second:
        assert ended(jobs, job).state == State.DONE
        unwanted = jobs.retrain(project)
        process = process_of(unwanted.id, second.pid)
        process.suspend()
        jobs.cancel(unwanted.id)
        wait_until(lambda: not process.is_running(), "the cancelled job to be killed")
        wait_until(lambda: not any(web.folder.glob("scratch/*")), "the jobs' scratch to go")
    assert (jobs.status(unwanted.id).state, latest(web).number) == (State.CANCELLED, 2)
    assert set(forecasts(web).index) == running_in(export_at(DAYS[1]))


def test_a_team_loses_nothing_to_a_dead_worker_or_a_restarted_server(machine, postgres_server, redis_server):
    web = Workspace(machine())
    jobs, project = Jobs(web), web.create_project("Loans")
    training = jobs.train(project, uploaded(web, export_at(DAYS[0])), QUICKLY)
    with worker_on(machine()) as doomed:
        process = process_of(training.id, doomed.pid)
        doomed.send_signal(signal.SIGKILL)
        process.kill()

    with worker_on(machine(job_timeout_seconds=3)) as survivor:
        process_of(training.id, survivor.pid)
        redis_server.stop()
        adding = jobs.add_events(project, uploaded(web, export_at(DAYS[1], since=DAYS[0])))
        wait_until(lambda: web.job_store.get(training.id).state == State.DONE, "the log to be read without Redis")
        redis_server.start()
        assert ended(jobs, training).state == State.DONE

        process = process_of(adding.id, survivor.pid)
        postgres_server.stop()
        try:
            wait_until(lambda: not process.is_running(), "the job to notice that the database is gone")
        finally:
            postgres_server.start()
        assert ended(jobs, adding).state == State.DONE
    assert (latest(web).number, stored_events(web)) == (2, len(export_at(DAYS[1])))
    assert set(forecasts(web).index) == running_in(export_at(DAYS[1]))


def test_a_job_waits_for_the_storage_to_come_back(stored, machine, s3_server, monkeypatch, tmp_path, caplog):
    back_up(stored, tmp_path / "backup.zip")
    with Forwarder(s3_server.port) as line:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", line.url)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        S3FileSystem.clear_instance_cache()
        restore(team := Workspace(machine()), tmp_path / "backup.zip")
        jobs, health = Jobs(team), create_app(team).server.test_client()
        job = jobs.add_events(team.project("Loans"), uploaded(team, export_at(DAYS[1])))
        with Worker(team):
            process_of(job.id)
            line.targets = []
            wait_until(lambda: jobs.status(job.id).state != State.RUNNING, "the job to notice the outage")
            assert jobs.status(job.id).error is None
            caplog.clear()
            wait_until(lambda: "storage is down; job" in caplog.text, "the worker to put the job off")
            assert (jobs.status(job.id).state, team.job_store.get(job.id).attempt) == (State.QUEUED, 1)
            assert health.get("/health").json == {"status": "down", "down": ["storage"]}
            line.targets = [s3_server.port]
            assert ended(jobs, job).state == State.DONE
        assert health.get("/health").status_code == 200
        assert set(forecasts(team).index) == running_in(export_at(DAYS[1]))
    S3FileSystem.clear_instance_cache()


def test_a_worker_without_its_queue_does_not_flood_its_log(redis_server, tmp_path):
    settings, log = Settings(folder=tmp_path / "workspace", redis_url=redis_server.url), tmp_path / "worker.log"
    redis_server.stop()
    with log.open("w") as stream, running(PROCFILE["worker"], settings, stderr=stream):
        wait_until(lambda: log.read_text().count("is down") >= 2, "the warnings")
    assert "ERROR" not in log.read_text()
