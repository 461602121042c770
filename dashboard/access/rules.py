"""Who may reach each route and callback. Where there is a login, one that is not named here is refused.

A rule only gets a visitor through the door. Which projects they then see is up to `AppContext.open`, and what they may
change is up to the role that each Form and each operation of the API declares.
"""

from collections.abc import Callable
from enum import Enum, auto

from dash import Dash
from flask import request

CALLBACKS = "/_dash-update-component"
LARGEST_CALLBACK_BYTES = 10 * 2**20
"""Its body is read before anyone is known to be signed in."""


class Rule(Enum):
    ANYONE = auto()
    """Holds nothing of the workspace."""
    SIGNING_IN = auto()
    ACCOUNT = auto()
    """Needs a login."""
    TOKEN = auto()
    """Needs an API token. Each operation of the API declares its role as well."""


RULES = {
    # Routes, by their endpoint.
    "health": Rule.ANYONE,
    "openapi": Rule.ANYONE,
    "static": Rule.ANYONE,
    "_dash_assets.static": Rule.ANYONE,
    "/_dash-component-suites/<string:package_name>/<path:fingerprinted_path>": Rule.ANYONE,
    "/_favicon.ico": Rule.ANYONE,
    "login": Rule.SIGNING_IN,
    "start_single_sign_on": Rule.SIGNING_IN,
    "finish_single_sign_on": Rule.SIGNING_IN,
    "logout": Rule.SIGNING_IN,
    "/": Rule.ACCOUNT,
    "/<path:path>": Rule.ACCOUNT,
    "/_dash-layout": Rule.ACCOUNT,
    "/_dash-dependencies": Rule.ACCOUNT,
    "/_reload-hash": Rule.ACCOUNT,
    "receive_upload": Rule.ACCOUNT,
    "export_cases": Rule.ACCOUNT,
    "export_today": Rule.ACCOUNT,
    "export_finished": Rule.ACCOUNT,
    "export_outlook": Rule.ACCOUNT,
    "download_report": Rule.ACCOUNT,
    "api": Rule.TOKEN,
    # Callbacks, by their module and function.
    "frame.shell.show": Rule.ACCOUNT,
    "frame.forms.pressed": Rule.ACCOUNT,
    "pages.projects.follow_jobs": Rule.ACCOUNT,
    "pages.panels.filter_bar.offer_values": Rule.ACCOUNT,
    "pages.panels.influencers.search": Rule.ACCOUNT,
    "pages.panels.job_progress.follow": Rule.ACCOUNT,
    "pages.setup.sla_card.try_out": Rule.ACCOUNT,
}


def requested_name(app: Dash) -> str:
    """Return the name in RULES of what the request asks for."""
    if request.endpoint != CALLBACKS:
        return route_name(request.endpoint or "")
    request.max_content_length = LARGEST_CALLBACK_BYTES
    body = request.get_json(silent=True)
    output = body.get("output") if isinstance(body, dict) else None
    function = app.callback_map.get(output, {}).get("callback") if isinstance(output, str) else None
    return callback_name(function) if function else ""


def route_name(endpoint: str) -> str:
    return "api" if endpoint.startswith("api.") else endpoint


def callback_name(function: Callable[..., object]) -> str:
    return f"{function.__module__.removeprefix('dashboard.')}.{function.__name__}"
