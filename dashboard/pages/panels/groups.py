"""Groups of cases, each with its risk."""

from collections.abc import Callable, Collection
from typing import Any

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.panels.filter_bar import EMPTY
from dashboard.pages.panels.tiles import STATUS_COLOURS
from dashboard.ui.components import attributes, figure_head, table, tip
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import write_days, write_share


def group_table(
    context: PageContext,
    title: str,
    groups: pd.DataFrame,
    link: Callable[[str], str],
    chosen: Collection[str] = (),
    *,
    column: str | None = None,
    brief: bool = False,
) -> html.Div:
    """The groups are a column's values, or else last activities."""
    kpi, largest = context.kpi, groups["cases"].max()
    names = words(kpi).statuses()
    risk = figure_head("At risk or worse", f"{names['heading']}, or {names['over'].lower()}.")
    keys = [html.Span(name, className="key", style={"--tone": STATUS_COLOURS[one]}) for one, name in names.items()]
    figures = [] if brief else [words(kpi).average_forecast, "Average wait"]
    head = [
        title,
        figure_head("Cases"),
        "Mostly" if kpi.classes else risk,
        *[html.Th(None if kpi.classes else keys)] * (not brief),
        *(figure_head(name) for name in figures),
    ]

    def row(group: Any) -> html.Tr:
        name, label = context.names.value(column, group.value) or EMPTY, context.outcome(group.label)
        share = html.Span(write_share(group.at_risk / group.cases), className="note")
        at_risk = html.Td([f"{group.at_risk:,} ", share], className="figure strong")
        cells = [
            html.Td(html.A(name, href=link(group.value)), className="name", title=name),
            html.Td(f"{group.cases:,}", className="figure"),
            html.Td(label, className="name", title=label) if kpi.classes else at_risk,
        ]
        if not brief:
            counts = {"heading": group.at_risk - group.over, "over": group.over, "ok": group.cases - group.at_risk}
            parts = [html.I(style={"flexGrow": counts[one], "background": STATUS_COLOURS[one]}) for one in counts]
            meaning = "" if kpi.classes else "\n".join(f"{names[one]}: {count:,}" for one, count in counts.items())
            bar = html.Div(parts, className="risk-bar", style={"width": f"{group.cases / largest:.1%}"}, **tip(meaning))
            cells += [
                html.Td(bar, className="fill"),
                html.Td(kpi.write(group.prediction), className="figure"),
                html.Td(write_days(group.waiting_days), className="figure"),
            ]
        return html.Tr(cells, className="case", **attributes(aria_current="true" if group.value in chosen else None))

    return table(head, [row(group) for group in groups.itertuples()], className="groups")
