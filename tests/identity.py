"""An OpenID provider on the loopback address, and a certificate authority that only the tests trust."""

import shutil
from pathlib import Path

import pytest
import trustme

from tests.servers import LOOPBACK, Server, free_port

PROVIDER = Path(__file__).with_name("oidc")


def provider_for(url, secret):
    if not shutil.which("node") or not (PROVIDER / "node_modules").exists():
        pytest.skip("needs Node.js and its OpenID provider: npm ci --prefix tests/oidc")
    port = free_port()
    command = ["node", PROVIDER / "provider.js", port, f"{url}/login/sso/callback", secret]
    return Server(command, port, f"http://{LOOPBACK}:{port}")


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """One for the loopback address, which this process trusts."""
    authority, file = trustme.CA(), tmp_path / "authority.pem"
    authority.cert_pem.write_to_path(file)
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    return authority.issue_cert(LOOPBACK)
