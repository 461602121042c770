"""Adding and editing destinations, and what arrives at real mail and web servers."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import trustme

from pipeline.core.errors import InputError, NotFound
from pipeline.services.alerts import sending
from pipeline.services.alerts.checking import add_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.destinations import Destination
from pipeline.services.alerts.sending import add_destination, deliver, edit_destination, send, send_test
from pipeline.workspace import Workspace, outbox
from tests.exports import forecasts, latest
from tests.inboxes import Mailbox, Webhook

ANN, BOB = "ann@example.com", "bob@example.com"
TEAMS = "/powerautomate/automations/direct/workflows/abc/triggers/manual/paths/invoke?api-version=1&sp=%2Frun&sig=D-e_F"


@pytest.fixture
def empty(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    workspace.create_project("Loans")
    return workspace


def changed(destination, **changes):
    return destination.model_copy(update=changes)


def add(workspace, destination):
    add_destination(workspace, project := workspace.project("Loans"), destination)
    return workspace.outbox.channels(project)[-1].id


def raise_digest(workspace, level):
    """Queue a digest, which can be told from others by the level of its rule."""
    add_rule(workspace, latest(workspace), Condition(kpi="remaining-time", test="above", threshold=level))


def levels(mailbox, recipient):
    return [int(re.search(r"above (\d+)", body)[1]) for _, body in mailbox.of(recipient)]


@pytest.mark.parametrize("security", ["starttls", "ssl"])
@pytest.mark.parametrize("at_once", [True, False], ids=["after a run", "by a worker"])
def test_a_refused_recipient_holds_back_nobody_else_and_later_gets_everything(
    loans, certificate, monkeypatch, security, at_once
):
    monkeypatch.setattr(outbox, "FIRST_PAUSE", pd.Timedelta(0))
    project = loans.project("Loans") if at_once else None
    with Mailbox(security, certificate) as mailbox:
        add(loans, changed(mailbox.destination, to=f"{BOB}, {ANN}"))
        mailbox.unknown = {BOB}
        for level in (2, 3, 4):
            raise_digest(loans, level)
            (failure,) = deliver(loans, project)
            assert f"It refused {BOB}: 550 No such user" in failure
        assert (levels(mailbox, ANN), levels(mailbox, BOB)) == ([2, 3, 4], [])
        mailbox.unknown = set()
        assert deliver(loans, project) == []
        assert levels(mailbox, ANN) == levels(mailbox, BOB) == [2, 3, 4]
    assert loans.outbox.deliveries() == []


def test_a_pause_for_one_recipient_does_not_delay_the_others(loans, mailbox):
    add(loans, changed(mailbox.destination, to=f"{ANN}, {BOB}"))
    mailbox.unknown = {BOB}
    for level in (2, 3):
        raise_digest(loans, level)
        deliver(loans)
    assert levels(mailbox, ANN) == [2, 3]


def test_nothing_is_sent_without_the_right_password_a_trusted_certificate_and_tls(empty, certificate, mailbox):
    with Mailbox("starttls", certificate) as trusted, Mailbox("ssl", trustme.CA().issue_cert("127.0.0.1")) as stranger:
        for destination, reason in (
            (changed(trusted.destination, password="wrong"), "refused the user name or the password"),
            (changed(trusted.destination, password="pässword"), "only have ASCII"),
            (changed(trusted.destination, security="ssl"), "No encrypted connection"),
            (stranger.destination, "certificate is not trusted"),
            (changed(mailbox.destination, security="starttls"), "STARTTLS extension not supported"),
        ):
            assert reason in send(empty, destination, "Title", "Body")["team@example.com"]
        assert trusted.messages == stranger.messages == mailbox.messages == []


def test_domains_with_accents_and_unusual_mailboxes_get_their_mail(empty, mailbox):
    given = "ops@müller.de; o'brien+loans@straße.de\nroot@intranet"
    add(empty, destination := changed(mailbox.destination, to=given))
    assert send(empty, destination, "Prêts\r\nBcc: other@example.com", "Über €5\n.\nmore") == {}
    assert mailbox.envelopes == [["ops@xn--mller-kva.de", "o'brien+loans@xn--strae-oqa.de", "root@intranet"]]
    ((title, body),) = mailbox.messages
    assert (title, body.splitlines()) == ("Prêts Bcc: other@example.com", ["Über €5", ".", "more"])


def test_a_stored_address_that_cannot_be_sent_to_is_reported_and_spares_the_others(empty, mailbox):
    refused = send(empty, changed(mailbox.destination, to=f"{ANN}, jörg@example.com"), "Title", "Body")
    assert (list(refused), mailbox.envelopes) == (["jörg@example.com"], [[ANN]])


def test_an_edit_keeps_the_waiting_digests_and_the_password(loans, certificate):
    project = loans.project("Loans")
    with Mailbox("starttls", certificate) as mailbox:
        mailbox.unknown = {"bpb@example.com"}
        channel = add(loans, changed(mailbox.destination, to=f"{ANN}, bpb@example.com"))
        raise_digest(loans, 2)
        assert len(deliver(loans)) == 1
        edit_destination(loans, project, channel, changed(mailbox.destination, to=f"{ANN}, {BOB}", password=""))
        assert deliver(loans) == []
        assert levels(mailbox, ANN) == levels(mailbox, BOB) == [2]
        for change in ({"address": "mail.example.com"}, {"security": "insecure"}, {"user": "other"}):
            with pytest.raises(InputError, match="password again"):
                edit_destination(loans, project, channel, changed(mailbox.destination, password="", **change))


def test_a_digest_stops_waiting_for_a_recipient_who_is_taken_off(loans, mailbox):
    mailbox.unknown = {BOB}
    channel = add(loans, changed(mailbox.destination, to=f"{ANN}, {BOB}"))
    raise_digest(loans, 2)
    deliver(loans)
    edit_destination(loans, loans.project("Loans"), channel, changed(mailbox.destination, to=ANN))
    assert (deliver(loans), loans.outbox.deliveries(), levels(mailbox, ANN)) == ([], [], [2])


def test_a_webhook_keeps_its_address_unless_given_another(empty, webhook):
    project, channel = empty.project("Loans"), add(empty, webhook.destination)
    for address in ("", f"{webhook.url}/new"):
        edit_destination(empty, project, channel, changed(webhook.destination, address=address))
        send_test(empty, project, channel)
    assert [webhook.url + path for path in webhook.paths] == [webhook.destination.address, f"{webhook.url}/new"]
    with pytest.raises(NotFound):
        edit_destination(empty, empty.create_project("Other"), channel, webhook.destination)


def test_no_place_is_added_twice(empty, webhook, mailbox):
    project = empty.project("Loans")
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(add, empty, webhook.destination) for _ in range(4)]
    assert ["already" in str(attempt.exception()) for attempt in attempts].count(True) == 3
    add(empty, changed(mailbox.destination, to=f"{ANN}, ops@müller.de"))
    other = add(empty, changed(mailbox.destination, to=BOB))
    for to in (f"c@example.com, {ANN.upper()}", "ops@xn--mller-kva.de"):
        with pytest.raises(InputError, match="already"):
            add(empty, changed(mailbox.destination, to=to))
        with pytest.raises(InputError, match="already"):
            edit_destination(empty, project, other, changed(mailbox.destination, to=to))
    assert len(empty.outbox.channels(project)) == 3


def test_a_new_destination_gets_the_open_alerts_that_are_not_handled(loans, webhook):
    raise_digest(loans, 2)
    handled, *others = forecasts(loans).query("prediction > 2").index
    loans.work_store.mark_handled(loans.project("Loans"), [handled])
    add(loans, webhook.destination)
    deliver(loans)
    ((title, body),) = webhook.messages
    assert title == f"Casecast: {len(others)} open alerts in Loans"
    assert sorted(re.findall(r"^- (L\d+):", body, re.MULTILINE)) == sorted(others)


@pytest.mark.parametrize("path", ["/hook;team=a;b?tag=1&tag=2&flag&x=a%20b+c;d", "/a%2Fb/?-x=1&:y=2&verify=no"])
def test_a_webhook_is_called_at_exactly_its_address(empty, webhook, path):
    send_test(empty, empty.project("Loans"), add(empty, Destination(kind="webhook", address=webhook.url + path)))
    assert webhook.paths == [path]


def test_teams_and_slack_get_separate_lines_and_no_markup(empty, webhook):
    link = "https://casecast.example/alerts"
    lines = ["As of today.", "- 7: **late** <at>Ann</at> <!channel> & [x](y)", f"{link}?project=Loans"]
    for kind, path in (("teams", TEAMS), ("slack", "/services/T0/B0/key")):
        add(empty, destination := Destination(kind=kind, address=webhook.url + path, link=link))
        assert send(empty, destination, "Title", "\n".join(lines)) == {}
    teams, slack = webhook.posts
    runs = [run for block in teams["attachments"][0]["content"]["body"] for run in block["inlines"]]
    assert [(run["type"], run["text"]) for run in runs] == [("TextRun", line) for line in ("Title", *lines)]
    assert [run["selectAction"]["url"] for run in runs if "selectAction" in run] == lines[-1:]
    assert slack["text"].splitlines()[2] == "- 7: **late** &lt;at&gt;Ann&lt;/at&gt; &lt;!channel&gt; &amp; [x](y)"
    assert (slack["mrkdwn"], webhook.paths[0]) == (False, TEAMS)


def test_a_redirect_is_not_followed(empty, webhook):
    with Webhook() as elsewhere:
        webhook.status, webhook.headers = 307, [("Location", elsewhere.url)]
        assert "307" in send(empty, webhook.destination, "Title", "Body")["127.0.0.1"]
        assert elsewhere.paths == []


@pytest.mark.parametrize("limit", ["SECONDS_TO_ANSWER", "SECONDS_IN_ALL"])
@pytest.mark.parametrize("kind", ["webhook", "email"])
def test_a_server_that_never_answers_is_given_up_on(empty, monkeypatch, kind, limit):
    monkeypatch.setattr(sending, limit, 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"{'http://' * (kind == 'webhook')}127.0.0.1:{silent.getsockname()[1]}"
        refused = send(empty, Destination(kind=kind, address=address, to=ANN), "Title", "Body")
    assert list(refused.values()) == ["It did not answer in time."]


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "webhook", "address": "example.com/hook"},
        {"kind": "webhook", "address": "http://example.com:port/"},
        {"kind": "slack", "address": "https://app.slack.com/client/T0/C0"},
        {"kind": "teams", "address": "https://teams.microsoft.com/l/channel/19"},
        {"kind": "teams", "address": ""},
        {"kind": "email", "address": "mail.example.com", "to": "the team"},
        {"kind": "email", "address": "mail.example.com", "to": "jörg@example.com"},
        {"kind": "email", "address": "mail.example.com", "to": "a@example..com"},
        {"kind": "email", "address": "smtp://mail.example.com", "to": ANN},
    ],
)
def test_an_address_that_cannot_be_read_is_refused_with_an_example(fields):
    with pytest.raises(InputError, match="like"):
        Destination(**fields).require_valid()
