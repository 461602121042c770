"""The daily file on the Data page: previewed, mapped, added and undone; and another log in its place."""

import pandas as pd
from playwright.sync_api import expect

from pipeline.kpis import KpiOptions
from pipeline.logs.options import ReadOptions
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Workspace
from tests.browser.test_own_log import drop, go_on
from tests.browser.visiting import confirm, follow, press, settle, visit
from tests.exports import DAYS, QUICKLY, do_jobs, export_at, latest, renaming, saved, stored_events, train_on


def work(page, workspace):
    """Do the jobs that the page is waiting for."""
    expect(page.get_by_role("progressbar")).to_be_visible()
    do_jobs(workspace)
    expect(page.get_by_role("progressbar")).to_have_count(0)
    settle(page)


def test_a_renamed_export_is_stopped_mapped_added_and_undone_once(page, serve, loans):
    url, card = serve(loans) + "/data?project=Loans", page.locator("#add-events")
    odd = renaming(export_at(DAYS[1]), "Check documents", "Verify").rename(columns={"Activity": "Step"})
    visit(page, url)
    drop(page, "Drop new events", "odd.csv", odd.to_csv(index=False))
    for doubt in ("'Step' for 'Activity'", "'Verify' for 'Check documents'"):
        work(page, loans)
        expect(card).to_contain_text(doubt)
        expect(page.get_by_role("button", name="Add and rescore")).to_have_count(0)
        press(page, "Use the suggested names")
    work(page, loans)
    added = f"New events{len(odd) - stored_events(loans)}, beside"
    expect(card).to_contain_text(added)
    press(page, "Add and rescore")
    work(page, loans)
    expect(page.locator("#latest-update")).to_contain_text(added)

    drop(page, "Drop new events", "late.csv", odd.assign(End=odd["End"] + pd.Timedelta(seconds=1)).to_csv(index=False))
    work(page, loans)
    press(page, "Add it anyway")
    confirm(page)
    work(page, loans)
    assert stored_events(loans) > len(odd)
    stale = page.context.new_page()
    visit(stale, url)
    for tab, answer in ((page, "The update was undone"), (stale, "changed since you last looked")):
        press(tab, "Undo")
        confirm(tab)
        expect(tab.locator("#content")).to_contain_text(answer)
        assert (latest(loans).number, stored_events(loans)) == (2, len(odd))


def test_another_log_keeps_the_choices_and_is_replayed_at_a_time_of_day(page, serve, tmp_path):
    workspace, late = Workspace(tmp_path / "workspace"), {"late": KpiOptions(target=("20d",))}
    first = saved(export_at(DAYS[0]).assign(Customer="Jo"), tmp_path / "log.csv")
    reading = ReadOptions(ignore=("Region", "Customer"), timezone="Europe/Rome")
    train_on(workspace, first, QUICKLY.model_copy(update={"kpis": late}), reading=reading)
    visit(page, serve(workspace) + "/data?project=Loans")
    page.get_by_text("Replace the log").click()
    follow(page, "Bring a log")
    drop(page, "Drop your event log", "new.csv", export_at(DAYS[2]).to_csv(index=False))
    for step in ("Columns", "Leave out", "Finished cases"):
        go_on(page, step)
    work(page, workspace)
    page.get_by_label("Replay a past day").check()
    work(page, workspace)
    page.get_by_label("Time of day").fill("14:30")
    press(page, "Count again")
    work(page, workspace)
    go_on(page, "Forecasts")
    press(page, "Train")
    work(page, workspace)
    run = latest(workspace)
    assert (run.number, f"{run.clock.tz_convert('Europe/Rome'):%H:%M}") == (2, "14:30")
    assert TrainingSettings.of(run.training).choices["late"].target == late["late"].target
    assert "Region" not in workspace.log_store.current(run.log).attributes
