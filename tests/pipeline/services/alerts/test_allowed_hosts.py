import pytest

from pipeline.core.errors import InputError
from pipeline.services.alerts.destinations import Destination
from pipeline.services.alerts.sending import add_destination, send
from pipeline.workspace import Settings, Workspace
from tests.team import join


def test_a_team_sends_only_where_the_operator_allows(tmp_path, webhook, mailbox):
    def allowing(hosts):
        return Workspace(Settings(folder=tmp_path, notify_hosts=hosts))

    project = allowing("").create_project("Loans")
    send(allowing(""), webhook.destination, "Alone", "on a laptop")
    join(allowing(""), "first")
    for hosts in ("", "localhost, 127.0.0.2", f"127.0.0.1:{mailbox.port}"):
        with pytest.raises(InputError, match="CASECAST_NOTIFY_HOSTS"):
            add_destination(allowing(hosts), project, webhook.destination)
        with pytest.raises(InputError, match="CASECAST_NOTIFY_HOSTS"):
            send(allowing(hosts), webhook.destination, "Refused", "unsent")
    send(allowing(f"127.0.0.1:{mailbox.port}"), mailbox.destination, "By port", "text")
    send(allowing("localhost,127.0.0.1"), webhook.destination, "By host", "text")
    assert [title for title, _ in webhook.messages + mailbox.messages] == ["Alone", "By host", "By port"]


def test_an_address_that_only_mentions_an_allowed_host_is_refused(tmp_path):
    """Adding a destination contacts nobody."""
    workspace = Workspace(Settings(folder=tmp_path, notify_hosts="*.allowed.example"))
    project = workspace.create_project("Loans")
    add_destination(workspace, project, Destination(kind="webhook", address="https://Hooks.Allowed.example/a"))
    for address in (
        "a.allowed.example.other.example",
        "a.allowed.example@other.example",
        "other.example/a.allowed.example",
        "other.example\\.allowed.example",
        "other.example#.allowed.example",
        "other.example%2f.allowed.example",
    ):
        with pytest.raises(InputError):
            add_destination(workspace, project, Destination(kind="webhook", address=f"https://{address}/hook"))
