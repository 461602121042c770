"""The one Plotly theme. Backgrounds are clear, and assets/ recolours text and grid, so it serves light and dark."""

import html
import math
from typing import Any

import plotly.graph_objects as go
from dash import dcc

from pipeline.core.units import shortened
from pipeline.kpis import Kpi, TimeLeft

WORSE, BETTER, ACCENT, MUTED = "#d9483b", "#2f7bd9", "#5c67e8", "#8a93a5"
CATEGORIES = ["#5c67e8", "#1a9e8f", "#e69f00", "#cc79a7", "#56b4e9", MUTED]
GRID = "rgba(138, 147, 165, 0.18)"
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif"

AXIS = {"gridcolor": GRID, "linecolor": GRID, "zeroline": False, "automargin": True, "ticklabelstandoff": 6}
TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": FONT, "size": 12, "color": MUTED},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "colorway": CATEGORIES,
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "xaxis": AXIS,
        "yaxis": AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "#1d2433", "bordercolor": "#1d2433", "font": {"color": "#ffffff", "family": FONT}},
    }
)
# "Share chart" would upload the user's data to Plotly's cloud.
CONFIG: Any = {"displayModeBar": False, "showSendToCloud": False, "responsive": True}

Trace = dict[str, Any]
PlainFigure = dict[str, Any]
"""Plotly's JSON, for a chart that is drawn on most clicks: its classes would take a third of the page's time."""


def new_figure(**layout: Any) -> go.Figure:
    return go.Figure(layout={"template": TEMPLATE, **layout})


def plain_figure(data: list[Trace], **layout: Any) -> PlainFigure:
    return {"data": data, "layout": {"template": TEMPLATE.to_plotly_json(), **layout}}


def graph(figure: go.Figure | PlainFigure, **props: Any) -> dcc.Graph:
    return dcc.Graph(figure=figure, config=CONFIG, style={"height": figure["layout"]["height"] or 300}, **props)


def plain(text: str, longest: int | None = None) -> str:
    """Return users' text, shortened if asked, so that Plotly reads no tags or links in it."""
    return html.escape(shortened(text, longest) if longest else text, quote=False)


def value_ticks(kpi: Kpi, low: float, high: float) -> dict[str, Any]:
    """Return an axis over these values, with a few round ticks written in the KPI's unit."""
    span = high - low or 1
    per_unit = 1 if not isinstance(kpi, TimeLeft) or span >= 3 else 24 if span >= 1 / 8 else 1440
    rough = span * per_unit / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 2.5, 5, 10) if size * power >= rough) / per_unit
    values = [step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1)]
    texts = [plain(kpi.write(value)) if value else "0" for value in values]
    return {"range": [low - span / 15, high + span / 15], "tickvals": values, "ticktext": texts}
