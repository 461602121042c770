"""Signing in through an OpenID Connect provider: the code flow, with PKCE."""

import logging
from functools import cache
from typing import Any

from flask import Flask, abort, redirect, session, url_for
from flask.typing import ResponseReturnValue

from dashboard.access.login import login_page, sign_in, way_on
from pipeline.core.errors import InputError
from pipeline.workspace import Workspace
from pipeline.workspace.accounts import Account
from pipeline.workspace.settings import listed

logger = logging.getLogger(__name__)

SECONDS_TO_ANSWER = 10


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

    def failed(error: Exception) -> tuple[str, int]:
        logger.warning("Single sign-on failed (%s %.80r)", type(error).__name__, getattr(error, "error", ""))
        problem = str(error) if isinstance(error, InputError) else "Single sign-on did not succeed. Try again."
        return login_page(workspace, problem), 401

    @server.get("/login/sso")
    def start_single_sign_on() -> ResponseReturnValue:
        client, session["way_on"] = provider(), way_on()
        way_back = url_for("finish_single_sign_on", _external=not settings.public_url)
        try:
            return client.authorize_redirect((settings.public_url or "").rstrip("/") + way_back)
        except OSError as error:
            return failed(error)

    @server.get("/login/sso/callback")
    def finish_single_sign_on() -> ResponseReturnValue:
        client, wanted = provider(), session.get("way_on", "/")
        try:
            token = client.authorize_access_token()
            claims = dict(token["userinfo"])
            if "email" not in claims and client.server_metadata.get("userinfo_endpoint"):
                more = client.userinfo(token=token)
                claims = dict(more) | claims if more["sub"] == claims["sub"] else claims
            sign_in(workspace, account_of(workspace, claims))
        except Exception as error:  # The network, the protocol and the token's checks each have their own.
            return failed(error)
        return redirect(wanted)


def account_of(workspace: Workspace, claims: dict[str, Any]) -> Account:
    email = claims.get("email", "") if claims.get("email_verified") in (True, "true") else ""
    domains = listed(workspace.settings.oidc_domains)
    if domains and email.lower().rpartition("@")[2] not in domains:
        raise InputError(f"Only verified email addresses at {', '.join(domains)} may sign in here.")
    name = email or claims.get("preferred_username") or claims["sub"]
    return workspace.accounts.of_identity(f"{claims['iss']} {claims['sub']}", name)
