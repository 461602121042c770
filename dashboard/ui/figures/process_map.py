"""The process map. Its boxes and labels are links and text, which a keyboard reaches, over a drawing of the arrows."""

import math
import textwrap
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

import numpy as np
from dash import html

from dashboard.ui.averages import mean_days, write_mean
from dashboard.ui.components import Children, attributes, tip
from dashboard.ui.figures.graph_layout import Arrow, Layout, Link, Point, Size, lay_out
from dashboard.ui.figures.theme import ACCENT, BETTER, MUTED, WORSE
from dashboard.ui.wording import count_of, write_share
from pipeline.analysis.process_map import END, START, ProcessMap
from pipeline.kpis import Kpi

Measure = Literal["frequency", "time", "risk"]

LINE_HEIGHT, LINE_LETTERS, MAX_LINES = 16, 20, 5
MIN_WIDTH, PADDING = 156, 10
"""The narrowest box still holds its line of figures."""
LETTER_WIDTHS = {"small": 7.2, "capital": 9.2, "wide": 13}
"""In pixels, with some to spare, since the font is the reader's own."""
TERMINAL, LABEL = Size(56, 24), Size(62, 18)
SECOND = 1 / 86_400
WORST = 0.08
"""The share of all time from which a step or a wait is red."""
NOTABLE, ENOUGH_CASES = 0.15, 10
"""A path is coloured if its cases' KPI is this share off the average, and it has so many of them."""
COLOURS = {"worse": WORSE, "better": BETTER, "taken": ACCENT}


class Look(NamedTuple):
    text: str
    strength: float
    """From 0 to 1: how dark a box is, or how thick an arrow."""
    tone: str = ""


def map_layout(process: ProcessMap) -> Layout:
    """Return one layout for all measures, so that nothing moves when the reader switches between them."""
    return lay_out(_sizes(process), _links(process), LABEL, START)


@dataclass(frozen=True)
class MapFigure:
    process: ProcessMap
    layout: Layout
    measure: Measure
    kpi: Kpi
    path: tuple[str, ...]
    """The activities of a case to pick out."""

    def draw(self, link: Callable[[Any], str | None], zoom: float, **props: Any) -> html.Div:
        """`link` leads from a row of the nodes to its cases. The map shrinks to fit, as far as it stays legible."""
        sizes, edges = _sizes(self.process), list(self.process.edges.itertuples())
        looks = [self._arrow_look(edge) for edge in edges]
        boxes: dict[int, Children] = {
            node.Index: self._box(node, link(node), sizes[node.Index]) for node in self.process.nodes.itertuples()
        }
        for code in sizes.keys() - boxes.keys():
            place = _place(self.layout.boxes[code], TERMINAL)
            boxes[code] = html.Span("Start" if code == START else "End", className="terminal", style=place)
        labels = [
            html.Span(look.text, className=f"path {look.tone}", style=_place(arrow.label, LABEL), **self._tip(edge))
            for edge, arrow, look in zip(edges, self.layout.arrows, looks, strict=True)
            if look.text and edge.source != edge.target
        ]
        width, height = self.layout.size
        strokes = map(
            _stroke, self.layout.arrows, looks, (edge.source == START or edge.target == END for edge in edges)
        )
        svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.1f} {height:.1f}">{"".join(strokes)}</svg>'
        downwards = sorted(boxes, key=lambda code: self.layout.boxes[code][::-1])
        return html.Div(
            [html.Img(src=f"data:image/svg+xml,{quote(svg)}", alt=""), *(boxes[code] for code in downwards), *labels],
            className=f"process-map {self.measure}",
            style={"--width": f"{width:.1f}", "--height": f"{height:.1f}", "--zoom": str(zoom)},
            **props,
        )

    def headline(self) -> str:
        """Return what the map shows first by its measure."""
        process = self.process
        nodes, edges = process.nodes, process.edges
        if self.measure == "risk" and nodes["cases"].any():
            node = next(nodes.nlargest(1, ["at_risk", "cases"]).itertuples())
            return (
                f"Most {'cases at risk' if node.at_risk else 'cases'} are at {node.activity}: {self._standing(node)}."
            )
        parts = [part for table in (nodes, edges) for part in table.itertuples() if part.days >= SECOND]
        if self.measure != "time" or not parts:
            return f"{count_of(process.finished_cases, 'finished case')} took the paths below."
        part = max(parts, key=lambda part: part.times * part.days)
        names = self._names
        place = (
            f"in {part.activity}"
            if "activity" in part._fields
            else f"between {names[part.source]} and {names[part.target]}"
        )
        return f"{self._share_of_time(part)} of all time passes {place}: {mean_days(part.days)} each time."

    @cached_property
    def _names(self) -> dict[int, str]:
        return dict(self.process.nodes["activity"]) | {START: "Start", END: "End"}

    @cached_property
    def _most_days(self) -> float:
        return np.fmax(*((table["times"] * table["days"]).max() for table in (self.process.nodes, self.process.edges)))

    def _box(self, node: Any, href: str | None, size: Size) -> html.A:
        look = self._box_look(node)
        followed = "current" if node.activity in self.path[-1:] else "taken" if node.activity in self.path else "aside"
        facts = [node.activity, "In none of the finished cases that the map is drawn from"]
        if node.times:
            facts[1] = f"Done {count_of(node.times, 'time')} in {count_of(node.finished, 'finished case')}"
        if node.days >= SECOND:
            facts.append(f"Takes {mean_days(node.days)} on average: {self._share_of_time(node)} of all time")
        if node.cases:
            facts.append(self._standing(node))
        return html.A(
            [html.B("\n".join(_lines(node.activity))), html.Span(look.text) if look.text else None, self._loop(node)],
            href=href,
            tabIndex=0,
            className=" ".join(["box", look.tone, "own" * node.is_own, followed * bool(self.path)]),
            style=_place(self.layout.boxes[node.Index], size) | {"--strength": f"{look.strength:.0%}"},
            **tip("\n".join(facts + ["The KPI asks about this activity"] * node.is_own)),
            **attributes(aria_current="step" if followed == "current" else None),
        )

    def _loop(self, node: Any) -> html.Span | None:
        """The label of a loop goes in its box: outside, dot lets other arrows run through it."""
        edges = self.process.edges
        for edge in edges[(edges["source"] == node.Index) & (edges["target"] == node.Index)].itertuples():
            if (look := self._arrow_look(edge)).text:
                words = "again after" if self.measure == "time" and not self.path else "again:"
                return html.Span(f"{words} {look.text}", className=look.tone, **self._tip(edge))
        return None

    def _box_look(self, node: Any) -> Look:
        if self.measure == "risk":
            if not node.cases or self.kpi.classes:
                return Look(self._standing(node) if node.cases else "", 0.5 * bool(node.cases))
            risk = node.at_risk / node.cases
            return Look(self._standing(node), 0.2 + 1.6 * abs(risk - 0.5), "worse" if risk >= 0.5 else "better")
        if not node.times:  # Which is why it has no arrows.
            return Look("no history yet", 0)
        if self.measure == "frequency":
            return Look(count_of(node.times, "time"), node.times / self.process.nodes["times"].max())
        return self._time_look(node)

    def _arrow_look(self, edge: Any) -> Look:
        common = math.sqrt(edge.times / max(1, self.process.edges["times"].max()))
        if self.path:
            return Look(f"step {edge.step}", 0.5, "taken") if edge.step else Look("", common / 2)
        if self.measure == "time":
            return self._time_look(edge)
        if self.measure == "frequency" or self.kpi.classes:
            return Look(f"{edge.times:,}", common)
        if np.isnan(edge.value):
            return Look("", common)
        mean = self.process.mean_value
        stands_out = edge.finished >= ENOUGH_CASES and abs(edge.value - mean) > NOTABLE * abs(mean)
        tone = "worse" if (edge.value - mean) * self.kpi.worse > 0 else "better"
        return Look(write_mean(self.kpi, edge.value), common, tone if stands_out else "")

    def _time_look(self, part: Any) -> Look:
        """Boxes and arrows share one scale, the time of all cases together: a long wait that is rare costs little."""
        if not part.days >= SECOND:
            return Look("", 0)
        spent = part.times * part.days
        return Look(
            mean_days(part.days),
            math.sqrt(spent / self._most_days),
            "worse" if spent >= WORST * self.process.total_days else "",
        )

    def _tip(self, edge: Any) -> dict[str, Any]:
        names = self._names
        facts = [
            f"{names[edge.source]} → {names[edge.target]}",
            f"Taken {count_of(edge.times, 'time')} in {count_of(edge.finished, 'finished case')}",
        ]
        if edge.days >= SECOND:
            facts.append(f"A wait of {mean_days(edge.days)} on average: {self._share_of_time(edge)} of all time")
        return tip("\n".join(facts))

    def _share_of_time(self, part: Any) -> str:
        return write_share(part.times * part.days / self.process.total_days)

    def _standing(self, node: Any) -> str:
        at_risk = "" if self.kpi.classes else f" · {write_share(node.at_risk / node.cases)} at risk"
        return f"{node.cases:,} here{at_risk}"


def _links(process: ProcessMap) -> list[Link]:
    """Each way out gets an End of its own, since arrows to a common one would run the whole length of the map."""
    edges = process.edges.itertuples()
    return [Link(edge.source, END - edge.source if edge.target == END else edge.target, edge.times) for edge in edges]


def _sizes(process: ProcessMap) -> dict[int, Size]:
    """A box has room for its name, for a line of figures, and for one about its loop."""
    loops, boxes = set(process.edges.query("source == target")["source"]), {}
    for code, lines in enumerate(map(_lines, process.nodes["activity"])):
        height = PADDING + LINE_HEIGHT * (len(lines) + 1 + (code in loops))
        boxes[code] = Size(max(MIN_WIDTH, PADDING + max(map(_width, lines))), height)
    return boxes | {code: TERMINAL for link in _links(process) for code in link[:2] if code not in boxes}


def _lines(name: str) -> list[str]:
    """A word is broken only if it is longer than two lines."""
    longest = max(map(len, name.split()), default=0)
    width = int(np.clip(longest, LINE_LETTERS, 2 * LINE_LETTERS))
    return textwrap.wrap(name, width, max_lines=MAX_LINES, placeholder=" …") or [""]


def _width(line: str) -> float:
    def kind(letter: str) -> str:
        return "wide" if unicodedata.east_asian_width(letter) in "WF" else "capital" if letter.isupper() else "small"

    return sum(LETTER_WIDTHS[kind(letter)] for letter in line)


def _place(centre: Point, size: Size) -> dict[str, str]:
    values = {"x": centre[0] - size.width / 2, "y": centre[1] - size.height / 2, "w": size.width, "h": size.height}
    return {f"--{name}": f"{value:.1f}" for name, value in values.items()}


def _stroke(arrow: Arrow, look: Look, is_dashed: bool) -> str:
    width, colour = 1 + (1.5 if is_dashed else 4.5) * look.strength, COLOURS.get(look.tone, MUTED)
    start, *rest = (f"{x:.1f},{y:.1f}" for x, y in arrow.curve)
    base, point = complex(*arrow.curve[-1]), complex(*arrow.tip)
    across = 1j * (point - base) / (abs(point - base) or 1) * (3 + 0.7 * width)
    head = " ".join(f"{corner.real:.1f},{corner.imag:.1f}" for corner in (point, base + across, base - across))
    dashes = ' stroke-dasharray="4 4"' * is_dashed
    return (
        f'<path d="M{start}C{" ".join(rest)}" fill="none" stroke="{colour}" stroke-width="{width:.1f}"{dashes}/>'
        f'<polygon points="{head}" fill="{colour}"/>'
    )
