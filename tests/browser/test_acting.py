"""From a forecast to an action: the work list, evidence, what-if, changes, alerts and the report."""

from playwright.sync_api import expect

from dashboard.frame.selection import OVERVIEW, TODAY, WORK, Selection
from dashboard.pages.today.address import TodayAddress
from pipeline.analysis.evidence import Evidence
from pipeline.logs.intake import LogFiles
from pipeline.services.alerts.sending import deliver
from pipeline.services.refresh import add_events, read_export
from tests.browser.visiting import choose, click, confirm, follow, pick, press, visit
from tests.exports import DAYS, export_at, forecasts, running_in
from tests.workspaces import part_of


def rescore(workspace):
    project = workspace.project("Loans")
    add_events(workspace, project, [read_export(workspace, project, LogFiles(export_at(DAYS[1])))])


def test_the_work_list_keeps_its_marks_and_views_through_a_rescoring(page, serve, loans):
    handled, snoozed, *_ = sorted(running_in(export_at(DAYS[0])) & running_in(export_at(DAYS[1])))
    visit(page, serve(loans) + WORK)
    choose(page, "group", "Channel")
    press(page, "Columns")
    page.get_by_role("checkbox", name="Region").check()
    page.get_by_role("checkbox", name="Last activity").uncheck()
    press(page, "Show these columns")
    expect(page.locator("#cases th").last).to_have_text("Region")
    expect(page.locator("#cases th", has_text="Last activity")).to_have_count(0)
    follow(page, "Region", "#cases")
    regions = page.locator("#cases tr.case td:last-child").all_inner_texts()
    assert regions == sorted(regions) != regions[::-1]
    follow(page, "Most urgent first")
    expect(page.locator("#cases th[aria-sort]")).to_have_count(0)

    page.get_by_label(f"Tick {handled}").check()
    page.get_by_label("Note").fill("Called <b>them</b>")
    press(page, "Mark as handled")
    expect(page.get_by_role("link", name="Handled (1)")).to_be_visible()
    expect(page.get_by_label(f"Tick {handled}")).to_have_count(0)
    expect(page.locator("#marking")).to_be_hidden()
    follow(page, snoozed)
    press(page, "Mark")
    press(page, "Snooze 1 week")
    expect(page.locator("#mark")).to_contain_text("Snoozed until")
    follow(page, "Back")

    group = page.locator("#groups tr.case").first
    size = int(group.locator("td").nth(1).inner_text())
    click(page, group)
    expect(page.locator("#cases tr.case")).to_have_count(size)
    press(page, "Saved views")
    page.get_by_label("Save this view as").fill("Riskiest channel")
    page.keyboard.press("Enter")
    expect(page.locator("#views")).to_contain_text("View: Riskiest channel")
    saved = page.url

    rescore(loans)
    click(page, page.locator("#filters .chip"))
    follow(page, "Snoozed (1)")
    expect(page.locator("#cases td.id")).to_have_text([snoozed])
    follow(page, "Handled (1)")
    expect(page.locator("td.mark")).to_contain_text("Called <b>them</b>")
    page.get_by_label(f"Tick {handled}").check()
    press(page, "Reopen")
    expect(page.get_by_role("link", name="Handled (0)")).to_be_visible()
    press(page, "Saved views")
    follow(page, "Riskiest channel")
    assert TodayAddress.parse(page.url) == TodayAddress.parse(saved).model_copy(update={"path": TODAY, "work": "open"})


def test_alerts_go_out_and_changes_show_after_a_run(page, serve, loans, webhook):
    before = forecasts(loans)
    visit(page, serve(loans) + "/changes")
    expect(page.get_by_text("Nothing to compare yet")).to_be_visible()
    follow(page, "Alerts")
    pick(page, "Send to", "Webhook")
    press(page, "Add destination")
    expect(page.locator("#destinations [role=alert]")).to_contain_text("Cannot read this Webhook address")
    page.get_by_label("Address of its incoming webhook").fill(webhook.destination.address)
    press(page, "Add destination")
    press(page, "Send a test")
    expect(page.get_by_text("The test message was delivered.")).to_be_visible()
    assert "secret" not in page.content()

    pick(page, "Alert when a case", "has a forecast above")
    page.get_by_label("Level (days)").fill("10")
    press(page, "Count the cases")
    slow = set(before.index[before["prediction"] > 10])
    expect(page.locator("#proposal")).to_contain_text(f"matches {len(slow)} of the {len(before)} running cases")
    assert loans.outbox.deliveries() == []
    press(page, f"Add and send {len(slow)} alerts")
    expect(page.locator("#rules li")).to_contain_text("Remaining time is above 10 d")
    assert set(page.locator("#alerts tr.case a").all_inner_texts()) == slow != set()
    deliver(loans)
    assert webhook.messages[-1][0] == f"Casecast: {len(slow)} new alerts in Loans"

    rescore(loans)
    follow(page, "Today")
    follow(page, "Changes")
    expect(page.locator("#count-new .value")).to_have_text(str(len(forecasts(loans).index.difference(before.index))))
    follow(page, "Biggest movers")
    mover = page.locator("#changes tr.case").first
    expect(mover.locator("td.fill .toned").first).to_contain_text(mover.locator("td.toned").inner_text()[0])
    click(page, mover)
    expect(page.locator("#forecast")).to_be_visible()
    follow(page, "Alerts")
    expect(page.locator("#destinations li")).to_contain_text("Last digest")
    page.get_by_label("Delete rule").click()
    confirm(page)
    expect(page.get_by_text("There is no rule yet.")).to_be_visible()


def test_evidence_what_if_and_similar_cases(warm_page, demo_url, demo_workspace):
    page, forecast_set = warm_page, part_of(demo_workspace)
    kpi, evidence = forecast_set.info.kpi, Evidence.of(forecast_set.model, "text:Loan type=Mortgage")
    visit(page, demo_url + OVERVIEW)
    expect(page.locator("#evidence")).to_have_count(0)
    click(page, page.locator("a.bar", has_text="Loan type = Mortgage"))
    expect(page.locator("#evidence strong")).to_have_text(
        [kpi.write(evidence.own["actual"]), kpi.write(evidence.own["others_actual"])]
    )
    expect(page.locator("#evidence .badge")).to_have_text("Past cases agree")
    page.get_by_text("Compare all values").click()
    expect(page.locator("#evidence tbody tr")).to_have_count(4)

    click(page, page.locator("tr.case").first)
    follow(page, "What if")
    forecast = page.locator("#forecast").inner_text()
    expect(page.locator("#what-if-after")).to_have_text(forecast)
    expect(page.locator("#what-if")).to_contain_text("This is not advice")
    pick(page, "Loan type", "Personal")
    press(page, "Forecast")
    expect(page.locator("#what-if-change")).to_contain_text("−€")
    expect(page.locator("#what-if-moves tbody tr").first).to_contain_text("Loan type = Personal (was Mortgage)")
    page.get_by_label("Days pass").fill("200")
    press(page, "Forecast")
    expect(page.locator("#rare")).to_contain_text("Rarely seen. At most 0 of")
    assert "Personal" in page.url
    step = page.locator("#next-steps tr.case").first
    promised = step.locator("td.strong").inner_text()
    click(page, step)
    expect(page.locator("#what-if-after")).to_have_text(promised)
    for label in ("Days pass", "Loan type"):
        expect(page.get_by_role("textbox", name=label)).to_have_value("")
    follow(page, "Reset")
    expect(page.locator("#what-if-after")).to_have_text(forecast)

    follow(page, "Similar cases")
    expect(page.locator("#similar tbody tr")).to_have_count(10)


def test_the_report_opens_offline(warm_page, demo_url, tmp_path):
    page = warm_page
    visit(page, demo_url + Selection(path=OVERVIEW, attribute=("Channel",), value=("Broker",)).link())
    count, first = page.locator("#case-count .value").inner_text(), page.locator("td.id").first.inner_text()
    with page.expect_download() as download:
        page.get_by_role("link", name="Report").click()
    download.value.save_as(tmp_path / "report.html")

    context = page.context.browser.new_context(offline=True, java_script_enabled=False)
    report, asked = context.new_page(), []
    report.on("request", lambda request: asked.append(request.url))
    report.goto((tmp_path / "report.html").as_uri())
    assert len(asked) == 1
    expect(report.locator("#case-count .value")).to_have_text(count)
    expect(report.locator("body > header")).to_contain_text("Channel is Broker")
    expect(report.locator(".card:has(.still) h2").first).to_have_text(f"Case {first}")
    for part in ("#verdict", "#drivers .track", ".still .lane i"):
        expect(report.locator(part).first).to_be_visible()
    context.close()
