"""From a cause to its cases, and from the map to them."""

from playwright.sync_api import expect

from dashboard.frame.selection import CAUSES, PROCESS
from tests.browser.visiting import choose, click, follow, visit

CUT_OFF = "parts => parts.filter(part => part.scrollWidth > part.clientWidth || part.scrollHeight > part.clientHeight)"


def test_a_cause_leads_to_its_trend_and_its_cases(warm_page, demo_url):
    page = warm_page
    visit(page, f"{demo_url}{CAUSES}?kpi=remaining-time")
    first = page.locator(".causes li").first
    expect(first).to_contain_text("Loan type = Mortgage")
    click(page, first.get_by_role("link", name="Trend"))
    expect(first.locator(".scatterlayer .trace")).to_have_count(2)
    follow(page, "Compare", "#breakdown")
    choose(page, "by", "Channel")
    expect(page.locator(".sides")).to_contain_text("All other cases")

    cases = first.get_by_role("link").first
    count = cases.inner_text().split()[0]
    click(page, cases)
    expect(page.locator("#finished h2")).to_contain_text(f"{count} finished cases")
    click(page, page.locator("tr.case").first)
    expect(page.locator("#finished table table")).to_contain_text("Appraise property")
    follow(page, "Back to Causes")
    expect(page.locator(".sides")).to_contain_text("Channel = ")


def test_the_map_fits_thins_out_and_leads_to_cases(warm_page, demo_url):
    page = warm_page
    visit(page, demo_url + PROCESS)
    boxes = page.locator(".process-map .box")
    expect(boxes).to_have_count(21)
    assert page.locator(".process-map > img").evaluate("image => image.decode().then(() => true)")
    for measure in ("Frequency", "Time", "Risk"):
        follow(page, measure, "#map")
        assert not page.locator("#map-frame, .process-map .box").evaluate_all(CUT_OFF)

    choose(page, "activities", "10 activities")
    expect(boxes).to_have_count(10)
    box = boxes.filter(has_text="here").first
    name, waiting = box.locator("b").inner_text(), box.locator("span").first.inner_text().split()[0]
    click(page, box)
    expect(page.locator("#case-count .value")).to_have_text(waiting)

    click(page, page.locator("tr.case").first)
    follow(page, "Show on the map")
    expect(page.locator(".box.current b")).to_have_text(name)
    expect(page.locator(".path.taken").first).to_contain_text("step")
