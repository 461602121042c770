import pytest
from playwright.sync_api import expect

from dashboard.frame.selection import QUALITY, Selection
from pipeline.kpis import Quantity
from pipeline.services import demo
from tests.browser.visiting import visit


@pytest.mark.parametrize("spec", demo.SETTINGS.kpis)
def test_the_page_shows_the_stored_backtest(warm_page, demo_url, demo_workspace, spec):
    page, forecast_set = (
        warm_page,
        demo_workspace.forecast_set(demo_workspace.latest_run(demo_workspace.project(demo.NAME)), spec),
    )
    quality, kpi = forecast_set.model.quality, forecast_set.info.kpi
    visit(page, demo_url + Selection(path=QUALITY, kpi=spec).link())
    expect(page.locator("#verdict")).to_contain_text(f"{1 - quality.error / quality.naive_error:.0%} less error")
    expect(page.locator("#error .value")).to_have_text(quality.write_error(quality.error, kpi))
    expect(page.locator("#flagging")).to_contain_text(f"flagged first, {quality.flagging.right} ")
    expect(page.locator("#error-by-age .point")).to_have_count(2 * len(quality.by_age))
    expect(page.locator("#held" if isinstance(kpi, Quantity) else "#calibration")).to_be_visible()
