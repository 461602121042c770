"""What the forms' handlers make of what was typed, without a browser."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
from flask import Flask, g

from dashboard.access.visitor import Forbidden, Visitor
from dashboard.frame import actions
from dashboard.frame.context import AppContext
from dashboard.frame.fields import DRAFT
from dashboard.frame.forms import Submission
from dashboard.frame.selection import Selection
from dashboard.pages.account import answer_newcomer
from dashboard.pages.case.what_if import try_scenario
from dashboard.pages.setup import kpis
from dashboard.pages.setup.draft import Draft
from pipeline.core.errors import InputError
from tests.exports import do_jobs


@pytest.fixture
def app(stored):
    return AppContext(stored)


def opened_draft(app):
    """Return the draft with which the KPIs page starts, as the browser holds it."""
    *_, store = kpis.layout(app, Selection(path=kpis.PATH))
    return json.loads(store.data)


def save(app, draft):
    kpis.retrain(Submission(app, kpis.PATH, "editor", "", {DRAFT: json.dumps(draft)}))


def test_a_kpi_change_builds_on_the_one_that_is_still_training(app):
    kpis.layout(app, Selection(path=kpis.PATH))
    do_jobs(app.workspace)
    first, stale = opened_draft(app), opened_draft(app)
    first["sla"] = {"against": "fixed", "goal": {"amount": "12"}}
    save(app, first)

    second = opened_draft(app)
    second["kpis"]["9"] = stale["kpis"]["9"] = {"kind": "next-activity"}
    with pytest.raises(InputError, match="saving would undo that"):
        save(app, stale)
    save(app, second)
    asked = actions.latest_settings(app.open(Selection())).choices
    assert [target.amount for target in asked["remaining-time"].target] == [12]
    assert "next-activity" in asked


def test_a_comma_between_thousands_is_no_decimal_mark(app):
    cost = {"kind": "total-cost", "source": "rates", "against": "fixed", "goal": {"amount": "5,000"}}
    cost["typed_rates"] = {"activities": {"Assess risk": "1,250.5"}, "default": "2,000"}
    draft = {"kpis": {"0": cost}, "endings": "rules", "rules": {"silent_days": "1,000"}}
    settings = Draft.parse(json.dumps(draft)).settings(app)
    request = settings.kpis["total-cost"]
    assert (request.target[0].amount, request.rates.default) == (5000, 2000)
    assert request.rates.activities == {"Assess risk": 1250.5}
    assert float(settings.intake.endings.closed_after.removesuffix("d")) == 1000

    typed = {"number:Amount": "5,000", "value:Region": "1,000", "number:Cost": "", "wait": "1,5"}
    scenario = parse_qs(urlsplit(try_scenario(Submission(app, "/case", "viewer", "", typed))).query)
    assert (scenario["to"], scenario["wait"]) == (["5000", "1,000"], ["1.5"])


def test_only_an_administrator_admits_newcomers(app):
    newcomer = app.workspace.accounts.confirm_identity("someone", "someone", admit=False)
    with Flask(__name__).test_request_context():
        g.visitor = Visitor(app.workspace.accounts.named("owner"), {})
        with pytest.raises(Forbidden):
            answer_newcomer(Submission(app, "/account", "viewer", f"admit:{newcomer.id}", {}))
    assert [one.name for one in app.workspace.accounts.waiting()] == ["someone"]
