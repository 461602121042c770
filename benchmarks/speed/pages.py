"""How soon pages answer: in Chromium beside explainerdashboard, and for twenty analysts during a training."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from playwright.sync_api import Browser, Page

from benchmarks.driving import chromium, seconds_to_draw, server_on
from benchmarks.speed.peer import peer_on
from benchmarks.speed.training import PROJECT
from benchmarks.tables import show
from dashboard.frame.selection import OVERVIEW, Selection
from pipeline.results.view import View
from pipeline.services.jobs import Jobs
from pipeline.workspace import Workspace

ROUNDS = 5
ANALYSTS, CLICKS, SECONDS_BETWEEN_CLICKS = 20, 8, (1, 5)
FIRST_PAGE, ROW, FILTER, SORT, CASE = "First page", "Change the row", "Filter by an influencer", "Sort", "Open a case"
WATCH = """
localStorage.setItem('casecast-tour', 'done');
const watch = (window.watch = { pending: 0, busy: 0, changed: 0, text: 0 });
const send = window.fetch;
window.fetch = (...request) => {
    watch.pending++;
    return send(...request).finally(() => (watch.pending--, (watch.busy = performance.now())));
};
new MutationObserver((changes) => {
    watch.busy = watch.changed = performance.now();
    if (changes.some((change) => change.attributeName === 'data-drawn')) watch.text = watch.changed;
}).observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
watch.time = async (started, awaited) => {
    const isDone = () => document.querySelector(awaited) && !watch.pending && performance.now() - watch.busy > 700;
    watch.busy = performance.now();
    do {
        await new Promise((go) => setTimeout(go, 100));
        if (performance.now() - started > 60000) throw new Error(`No still page with ${awaited} in a minute`);
    } while (!isDone());
    return [watch.changed - started, watch.text > started ? watch.text - started : NaN];
};
"""
"""Both tools are timed alike: until the page's last change, once it has no request open and has been still a while."""
CLICK = "(link, awaited) => { const now = performance.now(); link.click(); return watch.time(now, awaited); }"
CHART = ".js-plotly-plot .trace"


def _opened(browser: Browser, url: str, awaited: str) -> tuple[Page, list[float]]:
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(120_000)
    page.add_init_script(WATCH)
    page.goto(url)
    return page, page.evaluate("awaited => watch.time(0, awaited)", awaited)


def _visit(browser: Browser, url: str, turn: int) -> dict[str, list[float]]:
    """Each turn takes another influencer, order and case, so that the server has not worked them out before."""
    page, first = _opened(browser, url + OVERVIEW, "tr.case")
    steps = {
        FILTER: (page.locator("a.bar").nth(turn), "#filters .chip"),
        SORT: (page.locator("#cases th a").nth(turn + 1), "th[aria-sort]"),
        "Next page": (page.locator("#cases .pager a", has_text="Next"), "tr.case"),
        "Open the first case, and load the chart library": (page.locator("tr.case td.id a").first, CHART),
        "Back to the list": (page.get_by_role("link", name="Back", exact=True), "tr.case"),
        CASE: (page.locator("tr.case td.id a").last, CHART),
        "Open Causes": (page.locator("#navigation a", has_text="Causes"), "#causes"),
        "Open the map": (page.locator("#navigation a", has_text="Process"), "#process-map"),
        "Open the Outlook": (page.locator("#navigation a", has_text="Outlook"), "#outlook-groups"),
    }
    with page:
        return {FIRST_PAGE: first} | {step: link.evaluate(CLICK, awaited) for step, (link, awaited) in steps.items()}


def _visit_peer(browser: Browser, url: str, case_ids: list[str]) -> dict[str, list[float]]:
    """The row is set directly, which is quicker than its button for a random one. The first change is not counted."""
    page, first = _opened(browser, url, CHART)
    choose = """([list, value]) => {
        const now = performance.now();
        dash_clientside.set_props(list, { value });
        return watch.time(now, '[id^=contributions-table-] td');
    }"""
    with page:
        page.locator(".tab", has_text="Individual Predictions").evaluate(CLICK, "[id^=random-index-reg-index-]")
        rows = page.locator("[id^=random-index-reg-index-]").first.get_attribute("id")
        return {FIRST_PAGE: first, ROW: [page.evaluate(choose, [rows, case_id]) for case_id in case_ids][-1]}


def _medians(visits: list[dict[str, list[float]]], part: int = 0) -> pd.Series:
    """The first visit warms the server up."""
    return pd.DataFrame(visits[1:]).map(lambda times: times[part]).median()


def _side_by_side(workspace: Workspace, url: str, rounds: int) -> float:
    """Return the idle click: the mean of filtering, sorting and opening a case, in seconds."""
    forecast_set = workspace.forecast_set(workspace.runs(workspace.project(PROJECT))[0])
    view, ours, theirs = forecast_set.view(), [], []
    ids = view.cases.read(["case_id"])["case_id"]
    with peer_on(view, len(forecast_set.info.attributes)) as peer, chromium() as browser:
        for turn in range(rounds + 1):
            workspace.cache.clear()
            ours.append(_visit(browser, url, turn))
            theirs.append(_visit_peer(browser, peer, ids.sample(2, random_state=turn).tolist()))
    whole, peers = _medians(ours), _medians(theirs)
    against = pd.Series(peers[ROW], whole.index).mask(whole.index == FIRST_PAGE, peers[FIRST_PAGE])
    table = pd.DataFrame({"Text shown, ms": _medians(ours, 1), "All drawn, ms": whole, "Peer, ms": against})
    table = table.round().astype(int).assign(Ratio=whole / against)
    show(f"Pages in Chromium at {len(ids):,} running cases, beside explainerdashboard", table.reset_index(names="Step"))
    return whole[[FILTER, SORT, CASE]].mean() / 1000


def _addresses(view: View, count: int) -> list[str]:
    """Return filters, pages and cases, in equal shares."""
    draw, start = random.Random(0), Selection(path=OVERVIEW)
    ids = view.cases.read(["case_id"])["case_id"].tolist()
    keys = [key for key in view.players.read()["key"] if "=" in key]
    kinds = [
        lambda: start.link(influencer=(draw.choice(keys),)),
        lambda: start.link(page=draw.randint(1, 99)),
        lambda: start.link_to_case(draw.choice(ids)),
    ]
    return [kinds[number % len(kinds)]() for number in range(count)]


def _crowd(workspace: Workspace, url: str, idle_click: float) -> None:
    """Any failed request raises, and so ends the benchmark."""
    project, jobs = workspace.project(PROJECT), Jobs(workspace)
    addresses = _addresses(workspace.forecast_set(workspace.runs(project)[0]).view(), ANALYSTS * CLICKS + 30)
    idle = np.median([seconds_to_draw(url, address) for address in addresses[ANALYSTS * CLICKS :]])
    workspace.cache.clear()

    def analyst(number: int) -> list[float]:
        draw, seconds = random.Random(number), []
        for address in addresses[number * CLICKS : (number + 1) * CLICKS]:
            time.sleep(draw.uniform(*SECONDS_BETWEEN_CLICKS))
            seconds.append(seconds_to_draw(url, address))
        return seconds

    job = jobs.retrain(project)
    with ThreadPoolExecutor(ANALYSTS) as pool:
        seconds = np.concatenate(list(pool.map(analyst, range(ANALYSTS))))
    if throughout := jobs.status(job.id).is_active:
        jobs.cancel(job.id)
    slow = np.quantile(seconds, 0.95)
    print(
        f"{ANALYSTS} analysts, with a retraining {'' if throughout else 'not '}running throughout: {len(seconds)} "
        f"clicks, no errors. The server answered in {np.median(seconds):.3f} s at the median and {slow:.3f} s at the "
        f"95th percentile, which is {slow / idle:.1f} times its idle {idle:.3f} s. With the browser's share added, "
        f"that is {(slow + idle_click - idle) / idle_click:.1f} times the idle click of {idle_click:.3f} s.\n",
        flush=True,
    )


def run(folder: Path, rounds: int = ROUNDS) -> None:
    """Time the pages of a workspace that the benchmark has trained."""
    with server_on(folder) as (url, _):
        workspace = Workspace(folder)
        _crowd(workspace, url, _side_by_side(workspace, url, rounds))


if __name__ == "__main__":
    typer.run(run)
