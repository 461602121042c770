"""An analyst's way from a file to daily forecasts, with real jobs."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from pipeline.kpis import KpiOptions
from pipeline.logs.simulator import CANCELLED
from pipeline.services.jobs import Jobs, Worker
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Workspace
from tests.browser.awkward import awkward, made_awkward, names_on
from tests.browser.visiting import click, follow, pick, settle, visit
from tests.exports import DAYS, export_at, running_in, uploaded
from tests.pipeline.logs.shapes import as_cases, as_changes, headings, tickets

AFTER_A_JOB = {"timeout": 120_000}


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def go_on(page, step):
    press(page, "Continue")
    expect(page.locator("[aria-current=step]")).to_contain_text(step)
    settle(page)


def drop(page, zone, name, text):
    files = page.evaluate_handle(
        "([text, name]) => { const files = new DataTransfer(); files.items.add(new File([text], name)); return files }",
        [text, name],
    )
    page.get_by_role("button", name=zone).dispatch_event("drop", {"dataTransfer": files})
    expect(page.locator(".dropped strong")).to_have_text(name)


def exported_cases(page):
    page.locator("[data-menu=export]").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Excel").click()
    return pd.read_excel(download.value.path(), engine="calamine")


def test_from_an_empty_workspace_to_daily_use(page, serve, tmp_path):
    workspace, first, later = Workspace(tmp_path), export_at(DAYS[0]), export_at(DAYS[1])
    name = awkward("Loans")
    with Worker(workspace):
        visit(page, serve(workspace))
        follow(page, "New project")
        drop(page, "Drop your event log", awkward("loans.v2.csv"), made_awkward(first).to_csv(index=False))
        go_on(page, "Columns")
        for role, column in {"Case id": "Case ID", "Activity": "Activity", "Time": "End"}.items():
            expect(page.get_by_role("textbox", name=role, exact=True)).to_have_value(awkward(column))
        assert names_on(page)
        go_on(page, "Leave out")
        page.get_by_role("checkbox", name=awkward("Campaign")).check()
        assert names_on(page)
        go_on(page, "Finished cases")
        expect(page.locator("#running-count .value")).to_have_text(str(len(running_in(first))), **AFTER_A_JOB)
        assert names_on(page)

        go_on(page, "Forecasts")
        expect(page.get_by_role("textbox", name="It holds")).to_have_value("Each event's own cost")
        press(page, "Remove When will it finish?")
        expect(page.locator("[data-kpi]")).to_have_count(1)
        pick(page, "Target", "A fixed amount")
        page.get_by_label("Amount", exact=True).fill("900")
        page.get_by_label("Currency").fill("€")
        page.get_by_label("Project name").fill(name)
        pick(page, "Effort", "Quick: a first look")
        pick(page, "Explain with", "Influencers only (fastest)")
        page.reload()
        press(page, "Train")
        expect(page.get_by_role("progressbar")).to_be_visible()
        assert names_on(page)
        page.reload()

        expect(page.locator("h1")).to_have_text("Total cost", **AFTER_A_JOB)
        click(page, page.locator("tr.case a").first)
        expect(page.locator("#content")).to_contain_text("target of €900")
        expect(page.locator("#content")).to_contain_text("Why this forecast")

        follow(page, "Data", "#navigation")
        drop(page, "Drop new events", "later.csv", made_awkward(later).to_csv(index=False))
        press(page, "Add and rescore")
        expect(page.locator("#runs tbody tr")).to_have_count(2, **AFTER_A_JOB)
        follow(page, "See the forecasts")
        cases = exported_cases(page)
    assert set(cases["Case"]) == set(map(awkward, running_in(later))) != set(map(awkward, running_in(first)))
    assert awkward("Channel") in cases
    assert awkward("Campaign") not in cases
    assert [project.name for project in workspace.projects()] == [name]


def test_the_shape_is_shown_and_can_be_changed(page, serve, tmp_path):
    table, workspace = tickets(), Workspace(tmp_path)
    with Worker(workspace):
        visit(page, serve(workspace) + "/new")
        drop(page, "Drop your event log", "list.csv", as_cases(table, headings("jira")).to_csv(index=False))
        go_on(page, "Columns")
        expect(page.get_by_role("textbox", name="Shape")).to_have_value("One row a case")
        expect(page.locator("#understood tbody tr").first).to_contain_text("T-100New")
        pick(page, "Shape", "One row an event")
        expect(page.get_by_role("button", name="Continue")).to_be_disabled()

        visit(page, page.url.partition("?")[0])
        drop(page, "Drop your event log", "history.csv", as_changes(table, headings("german")).to_csv(index=False))
        go_on(page, "Columns")
        expect(page.get_by_role("textbox", name="Status field")).to_have_value("Status")
        go_on(page, "Leave out")
        go_on(page, "Finished cases")
        running = (table.groupby("case")["status"].last() != "Closed").sum()
        expect(page.locator("#running-count .value")).to_have_text(str(running), **AFTER_A_JOB)


def test_what_cannot_be_guessed_is_asked(page, serve, tmp_path):
    rows = ["a;b;c;when", "x;u;Open;01/02/2024 09:00", "y;v;Shut;03/04/2024 10:00", "x;v;Shut;02/02/2024 11:00"]
    visit(page, serve(Workspace(tmp_path)) + "/new")
    with page.expect_file_chooser() as chooser:
        press(page, "Drop your event log")
    chooser.value.set_files({"name": "log.csv", "mimeType": "text/csv", "buffer": "\n".join(rows).encode()})
    go_on(page, "Columns")
    answers = {"tells the cases apart": "a", "what was done": "c", "comes first": "Day first"}
    for question, answer in answers.items():
        expect(page.locator(".question h2")).to_contain_text(question)
        expect(page.get_by_role("button", name="Continue")).to_be_disabled()
        page.locator(".question").get_by_role("button", name=answer, exact=True).click()
    expect(page.locator("#understood tbody tr").first).to_have_text("xOpen1 Feb 2024 09:00")
    pick(page, "Activity", "b")
    expect(page.locator("#understood tbody tr").first).to_have_text("xu1 Feb 2024 09:00")


@pytest.fixture
def data_page(page, serve, loans):
    """The Data page with no worker, so that its jobs wait."""
    visit(page, serve(loans) + "/data")
    return page


def test_a_project_is_retrained_renamed_and_deleted(data_page, loans):
    page = data_page
    page.get_by_role("button", name="Retrain", exact=True).click()
    press(page, "Cancel")
    expect(page.locator("#jobs tbody tr")).to_contain_text(["Cancelled"])
    page.get_by_label("Project name").fill(" ")
    press(page, "Rename")
    expect(page.get_by_role("alert")).to_contain_text("needs a name")
    page.get_by_label("Project name").fill(awkward("Mortgages"))
    press(page, "Rename")
    expect(page.locator("[data-menu=project]")).to_have_text(awkward("Mortgages"))
    page.get_by_text("Delete the project").click()
    press(page, "Delete for good")
    expect(page.get_by_role("button", name="Try the demo")).to_be_visible()
    assert loans.projects() == []


def test_kpis_and_targets_are_changed(data_page, loans):
    page = data_page
    with Worker(loans):
        follow(page, "Change KPIs or targets")
        expect(page.locator("[data-kpi]")).to_have_count(1, **AFTER_A_JOB)
    pick(page, "Deadline", "One for each priority, type…")
    pick(page, "Depending on", "Loan type")
    page.get_by_role("textbox", name="Mortgage", exact=True).fill("12")
    pick(page, "Unit for Mortgage", "business days")
    press(page, "Will a step happen?")
    expect(page.locator("[data-kpi]")).to_have_count(2)
    press(page, "Save and retrain")
    expect(page.get_by_role("alert")).to_contain_text("Fill in a step")
    pick(page, "Any of these steps", CANCELLED)
    press(page, "Save and retrain")
    expect(page.locator("#active-jobs")).to_contain_text("Retrain")

    asked = TrainingSettings.model_validate(loans.job_store.ready()[0].arguments["settings"])
    assert list(asked.kpis) == ["remaining-time", f"occurs:{CANCELLED}"]
    assert asked.sla.target == KpiOptions(target=("Loan type=Mortgage:12bd",)).target
    assert (asked.models, asked.learning.effort) == (("catboost",), "quick")


def test_several_jobs_on_one_page_each_show_their_own_progress(page, serve, loans):
    jobs, project = Jobs(loans), loans.project("Loans")
    retraining = jobs.retrain(project)
    jobs.add_events(project, uploaded(loans, export_at(DAYS[1])))
    visit(page, serve(loans) + "/data")
    expect(page.locator("#active-jobs .job")).to_have_count(2)
    jobs.cancel(retraining.id)
    expect(page.locator("#active-jobs .job")).to_have_count(1)
    page.locator("#active-jobs").get_by_role("button", name="Cancel").click()
    expect(page.locator("#active-jobs")).to_have_count(0)
