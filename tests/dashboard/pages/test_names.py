"""Business names show wherever the log's own did, and links go on using the log's."""

import json
import re

import pytest
from plotly.io.json import to_json_plotly

from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, CAUSES, DATA, FINISHED, OVERVIEW, Selection
from dashboard.frame.shell import draw
from dashboard.pages import PAGES
from dashboard.pages.case.page import TABS as CASE_TABS
from dashboard.pages.causes.page import TABS as CAUSE_TABS
from dashboard.pages.overview.report import report_html
from dashboard.pages.panels.filter_bar import value_options
from pipeline.analysis.log_profile import LogProfile
from pipeline.core.errors import InputError
from pipeline.core.names import Names
from pipeline.features.keys import label_of
from pipeline.services import naming
from pipeline.services.alerts.checking import add_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.sending import add_destination, deliver
from pipeline.services.naming import Renaming
from tests.workspaces import ODD_COLUMN, OUTCOME

ALSO_OUR_WORDS = {"Cost", "Score", "Role", "Search"}
NOT_SHOWN = {"href", "id", "className", "style", "key", "value", "type", "namespace"}


def profile_of(workspace):
    run = workspace.latest_run(workspace.projects()[0])
    return run, LogProfile.of(workspace.log_store.whole(run.log))


def rename_everything(workspace):
    """Return a pattern that finds the log's names."""
    run, log = profile_of(workspace)
    texts = {column: log.values_of(column) for column in log.named("text")}

    def coded(prefix, names):
        return {name: f"{prefix}{number}" for number, name in enumerate(names)}

    values = {column: coded("Val", names) for column, names in texts.items()}
    naming.rename(workspace, run, Renaming(coded("Act", log.activities), coded("Col", log.columns), values), log)
    names = {*log.activities, *log.columns, *(name for names in texts.values() for name in names)} - ALSO_OUR_WORDS
    return re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)")


def shown_in(node):
    if isinstance(node, dict):
        node = [value for name, value in node.items() if name not in NOT_SHOWN]
    return " | ".join(map(shown_in, node)) if isinstance(node, list) else " ".join(str(node).split())


def page_at(app, address):
    return json.loads(to_json_plotly(draw(app, PAGES, address)[:3]))


def left_over(app, raw, kpi):
    """Return, by address, where a page still shows one of the log's names."""
    start, context = Selection(kpi=kpi), app.open(Selection(kpi=kpi))
    case = context.cases.page("elapsed_days", True, 5, 1)["case_id"].iloc[0]
    column = context.info.attributes[0]
    addresses = [start.link(path=page.path) for page in PAGES if page.icon and page.path != DATA]
    addresses += [start.link(path=CASE, case=case, tab=tab, wait=20) for tab in CASE_TABS]
    addresses += [start.link(path=CAUSES, tab=tab, more=True) for tab in CAUSE_TABS]
    addresses += [
        start.link(path=CAUSES, tab="compare", by="Channel"),
        start.link(path=FINISHED, listing="step", named="Assess risk"),
        start.link(path="/work", group="attribute:Channel", column=[f"attribute:{column}"]),
        start.link(path=OVERVIEW, influencer="text:Channel=Broker", attribute="Channel", value="Broker"),
        start.link(path=OVERVIEW, view="completed-halfway", activity="Assess risk"),
    ]
    texts = {address: shown_in(page_at(app, address)) for address in addresses}
    texts["report"] = re.sub(r"<style>.*</style>|href=\"[^\"]*\"", "", report_html(context), flags=re.DOTALL)
    assert not [address for address, text in texts.items() if "Nothing to show here" in text]
    found = {address: raw.search(text) for address, text in texts.items()}
    return {address: one.string[max(0, one.start() - 60) : one.end() + 40] for address, one in found.items() if one}


@pytest.mark.slow
def test_no_page_report_or_digest_keeps_a_name_from_the_log(demo_copy, webhook):
    run, _ = profile_of(demo_copy)
    kpi = next(kpi for kpi in run.kpis if kpi.startswith("occurs"))
    raw = rename_everything(demo_copy)
    add_destination(demo_copy, demo_copy.projects()[0], webhook.destination)
    add_rule(demo_copy, run, Condition(kpi=kpi, test="influencer", influencer="text:Channel=Broker"))
    deliver(demo_copy)
    assert "after Act" in webhook.messages[0][1]
    assert not raw.search(webhook.messages[0][1])
    assert left_over(AppContext(demo_copy), raw, kpi) == {}


@pytest.mark.slow
def test_nor_does_one_about_outcomes(odd_workspace):
    try:
        raw = rename_everything(odd_workspace)
        assert raw.search(ODD_COLUMN)
        assert left_over(AppContext(odd_workspace), raw, OUTCOME) == {}
    finally:
        odd_workspace.name_store.change_names(odd_workspace.projects()[0], lambda _: Names())


def test_a_name_changes_nothing_but_words(demo_copy):
    app, (run, log) = AppContext(demo_copy), profile_of(demo_copy)
    add_rule(demo_copy, run, Condition(kpi="remaining-time", test="influencer", influencer="text:Channel=Broker"))
    before = json.dumps(page_at(app, OVERVIEW))
    naming.rename(demo_copy, run, Renaming({}, {}, {"Channel": {"Broker": "Agent"}}), log)
    naming.rename(demo_copy, run, Renaming({"Assess risk": "Score it"}, {}, {}), log)
    after = json.dumps(page_at(app, OVERVIEW))
    assert "Score it" in after
    assert sorted(after.replace("Score it", "Assess risk").replace("Agent", "Broker")) == sorted(before)
    assert demo_copy.alert_store.rules(demo_copy.projects()[0])[0].title.endswith("Channel = Agent")
    (offer,) = value_options(app, Selection(path=OVERVIEW), "attribute:Channel", "agen")
    assert offer["label"].startswith("Agent (") and offer["value"].endswith("value=Broker")

    for taken in ("Score it", "Create offer"):
        with pytest.raises(InputError, match="Two things would be called"):
            naming.rename(demo_copy, run, Renaming({"Check documents": taken}, {}, {}), log)
    naming.rename(demo_copy, run, Renaming({"Assess risk": " "}, {}, {"Channel": {"Broker": ""}}), log)
    assert demo_copy.name_store.names(demo_copy.projects()[0]) == Names()


def test_a_name_is_not_mistaken_for_a_figure_a_longer_name_or_one_of_another_kind():
    names = Names(activities={"10": "Approve", "Offer": "Bid", "Offer sent": "Offer sent"}, columns={"Team": "Desk"})
    assert label_of("since:10[10,)", names=names).startswith("Time since Approve ≥ 10")
    assert label_of("text:Team=Offer", names=names) == "Desk = Offer"
    assert names.within("10 cases: Offer sent follows Offer") == "10 cases: Offer sent follows Bid"


def test_a_case_links_to_its_source_system_whatever_its_id(demo_copy):
    app, project = AppContext(demo_copy), demo_copy.projects()[0]
    for bad in (
        "javascript:{case}",
        "erp.example.com/{case}",
        "https://{case}/x",
        "https://erp.example.com",
        "http://[",
    ):
        with pytest.raises(InputError, match="such as"):
            naming.set_case_link(demo_copy, project, bad)
    naming.set_case_link(demo_copy, project, "https://erp.example.com/?id={case}")
    case = app.open(Selection()).cases.page("urgency", False, 0, 1)["case_id"].iloc[0]
    for address in (OVERVIEW, "/work", f"{CASE}?case={case}"):
        assert f"https://erp.example.com/?id={case}" in json.dumps(page_at(app, address))
    assert (
        naming.link_to_source("https://erp.example.com/{case}", "a/b?c é")
        == "https://erp.example.com/a%2Fb%3Fc%20%C3%A9"
    )
