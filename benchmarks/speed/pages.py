"""How soon pages answer: in Chromium at two sizes, and for twenty analysts during a training."""

import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from playwright.sync_api import Page

from benchmarks.driving import chromium, seconds_to_draw, server_on
from benchmarks.speed.scale import Project
from benchmarks.speed.training import PROJECT, train
from benchmarks.tables import show
from dashboard.frame.selection import OVERVIEW, Selection
from pipeline.workspace import Workspace

ROUNDS = 5
ANALYSTS, CLICKS, SECONDS_BETWEEN_CLICKS = 20, 8, (1, 5)
DRAWN = "document.body.dataset.drawn === location.pathname + location.search"
STEPS = {
    "Filter by an influencer": "a.bar",
    "Sort": "#cases th a:has-text('Waiting')",
    "Next page": "#cases .pager a:has-text('Next')",
    "Open a case": "tr.case td.id a",
    "Open Causes": "#navigation a:has-text('Causes')",
    "Open the map": "#navigation a:has-text('Process')",
}
TIMED_CLICK = f"""async (link) => {{
    const started = performance.now();
    link.click();
    do await new Promise(requestAnimationFrame); while (!({DRAWN}));
    return performance.now() - started;
}}"""


def _visit(page: Page, url: str) -> dict[str, float]:
    page.add_init_script("localStorage.setItem('casecast-tour', 'done')")
    page.goto(url + OVERVIEW, wait_until="commit")
    page.wait_for_function(f"document.body && {DRAWN}")
    times = {"Open the overview": page.evaluate("performance.now()")}
    return times | {step: page.locator(link).first.evaluate(TIMED_CLICK) for step, link in STEPS.items()}


def _milliseconds(project: Project) -> pd.Series:
    """Return medians over visits, each with an empty cache in the browser and on the server."""
    visits = []
    with server_on(project.workspace) as (url, _), chromium() as browser:
        for _ in range(ROUNDS):
            for entry in (project.workspace / "cache").glob("*"):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
                visits.append(_visit(context.new_page(), url))
    return pd.DataFrame(visits).median()


def run(small: Project, large: Project) -> None:
    table = pd.DataFrame({f"{project.running:,} running, ms": _milliseconds(project) for project in (small, large)})
    table = table.round().astype(int).assign(Ratio=table.iloc[:, 1] / table.iloc[:, 0])
    show("Pages in Chromium, uncached", table.reset_index(names="Step"))


def run_crowd(large: Project) -> None:
    """Any failed request raises, and so ends the benchmark."""
    workspace = Workspace(large.workspace)
    view = workspace.forecast_set(workspace.runs(workspace.project(PROJECT))[0]).view()
    ids = view.cases.read(["case_id"])["case_id"].tolist()
    labels = [key for key in view.players.read()["key"] if "=" in key]

    def analyst(seed: int) -> list[float]:
        exponential_draw, seconds = random.Random(seed), []
        for _ in range(CLICKS):
            time.sleep(exponential_draw.uniform(*SECONDS_BETWEEN_CLICKS))
            start = Selection(path=OVERVIEW)
            filtered, paged = (
                start.link(influencer=(exponential_draw.choice(labels),)),
                start.link(page=exponential_draw.randint(1, 99)),
            )
            seconds.append(
                seconds_to_draw(
                    url, exponential_draw.choice([filtered, paged, start.link_to_case(exponential_draw.choice(ids))])
                )
            )
        return seconds

    command = train(large.log, large.workspace.with_name("beside"))
    with server_on(large.workspace) as (url, _), ThreadPoolExecutor(ANALYSTS) as pool:
        training = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            seconds = np.concatenate(list(pool.map(analyst, range(ANALYSTS))))
            throughout = training.poll() is None
        finally:
            training.kill()
    print(
        f"{ANALYSTS} analysts on {large.running:,} running cases, with a training {'' if throughout else 'not '}"
        f"running throughout: {len(seconds)} clicks, no errors, median {np.median(seconds):.2f} s, "
        f"95th percentile {np.quantile(seconds, 0.95):.2f} s\n",
        flush=True,
    )
