"""Shares of the cases as a ring, with a legend of links."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from dash import html

from dashboard.ui.components import attributes


@dataclass(frozen=True)
class Slice:
    label: str
    cases: int
    colour: str
    href: str | None = None
    note: str = ""
    is_chosen: bool = False


def donut(slices: Sequence[Slice], centre: str) -> html.Div:
    total = sum(part.cases for part in slices) or 1
    arcs = pairwise(accumulate((part.cases / total for part in slices), initial=0.0))
    stops = [f"{part.colour} {start:.2%} {end:.2%}" for part, (start, end) in zip(slices, arcs, strict=True)]
    ring = html.Div(centre, className="ring", style={"--arcs": ", ".join([*stops, "var(--line) 0"])})
    legend = [
        html.A(
            [html.B(f"{part.cases:,}"), html.Span(part.label, className="clipped"), html.Small(part.note)],
            href=part.href,
            style={"--colour": part.colour},
            **attributes(aria_current="true" if part.is_chosen else None),
        )
        for part in slices
    ]
    return html.Div([ring, html.Div(legend, className="slices")], className="donut")
