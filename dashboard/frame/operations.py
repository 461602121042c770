"""What an operator sees of the web process: /health, refusals, and a log without event data."""

import logging
import time

from dash import Dash
from dash.exceptions import DependencyException
from flask import Response, g, jsonify, request
from werkzeug.exceptions import HTTPException

from dashboard.access.rules import requested_name
from dashboard.access.visitor import Forbidden, current_visitor
from pipeline.core.errors import InputError, NotFound
from pipeline.workspace import Workspace
from pipeline.workspace.faults import StorageFault, as_fault
from pipeline.workspace.health import Health

logger = logging.getLogger(__name__)

STATUSES = {NotFound: 404, Forbidden: 403, StorageFault: 503}


def register(app: Dash, workspace: Workspace) -> None:
    server, checks = app.server, Health(workspace)

    @server.get("/health")
    def health() -> tuple[dict[str, object], int]:
        down = checks.down()
        return ({"status": "down", "down": down}, 503) if down else ({"status": "ok"}, 200)

    @server.errorhandler(InputError)
    def refuse(error: InputError) -> Response:
        if isinstance(error, StorageFault):
            logger.warning("%s", error)
        return _refusal(str(error), next((STATUSES[kind] for kind in STATUSES if isinstance(error, kind)), 400))

    @server.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        response = _refusal(error.description or error.name, error.code or 500)
        response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
        return response

    @server.errorhandler(DependencyException)
    def miss_script(error: DependencyException) -> Response:
        return _refusal("There is no such script.", 404)

    @server.errorhandler(Exception)
    def apologise(error: Exception) -> Response:
        if fault := as_fault(error):
            return refuse(fault)
        logger.error("%s failed", requested_name(app), exc_info=error)
        return _refusal("Something went wrong in Casecast. The server's log has the cause.", 500)

    @server.url_value_preprocessor
    def start_clock(*_: object) -> None:
        g.started = time.monotonic()

    @server.after_request
    def note_request(response: Response) -> Response:
        """Addresses are left out, because they hold case ids and attribute values."""
        account = current_visitor().account
        if account or response.status_code in (401, 403):
            name = request.endpoint if request.blueprint else requested_name(app)
            milliseconds = 1000 * (time.monotonic() - g.get("started", time.monotonic()))
            who = account.name if account else request.remote_addr
            logger.info("%s %s %d %.0f ms %s", request.method, name, response.status_code, milliseconds, who)
        return response


def pass_on(error: Exception) -> None:
    """For callbacks without a handler of their own, whose errors Dash would print with their message."""
    raise error


def _refusal(text: str, status: int) -> Response:
    response = jsonify(error=text) if request.path.startswith("/api/") else Response(text, mimetype="text/plain")
    response.status_code = status
    return response
