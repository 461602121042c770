"""Names that hold HTML, quotes, formulas, dots or ../ appear as typed on every page, chart and export."""

import html
import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from dashboard.frame.selection import ALERTS, CASE, NEW_PROJECT, OVERVIEW, Selection
from dashboard.pages import PAGES
from dashboard.pages.overview.report import REPORT
from pipeline.kpis import KpiOptions
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import CANCELLED
from pipeline.services.refresh import add_events, publish_pending, read_export
from pipeline.services.train import train, train_one
from pipeline.workspace import Workspace
from tests.browser.awkward import MARK, PREFIX, awkward, count_as_typed, made_awkward, names_on
from tests.browser.conftest import serving
from tests.browser.visiting import click, settle, visit
from tests.exports import DAYS, QUICKLY, export_at, running_in, saved

KPI = f"occurs:{awkward(CANCELLED)}"
PROJECT = awkward("Loans")
FORMS = {"/names", NEW_PROJECT, "/kpis"}
"""They need jobs, and are checked on the way through them in test_own_log.py."""


@pytest.fixture(scope="module")
def url(browser, tmp_path_factory):
    """Both models and two runs, so that every page has something to show."""
    folder = tmp_path_factory.mktemp("awkward")
    workspace = Workspace(folder / "workspace")
    first, later = (LogFiles(saved(made_awkward(export_at(day)), folder / f"{day:%d}.csv")) for day in DAYS[:2])
    settings = QUICKLY.model_copy(update={"kpis": {KPI: KpiOptions()}, "models": ("catboost", "lstm")})
    training = train(workspace, PROJECT, ingest(first, IntakeOptions()), settings)
    train_one(workspace, training, KPI, "lstm")
    project = workspace.project(PROJECT)
    add_events(workspace, project, [read_export(workspace, project, later)])
    publish_pending(workspace, training.training)
    with serving(workspace) as address:
        yield address


def show(page, url, **selected):
    address = Selection(project=PROJECT, **selected).link()
    if page.url.startswith(url):
        page.evaluate("address => dash_clientside.casecast.go(address)", address)
        settle(page)
    else:
        visit(page, url + address)


def check(page):
    """Return whether the page, apart from its header, shows any of the names."""
    expect(page.get_by_text("Nothing to show here")).to_have_count(0)
    page.wait_for_function(
        """() => !document.querySelector("[data-dash-is-loading=true]")
            && [...document.querySelectorAll(".dash-graph")].every((chart) => chart.querySelector(".main-svg"))"""
    )
    assert names_on(page)
    # Plotly draws hover text only on demand, and reads it as HTML.
    hovers = page.evaluate(
        """() => [...document.querySelectorAll(".js-plotly-plot")]
            .flatMap((chart) => chart.data.flatMap((trace) => [trace.hovertext, trace.text, trace.name]).flat())"""
    )
    count_as_typed(html.unescape(text.replace("<b>", "")) for text in hovers if isinstance(text, str))
    return MARK in page.locator("#content").text_content()


@pytest.mark.parametrize("path", [page.path for page in PAGES if page.path not in FORMS and not page.needs_login])
def test_every_page_with_each_of_its_tabs(warm_page, url, path):
    case = awkward(min(running_in(export_at(DAYS[1]))))
    show(warm_page, url, path=path, case=case if path == CASE else "")
    if path == ALERTS:
        for name in ("Count the cases", "Add rule"):
            warm_page.get_by_role("button", name=name).click()
        expect(warm_page.locator("#rules li")).to_have_count(1)
    shows_names = [check(warm_page)]
    tabs = warm_page.locator("#content .tabs a, #content .switch[aria-label=List] a")
    for number in range(1, tabs.count()):
        click(warm_page, tabs.nth(number))
        shows_names.append(check(warm_page))
    assert any(shows_names)


def test_the_check_notices_a_name_that_was_interpreted(warm_page, url):
    show(warm_page, url, path=OVERVIEW, view="completed")
    check(warm_page)
    warm_page.evaluate("name => document.body.insertAdjacentHTML('beforeend', `<p id=bad>${name}</p>`)", PROJECT)
    with pytest.raises(AssertionError):
        names_on(warm_page)
    warm_page.evaluate("document.getElementById('bad').remove()")


def test_every_export(page, url):
    excel, csv, report = (
        page.request.get(url + path).body() for path in ("/export/cases.xlsx", "/export/cases.csv", REPORT)
    )
    running = set(map(awkward, running_in(export_at(DAYS[1]))))
    sheet = pd.read_excel(io.BytesIO(excel), engine="calamine", header=None, dtype=str).fillna("")
    assert set(sheet[0][1:]) == running
    assert count_as_typed(sheet.to_numpy().flat) > len(running)

    # In a CSV file, only an apostrophe keeps a spreadsheet from running the cell.
    cells = pd.read_csv(io.BytesIO(csv), header=None, dtype=str).fillna("")
    assert set(cells[0][1:]) == {f"'{case}" for case in running}
    assert count_as_typed(cells.to_numpy().flat) == count_as_typed(sheet.to_numpy().flat)
    assert not any(cell.startswith(PREFIX) for cell in cells.to_numpy().flat)

    page.set_content(report.decode())
    assert names_on(page)
