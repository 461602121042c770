"""A page as it is sent: its plain HTML packed into a few components, which assets/plain.js draws.

Dash's renderer subscribes each component to its store, and each one that is drawn again wakes all the others. Only
those that a callback can name, and the controls, need that. Text travels as text, and is never parsed as HTML.
"""

from typing import Any

from dash import dcc
from dash.development.base_component import Component

from dashboard.ui.components import Children

HTML = "dash_html_components"
NOT_ATTRIBUTES = {"children", "available_properties", "available_wildcard_properties"}


def packed(children: Children) -> Any:
    """Return the JSON for a component's children. An element is [tag, attributes, *children], and [n] stands for the
    nth of the components that stay Dash's."""
    nodes = _listed(children)
    if not any(map(_is_plain, nodes)):
        return [*map(_kept, nodes)] if isinstance(children, list | tuple) else _kept(children)
    kept: list[Any] = []

    def element(node: Children) -> Any:
        if _is_plain(node):
            return [node._type.lower(), _props(node), *map(element, _listed(node.children))]
        if isinstance(node, Component):
            kept.append(_kept(node))
            return [len(kept) - 1]
        return node

    return {"namespace": "casecast", "type": "Plain", "props": {"tree": [*map(element, nodes)], "children": kept}}


def _kept(node: Children) -> Any:
    if not isinstance(node, Component):
        return node
    whole = node.to_plotly_json()
    if isinstance(node, dcc.Graph):  # assets/chart.js draws it sooner, but tells no callback of clicks or zooms.
        return whole | {"namespace": "casecast", "type": "Chart"}
    if whole["props"].get("children") is not None:
        whole["props"]["children"] = packed(whole["props"]["children"])
    return whole


def _is_plain(node: Children) -> bool:
    return isinstance(node, Component) and node._namespace == HTML and not hasattr(node, "id")


def _props(node: Component) -> dict[str, Any]:
    """`to_plotly_json` would ask for each attribute that the element could have."""
    given = vars(node).items()
    return {name: value for name, value in given if name[0] != "_" and name not in NOT_ATTRIBUTES and value is not None}


def _listed(children: Children) -> list[Children]:
    return list(children) if isinstance(children, list | tuple) else [] if children is None else [children]
