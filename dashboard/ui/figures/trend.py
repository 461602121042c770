"""A KPI of finished cases, period by period."""

from collections.abc import Callable, Mapping

import pandas as pd
import plotly.graph_objects as go

from dashboard.ui.averages import write_mean
from dashboard.ui.figures.theme import ACCENT, GRID, MUTED, new_figure, plain, value_ticks
from pipeline.core.units import Unit
from pipeline.kpis import Kpi

HEIGHT = 280
SURE_CASES = 5
"""A period with fewer cases is not drawn: its interval would fill the chart, and say little."""


def trend_lines(
    lines: Mapping[str, pd.DataFrame],
    kpi: Kpi,
    measure: str,
    write_period: Callable[[pd.Period], str],
    shares: pd.DataFrame | None = None,
) -> go.Figure:
    """Draw one or two tables of `pipeline.causes.comparison.trend`, over bars for the share of cases in the first."""
    largest = max(line["cases"].max() for line in lines.values())
    lines = {name: line[line["cases"] >= min(SURE_CASES, largest)] for name, line in lines.items()}
    seen = [period for line in lines.values() for period in line.index]
    periods = pd.period_range(min(seen), max(seen))
    order = {"type": "category", "categoryarray": list(map(write_period, periods)), "showgrid": False}
    figure = new_figure(height=HEIGHT, xaxis=order, showlegend=len(lines) > 1, hovermode="x unified")
    if shares is not None:
        shares = shares[shares.index.isin(seen)]
        figure.add_bar(
            x=shares.index.map(write_period),
            y=shares["mean"],
            yaxis="y2",
            name="Share of the cases with it",
            marker_color=GRID,
            texttemplate="%{y:.0%}",
            textposition="outside",
            hovertemplate="%{y:.0%}",
        )
        bars = {"domain": [0, 0.22], "range": [0, 1.6 * shares["mean"].max()], "visible": False}
        figure.update_layout(yaxis2=bars, yaxis_domain=[0.25, 1], xaxis_anchor="y2")
    low, high = 0.0, 0.0
    for (name, line), colour in zip(lines.items(), (ACCENT, MUTED), strict=False):
        low, high = min(low, line["mean"].min()), max(high, (line["mean"] + line["margin"].fillna(0)).max())
        figure.add_scatter(
            x=line.index.map(write_period),
            y=line["mean"],
            error_y={"array": line["margin"], "thickness": 1, "width": 3},
            text=[plain(f"{write_mean(kpi, row.mean)} in {row.cases:,} cases") for row in line.itertuples()],
            name=plain(name),
            mode="lines+markers",
            line_color=colour,
            hovertemplate="%{text}",
        )
    high = min(high, 1) if kpi.unit is Unit.PROBABILITY else high
    return figure.update_layout(yaxis=value_ticks(kpi, low, high) | {"title": plain(measure, 40)})
