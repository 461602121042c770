"""Every route and callback, as the owner's browser would send it, sent again by people who are not the owner."""

import io
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pytest
from dash import Input, Output

from dashboard.access.rules import RULES, Rule, callback_name, route_name
from dashboard.api import OPERATIONS
from dashboard.app import create_app
from dashboard.frame.selection import CASE, NEW_PROJECT, Selection
from dashboard.pages import PAGES
from dashboard.pages.case.page import TABS
from dashboard.pages.setup.draft import Draft
from pipeline.logs.simulator import STEPS
from pipeline.services.alerts.sending import add_destination
from pipeline.services.jobs import Jobs
from pipeline.services.jobs.process import do_job
from pipeline.services.sources.connecting import connect
from pipeline.services.sources.settings import SourceSettings
from pipeline.workspace import Workspace
from tests.dashboard.access.replay import CALLBACKS, components_in, requests_from
from tests.exports import DAYS, export_at, forecasts
from tests.team import NOTE, client_of, join

FILE_NAME, SOURCE = "confidential.csv", "nightly-exports"
OF_THE_PROJECT = [*STEPS, "Credit score", "Remaining time", NOTE]
OF_THE_OWNER = [FILE_NAME, SOURCE, "Key of owner", "/hook/secret"]


def names_in(app):
    routes = {route_name(rule.endpoint) for rule in app.server.url_map.iter_rules()} - {CALLBACKS}
    return routes | {callback_name(spec["callback"]) for spec in app.callback_map.values() if "callback" in spec}


@dataclass
class Step:
    name: str
    request: dict

    def __str__(self):
        return f"{self.name} {self.request.get('json', {}).get('changedPropIds', self.request['path'])}"


class Walk:
    def __init__(self, workspace, webhook):
        self.workspace, self.app = workspace, create_app(workspace)
        self.project, owner = workspace.project("Loans"), workspace.accounts.named("owner")
        join(workspace, "newcomer")
        join(workspace, "viewer", "viewer")
        join(workspace, "editor", "editor")
        workspace.create_project("Another", owner=join(workspace, "stranger"))
        add_destination(workspace, self.project, webhook.destination)
        (exports := workspace.folder / SOURCE).mkdir()
        connect(workspace, self.project, str(exports), SourceSettings())
        content = io.BytesIO(export_at(DAYS[1]).to_csv(index=False).encode())
        self.upload = workspace.uploads.add(FILE_NAME, content, account_id=owner.id)
        self.clients = {one.name: client_of(self.app, workspace, one.name) for one in workspace.accounts.everyone()}
        self.clients["anonymous"] = self.app.server.test_client()
        self.callbacks = [one for one in self.send("owner", {"path": "/_dash-dependencies"}).json if self.name_of(one)]
        self.frame = list(components_in(self.send("owner", {"path": "/_dash-layout"}).json))

        waiting = list(self.callback_steps())  # Some pages first wait for a job that reads the log.
        for job in workspace.job_store.ready():
            do_job(workspace, workspace.job_store.claim(job.id))
        self.job = Jobs(workspace).retrain(self.project)
        steps = [*self.route_steps(), *waiting, *self.callback_steps()]
        self.steps = list({json.dumps(step.request): step for step in steps}.values())

    def send(self, who, request):
        return self.clients[who].open(**request)

    def name_of(self, callback):
        function = self.app.callback_map[callback["output"]].get("callback")
        return function and callback_name(function)

    def addresses(self):
        start = Selection(project="Loans", case=forecasts(self.workspace).index[0])
        draft = Draft(files={"log": self.upload.id}).text
        yield from (start.link(path=page.path) for page in PAGES)
        yield from (start.link(path=CASE, tab=tab) for tab in TABS)
        yield start.link(path="/data", draft=draft)
        for project in ("Loans", ""):
            for tab in ("file", "columns", "finished", "forecasts"):
                yield start.link(path=NEW_PROJECT, project=project, tab=tab, draft=draft)

    def callback_steps(self):
        (show,) = (one for one in self.callbacks if self.name_of(one) == "frame.shell.show")
        for who, address in [("newcomer", "/"), *(("owner", address) for address in self.addresses())]:
            frame = [one | {"data": address} if one["id"] == "wanted" else one for one in self.frame]
            (drawing,) = requests_from(frame, show)
            page = self.send(who, {"path": CALLBACKS, "method": "POST", "json": drawing})
            shown = page.json["response"]["address"]
            frame = [one | shown if one["id"] == "address" else one for one in frame]
            for callback in self.callbacks:
                for body in requests_from([*frame, *components_in(page.json)], callback):
                    yield Step(self.name_of(callback), {"path": CALLBACKS, "method": "POST", "json": body})

    def route_steps(self):
        values = {"project": self.project.id, "job": self.job.id, "filename": "theme.css"}
        bodies = {
            "api.create_project": {"name": "Mine"},
            "api.record_actions": {"cases": [forecasts(self.workspace).index[0]]},
            "api.set_hold_out": {"share": 0.1},
            "api.rename_project": {"name": "Renamed"},
            "api.train": {"models": ["catboost"]},
            "api.add_events": {"events": [{"Case ID": "1"}]},
            "api.preview_events": {"events": [{"Case ID": "1"}]},
        }
        action = self.workspace.work_store.actions(self.project)[0]
        for rule in self.app.server.url_map.iter_rules():
            path = re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule)
            path = re.sub(r"<(?:[^>]*:)?(\w+)>", lambda part: values.get(part[1], "overview"), path)
            path += "" if rule.endpoint.startswith("api.") else "?project=Loans"
            path += f"?id={action.id}" * (rule.endpoint == "api.take_back_action")
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                if rule.endpoint not in (CALLBACKS, "logout"):
                    request = {"path": path, "method": method, "headers": {"X-File-Name": "mine.csv"}}
                    yield Step(rule.endpoint, request | {"json": bodies.get(rule.endpoint, {})})

    def database(self):
        return closing(sqlite3.connect(self.workspace.folder / "casecast.db"))

    def rows(self):
        with self.database() as database:
            tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            columns = {"tokens": "id, account_id, digest"}  # Using one notes the time.
            return {
                (table, *map(str, row))
                for table in tables
                for row in database.execute(f"SELECT {columns.get(table, '*')} FROM {table}")
            }

    def as_(self, who):
        """Yield each step with its response and what it changed of other people's, and undo that change."""
        account = who != "anonymous" and self.workspace.accounts.named(who).id
        before = self.rows()
        theirs = {row[1] for row in before if row[0] != "casecast_version" and row[1] not in (account, "cookies")}
        with closing(sqlite3.connect(":memory:")) as saved:
            with self.database() as database:
                database.backup(saved)
            # Deleted files cannot be brought back.
            for step in sorted(self.steps, key=lambda step: "delete" in str(step)):
                response = self.send(who, step.request)
                after = self.rows()
                lost = {row for row in before - after if not (row[0] == "tokens" and account in row)}
                added = {row for row in after - before if any(one in " ".join(row) for one in theirs)}
                yield step, response, {row[0] for row in lost | added}
                if after != before:
                    with self.database() as database:
                        saved.backup(database)


@pytest.fixture
def walk(stored, webhook):
    return Walk(Workspace(stored.settings.model_copy(update={"notify_hosts": f"127.0.0.1:{webhook.port}"})), webhook)


def seen_in(response, secrets):
    return [secret for secret in secrets if secret in response.get_data().decode(errors="ignore")]


@pytest.mark.slow
def test_nobody_reads_or_changes_what_is_not_theirs(walk, webhook):
    assert {route_name(step.name) for step in walk.steps} == names_in(walk.app) - {"logout"}, "add to Walk.addresses"
    roles = {f"api.{operation.name}": operation.role for operation in OPERATIONS}

    for step, response, changes in walk.as_("anonymous"):
        assert not changes and not seen_in(response, [*OF_THE_PROJECT, *OF_THE_OWNER]), str(step)
        if RULES[route_name(step.name)] in (Rule.ACCOUNT, Rule.TOKEN):
            assert response.status_code == 401 or response.location.startswith("/login"), str(step)

    for step, response, changes in walk.as_("stranger"):
        assert not changes and not seen_in(response, [*OF_THE_PROJECT, *OF_THE_OWNER]), str(step)
        assert response.status_code == 404 if roles.get(step.name) else response.status_code < 500, str(step)

    read = set()
    for step, response, changes in walk.as_("viewer"):
        assert not changes and not seen_in(response, OF_THE_OWNER), str(step)
        assert (
            (response.status_code == 403) == (roles[step.name] in ("editor", "owner")) if step.name in roles else True
        )
        assert response.status_code < 500, str(step)
        if RULES[route_name(step.name)] is Rule.ACCOUNT:
            assert response.status_code != 404, f"give {step} its values in Walk.route_steps"
        read.update(seen_in(response, OF_THE_PROJECT) and [step.name])
    assert read >= {"frame.shell.show", "export_cases", "download_report", "api.read_forecasts"}

    # The very same requests do work for those who may send them.
    by_editor = set().union(*(changes for _, _, changes in walk.as_("editor")))
    assert by_editor >= {"jobs", "actions", "rules", "saved_views"}
    assert not by_editor & {"projects", "members", "channels", "sources", "accounts", "tokens", "uploads"}
    assert not webhook.messages
    changing = [(step.name, changes) for step, _, changes in walk.as_("owner") if changes]
    assert set().union(*(changes for _, changes in changing)) >= by_editor | {"projects", "members", "channels"}
    assert "api.set_source" not in {name for name, _ in changing}  # It takes an administrator.
    # Undoing waits for the job that is under way here; test_http_api has an editor do it.
    assert {"api.set_source", "api.undo_update", *(name for name, _ in changing)} >= {
        "frame.forms.pressed",
        "pages.panels.job_progress.follow",
        *(f"api.{operation.name}" for operation in OPERATIONS if operation.role in ("editor", "owner")),
    }
    assert webhook.messages


def test_every_route_and_callback_has_a_rule_and_one_without_is_refused(stored):
    app = create_app(stored)
    assert names_in(app) == set(RULES), "see dashboard/access/rules.py"

    app.server.add_url_rule("/forgotten", "forgotten", lambda: "everything")
    app.callback(Output("a", "children"), Input("b", "value"))(lambda value: "everything")
    assert len(names_in(app) - set(RULES)) == 2
    owner = client_of(app, stored, "owner")
    assert owner.get("/forgotten").status_code == 403
    assert owner.post(CALLBACKS, json={"output": "a.children"}).status_code == 403
