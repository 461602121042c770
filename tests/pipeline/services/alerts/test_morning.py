import re
from concurrent.futures import ThreadPoolExecutor
from datetime import time

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions
from pipeline.services.alerts import morning as mornings
from pipeline.services.alerts.morning import WEEKDAYS, Morning, add_morning
from pipeline.services.alerts.sending import add_destination, deliver, queue_mornings, send_morning_now
from pipeline.services.today import day_list
from pipeline.services.train import start_retraining, train_first
from pipeline.workspace import morning_store
from tests.exports import QUICKLY, forecasts, latest

AT_SEVEN = Morning(kpi="remaining-time", at=time(7), weekdays=WEEKDAYS)


def add(workspace, inbox, **changes):
    project = workspace.project("Loans")
    if not workspace.outbox.channels(project):
        add_destination(workspace, project, inbox.destination.model_copy(update={"link": "https://cc.test/alerts"}))
    add_morning(
        workspace, latest(workspace), workspace.outbox.channels(project)[0].id, AT_SEVEN.model_copy(update=changes)
    )
    return workspace.morning_store.of(project)[-1]


@pytest.fixture
def at(monkeypatch):
    def set_time(instant):
        for module in (mornings, morning_store):
            monkeypatch.setattr(module, "now", lambda: instant)

    return set_time


def listed(body):
    return re.findall(r"^- (L\d+)", body, re.MULTILINE)


@given(
    st.sampled_from(["2026-03-24", "2026-10-20", "2026-04-01"]),
    st.integers(0, 7 * 48),
    st.sampled_from(["Europe/Berlin", "Australia/Sydney", "Asia/Kolkata"]),
    st.sampled_from([time(0), time(2, 30), time(7, 30)]),
    st.sets(st.sampled_from(WEEKDAYS), min_size=1),
)
def test_a_list_is_due_when_a_chosen_day_first_shows_its_time(week, half_hours, zone, at, days):
    start = pd.Timestamp(week, tz="UTC") + half_hours * pd.Timedelta(minutes=30)
    ticks = pd.date_range(start - pd.Timedelta(days=2), periods=11 * 48, freq="30min").tz_convert(zone)
    ticks = ticks[(ticks.time >= at) & ticks.strftime("%a").isin(days)]
    firsts = ticks[~pd.Index(ticks.date).duplicated()]
    assert Morning(kpi="", at=at, weekdays=tuple(days)).next_after(start, zone) == firsts[firsts > start][0]


def test_each_person_gets_their_own_cases_once_a_day_from_any_number_of_workers(loans, mailbox, at):
    project, whole = loans.project("Loans"), day_list(loans, latest(loans)).table()["case_id"].tolist()
    assert len(whole) >= 3
    loans.work_store.assign(project, whole[:2], "Night shift")
    add(loans, mailbox, by="owner")
    due = add(loans, mailbox, by="owner", name="Night shift", to="night@example.com").due_at

    at(due - pd.Timedelta(seconds=1))
    queue_mornings(loans)
    assert loans.outbox.deliveries() == []
    at(due)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(queue_mornings, [loans] * 3))
    deliver(loans)

    [(title, own)], [(_, everyone)] = mailbox.of("night@example.com"), mailbox.of("team@example.com")
    assert title == "Casecast: 2 cases to work on today for Night shift in Loans"
    assert listed(own) == whole[:2] and sorted(listed(everyone)) == sorted(whole)
    assert "Night shift: 2" in everyone.splitlines()
    case = forecasts(loans).loc[whole[0]]
    assert (
        f"- {whole[0]}: due {case['due']:%a} {case['due'].day} {case['due']:%b %H:%M}, {case['chance_over']:.0%}" in own
    )
    assert f"That was {(due - latest(loans).clock).days:,} days ago" in own
    assert own.split()[-1] == "https://cc.test/today?project=Loans&kpi=remaining-time&owner=Night+shift"
    assert {one.due_at for one in loans.morning_store.of(project)} == {due + pd.Timedelta(days=1)}


def test_after_an_outage_only_the_newest_list_arrives_and_lacks_what_was_handled(loans, webhook, at):
    project, due = loans.project("Loans"), add(loans, webhook).due_at
    first = day_list(loans, latest(loans)).table()["case_id"][0]
    webhook.stop()
    for day in (0, 1, 5):
        at(due + pd.Timedelta(days=day, minutes=1))
        queue_mornings(loans)
        assert deliver(loans, project)
        loans.work_store.mark_handled(project, [first])
    webhook.start()
    assert deliver(loans, project) == []
    [(_, body)] = webhook.messages
    assert listed(body) and first not in listed(body)


def test_a_list_whose_kpi_is_gone_says_so(loans, webhook):
    project, stored = loans.project("Loans"), add(loans, webhook)
    train_first(loans, start_retraining(loans, project, QUICKLY.model_copy(update={"kpis": {"late": KpiOptions()}})))
    send_morning_now(loans, project, stored.id)
    [(title, body)] = webhook.messages
    assert title == "Casecast: no list today for Loans" and "no KPI 'remaining-time'" in body


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weekdays": ()}, "Choose the days"),
        ({"to": "not an address"}, "Cannot send to 'not'"),
        ({"kpi": "late"}, "no KPI 'late'"),
        ({"weekdays": WEEKDAYS[::-1]}, "already is such"),
    ],
)
def test_a_list_that_cannot_be_sent_is_refused(loans, mailbox, changes, message):
    add(loans, mailbox)
    with pytest.raises(InputError, match=message):
        add(loans, mailbox, **changes)
    assert len(loans.morning_store.of(loans.project("Loans"))) == 1
