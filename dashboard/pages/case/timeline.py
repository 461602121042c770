"""The card around a case's timeline."""

from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.case.address import CaseAddress
from dashboard.pages.case.segments import Colouring
from dashboard.pages.panels.effects import effects_switch
from dashboard.ui.components import card, switch
from dashboard.ui.figures.theme import graph
from dashboard.ui.figures.timeline import Timeline
from pipeline.analysis.case_detail import CaseDetail

AXES = {"time": "By time", "order": "By order"}


def timeline_card(context: PageContext, detail: CaseDetail, colouring: Colouring | None) -> html.Section:
    selection = CaseAddress.of(context.selection)
    timeline = Timeline(detail, context.kpi, context.timezone, selection.view, selection.axis == "time")
    figure = timeline.figure()
    chart = graph(colouring.paint(figure, timeline) if colouring else figure, id="timeline-figure")
    axes = switch("Axis", AXES, selection.axis, lambda axis: selection.link(axis=axis))
    return card(
        "Timeline",
        *(colouring.explanation() if colouring else ()),
        html.Div(chart, className="wide-chart", tabIndex=0),  # Its lanes' names alone would fill a phone.
        help="The case's events, and below them the forecast after each. Drag to zoom; double-click to reset.",
        controls=[effects_switch(context), colouring and colouring.switch(), axes],
        id="timeline",
    )
