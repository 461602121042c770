"""The dashboard as a Dash application."""

import mimetypes
from importlib.resources import files
from urllib.parse import quote

import dash_mantine_components as dmc
from dash import Dash
from werkzeug.middleware.proxy_fix import ProxyFix

from dashboard import api
from dashboard.access import login, single_sign_on
from dashboard.access.guard import Guard
from dashboard.frame import operations, shell
from dashboard.frame.context import AppContext
from dashboard.pages import PAGES
from pipeline.workspace import Workspace

MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
"""On Windows Python reads these from the registry, which may say text/plain. Browsers then refuse the file."""


def create_app(workspace: Workspace, *, exposed: bool = False) -> Dash:
    """An app that is `exposed` to other machines asks for a login even before there are accounts."""
    for ending, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, ending)
    assets = files("dashboard.assets")
    dash = Dash(
        __name__,
        title="Casecast",
        update_title=None,
        assets_folder=str(assets),
        suppress_callback_exceptions=True,
        enable_mcp=False,
        add_log_handler=False,
        on_error=operations.pass_on,
    )
    # Inline, because a browser asks for the icon again whenever the address changes.
    logo = quote((assets / "icons" / "logo.svg").read_bytes())
    page_head = f'<link rel="icon" href="data:image/svg+xml,{logo}">'
    dash.index_string = dash.index_string.replace("<html>", '<html lang="en">').replace("{%favicon%}", page_head)
    app = AppContext(workspace)
    dash.layout = dmc.MantineProvider(shell.frame(), theme=shell.THEME, defaultColorScheme="auto")
    shell.register(dash, app, PAGES)
    for page in PAGES:
        page.register(dash, app)
    api.register(dash.server, app)
    login.register(dash.server, workspace)
    single_sign_on.register(dash.server, workspace)
    operations.register(dash, workspace)
    Guard(dash, workspace, exposed=exposed)
    if proxies := workspace.settings.proxies:
        dash.server.wsgi_app = ProxyFix(dash.server.wsgi_app, x_for=proxies, x_proto=1, x_host=1)
    return dash
