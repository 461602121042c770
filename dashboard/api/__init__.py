"""The HTTP API: the same actions and queries as the pages, for programs."""

from functools import cache
from typing import Any, NoReturn

from flask import Blueprint, Flask, abort

from dashboard.api import actions, advice, jobs, outlook, projects, results, sources, today, updates
from dashboard.api.description import describe
from dashboard.api.operation import PREFIX
from dashboard.frame.context import AppContext

OPERATIONS = (
    *projects.OPERATIONS,
    *jobs.OPERATIONS,
    *updates.OPERATIONS,
    *sources.OPERATIONS,
    *results.OPERATIONS,
    *advice.OPERATIONS,
    *today.OPERATIONS,
    *outlook.OPERATIONS,
    *actions.OPERATIONS,
)


def register(server: Flask, app: AppContext) -> None:
    api = Blueprint("api", __name__, url_prefix=PREFIX)
    for operation in OPERATIONS:
        api.add_url_rule(operation.route, operation.name, operation.view(app), methods=[operation.method])

    @api.get("/<path:_>")
    def unknown(_: str) -> NoReturn:
        """The dashboard would otherwise answer, as it does at any address."""
        abort(404, f"There is no such operation. They are listed at {PREFIX}/openapi.json.")

    server.register_blueprint(api)

    @server.get(f"{PREFIX}/openapi.json")
    @cache
    def openapi() -> dict[str, Any]:
        return describe(OPERATIONS)
