"""Where the boxes, arrows and labels of a flow graph go, by Graphviz's dot. It is given sizes, never users' text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from threading import Lock
from typing import NamedTuple

import numpy as np
import pygraphviz

POINTS_AN_INCH = 72
"""Graphviz takes sizes in inches and gives places in points, which serve as pixels."""
MARGIN = 8
SETTINGS = {"ranksep": 0.2, "nodesep": 0.22, "mclimit": 0.5, "nslimit": 20}
"""The limits on dot's iterations keep the largest map within a second."""
MAIN_PATH_WEIGHT = 100
CURVE_SAMPLES = 40

_ONE_AT_A_TIME = Lock()
"""Graphviz keeps its state in globals."""

Point = tuple[float, float]


class Size(NamedTuple):
    width: float
    height: float


class Link(NamedTuple):
    source: int
    target: int
    times: int


@dataclass(frozen=True)
class Arrow:
    curve: list[Point]
    """A start, and three points for each cubic Bézier piece."""
    tip: Point
    label: Point


@dataclass(frozen=True)
class Layout:
    """In pixels from the top left. Boxes and labels are placed by their centres."""

    size: Size
    boxes: dict[int, Point]
    arrows: list[Arrow]


def lay_out(boxes: Mapping[int, Size], links: Sequence[Link], label: Size, start: int) -> Layout:
    """Arrange a graph from top to bottom, with its main path running straight down. A loop gets no label."""
    backward = _backward(links, start)
    main = _main_path(
        [link for link in links if link not in backward], start, set(boxes) - {link.source for link in links}
    )
    on_main = {node for link in main for node in link[:2]}
    graph = pygraphviz.AGraph(directed=True, strict=False, **SETTINGS)
    graph.node_attr.update(shape="box", fixedsize="true", label="")
    graph.edge_attr.update(arrowsize=0.8)
    for node, size in boxes.items():
        width, height = (length / POINTS_AN_INCH for length in size)
        graph.add_node(node, width=width, height=height, group="main" if node in on_main else "")

    room = f'<<TABLE BORDER="0" WIDTH="{label.width}" HEIGHT="{label.height}"><TR><TD></TD></TR></TABLE>>'
    ends = [(link.target, link.source) if link in backward else (link.source, link.target) for link in links]
    for key, link in enumerate(links):
        weight = MAIN_PATH_WEIGHT if link in main else 1 + round(math.log10(1 + link.times))
        graph.add_edge(
            *ends[key],
            key=str(key),
            weight=weight,
            label="" if link.source == link.target else room,
            dir="back" if link in backward else "forward",
        )
    with _ONE_AT_A_TIME:
        graph.layout("dot")

    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> Point:
        x, y = map(float, text.split(",")[-2:])
        return x - left + MARGIN, top - y + MARGIN

    def arrow(key: int) -> Arrow:
        edge = graph.get_edge(*ends[key], key=str(key))
        tip, *curve = map(point, edge.attr["pos"].split())
        curve = curve[::-1] if links[key] in backward else curve
        return Arrow(curve, tip, _beside(curve, point(edge.attr["lp"]), label) if edge.attr["lp"] else tip)

    return Layout(
        Size(right - left + 2 * MARGIN, top - bottom + 2 * MARGIN),
        {node: point(graph.get_node(node).attr["pos"]) for node in boxes},
        [arrow(key) for key in range(len(links))],
    )


def _beside(curve: list[Point], centre: Point, label: Size) -> Point:
    """Return a label's place moved left up to its curve, which may pass well clear of the room that dot kept for it."""
    points, t = np.array(curve), np.linspace(0, 1, CURVE_SAMPLES)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    along = np.vstack([weights @ points[at : at + 4] for at in range(0, len(points) - 1, 3)])
    level = along[np.abs(along[:, 1] - centre[1]) <= label.height / 2, 0]
    return (min(centre[0], level.max() + label.width / 2), centre[1]) if len(level) else centre


def _backward(links: Sequence[Link], start: int) -> set[Link]:
    """Return the links that point up. Each box goes below the one from which it is most often first reached."""
    commonest = sorted((link for link in links if link.source != link.target), key=lambda link: -link.times)
    above: dict[int, set[int]] = {start: set()}
    while link := next((one for one in commonest if one.source in above and one.target not in above), None):
        above[link.target] = {link.source}
    backward = set()
    for link in commonest:
        above.setdefault(link.target, set()).add(link.source)
        try:
            TopologicalSorter(above).prepare()
        except CycleError:
            above[link.target].remove(link.source)
            backward.add(link)
    return backward


def _main_path(downward: Sequence[Link], node: int, ends: set[int]) -> set[Link]:
    """Return the links met by always taking the commonest way down that does not only lead back up."""
    path, leads_out = set(), set(ends)
    while further := {link.source for link in downward if link.target in leads_out} - leads_out:
        leads_out |= further
    while onward := [link for link in downward if link.source == node and link.target in leads_out - {node}]:
        path.add(link := max(onward, key=lambda link: link.times))
        node = link.target
    return path
