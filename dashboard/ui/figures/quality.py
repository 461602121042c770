"""The evidence on the Quality page."""

import plotly.graph_objects as go

from dashboard.ui.figures.theme import ACCENT, MUTED, new_figure, plain, value_ticks
from dashboard.ui.wording import write_days
from pipeline.kpis import Kpi
from pipeline.quality.report import Quality

HEIGHT = 310
MIN_MOMENTS = 10


def error_by_age(quality: Quality, kpi: Kpi) -> go.Figure:
    ages = [f"up to {write_days(band.up_to_days)}" for band in quality.by_age]
    figure = new_figure(height=HEIGHT, barmode="group", bargap=0.25, yaxis={"autorange": "reversed", "showgrid": False})
    rival = ("A simple guess", MUTED, [band.naive_error for band in quality.by_age])
    if quality.baseline_error is not None:
        rival = ("A look-up table", MUTED, [band.baseline_error or 0 for band in quality.by_age])
    ours = [band.error for band in quality.by_age]
    for name, colour, errors in (("These forecasts", ACCENT, ours), rival):
        texts = [plain(kpi.write(error)) for error in errors]
        figure.add_bar(
            x=errors,
            y=ages,
            orientation="h",
            name=name,
            marker_color=colour,
            text=texts,
            textposition="outside",
            cliponaxis=False,
            hovertemplate=f"{name}: %{{text}}<extra>Cases aged %{{y}}</extra>",
        )
    largest = max(*ours, *rival[2])
    figure.update_layout(margin_r=40)  # On a phone the longest bar's text reaches beyond the axis.
    return figure.update_xaxes(value_ticks(kpi, 0, largest) | {"range": [0, 1.18 * largest or 1]})


def calibration(quality: Quality) -> go.Figure:
    bands = [band for band in quality.chances if band.moments >= MIN_MOMENTS]
    axis = {"range": [-0.04, 1.04], "tickformat": ".0%"}
    figure = new_figure(height=HEIGHT, xaxis=axis | {"title": "Forecast chance"}, yaxis=axis | {"title": "Came true"})
    figure.add_scatter(
        x=[0, 1], y=[0, 1], mode="lines", name="Perfect", line={"color": MUTED, "dash": "dot"}, hoverinfo="skip"
    )
    return figure.add_scatter(
        x=[band.forecast for band in bands],
        y=[band.observed for band in bands],
        customdata=[band.moments for band in bands],
        mode="lines+markers",
        name="These forecasts",
        line={"color": ACCENT},
        hovertemplate="Of %{customdata:,} forecasts near %{x:.0%}, %{y:.0%} came true<extra></extra>",
    )
