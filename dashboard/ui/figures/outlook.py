"""Counts by day: what happened up to the clock, and what to expect after it."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.ui.figures.theme import ACCENT, AXIS, BETTER, MUTED, WORSE, new_figure
from pipeline.core.arrays import Array
from pipeline.outlook.projection import Projection, Range

FLOWS = {"arrivals": ("Arrive", MUTED), "completions": ("Finish", BETTER), "breaches": ("Miss the deadline", WORSE)}
CHANGED = "#e69f00"
RANGE_TEXT = "%{y:,.1~f} (%{customdata[0]:,.0f} to %{customdata[1]:,.0f})"


def backlog_chart(ahead: Projection, group: int, times: pd.DatetimeIndex, changed: Array | None) -> go.Figure:
    """`times` are the local ends of the past days and of the coming ones."""
    past, labels = ahead.past.backlog[group], _labels(times)
    before, after = labels[: len(past)], labels[len(past) - 1 :]
    low, high, mean = ([past[-1], *row[group].round(1)] for row in (*ahead.backlog_range(), ahead.backlog))
    lines: list[dict[str, Any]] = [
        {"x": before, "y": past.tolist(), "name": "Open cases", "line": {"color": ACCENT}, "yhoverformat": ",.0f"},
        {"x": after + after[::-1], "y": high + low[::-1], "name": "8 times in 10", **_band(ACCENT)},
        {"x": after, "y": mean, "name": "Expected", "line": {"color": ACCENT, "dash": "dot"}}
        | {"customdata": list(zip(low, high, strict=True)), "hovertemplate": RANGE_TEXT},
    ]
    if changed is not None:
        what_if = {"name": "With the change", "line": {"color": CHANGED, "dash": "dash"}, "yhoverformat": ",.0f"}
        lines.append({"x": after, "y": [past[-1], *changed.round(1)], **what_if})
    figure = new_figure(height=280, yaxis={"rangemode": "tozero"}, **_frame(after[0], "%a %-d %b %H:%M"))
    return figure.add_traces([{"type": "scatter", "mode": "lines", **line} for line in lines])


def flow_chart(ahead: Projection, group: int, times: pd.DatetimeIndex, flows: list[str]) -> go.Figure:
    """Draw a strip of bars for each flow. The coming days are paler, and have their ranges."""
    known, labels = ahead.past.backlog.shape[1], _labels(times)
    layout: dict[str, Any] = _frame(labels[known - 1], "24 hours to %a %-d %b %H:%M") | {
        "barmode": "overlay",
        "showlegend": False,
    }
    bars: list[dict[str, Any]] = []
    for number, flow in enumerate(flows, start=1):
        (name, colour), top = FLOWS[flow], 1 - (number - 1) / len(flows)
        axis = str(number) if number > 1 else ""
        strip = {"domain": [top - 0.86 / len(flows), top], "rangemode": "tozero", "nticks": 4}
        layout[f"yaxis{axis}"] = AXIS | strip | {"title": {"text": name, "font": {"size": 12}}}
        layout["xaxis"]["anchor"] = f"y{axis}"
        # A bar covers the 24 hours before its time.
        bar = {"type": "bar", "yaxis": f"y{axis}", "name": name, "offset": -0.9 * 86_400_000, "width": 0.8 * 86_400_000}
        past, means = getattr(ahead.past, flow)[group], getattr(ahead, flow)[group]
        bars += [
            bar | {"x": labels[:known], "y": past.tolist(), "marker": {"color": colour}, "yhoverformat": ",.0f"},
            bar | {"x": labels[known:], "marker": {"color": _pale(colour, 0.4)}},
        ]
        bars[-1] |= _with_range(means, ahead.daily_range(flow), group, colour)
    return new_figure(height=40 + 115 * len(flows), **layout).add_traces(bars)


def _with_range(means: Array, ends: Range, group: int, colour: str) -> dict[str, Any]:
    low, high = (end[group] for end in ends)
    whiskers = {"array": (high - means).round(1).tolist(), "arrayminus": (means - low).round(1).tolist()}
    return {
        "y": means.round(1).tolist(),
        "error_y": whiskers | {"color": colour, "thickness": 0.8, "width": 0},
        "customdata": np.column_stack([low, high]).round(1).tolist(),
        "hovertemplate": RANGE_TEXT,
    }


def _frame(now: str, time_format: str) -> dict[str, Any]:
    clock = {"type": "line", "x0": now, "x1": now, "yref": "paper", "y0": 0, "y1": 1}
    return {
        "xaxis": {"type": "date", "showgrid": False, "tickformat": "%-d %b", "hoverformat": time_format},
        "shapes": [clock | {"line": {"color": MUTED, "width": 1}}],
        "hovermode": "x unified",
        "dragmode": False,
    }


def _band(colour: str) -> dict[str, Any]:
    return {"fill": "toself", "fillcolor": _pale(colour, 0.18), "line": {"width": 0}, "hoverinfo": "skip"}


def _pale(colour: str, opacity: float) -> str:
    return f"rgba({', '.join(map(str, bytes.fromhex(colour[1:])))}, {opacity})"


def _labels(times: pd.DatetimeIndex) -> list[str]:
    return times.strftime("%Y-%m-%d %H:%M").tolist()
