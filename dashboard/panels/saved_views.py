"""Saving the work list's KPI, filters, grouping, columns and order under a name."""

from typing import Any

from dash import Dash, html

from dashboard import actions
from dashboard.components import Children, icon
from dashboard.forms import Fields, Form, popover
from dashboard.selection import WORK, Selection
from dashboard.site import Scene, Site

FORM = Form("view")
SAVE = "save"


def controls(scene: Scene) -> html.Div | None:
    items, current, can_save = [], None, scene.may("editor")
    for view in scene.site.workspace.work_store.views(scene.project):
        address = Selection(path=WORK, project=scene.project.name, **view.choices).link()
        remove = FORM.remover(f"Delete view: {view.name}", view.id) if can_save else None
        items.append(html.Li([html.A(view.name, href=address, className="what"), remove]))
        current = view.name if view.choices == _choices(scene) else current
    form: list[Children] = [html.Ul(items, className="items")] if items else []
    if can_save:
        name = FORM.text("name", "Save this view as", placeholder="My team's cases")
        form += [name, FORM.button("Save view", SAVE, "primary"), FORM.answer()]
    if not form:
        return None
    label = [html.Span(f"View: {current}" if current else "Saved views", className="clipped"), icon("down")]
    return html.Div(popover(label, *form, position="bottom-start"), id="views")


def register(app: Dash, site: Site) -> None:
    FORM.handle(app, site, change_views)


def change_views(scene: Scene, press: str, fields: Fields) -> None:
    if press == SAVE:
        actions.save_view(scene, fields["name"] or "", _choices(scene))
    else:
        actions.delete_view(scene, press)


def _choices(scene: Scene) -> dict[str, Any]:
    """The project is left out, so that a view survives its renaming."""
    return scene.selection.model_dump(mode="json", exclude_defaults=True, exclude={"path", "project", "page", "view"})
