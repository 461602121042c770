import io
import logging
import sys

import pytest

from dashboard.access.single_sign_on import account_of
from dashboard.app import create_app
from dashboard.cli import main
from dashboard.cli.server import _app_for, create_wsgi_app
from dashboard.cli.server_log import WithoutMessages
from pipeline.core.errors import InputError
from pipeline.workspace import Settings, Workspace, accounts
from tests.team import PASSWORD, client_of, join

PROJECTS = "/api/v1/projects"


def client_on(workspace, **options):
    return create_app(workspace, **options).server.test_client()


def sign_in(client, password=PASSWORD, address="127.0.0.1", **query):
    form = {"name": " Owner", "password": password}
    return client.post("/login", data=form, query_string=query, environ_base={"REMOTE_ADDR": address})


def test_without_a_login_only_this_machines_own_pages_are_answered(tmp_path):
    workspace = Workspace(tmp_path)
    client = client_on(workspace)
    others = [
        {"Host": "rebound.example:8050"},
        {"Host": "localhost.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ]
    for headers in others:
        assert client.get(PROJECTS, headers=headers).status_code == 403
        assert client.post(PROJECTS, json={"name": "Planted"}, headers=headers).status_code == 403
    assert client.get(PROJECTS, environ_base={"REMOTE_ADDR": "192.0.2.1"}).status_code == 403
    assert workspace.projects() == []

    for host in ("localhost:8050", "127.0.0.1:8050", "[::1]:8050"):
        ours = {"Host": host, "Origin": f"http://{host}"}
        assert client.post(PROJECTS, json={"name": host}, headers=ours).status_code == 201
    linked = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert (linked.status_code, linked.headers["Content-Security-Policy"]) == (200, "frame-ancestors 'none'")

    join(workspace, "first")
    assert client.get(PROJECTS).status_code == 401


def test_a_server_that_others_can_reach_asks_for_a_login_and_says_how_to_get_one(tmp_path, monkeypatch):
    class Listener:
        def getsockname(self):
            return "192.0.2.1", 8050

    published = Workspace(Settings(folder=tmp_path, public_url="https://casecast.example"))
    monkeypatch.setenv("CASECAST_WORKSPACE", str(tmp_path))
    for server in (_app_for(Listener(), Workspace(tmp_path)), create_wsgi_app(), create_app(published).server):
        client = server.test_client()
        assert "casecast user add" in client.get("/overview", follow_redirects=True).text
        assert [client.get(path).status_code for path in (PROJECTS, "/health")] == [401, 200]


def test_a_login_holds_on_every_web_process_until_it_is_ended(stored, tmp_path):
    client, other = client_on(stored), client_on(Workspace(stored.folder))
    assert sign_in(client, "not the password").status_code == 401
    assert sign_in(client, next="/case?case=7").location == "/case?case=7"
    cookie = client.get_cookie("casecast")
    assert (cookie.http_only, cookie.same_site) == (True, "Lax")
    other.set_cookie("casecast", cookie.value)
    assert other.get("/").status_code == 200
    assert other.get(PROJECTS).status_code == 401
    assert client.post("/logout", headers={"Origin": "https://other.example"}).status_code == 403
    client.post("/logout")
    assert other.get("/").status_code == 302

    for elsewhere in ("//other.example", "/\\other.example", "https://other.example", "/\t/other.example"):
        assert (
            client_of(create_app(stored), stored, "owner").get("/login", query_string={"next": elsewhere}).location
            == "/"
        )
    assert Workspace(tmp_path / "new").accounts.cookie_key() != stored.accounts.cookie_key()


def test_behind_a_proxy_the_cookie_is_for_https_and_the_public_address_is_our_own(stored):
    client = client_on(Workspace(stored.settings.model_copy(update={"public_url": "https://casecast.example"})))
    form, ours = {"name": "owner", "password": PASSWORD}, {"Origin": "https://casecast.example"}
    assert "Secure" in client.post("/login", data=form, headers=ours).headers["Set-Cookie"]


def test_guessing_is_limited_without_locking_the_owner_out(stored, monkeypatch):
    client = client_on(stored)
    assert [sign_in(client, f"guess {number}").status_code for number in range(6)] == [401] * 5 + [429]
    assert sign_in(client).status_code == 429
    assert sign_in(client, address="192.0.2.2").status_code == 303
    monkeypatch.setattr(accounts, "MAX_FOR_A_NAME", 5)
    assert sign_in(client, address="192.0.2.3").status_code == 429
    later = accounts.now() + accounts.ATTEMPTS_COUNT_FOR
    monkeypatch.setattr(accounts, "now", lambda: later)
    assert sign_in(client).status_code == 303


def test_accounts_roles_and_tokens_on_the_command_line(stored, capsys, monkeypatch):
    def user(*arguments, typed="", status=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main(["user", *arguments, "--workspace", str(stored.folder)])
        assert ended.value.code == status
        return capsys.readouterr().out.strip()

    def projects(token):
        response = client.get(PROJECTS, headers={"Authorization": f"Bearer {token}"})
        return [one["role"] for one in response.json["items"]] if response.status_code == 200 else response.status_code

    client = client_on(stored)
    user("add", "clerk", typed="short\n", status=2)
    user("add", "Clerk", typed=f"{PASSWORD}\n")
    token = user("token", "clerk")
    assert projects(token) == []
    user("role", "clerk", "Loans", "editor")
    user("role", "owner", "Loans", "viewer", status=2)
    assert projects(token) == ["editor"]
    assert "editor of Loans" in user("list")
    user("admin", "clerk")
    assert projects(token) == ["owner"]
    database = (stored.folder / "casecast.db").read_bytes()
    assert token.encode() not in database and PASSWORD.encode() not in database

    user("revoke", "clerk", user("tokens", "clerk").splitlines()[1].split()[0])
    clerk = stored.accounts.named("clerk")
    expired, of_a_browser = stored.tokens.issue(clerk, "api", "Old", -1), stored.tokens.issue(clerk, "login", "Browser")
    token_of_the_removed = user("token", "clerk")
    assert [projects(one) for one in (token, expired, of_a_browser, "")] == [401] * 4
    user("remove", "clerk")
    assert projects(token_of_the_removed) == 401

    sign_in(client)
    user("password", "owner", typed="another password\n")
    assert client.get("/").status_code == 302
    assert sign_in(client, "another password").status_code == 303


def test_the_last_account_is_removed_only_on_purpose(stored, capsys):
    remove = ["user", "remove", "owner", "--workspace", str(stored.folder)]
    with pytest.raises(SystemExit, match="2"):
        main(remove)
    assert "--allow-last" in capsys.readouterr().err
    assert client_on(stored).get(PROJECTS).status_code == 401
    with pytest.raises(SystemExit, match="0"):
        main([*remove, "--allow-last"])
    assert not stored.accounts.exist()


def test_a_provider_cannot_hand_out_an_existing_account_or_admit_other_domains(stored):
    claims = {"iss": "https://provider.example", "sub": "1", "preferred_username": "owner"}
    newcomer = account_of(stored, claims)
    assert (stored.members.roles(newcomer), newcomer.is_admin) == ({}, False)
    assert account_of(stored, claims | {"preferred_username": "renamed"}).id == newcomer.id

    strict = Workspace(stored.settings.model_copy(update={"oidc_domains": "example.com"}))
    for email, is_verified in (("a@example.com", False), ("a@not-example.com", True)):
        with pytest.raises(InputError, match="Only verified"):
            account_of(strict, claims | {"email": email, "email_verified": is_verified})
    assert account_of(strict, claims | {"email": "a@example.com", "email_verified": True}).id == newcomer.id


def test_the_log_says_who_did_what_without_any_event_data(stored, caplog, capsys, monkeypatch):
    def fail(*_):
        raise KeyError(case_id)

    case_id, client = "case-4711", client_of(create_app(stored), stored, "owner")
    caplog.set_level(logging.INFO, "dashboard")
    caplog.handler.setFormatter(WithoutMessages())
    monkeypatch.setattr(stored, "forecast_set", fail)
    response = client.get(f"{PROJECTS}/Loans/forecasts?case={case_id}")
    assert response.status_code == 500
    assert "KeyError" in caplog.text and "api.read_forecasts 500" in caplog.text and "owner" in caplog.text
    assert case_id not in caplog.text + response.text + str(capsys.readouterr())
