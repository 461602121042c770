"""The dashboard as a Dash application."""

from importlib.resources import files
from urllib.parse import quote

import dash_mantine_components as dmc
from dash import Dash
from werkzeug.middleware.proxy_fix import ProxyFix

from dashboard import api, operations, shell
from dashboard.access import login, single_sign_on
from dashboard.access.guard import Guard
from dashboard.pages import PAGES
from dashboard.site import Site
from pipeline.workspace import Workspace


def create_app(workspace: Workspace, *, exposed: bool = False) -> Dash:
    """An app that is `exposed` to other machines asks for a login even before there are accounts."""
    assets = files("dashboard.assets")
    app = Dash(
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
    app.index_string = app.index_string.replace("<html>", '<html lang="en">').replace("{%favicon%}", page_head)
    site = Site(workspace, app.server)
    app.layout = dmc.MantineProvider(shell.frame(), theme=shell.THEME, defaultColorScheme="auto")
    shell.register(app, site, PAGES)
    for page in PAGES:
        page.register(app, site)
    api.register(app.server, site)
    login.register(app.server, workspace)
    single_sign_on.register(app.server, workspace)
    operations.register(app, workspace)
    Guard(app, workspace, exposed=exposed)
    if proxies := workspace.settings.proxies:
        app.server.wsgi_app = ProxyFix(app.server.wsgi_app, x_for=proxies, x_proto=1, x_host=1)
    return app
