"""A service desk lead's morning."""

import pandas as pd
from playwright.sync_api import expect

from dashboard.frame.selection import TODAY
from pipeline.services.jobs import Worker
from pipeline.workspace import Workspace
from tests.browser.test_own_log import AFTER_A_JOB, drop, go_on
from tests.browser.visiting import choose, follow, pick, press, visit

EXPORTED_AT = pd.Timestamp("2016-03-17 07:00")


def test_from_a_servicenow_export_to_thirty_tickets_with_deadlines_and_reasons(page, serve, tmp_path, real_logs):
    rows = pd.read_csv(real_logs / "servicenow_incidents.csv.gz", dtype=str, nrows=30_000)
    rows = rows.assign(time=pd.to_datetime(rows["sys_updated_at"], dayfirst=True)).query("time <= @EXPORTED_AT")
    tickets = rows.sort_values("time", kind="stable").groupby("number")
    workspace = Workspace(tmp_path)
    with Worker(workspace):
        visit(page, serve(workspace) + "/new")
        drop(page, "Drop your event log", "incidents.csv", rows.drop(columns="time").to_csv(index=False))
        for step in ("Columns", "Leave out", "Finished cases"):
            go_on(page, step)
        expect(page.locator("#running-count")).to_be_visible(**AFTER_A_JOB)
        go_on(page, "Forecasts")
        press(page, "Stop the clock at Resolved")
        expect(page.get_by_role("button", name="Stop the clock at Resolved")).to_have_count(0)
        pick(page, "Deadline", "A fixed time from its start")
        page.get_by_role("textbox", name="Time allowed", exact=True).fill("5")
        pick(page, "Effort", "Quick: a first look")
        pick(page, "Explain with", "Influencers only (fastest)")
        press(page, "Train")
        expect(page.locator("#case-count")).to_be_visible(**AFTER_A_JOB)
    follow(page, "Today", "#navigation")
    assert len(workspace.runs(workspace.projects()[0])) == 1

    expect(page.locator("#opening")).to_contain_text("30 cases to work on today")
    listed = page.locator("#cases td.id").all_inner_texts()
    due = tickets["time"].min()[listed] + pd.Timedelta(days=5)
    assert len(listed) == 30 and (due >= rows["time"].max()).all()
    assert not tickets["incident_state"].last()[listed].isin(["Resolved", "Closed"]).any()
    expect(page.locator("#cases td.figure.strong small")).to_have_text([f"{one.day} {one:%b %Y %H:%M}" for one in due])
    expect(page.locator("#cases td.why", has_text="Needs about")).to_have_count(30)
    expect(page.locator("[data-menu=group]")).to_have_text("Group by assignment_group")


def test_a_list_is_sized_shared_out_and_ticked_off(page, serve, demo_copy):
    visit(page, serve(demo_copy) + TODAY)
    press(page, "We can handle 30 a day")
    page.get_by_label("Cases a day").fill("4")
    press(page, "Save")
    expect(page.locator("#cases tr.case")).to_have_count(4)
    first = page.locator("#cases td.id").first.inner_text()
    page.get_by_label(f"Tick {first}").check()
    page.get_by_role("textbox", name="Assign to").fill("Ann <b>")
    press(page, "Assign")
    expect(page.locator("#cases tr.case").first).to_contain_text("Ann <b>")
    choose(page, "owner", "Ann <b> (1)")
    expect(page.locator("#cases td.id")).to_have_text([first])
    choose(page, "owner", "All owners")

    press(page, "Tick all on this page")
    expect(page.locator("#tick-count")).to_have_text("4 ticked")
    press(page, "Mark as handled")
    expect(page.locator("#opening")).to_contain_text("Today's list is done: 4 cases handled")

    page.get_by_role("link", name="All open").click()
    press(page, "Tick all on this page")
    everyone = page.locator("#tick-everyone")
    total = int(everyone.inner_text().split()[-1])
    everyone.click()
    expect(page.locator("#tick-count")).to_have_text(f"{total} ticked, {total - 20} not on this page")
