"""Signing in through an OpenID Connect provider: the code flow, with PKCE."""

import logging
from functools import cache
from typing import Any

from flask import Flask, abort, redirect, session, url_for
from flask.typing import ResponseReturnValue

from dashboard.access.login import USED_PROVIDER, login_page, sign_in, way_on
from pipeline.core.errors import InputError
from pipeline.workspace import Workspace
from pipeline.workspace.accounts import Account
from pipeline.workspace.settings import listed

logger = logging.getLogger(__name__)

SECONDS_TO_ANSWER = 10
GOOGLE = ("https://accounts.google.com", "accounts.google.com")
"""Its tokens name their issuer in either way."""


def register(server: Flask, workspace: Workspace) -> None:
    settings = workspace.settings

    @cache
    def provider() -> Any:
        from authlib.integrations.flask_client import OAuth

        if not settings.oidc_issuer:
            abort(404, "Single sign-on is not set up here.")
        return OAuth(server).register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "default_timeout": SECONDS_TO_ANSWER,
            },
        )

    @server.get("/login/sso")
    def start_single_sign_on() -> ResponseReturnValue:
        client, session["way_on"] = provider(), way_on()
        way_back = url_for("finish_single_sign_on", _external=not settings.public_url)
        try:
            return client.authorize_redirect((settings.public_url or "").rstrip("/") + way_back)
        except Exception as error:  # Only the provider's description has been read so far.
            logger.warning("The provider's description was refused: %.300s", error)
            problem = "The provider cannot be reached, or is not the issuer that CASECAST_OIDC_ISSUER names."
            return login_page(workspace, f"{problem} The server's log has the cause."), 502

    @server.get("/login/sso/callback")
    def finish_single_sign_on() -> ResponseReturnValue:
        client, wanted = provider(), session.get("way_on", "/")
        try:
            token = client.authorize_access_token()
            claims = dict(token["userinfo"])
            if not _verified_email(claims) and client.server_metadata.get("userinfo_endpoint"):
                claims = _with_userinfo(client, token, claims)
            sign_in(workspace, account_of(workspace, claims))
            session[USED_PROVIDER] = True
        except Exception as error:  # The network, the protocol and the token's checks each have their own.
            logger.warning("Single sign-on failed (%s %.80r)", type(error).__name__, getattr(error, "error", ""))
            problem = str(error) if isinstance(error, InputError) else "Single sign-on did not succeed. Try again."
            return login_page(workspace, problem), 401
        return redirect(wanted)


def account_of(workspace: Workspace, claims: dict[str, Any]) -> Account:
    """An address in one of the operator's domains admits its owner. Without such a list, an administrator must."""
    email, domains = _verified_email(claims), listed(workspace.settings.oidc_domains)
    if domains and email.lower().rpartition("@")[2] not in domains:
        cause = "" if email else " The provider did not vouch for yours."
        raise InputError(f"Only verified email addresses at {', '.join(domains)} may sign in here.{cause}")
    name = email or claims.get("preferred_username") or claims["sub"]
    return workspace.accounts.confirm_identity(f"{claims['iss']} {claims['sub']}", name, admit=bool(domains))


def _verified_email(claims: dict[str, Any]) -> str:
    email = claims.get("email") or ""
    # Anyone can open a Google account under an address at work, and keep it after leaving. Only those that the
    # organisation itself manages have `hd`.
    if claims["iss"] in GOOGLE and not (claims.get("hd") or email.lower().endswith("@gmail.com")):
        return ""
    # Entra has no `email_verified`. Its optional `xms_edov` says that the address's domain has a verified owner.
    verified = claims.get("email_verified", claims.get("xms_edov"))
    return email if str(verified).lower() in ("true", "1") else ""


def _with_userinfo(client: Any, token: dict[str, Any], claims: dict[str, Any]) -> dict[str, Any]:
    """Add what only the userinfo endpoint says, as with Okta's `email_verified`."""
    more = dict(client.userinfo(token=token))
    is_same = more["sub"] == claims["sub"] and claims.get("email") in (None, more.get("email"))
    return more | claims if is_same else claims
