"""The dashboard as a Dash application."""

from importlib.resources import files

import dash_mantine_components as dmc
from dash import Dash
from flask import Response

from dashboard import shell
from dashboard.pages import PAGES
from dashboard.site import Site
from pipeline.errors import InputError
from pipeline.workspace import Workspace


def create_app(workspace: Workspace) -> Dash:
    app = Dash(
        __name__,
        title="Casecast",
        update_title=None,
        assets_folder=str(files("dashboard.assets")),
        suppress_callback_exceptions=True,
        enable_mcp=False,
    )
    page_head = '<link rel="icon" href="/assets/icons/logo.svg">'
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
