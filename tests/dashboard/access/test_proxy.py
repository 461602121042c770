"""Casecast behind nginx with TLS, set up as the manual says."""

import json
import re
import shutil
from contextlib import ExitStack
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from dashboard.pages.setup import uploading
from tests.identity import provider_for
from tests.servers import LOOPBACK, PROCFILE, Server, free_port, running
from tests.team import PASSWORD

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[3] / "docs" / "deployment.md"


def nginx_before(casecast, port, certificate, folder):
    if not (program := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("needs nginx: apt-get install nginx")
    certificate.private_key_and_cert_chain_pem.write_to_path(pem := folder / "site.pem")
    site = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    site = site.replace("listen 443", f"listen {LOOPBACK}:{port}").replace("http://127.0.0.1:8050", casecast.url)
    site = re.sub(r"/etc/ssl/\S+(?=;)", str(pem), site)
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {scratch} {site} }}")
    return Server([program, "-c", folder / "nginx.conf"], port, f"https://{LOOPBACK}:{port}", stderr=None)


@pytest.mark.parametrize(
    ("command", "has_url"), [("casecast serve --port $PORT", True), (PROCFILE["web"], False)], ids=["serve", "gunicorn"]
)
def test_logins_uploads_and_addresses_behind_nginx(stored, certificate, tmp_path, command, has_url):
    def ask(method, path, body=None, headers=(), source=LOOPBACK):
        connection = HTTPSConnection(LOOPBACK, port, source_address=(source, 0))
        stack.callback(connection.close)
        connection.request(method, path, body, {"Origin": url} | dict(headers))
        return connection.getresponse()

    def sign_in(password, claimed="192.0.2.1", **options):
        headers = {"Content-Type": "application/x-www-form-urlencoded", "X-Forwarded-For": claimed}
        return ask("POST", "/login?next=/work", urlencode({"name": "owner", "password": password}), headers, **options)

    url = f"https://{LOOPBACK}:{(port := free_port())}"
    with ExitStack() as stack:
        provider = stack.enter_context(provider_for(url, "secret"))
        changes = {"public_url": url if has_url else None, "proxies": 1, "oidc_issuer": provider.url}
        casecast = stack.enter_context(running(command, stored.settings.model_copy(update=changes)))
        stack.enter_context(nginx_before(casecast, port, certificate, tmp_path))

        assert ask("GET", "/work").headers["Location"] == "/login?next=/work"
        to_provider = urlsplit(ask("GET", "/login/sso").headers["Location"])
        assert parse_qs(to_provider.query)["redirect_uri"] == [f"{url}/login/sso/callback"]

        # Wrong passwords count against the address that nginx saw, whatever the visitor claims.
        guesses = [sign_in("a guess", f"192.0.2.{number}", source="127.0.0.2").status for number in range(6)]
        assert guesses == [401] * 5 + [429]
        answer = sign_in(PASSWORD)
        assert (answer.status, answer.headers["Location"]) == (303, "/work")
        assert "; Secure" in answer.headers["Set-Cookie"]

        cookie = {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}
        assert ask("GET", "/_dash-layout", headers=cookie).status == 200
        assert ask("POST", "/logout", headers=cookie | {"Origin": "https://other.example"}).status == 403
        log = b"Case,Activity\n" * 200_000  # More than nginx takes by default.
        upload = json.load(ask("POST", uploading.ROUTE, log, cookie | {"X-File-Name": "log.csv"}))
        assert stored.uploads.get(upload["id"]).size == len(log)
