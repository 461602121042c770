"""Setting up an SLA, with the share of past cases following what is typed."""

from playwright.sync_api import expect

from dashboard.frame.selection import NEW_PROJECT, Selection
from dashboard.pages.setup.draft import Draft
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Workspace
from tests.browser.visiting import pick, press, visit
from tests.exports import do_jobs, uploaded
from tests.service_desk import tickets


def test_one_click_stops_the_clock_and_the_share_follows_the_form(page, serve, tmp_path):
    workspace, (rows, facts) = Workspace(tmp_path), tickets(140, weeks=4)
    draft = Draft(files={"log": uploaded(workspace, rows).id})
    visit(page, serve(workspace) + Selection(path=NEW_PROJECT, tab="forecasts", draft=draft.text).link())
    do_jobs(workspace)
    press(page, "Stop the clock at Resolved")
    expect(page.locator("#sla")).not_to_contain_text("fixed wait")
    press(page, "Pause during Awaiting user")
    expect(page.locator("#sla")).not_to_contain_text("Pause during")
    pick(page, "Deadline", "A fixed time from its start")
    page.get_by_role("textbox", name="Time allowed", exact=True).fill("2")
    hours, share = page.get_by_role("textbox", name="Working hours"), page.locator(".sla-share")
    hours.fill("Mon-Fri 9-9")
    expect(share).to_contain_text("have no time in them")
    press(page, "Train")
    expect(page.get_by_role("alert")).to_contain_text("have no time in them")
    assert workspace.projects() == []
    hours.fill("Mon-Fri 9-17")
    expect(share).to_contain_text(f"{(facts['hours'] > 16).sum()} of 140 cases")
    press(page, "Train")
    expect(page.get_by_role("progressbar")).to_be_visible()
    sla = TrainingSettings.model_validate(workspace.job_store.ready()[0].arguments["settings"]).sla
    assert (sla.stops_at, sla.pauses_during, sla.working_hours) == (("Resolved",), ("Awaiting user",), "Mon-Fri 9-17")
