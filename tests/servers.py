"""Real PostgreSQL, Redis and S3 servers on the loopback address, as fixtures."""

import itertools
import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from pipeline.workspace import Settings

LOOPBACK = "127.0.0.1"
PROCFILE = dict(line.split(": ", 1) for line in (Path(__file__).parents[1] / "Procfile").read_text().splitlines())


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what, seconds=180):
    """Return the condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0


class Server:
    """A process that a test may stop and start again."""

    def __init__(self, command, port, url, *, is_ready=None, stop_with=signal.SIGTERM, **process_options):
        self.command, self.port, self.url = command, port, url
        self._is_ready = is_ready or (lambda: is_listening(port))
        self._stop_with, self._options = stop_with, process_options

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(list(map(str, self.command)), **quiet | self._options)
        wait_until(lambda: self.process.poll() is not None or self._is_ready(), self.command[0])
        assert self.process.poll() is None, f"{self.command[0]} did not start"
        return self

    def stop(self):
        self.process.send_signal(self._stop_with)
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


def running(command, settings, variables=(), **process_options):
    """Return one of Casecast's commands, as a hosting platform would start it."""
    port, path = free_port(), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PORT": port, "PATH": path, "CASECAST_HOST": LOOPBACK, "HOME": settings.folder, **dict(variables)}
    environment = os.environ | settings.as_environment() | {name: str(value) for name, value in variables.items()}
    is_ready = None if "PORT" in command else lambda: True
    options = {"env": environment, "stderr": None} | process_options
    return Server(["sh", "-c", f"exec {command}"], port, f"http://{LOOPBACK}:{port}", is_ready=is_ready, **options)


class Forwarder(socketserver.ThreadingTCPServer):
    """Hands connections to its target ports in turn. With none, it hangs up, as a server that has gone does."""

    daemon_threads, request_queue_size = True, 64
    bytes_left = float("inf")
    """Of the targets' answers. After that much, they are gone."""

    def __init__(self, *targets):
        super().__init__((LOOPBACK, 0), None)
        self.targets, self.url, self._turns = (
            [*targets],
            f"http://{LOOPBACK}:{self.server_address[1]}",
            itertools.count(),
        )
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, near, _):
        if targets := self.targets:
            target = LOOPBACK, targets[next(self._turns) % len(targets)]
            with suppress(OSError), socket.create_connection(target) as far:
                while self.bytes_left > 0:
                    source = select.select([near, far], [], [])[0][0]
                    if not self.targets or not (data := source.recv(1 << 13)):
                        return
                    (far if source is near else near).sendall(data)
                    self.bytes_left -= len(data) * (source is far)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture(scope="session")
def postgres_server():
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("needs the PostgreSQL server: apt-get install postgresql")
    programs, port = Path(found[0]).resolve().parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder}
        create = [programs / "initdb", "-D", folder, "-U", "casecast", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **options)
        with Server(
            [programs / "postgres", "-D", folder, "-h", LOOPBACK, "-p", port, "-k", "", "-F"],
            port,
            f"postgresql://casecast@{LOOPBACK}:{port}",
            is_ready=lambda: subprocess.call([programs / "pg_isready", "-q", "-h", LOOPBACK, "-p", str(port)]) == 0,
            stop_with=signal.SIGINT,
            **options,
        ) as server:
            yield server


@pytest.fixture
def database_url(postgres_server):
    """An empty PostgreSQL database."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server.url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server.url}/{name}"


@pytest.fixture(scope="session")
def mariadb_server():
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        pytest.skip("needs the MariaDB server: apt-get install mariadb-server")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        # Without grant tables it needs no system database, which takes seconds to create, and admits any name.
        options = ["--no-defaults", "--skip-grant-tables", f"--datadir={folder}", f"--socket={folder}/socket"]
        options += [f"--bind-address={LOOPBACK}", f"--port={port}", "--innodb-log-file-size=8M", "--user=root"]
        options += ["--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"]
        with Server([program, *options], port, f"mariadb://casecast@{LOOPBACK}:{port}") as server:
            yield server


@pytest.fixture
def mariadb_url(mariadb_server):
    """An empty MariaDB database."""
    import pymysql

    name = f"test_{uuid.uuid4().hex}"
    with pymysql.connect(host=LOOPBACK, port=mariadb_server.port, user="casecast") as connection:
        connection.query(f"CREATE DATABASE {name}")
    return f"{mariadb_server.url}/{name}"


@pytest.fixture
def redis_server(tmp_path):
    """An empty Redis that forgets everything when it stops."""
    if not shutil.which("redis-server"):
        pytest.skip("needs the Redis server: apt-get install redis-server")
    port = free_port()
    command = ["redis-server", "--bind", LOOPBACK, "--port", port, "--save", "", "--dir", tmp_path]
    with Server(command, port, f"redis://{LOOPBACK}:{port}/0") as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    """moto's server, with the environment that sends this process and its children there and nowhere else."""
    pytest.importorskip("moto", reason="needs moto's S3 server: pip install -e '.[dev]'")
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", LOOPBACK, "-p", port]
    with Server(command, port, f"http://{LOOPBACK}:{port}") as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", server.url)
        patch.setenv("AWS_ENDPOINT_URL_S3", server.url)
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield server


@pytest.fixture
def storage_url(s3_server):
    """A folder in an empty S3 bucket."""
    import boto3

    bucket = uuid.uuid4().hex
    boto3.client("s3", endpoint_url=s3_server.url).create_bucket(Bucket=bucket)
    return f"s3://{bucket}/casecast"


@pytest.fixture
def machine(tmp_path, database_url, redis_server, storage_url):
    """Gives the settings of one more machine of a team; they share the three servers and no folder."""

    def settings(**changes):
        urls = {"database_url": database_url, "redis_url": redis_server.url, "storage_url": storage_url}
        return Settings(folder=Path(tempfile.mkdtemp(dir=tmp_path)), **urls | changes)

    return settings
