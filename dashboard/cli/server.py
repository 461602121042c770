"""Commands that keep running: demo, serve and worker."""

import gc
import signal
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from dashboard.cli.options import Location
from dashboard.cli.server_log import start_logging
from dashboard.cli.terminal import note, progress_bar, say
from pipeline.core.errors import InputError

if TYPE_CHECKING:
    from flask import Flask

    from pipeline.workspace import Workspace

LOOPBACK, USUAL_PORT = "127.0.0.1", 8050
PortOption = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")]
SlotsOption = Annotated[
    int, typer.Option("--jobs", envvar="CASECAST_JOBS", min=1, max=64, metavar="N", help="How many jobs run at once.")
]


def demo(
    location: Location,
    port: PortOption = USUAL_PORT,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Train on a simulated bank's loan process, and open the dashboard on it."""
    from pipeline.services.demo import is_trained
    from pipeline.services.jobs import Jobs

    with _listen(LOOPBACK, port) as listener, _working(location) as workspace:
        jobs = Jobs(workspace)
        project = jobs.start_demo()
        app = _app_for(listener, workspace)
        with progress_bar() as progress:
            while not is_trained(workspace, project):
                job = next(job for job in jobs.of(project) if not job.background)
                if not job.is_active and not is_trained(workspace, project):
                    raise InputError(f"The demo was not trained. {job.error or 'It was cancelled.'}")
                progress(job.stage, job.progress)
                time.sleep(0.2)
        _serve(app, listener, workspace, open_browser=not no_browser)


def serve(
    location: Location,
    host: Annotated[str, typer.Option(metavar="H", help="Any but a loopback address needs a login.")] = LOOPBACK,
    port: PortOption = USUAL_PORT,
    slots: SlotsOption = 2,
) -> None:
    """Serve the dashboard, with a worker inside it."""
    with _listen(host, port) as listener, _working(location, slots) as workspace:
        _serve(_app_for(listener, workspace), listener, workspace)


def worker(location: Location, slots: SlotsOption = 2) -> None:
    """Do the jobs that the dashboard hands in. Any number of workers may run."""
    start_logging()
    with _working(location, slots):
        note("The worker is waiting for jobs. Stop it with Ctrl-C.")
        while True:
            time.sleep(3600)


def create_wsgi_app() -> "Flask":
    """Return the dashboard for any WSGI server. There is no telling who can reach that, so it asks for a login."""
    start_logging()
    return _app(Location().open(), exposed=True)


def _app_for(listener: socket.socket, workspace: "Workspace") -> "Flask":
    from dashboard.access.guard import is_loopback

    return _app(workspace, exposed=not is_loopback(listener.getsockname()[0]))


def _app(workspace: "Workspace", *, exposed: bool) -> "Flask":
    from dashboard.app import create_app

    app = create_app(workspace, exposed=exposed)
    gc.freeze()  # Looking through the libraries' objects for garbage would hold up a click now and then.
    return app.server


def _listen(host: str, port: int) -> socket.socket:
    """Take the port before any long work, so that a busy one is refused at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        if sys.platform != "win32":  # There it would let two servers share the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port or --host."
        ) from None
    return listener


def _serve(app: "Flask", listener: socket.socket, workspace: "Workspace", *, open_browser: bool = False) -> None:
    from waitress import create_server

    from pipeline.logs.limits import MAX_FILE_BYTES

    start_logging()
    server = create_server(
        app,
        sockets=[listener],
        threads=8,
        connection_limit=400,
        max_request_body_size=MAX_FILE_BYTES,
        clear_untrusted_proxy_headers=False,  # The app decides whether to believe them.
    )
    host, port = listener.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    say(f"Casecast is at {address} (stop it with Ctrl-C)")
    if open_browser:
        # A browser that runs in the terminal would block until it is closed.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    threading.Thread(target=_read_ahead, args=(workspace,)).start()
    server.run()


def _read_ahead(workspace: "Workspace") -> None:
    """Read the forecasts that a visitor sees first, so that the first visitor need not wait for them."""
    from pipeline.analysis.cases import Cases

    with suppress(Exception):  # The page says what is wrong, to someone who can act on it.
        for project in workspace.projects()[:1]:
            if run := workspace.latest_run(project):
                cases = Cases(workspace.forecast_set(run))
                cases.influencers()
                cases.page("urgency", False, 0, 1)


@contextmanager
def _working(location: Location, slots: int = 2) -> Iterator["Workspace"]:
    """Run a worker until Ctrl-C or SIGTERM."""
    from pipeline.services.jobs import Worker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Worker(workspace := location.open(), slots), suppress(KeyboardInterrupt):
        yield workspace
