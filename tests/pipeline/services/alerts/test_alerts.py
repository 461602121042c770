import re
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from pipeline.analysis.filters import Filters
from pipeline.core.errors import InputError
from pipeline.logs.intake import IntakeOptions, LogFiles
from pipeline.logs.options import ReadOptions
from pipeline.services import demo
from pipeline.services.alerts import sending
from pipeline.services.alerts.checking import add_rule, check_rules, propose_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.sending import add_destination, deliver
from pipeline.services.jobs import Worker
from pipeline.services.refresh import add_events, read_export
from pipeline.workspace import Workspace, outbox
from tests.exports import DAYS, export_at, forecasts, latest, train_on
from tests.servers import wait_until
from tests.workspaces import ODD_COLUMN, ODD_PROJECT, ODD_VALUE, OUTCOME

AT_RISK = Condition(kpi="remaining-time", test="target")
SLOW = Condition(kpi="remaining-time", test="above", threshold=12)


def alerted(inbox):
    return [sorted(re.findall(r"^- (L\d+):", body, re.MULTILINE)) for _, body in inbox.messages]


def test_over_a_month_every_alert_arrives_once_although_each_server_is_down_for_days(loans, webhook, mailbox):
    project = loans.project("Loans")
    for inbox in (webhook, mailbox):
        add_destination(loans, project, inbox.destination)
    for rule in (AT_RISK, SLOW):
        add_rule(loans, latest(loans), rule)
    before, digests = [set(), set()], []

    def expect_digest():
        cases = forecasts(loans)
        now = [set(cases.index[cases["status"] != "ok"]), set(cases.index[cases["prediction"] > 12])]
        new = [sorted(matching - matched) for matching, matched in zip(now, before, strict=True)]
        before[:] = now
        return new

    digests += expect_digest()  # Each rule's own first one.
    outages = {5: webhook.stop, 10: webhook.start, 17: mailbox.stop, 22: mailbox.start}
    warnings = []
    for number in range(1, 31):
        outages.get(number, lambda: None)()
        day = DAYS[0] + pd.Timedelta(days=number)
        news = export_at(day, since=day - pd.Timedelta(days=1))
        exports = [read_export(loans, project, LogFiles(news))] if len(news) else []
        scored = add_events(loans, project, exports, IntakeOptions(as_of=day.isoformat()))
        assert scored.run.clock == day
        warnings += [(number, warning) for warning in scored.warnings if "Could not deliver" in warning]
        digests.append(sorted(case for new in expect_digest() for case in new))

    digests = [digest for digest in digests if digest]
    assert len(digests) > 10
    assert alerted(webhook) == alerted(mailbox) == digests
    days_down = {number for number, _ in warnings}
    assert days_down & set(range(5, 10)) and days_down & set(range(17, 22))
    assert days_down <= {*range(5, 10), *range(17, 22)}
    assert not any("secret" in warning for _, warning in warnings)
    assert loans.outbox.deliveries() == []
    assert sum(loans.alert_store.counts(project, closed=False).values()) == sum(map(len, before))


def test_a_new_rule_says_how_many_it_would_send_and_sends_no_more_than_was_agreed(loans, webhook):
    project, before = loans.project("Loans"), forecasts(loans)
    add_destination(loans, project, webhook.destination)
    handled, *slow = before.index[before["prediction"] > 12]
    loans.work_store.mark_handled(project, [handled])
    proposal = propose_rule(loans, latest(loans), SLOW)
    assert (proposal.alerts, len(proposal.checked.running)) == (len(slow), len(before))
    with pytest.raises(InputError, match=f"would now send {len(slow)} alerts"):
        add_rule(loans, latest(loans), SLOW, sends_at_most=len(slow) - 1)
    assert loans.alert_store.rules(project) == loans.outbox.deliveries() == []

    add_rule(loans, latest(loans), SLOW, sends_at_most=0)
    assert {alert.case_id for alert in loans.alert_store.alerts(project, closed=False)} == set(slow)
    assert loans.outbox.deliveries() == []
    add_events(loans, project, [read_export(loans, project, LogFiles(export_at(DAYS[1])))])
    after = forecasts(loans)
    assert alerted(webhook) == [sorted(set(after.index[after["prediction"] > 12]) - {handled, *slow})]


def test_a_worker_retries_without_waiting_for_a_run(loans, webhook, monkeypatch):
    monkeypatch.setattr(sending, "SECONDS_BETWEEN_ROUNDS", 0.02)
    monkeypatch.setattr(outbox, "FIRST_PAUSE", pd.Timedelta(milliseconds=10))
    add_destination(loans, loans.project("Loans"), webhook.destination)
    webhook.status = 503
    add_rule(loans, latest(loans), AT_RISK)
    with Worker(loans):
        wait_until(lambda: len(webhook.paths) >= 2, "a second attempt")
        webhook.status = 200
        wait_until(lambda: not loans.outbox.deliveries(), "the delivery")
    assert len(webhook.messages) == 1
    assert set(webhook.paths) == {"/hook/secret?team=a%20b&rto=900"}


def test_a_failed_digest_pauses_and_several_senders_send_it_once(loans, webhook):
    project = loans.project("Loans")
    add_destination(loans, project, webhook.destination)
    add_rule(loans, latest(loans), AT_RISK)
    webhook.status = 500
    assert len(deliver(loans)) == 1
    assert deliver(loans) == [] and len(webhook.paths) == 1
    webhook.status = 200
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (check_rules(loans, project), deliver(loans, project)), range(4)))
    assert len(webhook.messages) == 1


def test_a_marked_case_alerts_only_once_its_mark_is_gone(loans):
    project, store = loans.project("Loans"), loans.alert_store
    everything = Condition(kpi="remaining-time", test="above", threshold=-1)
    handled, snoozed, *others = forecasts(loans).index
    loans.work_store.mark_handled(project, [handled])
    loans.work_store.snooze(project, [snoozed], days=1)
    add_rule(loans, latest(loans), everything)
    assert {alert.case_id for alert in store.alerts(project, closed=False)} == set(others)

    loans.work_store.snooze(project, [snoozed], days=-1)
    add_events(loans, project, [], IntakeOptions(as_of=(DAYS[0] + pd.Timedelta(hours=1)).isoformat()))
    assert [alert.case_id for alert in store.alerts(project, closed=False) if alert.run_number == 2] == [snoozed]


def test_a_rule_that_no_longer_fits_the_model_warns_instead_of_staying_silent(loans):
    project, rule = loans.project("Loans"), Condition(kpi="remaining-time", test="influencer")
    with pytest.raises(InputError, match="influencer 'Amount ≥ 1'"):
        add_rule(loans, latest(loans), rule.model_copy(update={"influencer": "Amount ≥ 1"}))
    add_rule(loans, latest(loans), rule.model_copy(update={"influencer": "text:Loan type=Mortgage"}))
    train_on(loans, export_at(DAYS[0]).drop(columns="Loan type"))
    scored = add_events(loans, project, [])
    assert any("no longer has the influencer 'Loan type = Mortgage'" in warning for warning in scored.warnings)


def test_rules_match_influencers_classes_and_filters(demo_workspace, odd_workspace):
    part = demo_workspace.forecast_set(demo_workspace.latest_run(demo_workspace.project(demo.NAME)))
    effects = part.view().influencers()
    rule = Condition(kpi=part.info.kpi.spec, test="influencer", influencer="Loan type = Mortgage")
    assert set(rule.matches(part)) == set(effects["case_id"][effects["influencer"] == rule.influencer]) != set()

    part = odd_workspace.forecast_set(odd_workspace.latest_run(odd_workspace.project(ODD_PROJECT)), OUTCOME)
    cases, kpi = part.view().cases.read(), part.info.kpi
    among = Filters(attribute=(ODD_COLUMN,), value=(ODD_VALUE,))
    rule = Condition(kpi=OUTCOME, test="above", threshold=0.5, label=kpi.classes[0], filters=among)
    wanted = (cases["label"] == kpi.classes[0]) & (cases["prediction"] > 0.5)
    wanted &= cases[f"a{part.info.attributes.index(ODD_COLUMN)}"] == ODD_VALUE
    assert set(rule.matches(part)) == set(cases["case_id"][wanted]) != set()
    for wrong, message in (
        ({"threshold": 50}, "0 to 100%"),
        ({"label": ""}, "outcome"),
        ({"test": "target"}, "no target"),
    ):
        with pytest.raises(InputError, match=message):
            rule.model_copy(update=wrong).require_fit(kpi)


def test_an_alert_says_whether_its_case_recovered_finished_or_only_left_the_filters(loans):
    project, before = loans.project("Loans"), forecasts(loans)
    steps = tuple(before["last_activity"].unique()[1:])
    add_rule(loans, latest(loans), SLOW.model_copy(update={"threshold": 12, "filters": Filters(activity=steps)}))
    add_events(loans, project, [read_export(loans, project, LogFiles(export_at(DAYS[1])))])
    after, expected = forecasts(loans), {}
    for case in before.query("prediction > 12 and last_activity in @steps").index:
        if case not in after.index:
            expected[case] = "finished"
        elif after.at[case, "prediction"] <= 12:
            expected[case] = "recovered"
        elif after.at[case, "last_activity"] not in steps:
            expected[case] = "left_filters"
    assert {alert.case_id: alert.ending for alert in loans.alert_store.alerts(project, closed=True)} == expected
    assert set(expected.values()) == {"finished", "recovered", "left_filters"}


def test_a_digest_gives_the_time_in_the_projects_zone(tmp_path, webhook):
    workspace = Workspace(tmp_path)
    train_on(workspace, export_at(DAYS[0]), reading=ReadOptions(timezone="Asia/Tokyo"), as_of=DAYS[0].isoformat())
    add_destination(workspace, workspace.project("Loans"), webhook.destination)
    add_rule(workspace, latest(workspace), SLOW)
    deliver(workspace)
    assert webhook.messages[0][1].startswith("As of 2025-05-12 20:00 Asia/Tokyo.")
