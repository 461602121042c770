import pytest
from playwright.sync_api import expect

from dashboard.frame.selection import QUALITY, Selection
from pipeline.kpis import Quantity
from tests.browser.visiting import visit
from tests.workspaces import BANK, part_of


@pytest.mark.parametrize("spec", BANK.kpis)
def test_the_page_leads_with_the_answer_and_draws_its_evidence(warm_page, demo_url, demo_workspace, spec):
    page, forecast_set = warm_page, part_of(demo_workspace, spec)
    quality, kpi = forecast_set.quality, forecast_set.info.kpi
    visit(page, demo_url + Selection(path=QUALITY, kpi=spec).link())
    expect(page.locator("#flags")).to_contain_text("Flagging all")
    if isinstance(kpi, Quantity):
        expect(page.locator("#opening")).to_contain_text(f"off by about {kpi.write(quality.error)} on average")
        expect(page.locator("#error-by-age .point")).to_have_count(2 * len(quality.by_age))
    else:
        expect(page.locator("#opening")).to_contain_text("had been flagged")
        expect(page.locator("#calibration .point").first).to_be_visible()
