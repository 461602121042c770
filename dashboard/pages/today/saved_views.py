"""Saving Today's KPI, tab, filters, grouping, columns and order under a name."""

from typing import Any

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import text
from dashboard.frame.forms import Form, Submission, popover
from dashboard.frame.selection import TODAY
from dashboard.pages.today.address import TodayAddress
from dashboard.ui.components import Children, attributes, icon

FORM = Form("view", "editor")
SAVE = "save"


def controls(context: PageContext) -> html.Div | None:
    items, current, can_save = [], None, context.may("editor")
    for view in context.app.workspace.work_store.views(context.project):
        address = TodayAddress(path=TODAY, project=context.project.name, **_complete(context, view.choices))
        replace = FORM.button(
            "Replace",
            f"replace:{view.id}",
            "quiet",
            asks=f"Replace “{view.name}” with the view on the screen, for everyone?",
            **attributes(aria_label=f"Replace view: {view.name}"),
        )
        remove = FORM.remover(f"Delete view: {view.name}", f"delete:{view.id}", f"Delete the view “{view.name}”?")
        items.append(
            html.Li(
                [
                    html.A(view.name, href=address.link_to_tab(address.shown), className="what"),
                    *[replace, remove] * can_save,
                ]
            )
        )
        current = view.name if _complete(context, view.choices) == _choices(context) else current
    form: list[Children] = [html.Ul(items, className="items")] if items else []
    if can_save:
        name = text("Save this view as", FORM.field("name"), placeholder="My team's cases")
        form += [name, FORM.button("Save view", SAVE, "primary"), FORM.answer()]
    if not form:
        return None
    label = [html.Span(f"View: {current}" if current else "Saved views", className="clipped"), icon("down")]
    return html.Div(popover(label, *form, position="bottom-start"), id="views")


def change_views(sent: Submission) -> None:
    store, project = sent.app.workspace.work_store, sent.context.project
    verb, _, view_id = sent.press.partition(":")
    if verb == SAVE:
        store.save_view(project, sent["name"], _choices(sent.context))
    elif verb == "replace":
        store.replace_view(project, view_id, _choices(sent.context))
    else:
        store.delete_view(project, view_id)


def _choices(context: PageContext) -> dict[str, Any]:
    """The project is left out, so that a view survives its renaming."""
    kept = TodayAddress.model_fields.keys() - {"path", "project", "page", "view", "tab", "back"}
    address = TodayAddress.of(context.selection)
    choices = address.model_dump(mode="json", exclude_defaults=True, include=kept)
    return choices | {"kpi": context.record.kpi, "work": address.shown}


def _complete(context: PageContext, choices: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 left out the first KPI, and the tab of all open cases."""
    return {"kpi": next(iter(context.run.kpis)), "work": "open"} | choices
