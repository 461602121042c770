"""The way from a case to the system that it came from."""

from typing import Any

from dash import html

from dashboard.frame.context import PageContext
from dashboard.ui.components import attributes, button
from pipeline.services.naming import link_to_source

ELSEWHERE: dict[str, Any] = {"target": "_blank", "rel": "noopener noreferrer"}


def source_button(context: PageContext, case_id: str) -> html.A | None:
    if not context.case_link:
        return None
    return button("Open in source system", link_to_source(context.case_link, case_id), **ELSEWHERE)


def source_arrow(context: PageContext, case_id: str) -> html.A | None:
    """For a table's row."""
    if not context.case_link:
        return None
    name = attributes(aria_label=f"Open {case_id} in the source system", data_tip="Open in the source system")
    return html.A("↗", href=link_to_source(context.case_link, case_id), className="source", **ELSEWHERE, **name)
