"""The process map as Cytoscape elements. assets/process.js lays them out."""

import math
from collections.abc import Callable
from typing import Any

import dash_cytoscape as cyto
from plotly.colors import sample_colorscale

from dashboard.ui.figures.theme import ACCENT, MUTED
from dashboard.ui.wording import write_days, write_share
from pipeline.analysis.process_map import END, START, ProcessMap
from pipeline.core.units import shortened
from pipeline.kpis import Kpi

cyto.load_extra_layouts()
# Dash still serves a dynamic script, but leaves it out of every page. assets/process.js fetches it for the map.
cyto._js_dist[0]["dynamic"] = True

FONT = "Inter, system-ui, sans-serif"
RISK_SCALE = ["#b5d4f6", "#f1e9ea", "#f0998d"]
SECOND = 1 / 86_400
LONGEST_LABEL, LINE_LETTERS = 70, 24

STYLE = {
    "node": {
        "shape": "round-rectangle",
        "width": "data(width)",
        "height": "data(height)",
        "label": "data(label)",
        "text-wrap": "wrap",
        "text-max-width": 170,
        "text-valign": "center",
        "line-height": 1.25,
        "font-size": 12.5,
        "font-family": FONT,
        "color": "#1a2030",
        "background-color": "data(colour)",
        "border-width": 1,
        "border-color": "#a5adbd",
    },
    "node.terminal": {"color": "#ffffff", "border-width": 0},
    "edge": {
        "curve-style": "bezier",
        "width": "data(width)",
        "label": "data(label)",
        "font-size": 11.5,
        "font-family": FONT,
        "line-color": "#a5adbd",
        "target-arrow-color": "#a5adbd",
        "target-arrow-shape": "triangle",
        "arrow-scale": 0.9,
        "text-background-opacity": 1,
        "text-background-padding": 1.5,
    },
    "edge.terminal": {"line-style": "dashed"},
    "edge:loop": {
        "loop-direction": "90deg",
        "loop-sweep": "-14deg",
        "control-point-step-size": 84,
    },
    ".aside": {"opacity": 0.35},
    "edge.taken": {"line-color": ACCENT, "target-arrow-color": ACCENT, "width": 3, "font-weight": "bold"},
    "node.taken": {"border-color": ACCENT, "border-width": 2},
    "node.current": {"border-color": ACCENT, "border-width": 5},
}


def process_graph(
    process: ProcessMap, kpi: Kpi, link: Callable[[str], str], path: tuple[str, ...], **props: Any
) -> cyto.Cytoscape:
    """`link` leads from an activity to its cases, and `path` is that of a case to pick out."""
    loops = {
        edge.source: edge.days
        for edge in process.edges.itertuples()
        if edge.source == edge.target and edge.days >= SECOND
    }
    elements = [_node(node, loops.get(node.Index), kpi, link, path) for node in process.nodes.itertuples()]
    used = {*process.edges["source"], *process.edges["target"]}
    elements += [
        {"data": {"id": str(code), "label": label, "width": 54, "height": 24, "colour": MUTED}, "classes": "terminal"}
        for code, label in ((START, "Start"), (END, "End"))
        if code in used
    ]
    elements += [_edge(edge, process.edges["times"].max(), bool(path)) for edge in process.edges.itertuples()]
    return cyto.Cytoscape(
        elements=elements,
        stylesheet=[{"selector": selector, "style": style} for selector, style in STYLE.items()],
        layout={"name": "preset", "fit": False},
        autoRefreshLayout=False,
        userZoomingEnabled=False,
        autounselectify=True,
        style={},
        **props,
    )


def _node(
    node: Any, loop_days: float | None, kpi: Kpi, link: Callable[[str], str], path: tuple[str, ...]
) -> dict[str, Any]:
    """The wait on a loop is written in its activity, where no neighbour can cover it."""
    name = shortened(node.activity, LONGEST_LABEL)
    data: dict[str, Any] = {"id": str(node.Index), "colour": "#f5f6f9"}
    notes = []
    if node.cases:
        risk = node.at_risk / node.cases
        notes.append(f"{node.cases:,} here" + ("" if kpi.classes else f" · {write_share(risk)} at risk"))
        data["colour"] = "#d3c7f5" if kpi.classes else sample_colorscale(RISK_SCALE, risk)[0]
        data["href"] = link(node.activity)
    if loop_days:
        notes.append(f"repeats after {write_days(loop_days)}")
    if not node.finished:  # Which is why it has no arrows.
        notes.append("in no finished case")
    data["label"] = "\n".join([name, *notes])
    data["width"] = 178 if notes else min(178, 24 + 9 * len(name))
    data["height"] = 12 + 16 * (math.ceil(len(name) / LINE_LETTERS) + len(notes))
    look = "current" if node.activity in path[-1:] else "taken" if node.activity in path else "aside" * bool(path)
    return {"data": data, "classes": look}


def _edge(edge: Any, most: float, has_path: bool) -> dict[str, Any]:
    is_terminal = edge.source == START or edge.target == END
    label = write_days(edge.days) if edge.days >= SECOND and edge.source != edge.target else ""
    if has_path:
        label = f"step {edge.step}" if edge.step else ""
    data = {
        "id": f"{edge.source}>{edge.target}",
        "source": str(edge.source),
        "target": str(edge.target),
        "label": label,
        "times": edge.times,
        "width": 1 + (1 if is_terminal else 3.5) * math.sqrt(edge.times / max(most, 1)),
    }
    return {"data": data, "classes": f"{'terminal' * is_terminal} {'taken' if edge.step else 'aside' * has_path}"}
