"""Segments on one diverging scale: as a strip of text that always fits, and as bands behind a timeline's events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
import plotly.graph_objects as go
from dash import html

from dashboard.components import tip
from dashboard.figures.theme import BETTER, WORSE, plain
from dashboard.figures.timeline import Timeline
from dashboard.wording import tone
from pipeline.kpis import Kpi

COLOURS = {"worse": WORSE, "better": BETTER, "likelier": "#7c5cd6", "unlikelier": "#c98a12"}
DEEPEST = 0.5
"""The opacity of the largest effect, which text still stands out from."""
SLIGHT = 0.05
"""The scale reaches at least this share of the KPI's usual size, so that trifles stay pale."""
MOST_NAMED = 6
MOST_MARKS = 12


@dataclass(frozen=True)
class Block:
    activities: Sequence[str]
    """In order, without repeats."""
    events: int
    effect: float
    tip: str
    place: str = ""


@dataclass(frozen=True)
class Shades:
    kpi: Kpi
    reach: float

    @classmethod
    def of(cls, kpi: Kpi, effects: Iterable[float]) -> Self:
        usual = abs(kpi.average) if kpi.is_number else 1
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


def stretch_name(activities: Sequence[str], most: int = MOST_NAMED) -> str:
    if len(activities) > most:
        activities = [*activities[: most - 2], f"{len(activities) - most + 1} more", activities[-1]]
    return " → ".join(activities)


def strip(shades: Shades, blocks: Sequence[Block], look: str = "", **props: Any) -> html.Ol:
    """Return segments in their order, each with its activities, a mark for each event, and its effect."""

    def item(block: Block) -> html.Li:
        marks = "●" * block.events if block.events <= MOST_MARKS else f"{block.events:,} events"
        notes = [html.Small(text) for text in (marks * (block.events > 1 or not block.place), block.place) if text]
        foot = [html.B(shades.kpi.write_change(block.effect)), *notes]
        return html.Li(
            [html.Span(stretch_name(block.activities)), html.Div(foot)],
            style={"background": shades.colour(block.effect), "flexGrow": min(len(block.activities), MOST_NAMED)},
            tabIndex=0,
            **tip(block.tip),
        )

    return html.Ol([item(block) for block in blocks], className=f"strip {look}", **props)


def add_bands(
    figure: go.Figure, timeline: Timeline, shades: Shades, blocks: Sequence[Block], last_rows: Sequence[int]
) -> go.Figure:
    """Colour the lanes behind each block, which ends at one of the story's events. It holds the wait before it."""
    if timeline.by_time:
        events = timeline.story.events
        ends = timeline.local(events["end"].fillna(timeline.story.case["clock"]))
        borders = [timeline.local(events["start"]).min(), *ends.iloc[list(last_rows)]]
    else:
        borders = [0.5, *(row + 1.5 for row in last_rows)]
    spans = pd.DataFrame({"left": borders[:-1], "right": borders[1:]})
    low, high = figure.layout.xaxis.range
    widths = (spans["right"] - spans["left"]) / (pd.Timestamp(high) - low if timeline.by_time else high - low)
    edge = {"color": "rgba(138, 147, 165, 0.4)", "width": 1}
    bands = [
        {"type": "rect", "layer": "below", "x0": left, "x1": right, "yref": "y domain", "y0": 0, "y1": 1}
        | {"fillcolor": shades.colour(block.effect), "line": edge, "name": "segment"}
        for block, (left, right) in zip(blocks, spans.itertuples(index=False), strict=True)
    ]
    values = [shades.kpi.write_change(block.effect) for block in blocks]
    figure.add_scatter(
        x=(spans["left"] + (spans["right"] - spans["left"]) / 2).tolist(),
        y=[-0.9] * len(blocks),
        mode="text",
        # A value that would spill over its neighbours is left to the strip.
        text=[plain(value) if width > 0.008 * len(value) else "" for value, width in zip(values, widths, strict=True)],
        hovertext=["<br>".join(plain(line, 110) for line in block.tip.splitlines()) for block in blocks],
        hoverinfo="text",
        showlegend=False,
    )
    lanes = {"range": [figure.layout.yaxis.range[0], -1.5]}
    return figure.update_layout(shapes=[*figure.layout.shapes, *bands], yaxis=lanes)
