"""Every control that changes something: with the network cut, pressed twice, and pressed again from a stale page."""

import io
import json
import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import expect

from dashboard.app import create_app
from dashboard.frame.selection import Selection
from dashboard.pages.setup.draft import Draft
from pipeline.services.jobs import Jobs
from pipeline.services.jobs.process import do_job
from pipeline.workspace import Workspace
from tests.browser.visiting import follow, pick, press, settle, sign_in, visit
from tests.exports import DAYS, export_at, forecasts
from tests.team import PASSWORD, join

CALLBACKS = "**/_dash-update-component*"
ONLY_LOOK = {"columns", "what-if"}
"""Forms that change nothing but the address."""
WATCHED = {
    "projects": "id, name",
    "members": "project_id, account_id, role",
    "accounts": "id, password_hash, is_admitted",
    "tokens WHERE kind = 'api'": "id",
    "jobs WHERE project_id IS NOT NULL": "project_id, id, state",
    "actions": "project_id, id, note",
    "hold_outs": "project_id, id",
    "saved_views": "project_id, name, choices",
    "workloads": "project_id, choices",
    "rules": "project_id, id",
    "namings": "project_id, names, case_link",
    "channels": "project_id, id, destination",
    "morning_lists": "id, settings",
    "sources": "project_id, id, settings",
}


@dataclass
class Control:
    form: str
    address: str
    button: str
    changes: dict[str, tuple[int, int]]
    """By table, how many rows go and how many come."""
    fill: Callable = lambda page: None
    confirm: str = ""
    within: dict = field(default_factory=dict)


def typing(**texts):
    def fill(page):
        for label, text in texts.items():
            page.get_by_label(label.replace("_", " ")).first.fill(text)

    return fill


def steps(*fills):
    return lambda page: [fill(page) for fill in fills]


def opening(name):
    return lambda page: press(page, name)


def unfolding(title):
    return lambda page: page.locator("details", has_text=title).evaluate("folded => folded.open = true")


def controls(workspace, upload, webhook):
    first, second = forecasts(workspace).index[-2:]
    draft = Draft(files={"log": upload.id})
    events = Selection(path="/data").link(draft=draft.text)
    new = Selection(path="/new", tab="forecasts").link(draft=draft.changed(name="Newer").text)
    case, views, mark = f"/case?case={first}", opening("Saved views"), opening("Mark")
    hook = steps(lambda page: pick(page, "Send to", "Webhook"), typing(Address_of_its=webhook.destination.address))
    level = steps(lambda page: pick(page, "Alert when a case", "has a forecast above"), typing(Level="5,000"))
    counted = steps(level, opening("Count the cases"), lambda page: expect(page.locator("#proposal")).to_be_visible())
    ticking = steps(lambda page: page.get_by_label(f"Tick {second}").check(), typing(Note="Called"))
    moving = steps(
        lambda page: follow(page, "Edit destination: 127.0.0.1"),
        lambda page: pick(page, "Send to", "Email"),
        typing(Mail_server=f"127.0.0.1:{webhook.port}"),
        lambda page: page.get_by_label("To", exact=True).fill("ops@example.com"),
    )
    (exports := workspace.folder / "exports").mkdir()
    connecting = steps(unfolding("Connect a source"), typing(Address=str(exports)))
    capacity = opening("We can handle 30 a day")
    clerk = {"role": "group", "name": "Role of clerk"}
    return [
        Control("members", "/members", "Add", {"members": (0, 1)}, lambda page: pick(page, "Add someone", "newcomer")),
        Control("members", "/members", "Editor", {"members": (1, 1)}, within=clerk),
        Control("members", "/members", "Remove clerk", {"members": (1, 0)}, confirm="Remove"),
        Control("newcomers", "/account", "Admit known", {"accounts": (1, 1)}, confirm="Admit"),
        Control("newcomers", "/account", "Turn away unknown", {"accounts": (1, 0)}, confirm="Remove"),
        Control("account", "/account", "Create", {"tokens": (0, 1)}, typing(New_token="Third")),
        Control("account", "/account", "Revoke First", {"tokens": (1, 0)}, confirm="Revoke"),
        Control("mark", f"/work?find={second}", "Mark as handled", {"actions": (0, 1)}, ticking),
        Control("mark", case, "Snooze 1 day", {"actions": (0, 1)}, steps(mark, typing(Note="Later"))),
        Control("mark", case, "Reopen", {"actions": (0, 1)}, mark),
        Control("mark", case, "Assign", {"actions": (0, 1)}, steps(mark, typing(Assign_to="Ann"))),
        Control("mark", case, "Delete the notes", {"actions": (1, 1)}, mark, "Delete"),
        Control("take-back", "/results", f"Take back: Assigned to Ann, {first}", {"actions": (1, 0)}, confirm="Remove"),
        Control("hold-out", "/results", "Save", {"hold_outs": (0, 1)}, typing(Percent_to_hold="0.001"), "Change"),
        Control("workload", "/today", "Save", {"workloads": (0, 1)}, steps(capacity, typing(Cases_a_day="12"))),
        Control("view", "/work?status=ok", "Save view", {"saved_views": (0, 1)}, steps(views, typing(Save_this="A"))),
        Control("view", "/work?status=over", "Replace view: A", {"saved_views": (1, 1)}, views, "Replace"),
        Control("view", "/work", "Delete view: A", {"saved_views": (1, 0)}, views, "Delete"),
        Control("rule", "/alerts", "Add rule", {"rules": (0, 1)}, counted),
        Control("rule", "/alerts", "Delete rule: Remaining time is above 5,000 d", {"rules": (1, 0)}, confirm="Delete"),
        Control("destination", "/alerts", "Add destination", {"channels": (0, 1)}, hook),
        Control("morning", "/alerts", "Add morning list", {"morning_lists": (0, 1)}),
        Control(
            "morning", "/alerts", "Stop sending: The whole list to 127.0.0.1", {"morning_lists": (1, 0)}, confirm="Stop"
        ),
        Control("destination", "/alerts", "Save changes", {"channels": (1, 1)}, moving),
        Control(
            "destination", "/alerts", "Delete destination: ops@example.com", {"channels": (1, 0)}, confirm="Delete"
        ),
        Control("connect-source", "/data", "Test and save", {"sources": (0, 1)}, connecting),
        Control("pull", "/data", "Pull now", {"jobs": (0, 1)}),
        Control("job", "/data", "Cancel", {"jobs": (1, 1)}),
        Control("disconnect-source", "/data", "Disconnect", {"sources": (1, 0)}, unfolding("Change the"), "Disconnect"),
        Control("names", "/names", "Save names", {"namings": (0, 1)}, typing(Assess_risk="Score it")),
        Control(
            "case-link", "/data", "Save link", {"namings": (1, 1)}, typing(source_system="https://erp.test/{case}")
        ),
        Control("retrain", "/data", "Retrain", {"jobs": (0, 1)}),
        Control("job", "/data", "Cancel", {"jobs": (1, 1)}),
        Control("kpis", "/kpis", "Save and retrain", {"jobs": (0, 1)}),
        Control("add-events", events, "Add and rescore", {"jobs": (0, 1)}),
        Control("train", new, "Train", {"projects": (0, 1), "members": (0, 1), "jobs": (0, 1)}),
        Control("rename-project", "/data", "Rename", {"projects": (1, 1)}, typing(Project_name="Loans 2")),
        Control(
            "password",
            "/account",
            "Change password",
            {"accounts": (1, 1)},
            typing(Current_password=PASSWORD, New_password=PASSWORD[::-1]),
        ),
    ]


def rows_of(workspace):
    with closing(sqlite3.connect(workspace.folder / "casecast.db")) as database:
        return {
            (table.split()[0], *row)
            for table, columns in WATCHED.items()
            for row in database.execute(f"SELECT {columns} FROM {table}")
        }


def changes_between(before, after):
    gone, come = (Counter(row[0] for row in rows) for rows in (before - after, after - before))
    return {table: (gone[table], come[table]) for table in gone | come}


def go(page, address):
    page.evaluate("address => { delete document.body.dataset.drawn; dash_clientside.casecast.go(address) }", address)
    settle(page)


def click_twice(page, button):
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_timeout(300)


def use(page, control, click=lambda page, button: button.click()):
    """Press the control, and wait for the server's answer or its failure."""
    area = page.get_by_role(**control.within) if control.within else page.locator("body")
    button = area.get_by_role("button", name=control.button, exact=True)
    if control.confirm:
        button.click()
        page.wait_for_timeout(50)
        button = page.locator("dialog").get_by_role("button", name=control.confirm)
    with page.expect_request(lambda request: '.n_clicks"' in (request.post_data or "")):
        click(page, button)
    expect(page.locator("button[aria-busy]")).to_have_count(0)


def cut(page):
    page.route(CALLBACKS, lambda route: route.abort())


@pytest.fixture
def team(stored, webhook):
    workspace = Workspace(stored.settings.model_copy(update={"notify_hosts": f"127.0.0.1:{webhook.port}"}))
    owner = workspace.accounts.named("owner")
    for name, role in (("clerk", "viewer"), ("deputy", "owner"), ("newcomer", None)):
        join(workspace, name, role)
    for name in ("First", "Second"):
        workspace.tokens.issue(owner, "api", name)
    return workspace


@pytest.fixture
def tab(browser, serve, team):
    """The owner, signed in. Failed requests are expected here, so the console is not watched."""
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        page, errors = context.new_page(), []
        context.on("weberror", lambda error: errors.append(error.error))
        page.goto(serve(team) + "/account")
        sign_in(page, "owner")
        settle(page)
        yield page
        assert errors == []


@pytest.fixture
def stale(browser, tab):
    """The same owner in a window of its own. As a tab behind the first, it would draw one frame a second."""
    with browser.new_context(viewport=tab.viewport_size, storage_state=tab.context.storage_state()) as context:
        page = context.new_page()
        visit(page, tab.url)
        yield page


def test_each_control_acts_once_on_what_was_shown_and_says_when_it_failed(tab, stale, team, webhook):
    owner = team.accounts.named("owner")
    other = team.create_project("Zulu", owner=owner)
    team.accounts.set_admin(owner, is_admin=True)
    for name in ("known", "unknown"):
        team.accounts.confirm_identity(name, name, admit=False)
    content = io.BytesIO(export_at(DAYS[1]).to_csv(index=False).encode())
    listed = controls(team, team.uploads.add("log.csv", content, account_id=owner.id), webhook)
    outputs = [json.loads(name.rpartition(".")[0]) for name in create_app(team).callback_map if '"answer"' in name]
    elsewhere = {"delete-project", "demo", "undo", "add-lever", "change-lever"}  # Below, or in their pages' tests.
    assert {output["answer"] for output in outputs} - ONLY_LOOK - elsewhere <= {control.form for control in listed}
    # A stale page that polls would catch up by itself.
    stale.route(
        CALLBACKS, lambda route: route.abort() if '.n_intervals"' in route.request.post_data else route.fallback()
    )

    for control in listed:
        team.rename_project(other, "Zulu")
        go(tab, control.address)
        if reading := [job for job in team.job_store.ready() if not job.project_id or job.kind == "preview"]:
            do_job(team, team.job_store.claim(reading[0].id))
        for page in (tab, stale):
            go(page, control.address)
            control.fill(page)
        team.rename_project(other, "Claims")  # An address without a project now means this one.
        before = rows_of(team)

        cut(tab)
        use(tab, control)
        expect(tab.locator("#failure")).to_contain_text("may not have been done")
        assert rows_of(team) == before, control.button
        tab.unroute(CALLBACKS)
        tab.wait_for_timeout(650)  # Longer than a double click.

        use(tab, control, click_twice)
        expect(tab.locator("#failure")).to_be_hidden()
        expect(tab.locator("dialog")).to_have_count(0)
        after = rows_of(team)
        assert changes_between(before, after) == control.changes, control.button
        assert not any(other.id in row for row in before ^ after), control.button

        use(stale, control)
        assert rows_of(team) == after, control.button


def test_deleting_hits_the_project_that_was_named_also_after_a_failed_switch(tab, stale, team):
    owner = team.accounts.named("owner")
    delete = Control("delete-project", "/data", "Delete for good", {})
    team.create_project("Zulu", owner=owner)
    for page in (tab, stale):
        go(page, "/data")
        page.get_by_text("Delete the project").click()
        expect(page.get_by_text("This deletes Loans")).to_be_visible()
    team.create_project("Claims", owner=owner)

    cut(tab)
    tab.locator("[data-menu=project]").click()
    tab.get_by_role("menuitem", name="Zulu").click()
    expect(tab.locator("#failure")).to_contain_text("still the one from before")
    assert tab.url.endswith("/data")
    tab.unroute(CALLBACKS)
    use(tab, delete, click_twice)
    assert [project.name for project in team.projects()] == ["Claims", "Zulu"]

    team.create_project("Loans", owner=owner)
    use(stale, delete)
    expect(stale.get_by_role("alert")).to_contain_text("has been deleted")
    assert [project.name for project in team.projects()] == ["Claims", "Loans", "Zulu"]


def test_the_demo_starts_once(browser, serve, tmp_path):
    workspace, demo = Workspace(tmp_path), Control("demo", "/", "Try the demo", {})
    with browser.new_context() as context:
        page, stale, url = context.new_page(), context.new_page(), serve(workspace)
        visit(page, url), visit(stale, url)
        cut(page)
        use(page, demo)
        expect(page.locator("#failure")).to_contain_text("may not have been done")
        assert not workspace.projects()
        page.unroute(CALLBACKS)
        page.wait_for_timeout(650)
        use(page, demo, click_twice), use(stale, demo)
    assert len(workspace.job_store.find()) == 1


def test_a_stale_page_does_not_readmit_a_member_and_stepping_down_is_asked_first(tab, team):
    project = team.project("Loans")
    go(tab, "/members")
    team.members.set_role(project, team.accounts.named("clerk"), None)
    tab.get_by_role("group", name="Role of clerk").get_by_role("button", name="Editor").click()
    expect(tab.get_by_role("alert")).to_contain_text("clerk has been removed meanwhile")
    tab.get_by_role("group", name="Role of owner").get_by_role("button", name="Viewer").click()
    tab.locator("dialog").get_by_role("button", name="Cancel").click()
    assert {one.account.name: one.role for one in team.members.of(project)} == {"deputy": "owner", "owner": "owner"}


def test_a_page_that_failed_can_be_tried_again_and_progress_outlives_failed_polls(tab, team):
    job = Jobs(team).retrain(team.project("Loans"))
    tab.route(CALLBACKS, lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>", content_type="text/html"))
    tab.get_by_role("link", name="Data").click()
    expect(tab.locator("#failure")).to_contain_text("error (502)")
    assert tab.url.endswith("/account")
    tab.unroute(CALLBACKS)
    press(tab, "Try again")
    expect(tab.locator("#active-jobs")).to_contain_text("Waiting to start")

    cut(tab)
    expect(tab.locator("#failure")).to_contain_text("out of date")
    team.job_store.report(team.job_store.claim(job.id), stage="Halfway there")
    tab.unroute(CALLBACKS)
    expect(tab.locator("#active-jobs")).to_contain_text("Halfway there")
    expect(tab.locator("#failure")).to_be_hidden()


def test_ticks_survive_a_near_miss_and_paging_and_go_once_they_are_used(page, serve, demo_copy):
    visit(page, serve(demo_copy) + "/work")
    ticked = []
    for turn in ("Next", "Previous"):
        row = page.locator("#cases tr.case").first
        ticked.append(row.locator("td.id").inner_text())
        cell = row.locator("td.tick")
        cell.click(position={"x": 15, "y": cell.bounding_box()["height"] - 3})
        follow(page, turn, "#cases")
    expect(page.get_by_label(f"Tick {ticked[0]}")).to_be_checked()
    expect(page.locator("#marking")).to_contain_text("2 ticked, 1 not on this page")
    press(page, "Mark as handled")
    expect(page.get_by_role("link", name="Handled (2)")).to_be_visible()
    assert set(demo_copy.work_store.states(demo_copy.projects()[0])) == set(ticked)
    follow(page, "Next", "#cases")
    expect(page.locator("#marking")).to_be_hidden()
    page.locator("#cases td.tick").first.click()
    expect(page.locator("#tick-count")).to_have_text("1 ticked")
    press(page, "Untick all")
    follow(page, "Previous", "#cases")
    expect(page.locator("#marking")).to_be_hidden()
