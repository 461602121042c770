"""Saving the work list's KPI, filters, grouping, columns and order under a name."""

from typing import Any

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import text
from dashboard.frame.forms import Form, Submission, popover
from dashboard.frame.selection import WORK, Selection
from dashboard.pages.panels.marks import MarkFilter
from dashboard.ui.components import Children, icon

FORM = Form("view", "editor")
SAVE = "save"


class WorkAddress(MarkFilter, frozen=True):
    group: str = ""
    column: tuple[str, ...] = ()


def controls(context: PageContext) -> html.Div | None:
    items, current, can_save = [], None, context.may("editor")
    for view in context.app.workspace.work_store.views(context.project):
        address = Selection(path=WORK, project=context.project.name, **view.choices).link()
        remove = FORM.remover(f"Delete view: {view.name}", view.id) if can_save else None
        items.append(html.Li([html.A(view.name, href=address, className="what"), remove]))
        current = view.name if view.choices == _choices(context) else current
    form: list[Children] = [html.Ul(items, className="items")] if items else []
    if can_save:
        name = text("Save this view as", FORM.field("name"), placeholder="My team's cases")
        form += [name, FORM.button("Save view", SAVE, "primary"), FORM.answer()]
    if not form:
        return None
    label = [html.Span(f"View: {current}" if current else "Saved views", className="clipped"), icon("down")]
    return html.Div(popover(label, *form, position="bottom-start"), id="views")


def change_views(sent: Submission) -> None:
    if sent.press == SAVE:
        sent.app.workspace.work_store.save_view(sent.context.project, sent["name"], _choices(sent.context))
    else:
        sent.app.workspace.work_store.delete_view(sent.context.project, sent.press)


def _choices(context: PageContext) -> dict[str, Any]:
    """The project is left out, so that a view survives its renaming."""
    kept = WorkAddress.model_fields.keys() - {"path", "project", "page", "view", "tab"}
    return WorkAddress.of(context.selection).model_dump(mode="json", exclude_defaults=True, include=kept)
