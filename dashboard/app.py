"""The dashboard as a Dash application."""

from importlib.resources import files
from urllib.parse import quote

import dash_mantine_components as dmc
from dash import Dash
from flask import Response

from dashboard import shell
from dashboard.pages import PAGES
from dashboard.site import Site
from pipeline.errors import InputError
from pipeline.workspace import Workspace


def create_app(workspace: Workspace) -> Dash:
    assets = files("dashboard.assets")
    app = Dash(
        __name__,
        title="Casecast",
        update_title=None,
        assets_folder=str(assets),
        suppress_callback_exceptions=True,
        enable_mcp=False,
    )
    # Inline, because a browser asks for the icon again whenever the address changes.
    logo = quote((assets / "icons" / "logo.svg").read_bytes())
    page_head = f'<link rel="icon" href="data:image/svg+xml,{logo}">'
    app.index_string = app.index_string.replace("<html>", '<html lang="en">').replace("{%favicon%}", page_head)
    site = Site(workspace, app.server)
    app.layout = dmc.MantineProvider(shell.frame(), theme=shell.THEME, defaultColorScheme="auto")
    shell.register(app, site, PAGES)
    for page in PAGES:
        page.register(app, site)

    @app.server.get("/health")
    def health() -> dict[str, str]:
        workspace.projects()
        return {"status": "ok"}

    @app.server.errorhandler(InputError)
    def refuse(error: InputError) -> Response:
        return Response(str(error), status=400, mimetype="text/plain")

    return app
