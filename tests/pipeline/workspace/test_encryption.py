"""Destinations' secrets: never readable in the database, and still usable after a move or a change of key."""

import shutil
import zipfile

import pytest

from pipeline.core.errors import InputError
from pipeline.services.alerts.destinations import Destination
from pipeline.services.alerts.sending import add_destination, edit_destination, send_test
from pipeline.workspace import Settings, Workspace
from pipeline.workspace.backup import back_up, restore
from tests.team import WORKSPACE

KEY, NEW_KEY = "a key that is only for these tests", "another key that is only for these tests"


def with_webhook(workspace, webhook):
    add_destination(workspace, workspace.create_project("Loans"), webhook.destination)
    return workspace


def deliver_test(workspace):
    project = workspace.project("Loans")
    send_test(workspace, project, workspace.outbox.channels(project)[0].id)


def test_the_plain_secrets_of_the_released_version_are_encrypted_on_opening(tmp_path):
    shutil.unpack_archive(WORKSPACE.with_name("bank.tar.xz"), tmp_path)
    database, secrets = tmp_path / "workspace" / "casecast.db", (b"mail-secret", b"hook-secret")
    assert all(secret in database.read_bytes() for secret in secrets)
    Workspace(tmp_path / "workspace").projects()
    files = list(database.parent.glob("casecast.db*"))
    assert not any(secret in file.read_bytes() for secret in secrets for file in files)


def test_the_generated_key_is_shared_by_a_teams_machines_and_goes_with_a_backup(machine, webhook, tmp_path):
    with_webhook(Workspace(machine()), webhook)
    deliver_test(worker := Workspace(machine()))
    back_up(worker, tmp_path / "backup.zip")
    restore(laptop := Workspace(tmp_path / "laptop"), tmp_path / "backup.zip")
    deliver_test(laptop)
    assert len(webhook.messages) == 2
    assert b"/hook/secret" not in (laptop.folder / "casecast.db").read_bytes()


def test_the_operators_key_takes_over_can_be_changed_and_stays_out_of_backups(webhook, tmp_path):
    def opened(folder="first", **keys):
        return Workspace(Settings(folder=tmp_path / folder, **keys))

    with_webhook(opened(), webhook)
    deliver_test(opened(secret_key=KEY))
    deliver_test(opened(secret_key=NEW_KEY, former_secret_key=KEY))
    back_up(opened(secret_key=NEW_KEY), tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        assert not any(text in backup.read(name) for name in backup.namelist() for text in (b"/hook", KEY.encode()))
    restore(opened("second"), tmp_path / "backup.zip")
    for keys in ({}, {"secret_key": KEY}):
        with pytest.raises(InputError, match="CASECAST_SECRET_KEY"):
            deliver_test(opened("second", **keys))
    deliver_test(opened("second", secret_key=NEW_KEY))
    assert len(webhook.messages) == 3


def test_after_a_key_is_lost_the_secret_can_be_entered_again(webhook, tmp_path):
    with_webhook(Workspace(Settings(folder=tmp_path, secret_key=KEY)), webhook)
    workspace = Workspace(tmp_path)
    (channel,) = workspace.outbox.channels(project := workspace.project("Loans"))
    assert Destination(**channel.destination).title == "127.0.0.1"
    edit_destination(workspace, project, channel.id, webhook.destination)
    deliver_test(workspace)
    assert len(webhook.messages) == 1
