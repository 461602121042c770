"""Real PostgreSQL, Redis and S3 servers on the loopback address, as fixtures."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from pipeline.workspace import Settings

LOOPBACK = "127.0.0.1"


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
