"""The check that every request passes before any route or callback runs."""

import ipaddress
from urllib.parse import urlsplit

from dash import Dash
from flask import Response, abort, g, redirect, request, url_for
from werkzeug import Response as AnyResponse
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from dashboard.access import login
from dashboard.access.rules import RULES, Rule, requested_name
from dashboard.access.visitor import OPERATOR, Visitor
from pipeline.workspace import Workspace
from pipeline.workspace.accounts import Account
from pipeline.workspace.tokens import UNCONFIRMED_DAYS

HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
NO_TOKEN = (
    "Send a valid API token in the header `Authorization: Bearer TOKEN`. With single sign-on, a token works only if "
    f"its owner has signed in within {UNCONFIRMED_DAYS['api']} days."
)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """`exposed` says that the server listens on more than a loopback address, or may."""

    def __init__(self, app: Dash, workspace: Workspace, *, exposed: bool) -> None:
        self._app, self._workspace, settings = app, workspace, workspace.settings
        self._is_shared = exposed or bool(settings.public_url or settings.proxies or settings.oidc_issuer)
        # Ahead of Dash's own, so that nothing at all is done for a request that is refused.
        app.server.before_request_funcs.setdefault(None, []).insert(0, self._admit)
        app.server.after_request(_seal)

    def _admit(self) -> AnyResponse | None:
        rule = RULES.get(requested_name(self._app))
        if rule is Rule.ANYONE:
            return None
        self._refuse_other_sites()
        if not self._is_shared and not self._workspace.accounts.exist():
            # Another site can point its own name at this address, and then counts as the same origin.
            if not (is_loopback(_split(f"//{request.host}")[1]) and is_loopback(request.remote_addr)):
                abort(403, "Without a login, Casecast answers only at 127.0.0.1 or localhost. See `casecast user`.")
            g.visitor = OPERATOR
        elif request.routing_exception or rule is Rule.SIGNING_IN:
            pass
        elif rule is None:
            abort(403, "This route or callback has no rule in dashboard/access/rules.py.")
        elif account := self._bearer() if rule is Rule.TOKEN else login.signed_in():
            g.visitor = Visitor(account, self._workspace.members.roles(account), owns_all=account.is_admin)
        elif rule is Rule.TOKEN:
            raise Unauthorized(NO_TOKEN, www_authenticate=WWWAuthenticate("bearer"))
        elif request.method == "GET" and not request.path.startswith("/_dash"):
            return redirect(url_for("login", next=request.full_path.removesuffix("?")))
        else:
            abort(401, "Sign in first.")
        return None

    def _bearer(self) -> Account | None:
        given = request.authorization
        token = self._workspace.tokens.check(given.token, "api") if given and given.token else None
        return token.account if token else None

    def _refuse_other_sites(self) -> None:
        """Another site may link here, and nothing else."""
        origin, ours = request.headers.get("Origin"), {request.host, _split(self._workspace.settings.public_url)[0]}
        is_foreign = origin is not None and (_split(origin)[0] or "null") not in ours
        is_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        if (is_foreign or request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")) and not is_link:
            abort(403, "This request came from another site. If a proxy stands in between, set CASECAST_URL.")


def _split(address: str | None) -> tuple[str, str | None]:
    """Return the host with its port, and without."""
    try:
        parts = urlsplit(address or "")
    except ValueError:
        return "", None
    return parts.netloc, parts.hostname


def _seal(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")
    if "visitor" in g:
        response.headers["Cache-Control"] = "no-store"
    return response
