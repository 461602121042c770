"""Using Casecast from outside: as processes, over HTTP and in Chromium."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil
from playwright.sync_api import Browser, sync_playwright

SHELL = [
    ("choices", "children"),
    ("navigation", "children"),
    ("content", "children"),
    ("drawn", "data"),
    ("address", "data"),
]


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    """At the peak. Linux reports the parent's size if that is more, so a small figure is an upper bound."""
    stopped: bool
    """Whether it was still running at its limit, so that `seconds` is a lower bound."""
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{'over ' * self.stopped}{self.seconds:.1f} s"


def casecast(*arguments: object) -> list[str]:
    return [str(Path(sys.executable).with_name("casecast")), *map(str, arguments)]


def measure(command: list[str], limit_seconds: float | None = None) -> Usage:
    with TemporaryFile("w+") as errors:
        started, process = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        stopper = threading.Timer(limit_seconds or threading.TIMEOUT_MAX, process.kill)
        stopper.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        stopper.cancel()
        stopped = limit_seconds is not None and seconds >= limit_seconds
        if status and not stopped:
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)} failed: {errors.read()[-2000:]}")
    return Usage(seconds, usage.ru_maxrss * 1024 / 1e9, stopped, usage.ru_utime + usage.ru_stime)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CASECAST_CHROMIUM") or shutil.which("chromium")
        )


@contextmanager
def server_on(workspace: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = casecast("serve", "--port", 0, "--workspace", workspace)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            url = next(word for word in process.stdout.readline().split() if word.startswith("http"))
            yield url.rstrip("/"), psutil.Process(process.pid)
        finally:
            process.terminate()


def seconds_to_draw(url: str, address: str) -> float:
    """Ask for a page as the browser does."""
    asked = {
        "output": f"..{'...'.join('.'.join(output) for output in SHELL)}..",
        "outputs": [{"id": name, "property": part} for name, part in SHELL],
        "inputs": [{"id": "wanted", "property": "data", "value": address}],
    }
    body, start = json.dumps(asked).encode(), time.perf_counter()
    request = urllib.request.Request(f"{url}/_dash-update-component", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as answer:
        answer.read()
    return time.perf_counter() - start
