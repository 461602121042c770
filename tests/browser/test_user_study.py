"""The 18 tasks of the decision-support paper's user study (its Table 4), on the demo.

Each answer is read off the page as a user would, and compared with plain pandas on the run's files.
"""

import re

import pytest
from playwright.sync_api import expect

from pipeline.logs.simulator import OUTCOMES, simulate
from pipeline.services import demo
from tests.browser.visiting import click, follow, settle, tooltip_of

COMMON, REWORK = "Loan type = Mortgage", "Correct application"


def euros(text):
    sign, digits = re.search(r"([−+]?)€([\d,]+(?:\.\d+)?)", text).groups()
    return float(digits.replace(",", "")) * (-1 if sign == "−" else 1)


def about(amount):
    """Pages round effects to euros."""
    return pytest.approx(amount, abs=0.51)


class Answers:
    def __init__(self, view):
        self.cases = view.cases.read().set_index("case_id", drop=False)
        effects = view.effects.read().merge(view.players.read())
        self.effects = effects.merge(self.cases[["row", "case_id"]].reset_index(drop=True))

    def of_case(self, case_id, groups=("",)):
        effects = self.effects[(self.effects["case_id"] == case_id) & self.effects["group"].isin(groups)]
        effects = effects.set_index("influencer")["effect"]
        return effects.sort_values(key=abs, ascending=False)

    def influencers(self, having=None):
        """The reasons above the standard floors: 2% of the cases, and a twentieth of the strongest mean."""
        effects = self.effects
        if having:
            effects = effects[effects["row"].isin(effects.loc[effects["influencer"] == having, "row"])]
        table = effects[effects["group"] == ""].groupby("influencer")["effect"].agg(["mean", "median", "size"])
        table = table[table["size"] >= max(3, effects["row"].nunique() / 50)]
        return table[table["mean"].abs() >= table["mean"].abs().max() / 20]


@pytest.fixture(scope="module")
def forecast_set(demo_workspace):
    return demo_workspace.forecast_set(demo_workspace.latest_run(demo_workspace.project(demo.NAME)))


@pytest.fixture(scope="module")
def running(forecast_set):
    return Answers(forecast_set.running)


@pytest.fixture(scope="module")
def export():
    return simulate(demo.CASES).rename(columns={"Case ID": "Case"})


@pytest.fixture(scope="module")
def average_cost(export):
    finished = export.loc[export["Activity"].isin(OUTCOMES) & export["End"].notna(), "Case"]
    return export[export["Case"].isin(finished)].groupby("Case", observed=True)["Cost"].sum().mean()


@pytest.fixture(scope="module")
def case(running):
    """Like the paper's, a case that has already cost a lot."""
    return running.cases.nlargest(3, "so_far").iloc[-1]


@pytest.fixture
def page(warm_page, demo_url):
    if not warm_page.url.startswith(demo_url):
        warm_page.goto(demo_url)
    warm_page.evaluate("history.pushState(null, '', '/projects'); dispatchEvent(new PopStateEvent('popstate'))")
    settle(warm_page)
    follow(warm_page, demo.NAME)
    return warm_page


def find_row(page, case):
    page.get_by_label("Find a case").fill(case["case_id"])
    page.keyboard.press("Enter")
    expect(page.locator("tr.case")).to_have_count(1)
    titles, cells = page.locator("#cases th").all_inner_texts(), page.locator("tr.case td").all_inner_texts()
    return dict(zip(titles, cells, strict=True))


def open_case(page, case):
    find_row(page, case)
    click(page, page.locator("tr.case td").nth(2))
    return page.locator("#reasons a.bar:not(.stage)")


def search(page, text):
    page.get_by_label("Search influencers").fill(text)
    bars = page.locator("#influencers a.bar")
    expect(bars.filter(has_not_text=text)).to_have_count(0)
    return bars


def labels(page):
    return page.locator("#influencers .bar:not(.stage) .label").all_inner_texts()


def test_01_the_meaning_of_the_average_finished_cost(page, average_cost):
    assert euros(page.locator("#average .value").inner_text()) == about(average_cost)
    assert re.match(
        r"Total cost, from each one's start, averaged over the [\d,]+ finished",
        tooltip_of(page, page.locator("#average .hint")),
    )


def test_02_how_many_cases_will_cost_more_than_the_average(page, running, average_cost):
    dearer = (running.cases["prediction"] > average_cost).sum()
    expect(page.locator("#above-average")).to_have_text(f"{dearer} of {len(running.cases)} expected above")


def test_03_the_current_cost_of_a_case(page, case, export):
    assert euros(find_row(page, case)["So far"]) == about(export.loc[export["Case"] == case["case_id"], "Cost"].sum())


def test_04_the_expected_total_cost_of_a_case(page, case):
    assert euros(find_row(page, case)["Expected"]) == about(case["prediction"])


def test_05_the_meaning_of_the_column_vs_target(page, case):
    assert euros(find_row(page, case)["vs target"]) == about(case["prediction"] - case["target"])
    meaning = tooltip_of(page, page.get_by_role("link", name="vs target"))
    assert re.fullmatch(
        r"The forecast minus the target. The target is €[\d,]+, which nine cases in ten meet.*", meaning
    )


def test_06_the_most_significant_influencer_of_a_case(page, case, running):
    strongest = running.of_case(case["case_id"]).index[0]
    expect(open_case(page, case).first.locator(".label")).to_have_text(strongest)
    expect(page.locator("#sentence")).to_contain_text(f"mostly because of “{strongest}”")


def test_07_whether_it_raises_or_lowers_the_cost(page, case, running):
    bars, effects = open_case(page, case), running.of_case(case["case_id"])
    for place in range(3):
        direction = "raises" if effects.iloc[place] > 0 else "lowers"
        assert f"This {direction} the expected total cost" in tooltip_of(page, bars.nth(place))


def test_08_by_how_much(page, case, running):
    shown = open_case(page, case).first.locator(".effect").inner_text()
    assert euros(shown) == about(running.of_case(case["case_id"]).iloc[0])


def test_09_the_average_effect_of_an_attribute_value(page, running):
    shown = search(page, COMMON).locator(".effect").inner_text()
    assert euros(shown) == about(running.influencers().at[COMMON, "mean"])


def test_10_how_many_cases_it_influences(page, running, export):
    mortgages = running.cases.index.isin(export.loc[export["Loan type"] == "Mortgage", "Case"]).sum()
    expect(search(page, COMMON).locator(".count")).to_have_text(str(mortgages))


def test_11_whether_rework_influences_the_cost(page, running):
    search(page, REWORK)
    about_rework = {name for name in running.effects["influencer"] if REWORK in name}
    assert about_rework
    assert set(labels(page)) == about_rework


def test_12_by_how_much_rework_does(page, running):
    bar = search(page, REWORK).filter(has_text=": done").first
    effects = running.effects[running.effects["influencer"] == bar.locator(".label").inner_text()]
    assert euros(bar.locator(".effect").inner_text()) == about(effects["effect"].mean())


def test_13_the_most_frequent_influencer(page, running):
    follow(page, "Frequency")
    cases = running.influencers()["size"]
    assert cases[labels(page)[0]] == cases.max()
    shades = page.locator("#influencers .bar:not(.stage) .track").evaluate_all(
        "tracks => tracks.map(track => parseFloat(track.style.getPropertyValue('--darkness')))"
    )
    assert shades == sorted(shades, reverse=True)
    assert shades[0] > shades[-1]


def test_14_the_strongest_influencer_by_median(page, running):
    follow(page, "Median")
    medians = running.influencers()["median"].sort_values(key=abs, ascending=False)
    assert labels(page)[:3] == list(medians.index[:3])
    assert euros(page.locator("#influencers .effect").first.inner_text()) == about(medians.iloc[0])


def test_15_what_the_bar_of_a_last_activity_says(page, running):
    follow(page, "Mean")
    assert labels(page)[0] == running.influencers()["mean"].abs().idxmax()
    bar = search(page, "Last activity =").first
    name, meaning = tooltip_of(page, bar).splitlines()
    effects = running.effects.loc[running.effects["influencer"] == name, "effect"]
    direction = "raises" if effects.mean() > 0 else "lowers"
    assert re.fullmatch(
        rf"In {len(effects)} cases .* this {direction} the expected total cost by .* average\.", meaning
    )
    assert euros(meaning) == about(abs(effects.mean()))


def test_16_the_two_best_influencers_within_a_filter(page, running):
    click(page, search(page, COMMON))
    within = running.influencers(having=COMMON)
    assert labels(page)[:2] == list((within["mean"].abs() * within["size"]).nlargest(2).index)
    expect(page.locator("#case-count .value")).to_have_text(str(within.at[COMMON, "size"]))


def test_17_what_the_bar_of_a_derived_feature_says(page, case, running):
    bars = open_case(page, case)
    click(page, page.locator("#reasons .bar.stage"))
    bar = bars.filter(has_text="Cost so far")
    name, meaning, definition = tooltip_of(page, bar).splitlines()
    assert case["so_far"] >= euros(name)
    assert meaning.startswith("This raises the expected total cost by")
    assert euros(meaning) == about(running.of_case(case["case_id"], ["stage"])[name])
    assert definition == "What the case's completed activities have cost."


def test_18_the_most_frequent_influencer_of_completed_cases(page, forecast_set):
    follow(page, "Completed")
    follow(page, "Frequency")
    cases = Answers(forecast_set.view("completed")).influencers()["size"]
    assert cases[labels(page)[0]] == cases.max()
    expect(page.locator("#influencers .count").first).to_have_text(f"{cases.max():,}")
