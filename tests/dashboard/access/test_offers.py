"""Pages offer each role what it may do, and nothing that it would be refused."""

import io
import json

import pytest
from flask import Flask, g
from plotly.io.json import to_json_plotly

from dashboard.access.visitor import Visitor
from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, CHANGES, DATA, Selection
from dashboard.frame.shell import draw
from dashboard.pages import PAGES
from dashboard.pages.case.page import TABS
from pipeline.services.alerts.sending import add_destination
from pipeline.workspace import Workspace
from pipeline.workspace.members import ROLES
from tests.dashboard.pages.test_pages import text_at
from tests.exports import QUICKLY, forecasts
from tests.team import join
from tests.workspaces import rewrite

FORMS = {
    "viewer": {"account", "columns", "what-if"},
    "editor": {"mark", "retrain", "rule", "view", "workload"},
    "owner": {"delete-project", "destination", "members", "morning", "rename-project"},
}
FOR_EDITORS = {"Add events", "Bring a log", "Cancel", "Change KPIs or targets", "Retrain", "Review the choices"}


def offers_in(node):
    """Yield the name of each form that has a control, and the text of each link and button."""
    if isinstance(node, dict):
        props = node.get("props", {})
        if isinstance(props.get("id"), dict) and "form" in props["id"]:
            yield props["id"]["form"]
        if node.get("type") in ("A", "Button"):
            yield str(props["children"])
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from offers_in(child)


@pytest.mark.parametrize("role", ROLES)
def test_a_role_is_offered_what_it_may_do_and_no_more(stored, webhook, role):
    server = Flask(__name__)
    app_context, loans, account = AppContext(stored), stored.project("Loans"), join(stored, "visitor")
    allowing = Workspace(stored.settings.model_copy(update={"notify_hosts": f"127.0.0.1:{webhook.port}"}))
    add_destination(allowing, loans, webhook.destination)
    rewrite(stored, "part.json", drift=["Most cases now come from brokers."])
    empty, failed, training = map(stored.create_project, ("Empty", "Failed", "Training"))
    upload = stored.uploads.add("log.csv", io.BytesIO(b"Case"), account_id=account.id)
    for project in (loans, failed, training):
        job = app_context.jobs.train(project, upload, QUICKLY)
        if project is not training:
            stored.job_store.fail(stored.job_store.claim(job.id), "The log is too short.")

    start = Selection(project="Loans", case=forecasts(stored).index[0])
    addresses = [start.link(path=page.path) for page in PAGES if page.icon or page.path == CHANGES]
    addresses += [start.link(path=CASE, tab=tab) for tab in TABS]
    addresses += [Selection(path=DATA, project=project.name).link() for project in (empty, failed, training)]
    with server.test_request_context():
        g.visitor = Visitor(account, {project.id: role for project in stored.projects()})
        pages = [draw(app_context, PAGES, address) for address in addresses]
        app_context.jobs.retrain(loans)
        pages.append(draw(app_context, PAGES, start.link(path=DATA)))
    offers = set(offers_in(json.loads(to_json_plotly(pages))))

    allowed = set().union(*(FORMS[lower] for lower in ROLES[: ROLES.index(role) + 1]))
    assert offers & set().union(*FORMS.values()) == allowed
    assert offers & FOR_EDITORS == (set() if role == "viewer" else FOR_EDITORS)


def test_only_whoever_sent_the_file_is_offered_to_review_a_failed_training(stored):
    server, project = Flask(__name__), stored.create_project("Failed")
    app_context, sender, colleague = AppContext(stored), join(stored, "sender"), join(stored, "colleague")
    job = app_context.jobs.train(
        project, stored.uploads.add("log.csv", io.BytesIO(b"Case"), account_id=sender.id), QUICKLY
    )
    stored.job_store.fail(stored.job_store.claim(job.id), "The log is too short.")
    for account in (sender, colleague):
        with server.test_request_context():
            g.visitor = Visitor(account, {project.id: "editor"})
            assert ("Review the choices" in text_at(app_context, path=DATA)) == (account is sender)
