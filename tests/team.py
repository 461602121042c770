"""The stored workspace, and the people of a team who use it."""

import shutil
from pathlib import Path

import pytest

from pipeline.workspace import Workspace

WORKSPACE = Path(__file__).with_name("stored") / "workspace.tar.xz"
FORECASTS = WORKSPACE.with_name("forecasts.csv")
PASSWORD, NOTE = "a password for tests", "Called the customer"


@pytest.fixture
def stored(tmp_path):
    """The project Loans, with both models and the account "owner", as an earlier version left it."""
    shutil.unpack_archive(WORKSPACE, tmp_path / "stored")
    return Workspace(tmp_path / "stored")


def join(workspace, name, role=None):
    """Add an account, without the cost of hashing a password."""
    account = workspace.accounts.add(name, None)
    if role:
        workspace.members.set_role(workspace.project("Loans"), account, role)
    return account


def client_of(app, workspace, name):
    """Return a client that is signed in, and sends an API token too."""
    client, account = app.server.test_client(), workspace.accounts.named(name)
    with client.session_transaction() as session:
        session["_user_id"] = workspace.tokens.issue(account, "login", "Test")
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {workspace.tokens.issue(account, 'api', f'Key of {name}')}"
    return client
