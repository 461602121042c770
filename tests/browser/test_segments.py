import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from dashboard.frame.selection import CASE, Selection
from tests.browser.conftest import serving
from tests.browser.visiting import click, follow, tooltip_of, visit
from tests.sequence_models import ENDING, LONG_CASE, MARKUP, SHORT_CASE, part_of

ORDINARY = {"model": "lstm", "effects": "ordinary"}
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
    follow(page, "Against ordinary events (LSTM)")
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
    expect(page.locator("#forecast")).to_have_text(forecast_set.info.kpi.write(segments["prediction"].iloc[0]))
    follow(page, "Back")
    expect(page.locator("#pattern-cases tr.case").first).to_be_visible()


def test_the_shortest_and_the_longest_case_stay_readable(warm_page, url):
    page = warm_page
    open_case(page, url, SHORT_CASE, **ORDINARY)
    expect(page.get_by_role("link", name="Single events")).to_have_attribute("aria-current", "true")
    expect(page.locator(STRIP)).to_have_count(1)
    for colour, count in (("", 12), ("events", 40)):
        open_case(page, url, LONG_CASE, colour=colour, **ORDINARY)
        expect(page.locator(BANDS)).to_have_count(count)
        assert page.locator(STRIP).evaluate_all("items => items.every(item => item.scrollWidth <= item.clientWidth)")
        assert page.locator("#segments").bounding_box()["height"] < 400
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator("#segment-caption")).to_contain_text("standard error")


def test_the_colours_add_up_to_the_headline_and_segment_shap_switches_the_model(warm_page, url, lstm_workspace):
    page, trees, lstm = warm_page, part_of(lstm_workspace, model="catboost"), part_of(lstm_workspace)
    chances = pd.DataFrame(
        {one.info.model: one.view().forecasts().set_index("case_id")["prediction"] for one in (trees, lstm)}
    )
    case, kpi = (chances["lstm"] - chances["catboost"]).abs().idxmax(), trees.info.kpi
    open_case(page, url, case, colour="segments")
    expect(page.locator(f"{STRIP} b")).to_have_text(
        [kpi.write_change(one) for one in trees.timelines([case])["effect"]]
    )
    for model, way_on in (
        ("catboost", "Against ordinary events (LSTM)"),
        ("lstm", "As it unfolded"),
        ("catboost", "Back"),
    ):
        expect(page.locator("#forecast")).to_have_text(kpi.write(chances.at[case, model]))
        expect(page.locator("#segment-caption")).to_contain_text(kpi.write(chances.at[case, model]))
        follow(page, way_on)


def test_misses_lead_to_their_cases(warm_page, url):
    page = warm_page
    visit(page, f"{url}/patterns?view=completed")
    click(page, page.locator("[data-verdict=miss] .pattern > a").first)
    expect(page.locator("#pattern-cases tr.case").first).to_contain_text("Yes")
    click(page, page.locator("#pattern-cases tr.case a").first)
    expect(page.locator(STRIP).first).to_be_visible()


def test_classes_have_patterns_and_colours_of_their_own(warm_page, url, lstm_workspace):
    page, forecast_set = warm_page, part_of(lstm_workspace, ENDING)
    visit(page, url + Selection(path="/patterns", kpi=ENDING, model="lstm").link())
    titles = page.locator("[data-verdict] h2").all_inner_texts()
    assert {title.removesuffix("?").strip() for title in titles} == {
        f"Expected: {label}" for label in forecast_set.view().forecasts()["label"]
    }
    open_case(page, url, SHORT_CASE, kpi=ENDING, outcome=forecast_set.info.kpi.classes[1])
    assert f"the chance of {forecast_set.info.kpi.classes[1]}" in tooltip_of(page, page.locator(STRIP).first)


def test_patterns_need_no_sequence_model_and_next_stays_among_their_cases(warm_page, demo_url):
    page = warm_page
    visit(page, f"{demo_url}/patterns")
    bar = page.locator("#stretches a.bar.worse").first
    count = bar.locator(".count").inner_text()
    click(page, bar)
    second = page.locator("#pattern-cases tr.case a").nth(1).inner_text()
    click(page, page.locator("#pattern-cases tr.case a").first)
    expect(page.get_by_label("Other cases")).to_contain_text(f"1 of {count}")
    follow(page, "Next")
    expect(page.locator("h1")).to_contain_text(second)
