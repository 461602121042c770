"""The answer in sentences, the backlog and the daily counts as charts, and then the tables."""

import numpy as np
import pandas as pd
from dash import Dash, html
from flask import Response, request

from dashboard.frame.context import AppContext
from dashboard.frame.page import Page
from dashboard.frame.selection import DATA, Selection
from dashboard.pages.outlook.tables import days_card, groups_card
from dashboard.pages.outlook.view import OutlookView
from dashboard.pages.panels.export import FORMATS, download_table, export_menu
from dashboard.ui import outlook_words as say
from dashboard.ui.components import Children, button, card, empty_state, notice, opening, removable_chip, switch
from dashboard.ui.figures.outlook import backlog_chart, flow_chart
from dashboard.ui.figures.theme import graph
from dashboard.ui.wording import write_time
from pipeline.analysis.outlook import FLOWS, PACE_DAYS, has_trends, paces_of
from pipeline.outlook.recent import has_deadline

OUTLOOK = "/outlook"
WEEK = 7
CHANGES = {-20: "−20%", -10: "−10%", 0: "As now", 10: "+10%", 20: "+20%"}
NAMED_GROUPS = 3


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    if context.forecast_set.flow is None:
        advice = "These forecasts were made before Casecast had an outlook. Add events or retrain to get one."
        action = button("Add events or retrain", selection.link_to(DATA)) if context.may("editor") else None
        return [html.Header(html.H1("Outlook"), className="heading"), empty_state("No outlook yet", advice, action)]
    view = OutlookView.of(context)
    ahead, group, outlook = view.ahead, view.group, view.outlook
    chip = removable_chip(view.name(group), view.address.link(group=()), "Show all") if view.is_narrowed else None
    controls = html.Div([chip, export_menu(context, "outlook")], className="controls")
    days = np.arange(1 - ahead.past.backlog.shape[1], 1 + ahead.backlog.shape[1])
    times = outlook.instants(days).tz_convert(context.timezone)
    flows = [flow for flow in FLOWS if outlook.has_deadline or flow != "breaches"]
    meaning = "Each bar is 24 hours. Those right of the line are forecasts, with their ranges."
    daily = card("Each day", graph(flow_chart(ahead, group, times, flows)), help=meaning, id="outlook-flows")
    return [
        html.Header([html.H1("Outlook"), controls], className="heading"),
        _opening(view),
        *map(notice, say.cautions(outlook, context.timezone)),
        html.Div([_backlog_card(view, times), days_card(view)], className="outlook-cards"),
        groups_card(view),
        daily,
    ]


def _opening(view: OutlookView) -> html.Div:
    context, ahead, group, outlook = view.context, view.ahead, view.group, view.outlook
    flow = [say.backlog_sentence(ahead, group, WEEK)]
    if outlook.has_deadline:
        flow.append(say.breach_sentence(ahead, group, WEEK, int(outlook.late[view.rows].sum())))
    notes = [
        f"Counted from {write_time(context.info.clock, context.timezone)}. Ranges should hold 8 times in 10.",
        say.finished_means(context.kpi, context.names),
        f"The deadline is {context.names.within(context.kpi.deadline.text)}." if has_deadline(context.kpi) else "",
        "Filters do not apply here." * view.address.is_filtered,
    ]
    expected = say.expected_sentence(context.kpi, outlook.expected.iloc[view.rows].sum(), context.names)
    compares = len(outlook.groups) > 1 and has_trends(outlook.parts) and not view.is_narrowed
    return opening(
        say.cleared_sentence(ahead, group, WEEK, f" in {view.name(group)}" * view.is_narrowed),
        " ".join(flow),
        expected if ahead.open[group, 0] else None,
        _growing(view) if compares else None,
        note=" ".join(filter(None, notes)),
    )


def _growing(view: OutlookView) -> Children:
    """Name the largest groups whose backlog grows."""
    growing = [
        row for row in view.paces.index[view.paces["trend"] == "growing"] if view.outlook.groups[row] is not None
    ]
    if not growing:
        return f"By {view.context.names.column(view.column or '')}, no backlog is clearly growing."
    named = growing[:NAMED_GROUPS]
    parts: list[Children] = ["The backlog is growing in "]
    for row in named:
        link = html.A(view.name(row), href=view.address.link(group=(view.outlook.groups[row],)))
        parts += [*([" and " if row == growing[-1] else ", "] if row != named[0] else []), link]
    return [*parts, f" and {len(growing) - len(named)} more." if growing != named else "."]


def _backlog_card(view: OutlookView, times: pd.DatetimeIndex) -> html.Section:
    ahead, group, address, changes = view.ahead, view.group, view.address, view.changes
    if any(changes):
        answer = say.what_if_sentence(ahead, group, PACE_DAYS, *changes)
    else:
        answer = say.capacity_sentence(ahead, group, PACE_DAYS)

    def choice(title: str, name: str) -> html.Div:
        links = switch(title, CHANGES, getattr(address, name), lambda change: address.link(**{name: change}))
        return html.Div([html.Span(title, className="note"), links])

    return card(
        "Backlog",
        html.P(f"{say.pace_sentence(paces_of(ahead).iloc[group])}. {answer}", id="pace"),
        graph(backlog_chart(ahead, group, times, ahead.backlog_if(*changes)[group] if any(changes) else None)),
        html.Div([choice("Arrivals", "arrivals_change"), choice("Capacity", "capacity_change")], id="scenario"),
        html.P(say.ASSUMPTION, className="note"),
        id="outlook-backlog",
    )


def register(dash: Dash, app: AppContext) -> None:
    @dash.server.get(f"/export/outlook.<any({', '.join(FORMATS)}):ending>")
    def export_outlook(ending: str) -> Response:
        view = OutlookView.of(app.at(request.full_path))
        table = view.outlook.table(view.address.arrivals_change, view.address.capacity_change)
        if view.is_narrowed:
            table = table[view.group :: len(view.outlook.groups)]
        return download_table(view.context, table, f"outlook.{ending}")


PAGE = Page(OUTLOOK, "Outlook", layout, register, scope="kpi", icon="outlook")
