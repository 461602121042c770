"""A team's installation: the Procfile's own commands on several machines, single sign-on, members and tokens."""

import secrets
from contextlib import ExitStack

from playwright.sync_api import expect

from pipeline.logs.intake import IntakeOptions, LogFiles
from pipeline.services.jobs import Jobs
from pipeline.services.refresh import add_events, publish_pending, read_export
from pipeline.workspace import Workspace
from tests.browser.test_own_log import AFTER_A_JOB, drop, go_on, pick, press
from tests.browser.visiting import click, confirm, follow, sign_in
from tests.exports import DAYS, export_at, forecasts, running_in
from tests.identity import provider_for
from tests.servers import PROCFILE, Forwarder, running, wait_until
from tests.team import PASSWORD


def test_two_webs_and_two_workers_that_share_no_folder_serve_a_user_of_single_sign_on(page, machine, tmp_path):
    secret, export = secrets.token_hex(), export_at(DAYS[0])
    with ExitStack() as stack:
        balancer = stack.enter_context(Forwarder())
        provider = stack.enter_context(provider_for(balancer.url, secret))
        sso = {"oidc_issuer": provider.url, "oidc_client_id": "casecast", "oidc_client_secret": secret}
        sso["oidc_domains"], logs = "example.com", {}
        for name in ("worker-1", "worker-2", "web-1", "web-2"):
            settings, kind, logs[name] = machine(**sso), name[:-2], tmp_path / f"{name}.log"
            # Without keep-alive, each request goes to the other web process.
            variables = {"TMPDIR": settings.folder, "CASECAST_JOBS": 1, "GUNICORN_CMD_ARGS": "--keep-alive 0"}
            log = stack.enter_context(logs[name].open("w"))
            process = stack.enter_context(running(PROCFILE[kind], settings, variables, stdout=log, stderr=log))
            balancer.targets += [process.port] * (kind == "web")

        page.goto(f"{balancer.url}/new", **AFTER_A_JOB)
        assert page.request.get(f"{balancer.url}/login/sso/callback?code=made-up&state=made-up").status == 401
        page.get_by_role("link", name="Use single sign-on").click()
        page.locator("[name=login]").fill("analyst")
        page.locator("[name=password]").fill("any")
        press(page, "Sign-in")
        press(page, "Continue")
        drop(page, "Drop your event log", "Loans.csv", export.to_csv(index=False))
        for step in ("Columns", "Leave out", "Finished cases"):
            go_on(page, step)
        expect(page.locator("#running-count .value")).to_have_text(str(len(running_in(export))), **AFTER_A_JOB)
        go_on(page, "Forecasts")
        expect(page.locator("[data-kpi]")).to_have_count(2)
        pick(page, "Effort", "Quick: a first look")
        press(page, "Train")
        expect(page.locator("h1")).to_have_text("Remaining time", **AFTER_A_JOB)
        click(page, page.locator("tr.case a").first)
        expect(page.locator("#content")).to_contain_text("Why this forecast")
        workers = [file for name, file in logs.items() if name.startswith("worker")]
        wait_until(lambda: all("(learn) started" in file.read_text() for file in workers), "each to take an LSTM")
        follow(page, "Account", "#navigation")
        expect(page.locator("h1")).to_have_text("analyst@example.com")
        page.goto("about:blank")

    assert set(forecasts(Workspace(machine())).index) == running_in(export)
    for name, file in logs.items():
        text = file.read_text()
        assert ("frame.shell.show 200" if name.startswith("web") else "(learn) started") in text
        assert not [word for word in (*export["Activity"].unique(), secret, "Traceback") if word in text]


def test_a_viewer_follows_a_job_but_cannot_cancel_it(page, serve, stored):
    project, jobs = stored.project("Loans"), Jobs(stored)
    stored.members.set_role(project, stored.accounts.add("clerk", PASSWORD), "viewer")
    job = jobs.retrain(project)
    page.goto(f"{serve(stored)}/data")
    sign_in(page, "clerk")
    expect(page.locator("#active-jobs")).to_contain_text("Retrain")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    jobs.cancel(job.id)
    expect(page.locator("#jobs")).to_contain_text("Cancelled")


def test_an_owner_shares_a_project_and_takes_it_back(browser, page, serve, stored):
    stored.accounts.add("clerk", PASSWORD)
    url = serve(stored)
    page.goto(f"{url}/members?project=Loans")
    sign_in(page, "owner")
    press(page, "Remove owner")
    confirm(page)
    expect(page.get_by_role("alert")).to_contain_text("only owner")
    pick(page, "Add someone", "clerk")
    press(page, "Add")
    expect(page.get_by_role("group", name="Role of clerk").locator("[aria-pressed=true]")).to_have_text("Viewer")

    with browser.new_context() as context:
        clerk = context.new_page()
        clerk.goto(f"{url}/overview?project=Loans")
        sign_in(clerk, "clerk")
        expect(clerk.locator("h1")).to_have_text("Remaining time")
        expect(clerk.locator("#view-only")).to_be_visible()
        page.get_by_role("group", name="Role of clerk").get_by_role("button", name="Editor").click()
        expect(page.get_by_role("group", name="Role of clerk").locator("[aria-pressed=true]")).to_have_text("Editor")
        follow(clerk, "Members", "#navigation")
        expect(clerk.locator("#view-only")).to_have_count(0)
        press(page, "Remove clerk")
        confirm(page)
        expect(page.locator("#members li")).to_have_count(1)
        follow(clerk, "Overview", "#navigation")
        expect(clerk.locator("#content")).to_contain_text("no project 'Loans'")

        stored.tokens.sign_out_everywhere(stored.accounts.named("clerk"))
        clerk.get_by_role("link", name="See all projects").click()
        expect(clerk.locator("h1")).to_have_text("Sign in to Casecast")

    follow(page, "Account", "#navigation")
    page.get_by_label("New token").fill("Nightly load")
    press(page, "Create")
    headers = {"Authorization": f"Bearer {page.locator('.secret').inner_text()}"}
    assert page.request.get(f"{url}/api/v1/projects", headers=headers).json()["items"][0]["name"] == "Loans"
    press(page, "Revoke Nightly load")
    confirm(page)
    expect(page.get_by_role("status")).to_contain_text("no longer works")
    assert page.request.get(f"{url}/api/v1/projects", headers=headers).status == 401

    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill(PASSWORD[::-1])
    press(page, "Change password")
    expect(page.get_by_role("status").last).to_contain_text("Changed")
    stored.accounts.check_password("owner", PASSWORD[::-1], "here")
    follow(page, "Projects", "#navigation")
    follow(page, "Account", "#navigation")
    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in to Casecast")


def test_the_fullest_header_shows_every_choice_whole(page, serve, stored):
    project = stored.project("Loans")
    stored.members.set_role(project, stored.accounts.add("clerk", PASSWORD), "viewer")
    replay = IntakeOptions(as_of=DAYS[1].isoformat())
    scored = add_events(stored, project, [read_export(stored, project, LogFiles(export_at(DAYS[2])))], replay)
    publish_pending(stored, scored.run.training)
    stored.rename_project(project, "Loan applications")
    page.goto(serve(stored) + "/overview?view=completed&model=lstm")
    sign_in(page, "clerk")
    for shown in ("View only", "Over the whole case", "Replay", "LSTM"):
        expect(page.locator("#choices")).to_contain_text(shown)
    cut_off = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).map(part => part.innerText)"
    assert page.locator("#choices, #choices .clipped").evaluate_all(cut_off) == []
