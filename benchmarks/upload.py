"""Takes a large CSV through New project in Chromium, watching the web process's memory and the pages' response.

python -m benchmarks.upload [--megabytes 1000] [--learning-seconds 60]
"""

import argparse
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from playwright.sync_api import Page

from benchmarks.driving import chromium, seconds_to_draw, server_on
from dashboard.frame.selection import DATA, OVERVIEW, PROJECTS, Selection
from pipeline.logs.simulator import simulate
from pipeline.services import demo
from pipeline.services.train import train
from pipeline.workspace import Workspace

BLOCK_CASES = 20_000
ADDRESSES = [Selection(path=path, project=demo.NAME).link() for path in (OVERVIEW, PROJECTS, DATA)]


def write_log(path: Path, megabytes: int) -> int:
    """Write copies of a simulated log under new case ids, and return the number of rows."""
    log = simulate(BLOCK_CASES)
    log["Case ID"] = "COPY-" + log["Case ID"].astype(str)
    header, _, rows = log.to_csv(index=False).encode().partition(b"\n")
    with path.open("wb") as file:
        file.write(header + b"\n")
        copies = count()
        while file.tell() < megabytes * 1e6:
            file.write(rows.replace(b"COPY-", b"%d-" % next(copies)))
    return next(copies) * len(log)


class Watch:
    """Samples the web process's memory, and another user's pages, under the name of the current stage."""

    def __init__(self, url: str, server: psutil.Process) -> None:
        self.url, self.server = url, server
        for address in ADDRESSES:
            seconds_to_draw(url, address)
        self.resting_bytes = server.memory_info().rss
        print(f"The web process rests at {self.resting_bytes / 1e6:.0f} MB")

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        samples: dict[str, list[float]] = defaultdict(list)
        done, start, addresses = threading.Event(), time.perf_counter(), cycle(ADDRESSES)

        def weigh() -> None:
            while not done.wait(0.02):
                samples["bytes"].append(self.server.memory_info().rss)

        def browse() -> None:
            while not samples["seconds"] or not done.wait(1):
                samples["seconds"].append(seconds_to_draw(self.url, next(addresses)))

        threads = [threading.Thread(target=work, daemon=True) for work in (weigh, browse)]
        for thread in threads:
            thread.start()
        yield
        done.set()
        for thread in threads:
            thread.join()
        growth, pages = (max(samples["bytes"]) - self.resting_bytes) / 1e6, samples["seconds"]
        print(
            f"{name:<10} {time.perf_counter() - start:5.0f} s  peak growth {growth:4.0f} MB  {len(pages):3} pages: "
            f"median {np.median(pages):.2f} s, slowest {max(pages):.2f} s  load {psutil.getloadavg()[0]:.1f}",
            flush=True,
        )


def walk_through(page: Page, watch: Watch, log: Path, learning_seconds: float) -> None:
    page.set_default_timeout(1_800_000)
    page.goto(f"{watch.url}/new")
    with watch.stage("idle"):
        time.sleep(8)
    with watch.stage("upload"):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Drop your event log").click()
        chooser.value.set_files(log)
        page.locator(".dropped").wait_for()
    with watch.stage("preview"):
        page.locator("[data-step=columns]").first.click()
        page.locator("#understood").wait_for()
    with watch.stage("read"):
        page.locator("[data-step=forecasts]").click()
        page.locator("[data-kpi]").first.wait_for()
    with watch.stage("prepare"):
        page.get_by_role("button", name="Train", exact=True).click()
        page.get_by_text("CatBoost:").wait_for()
    with watch.stage("learn"):
        time.sleep(learning_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--learning-seconds", type=float, default=60, help="how long to watch before stopping")
    asked = parser.parse_args()
    with TemporaryDirectory() as scratch, chromium() as browser:
        log, workspace = Path(scratch) / "large.csv", Workspace(Path(scratch) / "workspace")
        print(f"{write_log(log, asked.megabytes):,} rows, {log.stat().st_size / 1e6:,.0f} MB")
        one_kpi = dict([next(iter(demo.SETTINGS.kpis.items()))])
        settings = demo.SETTINGS.model_copy(update={"models": ("catboost",), "kpis": one_kpi})
        train(workspace, demo.NAME, demo.demo_log(), settings)
        with server_on(workspace.folder) as (url, server):
            walk_through(browser.new_page(), Watch(url, server), log, asked.learning_seconds)


if __name__ == "__main__":
    main()
