"""One case: its forecast, the reasons, and what has happened in it."""

from collections.abc import Callable

import pandas as pd
from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.forms import handling
from dashboard.frame.page import Page
from dashboard.frame.selection import CASE, CHANGES, OVERVIEW, PATTERNS, PROCESS, TODAY, WORK, Selection
from dashboard.pages import patterns
from dashboard.pages.case import what_if
from dashboard.pages.case.address import CaseAddress
from dashboard.pages.case.advice import advice_tab
from dashboard.pages.case.events import attribute_list, event_table
from dashboard.pages.case.forecast import answer, headline, reasons_card
from dashboard.pages.case.history import history_tab, past_case
from dashboard.pages.case.segments import Colouring
from dashboard.pages.case.similar import similar_tab
from dashboard.pages.case.timeline import timeline_card
from dashboard.pages.panels import marks
from dashboard.pages.panels.source_link import source_button
from dashboard.pages.today import address as today
from dashboard.pages.today import changes
from dashboard.ui.components import Children, attributes, badge, button, empty_state, icon, opening, switch
from dashboard.ui.kpi_words import words
from pipeline.analysis.case_detail import CaseDetail
from pipeline.core.errors import NotFound
from pipeline.services.case_history import events_of

TABS: dict[str, tuple[str, Callable[[PageContext, CaseDetail], Children]]] = {
    "advice": ("What to do", advice_tab),
    "events": ("Events", event_table),
    "attributes": ("Attributes", attribute_list),
    "what-if": ("What if", what_if.what_if_tab),
    "similar": ("Similar cases", similar_tab),
    "history": ("History", history_tab),
}
"""By their name in the address. Only the chosen one is computed."""

STATUS_TONES = {"heading": "worse", "over": "over", "ok": "better"}


def layout(app: AppContext, selection: Selection) -> Children:
    context, address = app.open(selection), CaseAddress.of(selection)
    if context.cases.row_of(address.case) < 0:
        return _no_forecast(context)
    detail = CaseDetail.of(context.forecast_set, address.view, address.case, address.outcome).named(context.names)
    colouring = Colouring.of(context, detail)
    forecast = html.Div(
        [headline(context, detail, colouring.summary() if colouring else ""), reasons_card(context, detail)],
        className="case-forecast",
    )
    top = [_heading(context, detail), opening(answer(context, detail))]
    return [*top, forecast, timeline_card(context, detail, colouring), _tabs(context, detail)]


def _heading(context: PageContext, detail: CaseDetail) -> html.Header:
    selection, status = CaseAddress.of(context.selection), detail.case["status"]
    steps = []
    for place in _neighbours(context).itertuples():
        steps = [
            html.Span(f"{place.place:,} of {place.total:,}", className="note"),
            button("Previous", selection.link_to_case(place.previous) if place.place > 1 else None),
            button("Next", selection.link_to_case(place.next) if place.place < place.total else None),
        ]
    on_map = button("Show on the map", selection.link_to(PROCESS, case=selection.case))
    parts = [
        button([icon("back"), "Back"], selection.link_back()),
        html.H1(selection.case_title),
        None
        if context.kpi.classes
        else badge(words(context.kpi).statuses(context.is_running)[status], STATUS_TONES[status]),
        *marks.case_controls(context, selection.case, on_map, source_button(context, selection.case)),
        html.Nav(steps, className="controls", **attributes(aria_label="Other cases")),
    ]
    return html.Header(parts, className="heading")


def _neighbours(context: PageContext) -> pd.DataFrame:
    """Return the case's place in the list that it was opened from."""
    chosen, cases = CaseAddress.of(context.selection), context.cases
    if chosen.back == CHANGES:
        return changes.neighbours(context, chosen.case)
    if chosen.back in (TODAY, WORK):
        return today.neighbours(context, chosen.case)
    if chosen.back == PATTERNS:
        cases = patterns.listed_cases(context)
    elif chosen.back:
        return pd.DataFrame()
    return cases.neighbours(chosen.case, chosen.sort, chosen.descending)


def _no_forecast(context: PageContext) -> Children:
    chosen, run = CaseAddress.of(context.selection), context.run
    others = [
        button(context.names.within(title), chosen.link(kpi=kpi, model="", influencer=(), status=(), label=()))
        for kpi, title in run.kpis.items()
        if len(
            context.app.workspace.forecast_set(run, kpi).view(chosen.view).cases.read(["row"], case_id=[chosen.case])
        )
    ]
    why = "It is not among the finished cases that this KPI was checked on."
    if context.is_running:
        try:
            return past_case(context, events_of(context.app.workspace, run, [chosen.case]), others)
        except NotFound:
            why = "The project's log has no such case."
    back = button("Back to the list", chosen.link_back(), primary=True)
    return empty_state(f"There is no forecast for the case {chosen.case!r}", why, *others, back)


def _tabs(context: PageContext, detail: CaseDetail) -> html.Section:
    selection = CaseAddress.of(context.selection)
    is_advised = context.is_running and len(context.forecast_set.advice.read(["case_id"], case_id=[selection.case]))
    chosen = selection.tab if selection.tab in TABS else "advice" if is_advised else "events"
    titles = {name: title for name, (title, _) in TABS.items()}
    tabs = switch("Details", titles, chosen, lambda tab: selection.link(tab=tab, tab_page=1), look="tabs")
    return html.Section([tabs, TABS[chosen][1](context, detail)], className="card", id="details")


PAGE = Page(CASE, "Case", layout, handling({what_if.FORM: what_if.try_scenario}), under=OVERVIEW)
