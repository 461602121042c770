"""Every page at every width, light and dark: nothing is cut off or off screen, and axe-core finds nothing serious."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, CAUSES, NEW_PROJECT, OVERVIEW, Selection
from dashboard.pages import PAGES
from dashboard.pages.case.page import TABS as CASE_TABS
from dashboard.pages.causes.page import TABS as CAUSES_TABS
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.new_project import STEPS
from tests.browser.visiting import choose, follow, press, settle, sign_in, visit
from tests.exports import DAYS, do_jobs, export_at, uploaded
from tests.team import PASSWORD

AXE = Path(__file__).parents[1] / "axe" / "node_modules" / "axe-core" / "axe.min.js"
LAYOUT = Path(__file__).with_name("looks.js").read_text(encoding="utf-8")
WIDTHS = {390: "dark", 768: None, 1280: "light", 1920: None}
"""With the scheme in which axe-core looks at that width. The layout is the same in both."""
CHARTS_FIT = """() => [...document.querySelectorAll('.dash-graph')].every(
    frame => Math.abs(frame.querySelector('.main-svg')?.getBoundingClientRect().width - frame.clientWidth) < 2)"""
SERIOUS = """async () => (await axe.run({ resultTypes: ['violations'] })).violations
    .filter(({ impact }) => ['serious', 'critical'].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map(({ html, any }) => `${id}: ${html.slice(0, 160)} ${any[0]?.message}`))"""
STILL = "*, ::before, ::after { transition: none !important; }"


def addresses_of(workspace):
    context = AppContext(workspace).open(Selection())
    case = context.cases.page("elapsed_days", True, 3, 1).iloc[0]
    start, reason = context.selection, context.cases.influencers().query("key.str.startswith('text')")["key"].iloc[0]
    yield from (start.link(path=page.path) for page in PAGES if page.path not in (CASE, NEW_PROJECT))
    yield start.link(path=OVERVIEW, influencer=(reason,), view="completed", kpi=list(context.run.kpis)[-1])
    yield from (start.link(path=CASE, case=case["case_id"], tab=tab) for tab in CASE_TABS)
    yield from (start.link(path=CAUSES, tab=tab) for tab in list(CAUSES_TABS)[1:])


def go(page, address):
    page.evaluate("address => dash_clientside.casecast.go(address)", address)
    settle(page)


def faults_of(page, widths=WIDTHS):
    faults = []
    for width, scheme in widths.items():
        page.set_viewport_size({"width": width, "height": 720})
        page.wait_for_function(CHARTS_FIT)
        faults += [f"{width} px: {fault}" for fault in page.evaluate(LAYOUT)]
        if scheme:
            page.emulate_media(color_scheme=scheme)
            page.wait_for_selector(f"html[data-mantine-color-scheme={scheme}]")
            faults += [f"{width} px, {scheme}: {fault}" for fault in page.evaluate(SERIOUS)]
    return faults


def test_every_page_is_whole_and_accessible(page, serve, demo_copy):
    if not AXE.exists():
        pytest.skip("needs axe-core: npm ci --prefix tests/axe")
    addresses, draft = list(addresses_of(demo_copy)), Draft(files={"log": uploaded(demo_copy, export_at(DAYS[0])).id})
    addresses += [Selection(path=NEW_PROJECT, tab=step, draft=draft.text).link() for step in STEPS]
    demo_copy.accounts.add("owner", PASSWORD, is_admin=True)
    page.add_init_script(path=AXE)
    page.goto(serve(demo_copy) + OVERVIEW)
    faults = {"sign in": page.evaluate(LAYOUT) + page.evaluate(SERIOUS)}
    sign_in(page, "owner")
    settle(page)
    page.add_style_tag(content=STILL)
    for address in addresses:
        go(page, address)
        if demo_copy.job_store.ready():  # A step of the setup waits for its log to be read.
            do_jobs(demo_copy)
            expect(page.locator(".job")).to_have_count(0)
        assert not page.get_by_text("Nothing to show here").or_(page.get_by_text("Something went wrong")).count()
        faults[address] = faults_of(page)
    if lines := [f"{address[:90]} at {fault}" for address, found in faults.items() for fault in found]:
        pytest.fail("\n".join(lines), pytrace=False)


def test_the_checks_find_planted_faults(warm_page, demo_url):
    visit(warm_page, demo_url + OVERVIEW)
    planted = "h1 { width: 20px; flex: none } h2 { max-width: 60px; overflow: hidden; white-space: nowrap }"
    warm_page.add_style_tag(content=planted + "#tiles { width: 2000px }")
    found = " ".join(warm_page.evaluate(LAYOUT))
    for fault in ("a broken word: h1", "cut off: h2", "off screen", "scrolls sideways"):
        assert fault in found


def test_the_menus_work_on_a_phone(warm_page, demo_url):
    page = warm_page
    page.set_viewport_size({"width": 390, "height": 720})
    visit(page, demo_url + OVERVIEW)
    expect(page.locator("#navigation")).to_be_hidden()
    page.locator("[data-menu=kpi]").click()
    expect(page.get_by_role("menuitem").last).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    choose(page, "kpi", "Total cost")
    press(page, "Pages")
    follow(page, "Quality", "#navigation")
    expect(page.locator("h1")).to_have_text("Quality: Total cost")
    expect(page.locator("#navigation")).to_be_hidden()
    go(page, NEW_PROJECT)
    expect(page.get_by_role("button", name="Continue")).to_be_in_viewport(ratio=1)


def test_enter_sends_a_small_form_and_no_other(page, serve, loans):
    visit(page, serve(loans) + "/data")
    page.get_by_label("Project name").fill("Claims")
    page.keyboard.press("Enter")
    expect(page.locator("[data-menu=project]")).to_have_text("Claims")
    assert not loans.job_store.find()
