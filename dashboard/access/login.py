"""Signing in and out. The cookie holds a secret whose row in the database can be revoked."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from flask import Flask, g, redirect, render_template_string, request, session, url_for
from flask.sessions import SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from werkzeug import Response

from pipeline.core.errors import InputError
from pipeline.workspace import Workspace
from pipeline.workspace.accounts import Account, TooManyAttempts
from pipeline.workspace.tokens import Token

logger = logging.getLogger(__name__)

LOGIN_DAYS = 14
LARGEST_FORM_BYTES = 20_000
USED_PROVIDER = "used_provider"
"""In the session: when this login lapses, the provider is asked again without a click."""
TEMPLATE = Path(__file__).with_name("login.html")


@dataclass
class Login(UserMixin):
    id: str
    """The secret."""
    token: Token | None = None


class Cookies(SecureCookieSessionInterface):
    def __init__(self, public_url: str | None) -> None:
        self._is_https = (public_url or "").startswith("https:")

    def get_cookie_secure(self, app: Flask) -> bool:
        return self._is_https or request.is_secure


def register(server: Flask, workspace: Workspace) -> None:
    server.secret_key = workspace.accounts.cookie_key()
    server.session_interface = Cookies(workspace.settings.public_url)
    server.config.update(
        SESSION_COOKIE_NAME="casecast",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=LOGIN_DAYS),
    )
    logins = LoginManager(server, add_context_processor=False)
    logins.session_protection = None  # It would sign out a laptop that changes networks.

    @logins.user_loader
    def find_login(secret: str) -> Login | None:
        token = workspace.tokens.check(secret, "login")
        return Login(secret, token) if token else None

    @server.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method != "POST":
            if "visitor" in g or signed_in():
                return redirect(way_on())
            # Only once, so that the password form stays within reach while the provider is down.
            if session.pop(USED_PROVIDER, False) and workspace.settings.oidc_issuer:
                return redirect(url_for("start_single_sign_on", next=way_on()))
            return login_page(workspace)
        request.max_content_length = LARGEST_FORM_BYTES
        name, password = request.form.get("name", ""), request.form.get("password", "")
        try:
            sign_in(workspace, workspace.accounts.check_password(name, password, request.remote_addr or ""))
        except InputError as error:
            logger.warning("A login from %s was refused", request.remote_addr)
            return login_page(workspace, str(error), name), 429 if isinstance(error, TooManyAttempts) else 401
        return redirect(way_on(), 303)

    @server.post("/logout")
    def logout() -> Response:
        if account := signed_in():
            workspace.tokens.revoke(account, current_user.token.id)
        logout_user()
        session.clear()
        return redirect(url_for("login"), 303)


def signed_in() -> Account | None:
    return current_user.token.account if current_user.is_authenticated else None


def sign_in(workspace: Workspace, account: Account) -> None:
    if not account.is_admitted:
        raise InputError(f"An administrator must admit {account.name} first. Ask whoever runs this server.")
    session.clear()
    session.permanent = True
    login_user(Login(workspace.tokens.issue(account, "login", "Browser", LOGIN_DAYS)))


def way_on() -> str:
    """Return the page that the visitor was heading for, which is never another site's."""
    wanted = request.args.get("next", "")
    return wanted if wanted.startswith("/") and wanted[1:2] not in ("/", "\\") and wanted.isprintable() else "/"


def login_page(workspace: Workspace, problem: str = "", name: str = "") -> str:
    accounts = workspace.accounts.everyone()
    return render_template_string(
        TEMPLATE.read_text(encoding="utf-8"),
        has_passwords=any(account.password_hash for account in accounts),
        has_provider=bool(workspace.settings.oidc_issuer),
        way_on=way_on(),
        problem=problem,
        name=name,
    )
