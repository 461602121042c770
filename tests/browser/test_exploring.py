"""Filters, the address, the keyboard, exports and awkward text."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from dashboard.frame.selection import CASE, OVERVIEW, Selection
from pipeline.logs.simulator import simulate
from pipeline.services import demo
from pipeline.workspace import Workspace
from tests.browser.visiting import click, follow, settle, visit
from tests.workspaces import LONG_CASE, ODD_ACTIVITY, ODD_COLUMN, ODD_PROJECT, ODD_VALUE, OUTCOME, SHORT_CASE, part_of


def add_filter(page, column, value):
    page.get_by_role("button", name="Add filter").click()
    page.get_by_placeholder("Choose a column").click()
    page.get_by_role("option", name=column, exact=True).click()
    page.get_by_placeholder("Choose or type a value").click()
    page.keyboard.type(value[:4])
    # The list narrows when the server answers, and an option that moves under a click is missed.
    expect(page.get_by_role("option").filter(has_not_text=value[:4])).to_have_count(0)
    page.get_by_role("option", name=value).click()
    expect(page.locator("#filters .chip", has_text=value)).to_be_visible()


def case_ids(page):
    return page.locator("tr.case td.id").all_inner_texts()


def test_filters_combine_and_survive_a_reload_and_back(page, demo_url, demo_workspace):
    part = demo_workspace.forecast_set(demo_workspace.latest_run(demo_workspace.project(demo.NAME)))
    cases = part.view().cases.read()
    loan_type, channel = (cases[f"a{part.info.attributes.index(name)}"] for name in ("Loan type", "Channel"))
    wanted = cases[(loan_type == "Mortgage") & (channel == "Broker") & (cases["status"] != "ok")]
    count = page.locator("#case-count .value")

    visit(page, demo_url + OVERVIEW)
    page.locator("a.bar", has_text="Loan type = Mortgage").focus()
    page.keyboard.press("Enter")
    settle(page)
    expect(page.locator("a.bar[aria-current]")).to_be_focused()
    add_filter(page, "Channel", "Broker")
    click(page, page.locator("#risk h3 a"))
    page.reload()
    expect(count).to_have_text(str(len(wanted)))

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="CSV").click()
    assert set(pd.read_csv(download.value.path())["Case"]) == set(wanted["case_id"])

    page.go_back()
    page.go_back()
    expect(count).to_have_text(str((loan_type == "Mortgage").sum()))
    click(page, page.get_by_label("Remove filter: Loan type = Mortgage"))
    expect(count).to_have_text(str(len(cases)))


def test_next_and_back_keep_the_order_of_the_table(page, demo_url):
    visit(page, demo_url + OVERVIEW)
    page.locator("[data-menu=kpi]").press("Enter")
    expect(page.get_by_role("menu").locator(":focus")).to_have_count(1)
    page.get_by_role("menuitem", name="Total cost").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Remaining time")
    expect(page.get_by_role("menu")).to_have_count(0)
    follow(page, "Waiting")
    follow(page, "Next", within="#cases")
    listed = case_ids(page)
    follow(page, listed[0])
    follow(page, "Next", within=".heading")
    expect(page.locator("h1")).to_have_text(f"Case {listed[1]}")
    expect(page.locator("#timeline .annotation-text", has_text="Expected")).to_be_visible()
    follow(page, "Back")
    assert case_ids(page) == listed


def test_the_tour_and_the_dark_scheme_are_remembered(page, demo_url):
    visit(page, demo_url + OVERVIEW)
    tour = page.get_by_label("Tour")
    tour.get_by_role("button", name="Next").click()
    expect(tour.get_by_text("2 of 4")).to_be_visible()
    tour.get_by_role("button", name="Close the tour").click()
    page.get_by_label("Light or dark").click()
    visit(page, demo_url + OVERVIEW)
    expect(tour).to_be_hidden()
    expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", "dark")


def test_awkward_names_appear_as_typed(page, serve, odd_workspace):
    visit(page, serve(odd_workspace))
    assert "/overview?project=" in page.url  # The start address opens the only project.
    follow(page, "Projects", "#navigation")
    follow(page, ODD_PROJECT)
    add_filter(page, ODD_COLUMN, ODD_VALUE)
    expect(page.locator("a.bar", has_text=f"{ODD_COLUMN} = {ODD_VALUE}")).to_be_visible()
    click(page, page.locator("#filters .chip"))
    page.get_by_label("Find a case").fill(LONG_CASE)
    page.keyboard.press("Enter")
    follow(page, LONG_CASE)
    expect(page.locator("h1")).to_have_text(f"Case {LONG_CASE}")
    expect(page.locator("#timeline .ytick", has_text=ODD_ACTIVITY[:25])).to_be_visible()
    expect(page.locator("#content img, #timeline-figure a, h1 i")).to_have_count(0)


@pytest.mark.parametrize(("case", "events"), [(SHORT_CASE, 1), (LONG_CASE, 1800)])
def test_short_and_long_cases_fit_the_screen(page, serve, odd_workspace, case, events):
    visit(page, serve(odd_workspace) + Selection(path=CASE, case=case, kpi=OUTCOME).link())
    follow(page, "By order")
    expect(page.locator("#timeline .subplot.xy .point")).to_have_count(events)
    assert page.locator("#timeline-figure").bounding_box()["height"] < 720 - 52
    assert page.locator("#segments").bounding_box()["height"] < 200
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_timeline_zooms_and_follows_the_width_of_its_card(page, serve, odd_workspace):
    visit(page, serve(odd_workspace) + Selection(path=CASE, case=LONG_CASE, axis="order").link())
    chart, ticks = page.locator("#timeline-figure"), page.locator("#timeline .xaxislayer-above:has(.xtick)")
    whole = ticks.text_content()
    chart.scroll_into_view_if_needed()
    box = chart.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + 10, steps=3)
    page.mouse.up()
    expect(ticks).not_to_have_text(whole)
    chart.evaluate("chart => chart.style.width = '700px'")
    expect(chart.locator(".main-svg").first).to_have_attribute("width", "700")


def test_an_empty_workspace_offers_the_demo(page, serve, tmp_path):
    workspace = Workspace(tmp_path)
    visit(page, serve(workspace))
    page.get_by_role("button", name="Try the demo").click()
    expect(page.locator(".project", has_text=demo.NAME).locator(".badge")).to_have_text("Training")
    assert [job.kind for job in workspace.job_store.find()] == ["demo"]


def test_a_page_that_fails_says_so(page, serve, demo_copy):
    part = demo_copy.forecast_set(demo_copy.latest_run(demo_copy.project(demo.NAME)))
    part.view().effects.source.write_bytes(b"damaged")
    page.goto(serve(demo_copy) + OVERVIEW)
    expect(page.get_by_text("effects.parquet is damaged")).to_be_visible()


def test_a_typed_number_filters_by_range(page, demo_url, demo_workspace):
    visit(page, demo_url + OVERVIEW)
    page.get_by_role("button", name="Add filter").click()
    page.get_by_placeholder("Choose a column").click()
    page.get_by_role("option", name="Amount").click()
    page.get_by_placeholder("Choose or type a value").fill("50,000")
    page.get_by_role("option", name="50,000 or more").click()
    large = (part_of(demo_workspace).running.moments().value("Amount") >= 50_000).sum()
    expect(page.locator("#case-count .value")).to_have_text(str(large))
    expect(page.locator("#filters")).to_contain_text("Amount is 50,000 or more")
    export = simulate(demo.CASES)
    export = export[
        export["Case ID"].isin(part_of(demo_workspace).model.past.cases["id"]) & (export["Amount"] >= 50_000)
    ]
    average = export.groupby("Case ID", observed=True)["Cost"].sum().mean()
    expect(page.locator("#average .value")).to_have_text(f"€{average:,.0f}")
