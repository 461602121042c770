import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from dashboard.frame.selection import CASE, Selection
from tests.browser.conftest import serving
from tests.browser.visiting import choose, click, follow, tooltip_of, visit
from tests.sequence_models import ENDING, LONG_CASE, MARKUP, SHORT_CASE, part_of

STRIP, BANDS = "#segments li", "#timeline-figure .layer-below .shapelayer path"


@pytest.fixture(scope="module")
def url(browser, lstm_workspace):
    with serving(lstm_workspace) as url:
        yield url


def open_case(page, url, case, **choices):
    visit(page, url + Selection(path=CASE, case=case, **choices).link())


def test_from_the_decisive_stretch_to_a_case_and_its_single_events(warm_page, url, lstm_workspace):
    page, forecast_set = warm_page, part_of(lstm_workspace)
    visit(page, f"{url}/overview")
    follow(page, "Patterns", "#navigation")
    bar = page.locator("#stretches a.bar.worse", has_text="Refuse better terms").first
    click(page, bar)
    expect(page.locator("#pattern-cases tr.case")).to_have_count(min(8, int(bar.locator(".count").inner_text())))
    link = page.locator("#pattern-cases tr.case a").first
    segments = forecast_set.segments([link.inner_text()])
    click(page, link)

    expect(page.locator(f"{STRIP} b")).to_have_text(
        [forecast_set.info.kpi.write_change(one) for one in segments["effect"]]
    )
    expect(page.locator(BANDS)).to_have_count(len(segments))
    expect(page.locator("#segment-caption")).to_contain_text(
        forecast_set.info.kpi.write(segments["prediction"].iloc[0])
    )
    top = page.locator(STRIP).nth(int(segments["effect"].argmax()))
    assert re.search(r"Refuse better terms.*\n\d+ events in .*\nThis raises the chance", tooltip_of(page, top))
    assert top.evaluate("item => item.style.background").startswith("rgba(217, 72, 59")

    follow(page, "Single events")
    follow(page, "By order")
    expect(page.locator(BANDS)).to_have_count(int(segments["last_event"].max()))
    expect(page.locator(STRIP, has_text=MARKUP).first).to_be_visible()
    choose(page, "model", "Model: LSTM")
    expect(page.locator("#forecast")).to_have_text(forecast_set.info.kpi.write(segments["prediction"].iloc[0]))


def test_the_shortest_and_the_longest_case_stay_readable(warm_page, url):
    page = warm_page
    open_case(page, url, SHORT_CASE)
    expect(page.get_by_role("link", name="Single events")).to_have_attribute("aria-current", "true")
    expect(page.locator(STRIP)).to_have_count(1)
    for colour, count in (("", 12), ("events", 40)):
        open_case(page, url, LONG_CASE, colour=colour)
        expect(page.locator(BANDS)).to_have_count(count)
        assert page.locator(STRIP).evaluate_all("items => items.every(item => item.scrollWidth <= item.clientWidth)")
        assert page.locator("#segments").bounding_box()["height"] < 360
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator("#segment-caption")).to_contain_text("standard error")


def test_the_page_speaks_up_only_when_the_models_disagree(warm_page, url, lstm_workspace):
    models = [part_of(lstm_workspace, model=model).view().forecasts() for model in ("lstm", "catboost")]
    apart = pd.Series(abs(models[0]["prediction"] - models[1]["prediction"]).to_numpy(), models[0]["case_id"])
    open_case(warm_page, url, apart.idxmax())
    expect(warm_page.locator("#disagreement")).to_be_visible()
    open_case(warm_page, url, apart.idxmin())
    expect(warm_page.locator("#disagreement")).to_have_count(0)


def test_misses_lead_to_their_cases(warm_page, url):
    page = warm_page
    visit(page, f"{url}/patterns?view=completed")
    click(page, page.locator("[data-verdict=miss] .pattern > a").first)
    expect(page.locator("#pattern-cases tr.case").first).to_contain_text("Yes")
    click(page, page.locator("#pattern-cases tr.case a").first)
    expect(page.locator(STRIP).first).to_be_visible()


def test_classes_have_patterns_and_colours_of_their_own(warm_page, url, lstm_workspace):
    page, forecast_set = warm_page, part_of(lstm_workspace, ENDING)
    visit(page, url + Selection(path="/patterns", kpi=ENDING).link())
    titles = page.locator("[data-verdict] h2").all_inner_texts()
    assert {title.removesuffix("?").strip() for title in titles} == {
        f"Expected: {label}" for label in forecast_set.view().forecasts()["label"]
    }
    open_case(page, url, SHORT_CASE, kpi=ENDING, outcome=forecast_set.info.kpi.classes[1])
    assert f"the chance of {forecast_set.info.kpi.classes[1]}" in tooltip_of(page, page.locator(STRIP))


def test_without_a_sequence_model_the_page_says_how_to_get_one(warm_page, demo_url):
    visit(warm_page, f"{demo_url}/patterns")
    expect(warm_page.locator(".empty")).to_contain_text("retrained with both models")
