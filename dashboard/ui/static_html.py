"""Dash's HTML components as a plain document, with nothing left that needs a server or a script."""

import re
from html import escape

from dash.development.base_component import Component

from dashboard.ui.components import Children

KEPT = {"className": "class", "id": "id", "colSpan": "colspan", "title": "title", "data-tip": "title"}


def static_html(node: Children) -> str:
    if node is None:
        return ""
    if isinstance(node, list | tuple):
        return "".join(map(static_html, node))
    if not isinstance(node, Component):
        return escape(str(node))
    props = node.to_plotly_json()["props"]
    values = {KEPT[name]: value for name, value in props.items() if name in KEPT and value}
    if style := props.get("style"):
        values["style"] = "; ".join(f"{_css_name(name)}: {value}" for name, value in style.items())
    tag = type(node).__name__.lower()
    written = "".join(f' {name}="{escape(str(value))}"' for name, value in values.items())
    return f"<{tag}{written}>{static_html(props.get('children'))}</{tag}>"


def _css_name(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"-{capital[0].lower()}", name)
