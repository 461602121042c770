import os
import re
import socket
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from dashboard.cli import main
from pipeline import demo
from pipeline.jobs import Jobs, State
from pipeline.workspace import Workspace
from tests.servers import LOOPBACK, Server, free_port, wait_until

PROGRAMS = Path(sys.executable).parent
PROCFILE = Path(__file__).parents[3] / "Procfile"


def answers(server):
    for page in ("health", ""):
        with build_opener(ProxyHandler({})).open(f"{server.url}/{page}", timeout=120) as response:
            assert response.status == 200
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {LOOPBACK}


def running(command, workspace):
    port = free_port()
    path = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | workspace.settings.as_environment() | {"PORT": str(port), "PATH": path}
    return Server(["sh", "-c", f"exec {command}"], port, f"http://{LOOPBACK}:{port}", env=environment, stderr=None)


@pytest.mark.parametrize("command", ["casecast serve --port $PORT", re.search("web: (.*)", PROCFILE.read_text())[1]])
def test_the_dashboard_is_served_on_the_loopback_address(command, tmp_path):
    with running(command, Workspace(tmp_path)) as server:
        answers(server)
    assert server.process.returncode == 0


def test_the_demo_opens_before_its_lstms_and_is_trained_once(tmp_path):
    workspace = Workspace(tmp_path)
    jobs = Jobs(workspace)
    with running("casecast demo --no-browser --port $PORT", workspace) as server:
        answers(server)
        wait_until(lambda: not jobs.of(workspace.project(demo.NAME))[-1].is_active, "the demo's job to end")
    project = jobs.start_demo()
    (run,) = workspace.runs(project)
    assert list(run.kpis) == list(demo.SETTINGS.kpis)
    assert all(workspace.part(run, kpi).quality.beats_naive for kpi in run.kpis)
    assert [job.state for job in jobs.of(project) if not job.background] == [State.DONE]
    assert [job.state for job in jobs.of(project) if job.background][:2] == [State.QUEUED] * 2


def test_other_addresses_and_busy_ports_are_refused(tmp_path, capsys):
    with socket.create_server((LOOPBACK, 0)) as busy:
        port = busy.getsockname()[1]
        for options, message in ((f"--host 0.0.0.0 --port {port}", "no login"), (f"--port {port}", "another with")):
            with pytest.raises(SystemExit) as ended:
                main(["serve", "--workspace", str(tmp_path), *options.split()])
            assert (ended.value.code, message in capsys.readouterr().err) == (2, True)
