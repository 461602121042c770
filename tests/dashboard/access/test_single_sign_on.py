"""Whole sign-ins at a real provider, whose tokens carry the claims that Okta, Entra and Google document."""

import json
import re
from urllib.parse import urljoin

import pandas as pd
import pytest
import requests

from dashboard.access import single_sign_on
from dashboard.app import create_app
from dashboard.cli import main
from pipeline.workspace import Settings, Workspace, accounts, tokens
from tests.identity import provider_for

pytestmark = pytest.mark.slow

SITE, SECRET, ANN = "http://localhost", "a client secret for tests", "ann@example.com"
MOST_REDIRECTS = 20
VERIFIED = {"email": ANN, "email_verified": True}


@pytest.fixture(scope="module")
def provider():
    with provider_for(SITE, SECRET) as server:
        yield server


class Visit:
    """A browser, with its cookies for Casecast and for the provider."""

    def __init__(self, folder, issuer, **settings):
        sso = {"oidc_issuer": issuer, "oidc_client_id": "casecast", "oidc_client_secret": SECRET}
        self.workspace = Workspace(Settings(folder=folder, **sso, **settings))
        self.client, self.at_provider = create_app(self.workspace).server.test_client(), requests.Session()

    def open(self, address, name=None):
        """Follow redirects, and fill in the provider's forms if there is a name. Return the last answer."""
        address, form = urljoin(SITE, address), None
        for _ in range(MOST_REDIRECTS):
            if address.startswith(SITE):
                answer = self.client.get(address)
            else:
                answer = self.at_provider.request("POST" if form else "GET", address, data=form, allow_redirects=False)
            self.address, form = address, None
            if "Location" in answer.headers:
                address = urljoin(address, answer.headers["Location"])
            elif name and (prompt := re.search(r'name="prompt" value="(\w+)"', answer.text)):
                form = {"prompt": prompt[1], "login": name, "password": "any"}
            else:
                return answer
        pytest.fail("The redirects never end.")

    def sign_in(self, name="ann"):
        return self.open("/login/sso?next=/account", name)

    @property
    def is_signed_in(self):
        return self.client.get("/_dash-layout").status_code == 200


def user(folder, *arguments):
    with pytest.raises(SystemExit, match="0"):
        main(["user", *arguments, "--workspace", str(folder)])


@pytest.mark.parametrize(
    ("shape", "id_token", "userinfo", "is_admitted"),
    [
        ("okta", {"email": ANN}, VERIFIED, True),
        ("okta", {"email": ANN}, VERIFIED | {"email_verified": False}, False),
        ("okta", {"email": ANN}, VERIFIED | {"email": "ann@other.example"}, False),
        ("entra", {"email": ANN, "preferred_username": ANN, "xms_edov": True}, {"email": ANN}, True),
        ("entra", {"email": ANN, "preferred_username": ANN, "xms_edov": False}, {"email": ANN}, False),
        ("entra", {"email": ANN, "preferred_username": ANN}, {"email": ANN}, False),
        ("google", VERIFIED | {"hd": "example.com"}, VERIFIED | {"hd": "example.com"}, True),
        ("google", VERIFIED, VERIFIED, False),
        ("google", VERIFIED | {"email": "ann@other.example", "hd": "other.example"}, {}, False),
    ],
)
def test_domains_admit_those_whose_address_the_provider_vouches_for(
    provider, tmp_path, monkeypatch, shape, id_token, userinfo, is_admitted
):
    if shape == "google":
        monkeypatch.setattr(single_sign_on, "GOOGLE", (provider.url,))
    visit = Visit(tmp_path, provider.url, oidc_domains="example.com")
    answer = visit.sign_in(json.dumps({"id_token": id_token, "userinfo": userinfo}))
    assert visit.is_signed_in == is_admitted == ("Only verified" not in answer.text)
    assert [account.name for account in visit.workspace.accounts.everyone()] == [ANN] * is_admitted


@pytest.mark.parametrize("command", [("admit", ANN), ("admin", ANN), ("role", ANN, "Loans", "viewer")])
def test_without_domains_an_administrator_admits_each_newcomer(provider, tmp_path, capsys, command):
    visit = Visit(tmp_path, provider.url)
    visit.workspace.create_project("Loans")
    assert f"An administrator must admit {ANN}" in visit.sign_in().text
    assert not visit.is_signed_in
    user(tmp_path, "list")
    assert "waiting to be admitted" in capsys.readouterr().out
    user(tmp_path, *command)
    visit.sign_in()
    assert visit.is_signed_in and visit.workspace.accounts.waiting() == []


def test_the_provider_is_asked_again_each_day(provider, tmp_path, monkeypatch):
    visit, start = Visit(tmp_path, provider.url, oidc_domains="example.com"), tokens.now()
    visit.sign_in()
    with monkeypatch.context() as later:
        later.setattr(tokens, "now", lambda: start + pd.Timedelta(hours=23))
        assert visit.is_signed_in
        later.setattr(tokens, "now", lambda: start + pd.Timedelta(hours=25))
        assert not visit.is_signed_in
        way_to_provider = visit.client.get(visit.client.get("/work?page=2").location).location
    visit.open(way_to_provider)
    assert visit.is_signed_in and visit.address == f"{SITE}/work?page=2"

    visit.at_provider.cookies.clear()  # As when the provider blocks someone.
    monkeypatch.setattr(tokens, "now", lambda: start + pd.Timedelta(hours=25))
    visit.open("/work")
    assert visit.address.startswith(provider.url) and not visit.is_signed_in
    assert "Use single sign-on" in visit.open("/work").text


def test_signing_out_does_not_sign_in_again(provider, tmp_path):
    visit = Visit(tmp_path, provider.url, oidc_domains="example.com")
    visit.sign_in()
    assert "Use single sign-on" in visit.open(visit.client.post("/logout").location).text


def test_the_tokens_of_someone_who_no_longer_signs_in_lapse(provider, tmp_path, monkeypatch):
    def statuses(days):
        monkeypatch.setattr(tokens, "now", lambda: start + pd.Timedelta(days=days))
        headers = [{"Authorization": f"Bearer {secret}"} for secret in secrets]
        return [visit.client.get("/api/v1/projects", headers=one).status_code for one in headers]

    visit, start = Visit(tmp_path, provider.url, oidc_domains="example.com"), tokens.now()
    visit.sign_in()
    owners = visit.workspace.accounts.named(ANN), visit.workspace.accounts.add("feed", None)
    secrets = [visit.workspace.tokens.issue(owner, "api", "For ever") for owner in owners]
    assert (statuses(29), statuses(31)) == ([200, 200], [401, 200])
    monkeypatch.setattr(accounts, "now", tokens.now)
    monkeypatch.setattr(tokens, "now", lambda: start)
    visit.sign_in()
    assert statuses(32) == [200, 200]


def test_an_issuer_that_is_not_the_providers_own_is_named_as_the_cause(provider, tmp_path, caplog):
    answer = Visit(tmp_path, provider.url.replace("127.0.0.1", "localhost")).client.get("/login/sso")
    assert answer.status_code == 502 and "CASECAST_OIDC_ISSUER" in answer.text
    assert provider.url in caplog.text
