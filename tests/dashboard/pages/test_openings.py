"""The sentences that pages open with, against the exports and what `predict` writes."""

import pandas as pd
import pytest

from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, DATA, PROJECTS, Selection
from dashboard.frame.shell import draw
from dashboard.pages import PAGES
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import write_date, write_time
from pipeline.analysis.ranking import main_reasons
from pipeline.core.units import Unit
from pipeline.kpis.outcomes import Occurs
from pipeline.logs.intake import IntakeOptions, LogFiles
from pipeline.services.refresh import add_events, read_export
from tests.dashboard.pages.test_pages import text_at
from tests.exports import DAYS, export_at, forecasts, latest, running_in
from tests.workspaces import OUTCOME

pytestmark = pytest.mark.slow


def opening_at(workspace, **selected):
    def text(node):
        if isinstance(node, list):
            return "".join(map(text, node))
        return node if isinstance(node, str) else text(node.children)

    content = draw(AppContext(workspace), PAGES, Selection(**{"path": "/overview"} | selected).link())[2]
    return " ".join(map(text, next(part for part in content if getattr(part, "id", "") == "opening").children))


def add(workspace, day):
    project = workspace.project("Loans")
    export = read_export(workspace, project, LogFiles(export_at(DAYS[-1])))
    add_events(workspace, project, [export], IntakeOptions(as_of=day.isoformat()))


def at_risk(workspace):
    """Count the cases that will miss their deadline and have not yet, from the dates alone."""
    cases = forecasts(workspace)
    return ((cases["due"] >= latest(workspace).clock) & (cases["expected_end"] > cases["due"])).sum()


def change(before, now):
    return "as many as" if now == before else f"{abs(now - before)} {'more' if now > before else 'fewer'} than"


def test_the_overview_and_the_card_count_the_risk_and_its_change(loans):
    assert " than " not in opening_at(loans)
    add(loans, DAYS[1])
    before = at_risk(loans)
    for hours in (20, 24):  # A second run of the day still compares with the day before.
        add(loans, day := DAYS[1] + pd.Timedelta(hours=hours))
    heading, running = at_risk(loans), len(running_in(export_at(day)))
    for text in (opening_at(loans), text_at(AppContext(loans), path=PROJECTS)):
        assert f"{heading} of {running} running cases " in text
        assert f"deadline, {change(before, heading)} the day before." in text
    assert "the day before" not in opening_at(loans, find="L")

    counts = [before, heading]
    for day, since in ((DAYS[2], "20 May"), (DAYS[3], "26 May")):
        add(loans, day)
        counts.append(at_risk(loans))
        assert f"{change(*counts[-2:])} on {since} 2025." in opening_at(loans)
    assert len(set(counts)) > 1
    running, cases = len(running_in(export_at(day))), export_at(day)["Case ID"].nunique()
    assert f"2 Jun 2025 11:00, with {running} running cases and {cases - running} finished" in opening_at(
        loans, path=DATA
    )


def test_the_main_reasons_worsen_the_cases_at_risk_most(demo_workspace):
    for kpi in (app := AppContext(demo_workspace)).open(Selection()).run.kpis:
        context = app.open(Selection(kpi=kpi))
        cases, effects = context.forecast_set.view().forecasts(), context.forecast_set.view().influencers()
        effects = effects[effects["case_id"].isin(cases.loc[cases["status"] == "heading", "case_id"])]
        is_stage = effects["group"] == "stage"
        sums = effects[~is_stage].groupby(["key", "influencer"])["effect"].sum().sort_values(ascending=False)
        reasons, share = main_reasons(context.cases)
        keys = reasons["key"].tolist()
        named = sums[sums.index.isin(keys, level="key")]
        assert keys == list(named.index.get_level_values("key"))
        chart = text_at(app, kpi=kpi).partition("What drives the forecasts")[2].partition("Darker: more")[0]
        assert all(f"| {name} |" in chart for name in reasons["influencer"])
        assert named.iloc[0] >= max(size for (_, name), size in sums.items() if f"| {name} |" in chart)
        whole = sums.clip(lower=0).sum() + max(effects.loc[is_stage, "effect"].sum(), 0)
        assert share == pytest.approx(named.sum() / whole)
        wanted = f"{'Mostly' if share > 0.5 else 'Partly'} because of {named.index[0][1].partition(' (')[0]}"
        assert wanted in opening_at(demo_workspace, kpi=kpi)


def test_several_outcomes_open_with_the_commonest(odd_workspace):
    labels = AppContext(odd_workspace).open(Selection(kpi=OUTCOME)).forecast_set.view().forecasts()["label"]
    wanted = f"“{labels.mode()[0]}”, for {labels.value_counts().max()} of {len(labels)} running cases."
    assert opening_at(odd_workspace, kpi=OUTCOME).endswith(wanted)


def test_late_cases_are_told_apart(raw_demo):
    workspace, kpi, forecast_set = raw_demo.workspace, "remaining-time", raw_demo.forecast_set
    cases, zone = forecast_set.view().forecasts().set_index("case_id"), forecast_set.info.timezone
    late = cases[cases["due"] < forecast_set.info.clock]
    assert f"Another {len(late)} are already late." in opening_at(workspace, kpi=kpi)
    only_late = opening_at(workspace, kpi=kpi, status=("over",))
    assert only_late == f"{len(late)} of {len(late)} filtered running cases are already late."
    was_due = f"It was due on {write_time(late['due'].iloc[0], zone)}, and is late."
    assert opening_at(workspace, kpi=kpi, path=CASE, case=late.index[0]).startswith(was_due)
    open_ = cases[cases["chance_over"].between(0.1, 0.9)].iloc[0]
    assert opening_at(workspace, kpi=kpi, path=CASE, case=open_.name) == (
        f"Due on {write_time(open_['due'], zone)}, and {open_['chance_over']:.0%} likely to miss that. "
        f"Expected on {write_date(open_['expected_end'], zone)}."
    )


@pytest.mark.parametrize(
    ("level", "is_good", "wanted"),
    [
        (0.6, False, "likely to reach “Cancel”"),
        (0.2, False, "at risk of reaching “Cancel”"),
        (0.2, True, "likely to never reach “Cancel”"),
        (0.8, True, "at risk of never reaching “Cancel”"),
    ],
)
def test_only_more_than_an_even_chance_is_called_likely(level, is_good, wanted):
    chance = {"unit": Unit.PROBABILITY, "warning_level": level, "higher_is_better": is_good}
    assert words(Occurs(spec="", title="Chance of Cancel", values=("Cancel",), **chance)).heading_for("its") == wanted
