"""Segments on one diverging scale: as a strip of text that always fits, and as bands behind a timeline's events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from dash import html

from dashboard.ui.components import tip
from dashboard.ui.figures.theme import BETTER, WORSE, PlainFigure, Trace, plain
from dashboard.ui.figures.timeline import Timeline
from dashboard.ui.wording import tone
from pipeline.kpis import Kpi, Quantity

COLOURS = {"worse": WORSE, "better": BETTER, "likelier": "#7c5cd6", "unlikelier": "#c98a12"}
DEEPEST = 0.45
"""The opacity of the largest effect, which text still stands out from."""
SLIGHT = 0.05
"""The scale reaches at least this share of the KPI's usual size, so that trifles stay pale."""
MAX_NAMED = 6
ROOMY = 6
"""More blocks than this name only their first and last activity."""
LETTER = 1 / 115
"""About the share of the timeline's width that one takes."""


@dataclass(frozen=True)
class Block:
    activities: Sequence[str]
    """In order, without repeats."""
    effect: float
    tip: str
    place: str = ""
    """Which of a case's events it holds."""


@dataclass(frozen=True)
class Shades:
    kpi: Kpi
    reach: float

    @classmethod
    def of(cls, kpi: Kpi, effects: Iterable[float]) -> Self:
        usual = abs(kpi.average) if isinstance(kpi, Quantity) else 1
        return cls(kpi, max([SLIGHT * usual, *map(abs, effects)]) or 1)

    def colour(self, effect: float) -> str:
        red, green, blue = bytes.fromhex(COLOURS[tone(self.kpi, effect)][1:])
        return f"rgba({red}, {green}, {blue}, {DEEPEST * abs(effect) / self.reach:.3f})"

    def legend(self) -> html.Span:
        stops = ", ".join(self.colour(effect) for effect in (-self.reach, 0, self.reach))
        low, high = (
            self.kpi.write_change(effect) + ("" if self.kpi.classes else f" ({tone(self.kpi, effect)})")
            for effect in (-self.reach, self.reach)
        )
        return html.Span(
            [low, html.I(style={"background": f"linear-gradient(90deg, {stops})"}), high], className="scale"
        )


def stretch_name(activities: Sequence[str], most: int = MAX_NAMED) -> str:
    if len(activities) > most:
        activities = [*activities[: most - 2], f"{len(activities) - most + 1} more", activities[-1]]
    return " → ".join(activities)


def strip(shades: Shades, blocks: Sequence[Block], look: str = "", **props: Any) -> html.Ol:
    """Return segments in their order, each with its activities and its effect."""

    def item(block: Block) -> html.Li:
        foot = [html.B(shades.kpi.write_change(block.effect)), html.Small(block.place)]
        name = stretch_name(block.activities, MAX_NAMED if len(blocks) <= ROOMY else 3)
        return html.Li(
            [html.Span(name), html.Div(foot)],
            style={"background": shades.colour(block.effect), "--letters": min(len(name), 150)},
            tabIndex=0,
            **tip(block.tip),
        )

    return html.Ol([item(block) for block in blocks], className=f"strip {look}", **props)


def add_bands(
    figure: PlainFigure,
    timeline: Timeline,
    shades: Shades,
    blocks: Sequence[Block],
    last_rows: Sequence[int],
    zoom: bool,
) -> PlainFigure:
    """Colour the lanes behind each block, which ends at one of `last_rows` and holds the wait before it. A block
    beyond those is the present wait.

    With `zoom`, the view opens near the end of the first block.
    """
    if timeline.by_time:
        events = timeline.detail.events
        waits = len(blocks) > len(last_rows)
        ends = timeline.local(events["end"].fillna(events["start"] if waits else timeline.detail.case["clock"]))
        borders = [timeline.local(events["start"]).min(), *ends.cummax().iloc[list(last_rows)], *[timeline.now] * waits]
    else:
        blocks, borders = blocks[: len(last_rows)], [0.5, *(row + 1.5 for row in last_rows)]
    layout = figure["layout"]
    low, high = layout["xaxis"]["range"]
    if zoom:
        high = high if timeline.by_time else min(high, borders[-1] + 1)
        low = max(low, borders[1] - (high - borders[1]) / 6)
    visible = [max(low, borders[0]), *borders[1:]]
    edge = {"color": "rgba(138, 147, 165, 0.4)", "width": 1}
    bands = [
        {"type": "rect", "layer": "below", "x0": left, "x1": right, "yref": "y domain", "y0": 0, "y1": 1}
        | {"fillcolor": shades.colour(block.effect), "line": edge, "name": "segment"}
        for block, (left, right) in zip(blocks, pairwise(borders), strict=True)
    ]
    values = Trace(
        x=[left + (right - left) / 2 for left, right in pairwise(visible)],
        y=[-0.9] * len(blocks),
        mode="text",
        text=_values(shades.kpi, blocks, [(border - low) / (high - low) for border in visible]),
        cliponaxis=False,
        hovertext=["<br>".join(plain(line, 110) for line in block.tip.splitlines()) for block in blocks],
        hoverinfo="text",
        showlegend=False,
    )
    changes = {
        "shapes": [*layout["shapes"], *bands],
        "xaxis": layout["xaxis"] | {"range": [low, high]},
        "yaxis": layout["yaxis"] | {"range": [layout["yaxis"]["range"][0], -1.5]},
    }
    return {"data": [*figure["data"], values], "layout": layout | changes}


def _values(kpi: Kpi, blocks: Sequence[Block], borders: Sequence[float]) -> list[str]:
    """Return the value of the strongest band, and of the others where there is room. The strip has them all."""
    texts = [kpi.write_change(block.effect) for block in blocks]
    middles = [(left + right) / 2 for left, right in pairwise(borders)]
    top = max(range(len(blocks)), key=lambda number: abs(blocks[number].effect))

    def has_room(number: int) -> bool:
        width = LETTER * len(texts[number])
        is_clear = abs(middles[number] - middles[top]) > (width + LETTER * len(texts[top])) / 2
        return is_clear and borders[number + 1] - borders[number] > 0.9 * width

    return [plain(text) if number == top or has_room(number) else "" for number, text in enumerate(texts)]
