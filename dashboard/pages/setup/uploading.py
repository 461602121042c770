"""Files from the browser, streamed to storage. assets/upload.js sends them."""

from urllib.parse import unquote

from dash import Dash, html
from flask import request

from dashboard.frame.context import AppContext
from dashboard.frame.fields import Field, remover
from dashboard.ui.components import Children, attributes, icon
from pipeline.core.errors import InputError
from pipeline.logs.limits import MAX_FILE_BYTES

ROUTE = "/upload"
FORMATS = f"CSV, Excel, Parquet, JSON, XES or OCEL, also zipped, up to {MAX_FILE_BYTES // 2**30} GB"


def register(dash: Dash, app: AppContext) -> None:
    @dash.server.post(ROUTE)
    def receive_upload() -> dict[str, str]:
        # Another site's page cannot set a header, so it cannot fill the disk from a user's browser.
        if not (name := unquote(request.headers.get("X-File-Name", ""))):
            raise InputError("Send the file as the request's body, with its name in the header X-File-Name.")
        return {"id": app.receive(name, request.stream, request.content_length).id}


def drop_zone(
    app: AppContext, field: Field, title: str, advice: str, look: str = "", *, restarts: bool = False
) -> Children:
    """Return a place to drop a file, or the file that is there. With `restarts`, a new one resets the other choices."""
    if field.value:
        try:
            upload = app.upload(field.value)
            name, size = upload.name, write_bytes(upload.size)
        except InputError:
            name, size = "This file is no longer kept", "Remove it, and upload it again"
        about = html.Span([html.Strong(name), html.Span(size, className="note")])
        return html.Div([icon("data"), about, remover(field, name)], className=f"dropped {look}")
    about = html.Span([html.Strong(title), html.Span(advice, className="note")])
    return html.Button(
        [icon("upload"), about, html.Span(className="sending", role="status")],
        className=f"drop {look}",
        **attributes(data_upload=field.path, data_limit=MAX_FILE_BYTES, data_restarts=restarts or None),
    )


def write_bytes(size: int) -> str:
    unit, scale = ("GB", 1e9) if size >= 1e9 else ("MB", 1e6) if size >= 1e6 else ("kB", 1e3)
    return f"{size / scale:.1f} {unit}"
