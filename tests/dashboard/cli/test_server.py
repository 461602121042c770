import socket
from urllib.request import ProxyHandler, build_opener

import pandas as pd
import psutil
import pytest

from dashboard.cli import main
from pipeline.logs.simulator import CALL, simulate
from pipeline.services import demo
from pipeline.services.jobs import Jobs, State
from pipeline.services.results import results_of
from pipeline.workspace import Settings, Workspace
from tests.servers import LOOPBACK, running, wait_until


def answers(server):
    for page in ("health", ""):
        with build_opener(ProxyHandler({})).open(f"{server.url}/{page}", timeout=120) as response:
            assert (response.status, response.url) == (200, f"{server.url}/{page}")
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {LOOPBACK}


def test_the_dashboard_is_served_on_the_loopback_address_without_a_login(tmp_path):
    with running("casecast serve --port $PORT", Settings(folder=tmp_path)) as server:
        answers(server)
    assert server.process.returncode == 0


def test_the_demo_opens_before_its_lstms_and_is_trained_once(tmp_path):
    workspace = Workspace(tmp_path)
    jobs = Jobs(workspace)
    with running("casecast demo --no-browser --port $PORT", workspace.settings) as server:
        answers(server)
        wait_until(lambda: not jobs.of(workspace.project(demo.NAME))[-1].is_active, "the demo's job to end")
    project = jobs.start_demo()
    run = workspace.latest_run(project)
    assert run.number == len(demo.PAST) + 1
    calls = results_of(workspace, run).actions[CALL]
    # The same applications without any calls, and 20 business days of nine hours.
    uncalled = (
        simulate(demo.CASES, running_share=0).groupby("Case ID", observed=True).agg({"Start": "min", "End": "max"})
    )
    start, end = (uncalled[name].dt.tz_localize(None) for name in uncalled)
    late = end > start + pd.offsets.BDay(20)
    compared = workspace.history_store.matches(run, "late").dropna().query("taken_at <= @calls.until")["case_id"]
    assert calls.low <= late[compared.unique()].mean() * calls.compared <= calls.high
    assert list(run.kpis) == list(demo.SETTINGS.kpis)
    assert all(workspace.forecast_set(run, kpi).model.quality.beats_naive for kpi in run.kpis)
    assert [job.state for job in jobs.of(project) if not job.background] == [State.DONE]
    assert [job.state for job in jobs.of(project) if job.background][:2] == [State.QUEUED] * 2


def test_a_busy_port_is_refused(tmp_path, capsys):
    with socket.create_server((LOOPBACK, 0)) as busy, pytest.raises(SystemExit, match="2"):
        main(["serve", "--workspace", str(tmp_path), "--port", str(busy.getsockname()[1])])
    assert "another with --port" in capsys.readouterr().err
