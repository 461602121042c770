"""What the shell needs to know about a page."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from dash import Dash

from dashboard.frame.context import AppContext
from dashboard.frame.selection import Selection
from dashboard.ui.components import Children

ADDRESS = "address"
"""A store with the address of the page that is on the screen, with its project's id and its KPI spelt out. It changes
together with the page, so a callback that reads it with `app.at(address)` acts on what the user saw.

Link with `html.A`: assets/navigation.js follows it without a reload."""

GO_TO = "go-to"
"""A store that leads to the address written to it: `dash.set_props(GO_TO, {"data": address})`."""

REDRAW = ""
"""As an address, the page that is shown."""


def no_callbacks(dash: Dash, app: AppContext) -> None:
    """For a page whose controls are all links."""


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    layout: Callable[[AppContext, Selection], Children]
    """Called whenever the address changes. An InputError is shown in the page's place."""
    register: Callable[[Dash, AppContext], None] = no_callbacks
    """Adds the page's callbacks and routes."""
    scope: Literal["workspace", "project", "kpi", "view"] = "view"
    """What the header lets the user choose; each includes those before it."""
    shows_forecasts: bool = True
    """Whether a weak model is announced above a page that is about one KPI."""
    icon: str = ""
    """A file in assets/icons. A page without one is not in the navigation."""
    under: str = ""
    """The path of the navigation entry that such a page belongs to."""
    needs_login: bool = False
    """Without one, the page is left out of the navigation."""
    group: str = ""
    """The heading that it stands under in the navigation."""


def in_group(group: str, *pages: Page) -> list[Page]:
    return [replace(page, group=group) for page in pages]
