"""One case: its forecast, the reasons, and what has happened in it."""

from collections.abc import Callable

from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.forms import handling
from dashboard.frame.page import Page
from dashboard.frame.selection import CASE, OVERVIEW, PROCESS, Selection
from dashboard.pages.case import what_if
from dashboard.pages.case.address import NO_SCENARIO, CaseAddress
from dashboard.pages.case.events import attribute_list, event_table
from dashboard.pages.case.forecast import headline, reasons_card
from dashboard.pages.case.similar import similar_tab
from dashboard.pages.case.timeline import timeline_card
from dashboard.pages.panels import marks
from dashboard.ui.components import Children, attributes, badge, button, icon, switch
from dashboard.ui.kpi_words import words
from pipeline.analysis.case_detail import CaseDetail
from pipeline.analysis.cases import Cases

TABS: dict[str, tuple[str, Callable[[PageContext, CaseDetail], Children]]] = {
    "events": ("Events", event_table),
    "attributes": ("Attributes", attribute_list),
    "what-if": ("What if", what_if.what_if_tab),
    "similar": ("Similar cases", similar_tab),
}
"""By their name in the address. Only the chosen one is computed."""

STATUS_TONES = {"heading": "worse", "over": "over", "ok": "better"}


def layout(app: AppContext, selection: Selection) -> Children:
    context, address = app.open(selection), CaseAddress.of(selection)
    detail = CaseDetail.of(context.forecast_set, address.view, address.case, address.outcome)
    forecast = html.Div([headline(context, detail), reasons_card(context, detail)], className="case-forecast")
    return [_heading(context, detail), forecast, timeline_card(context, detail), _tabs(context, detail)]


def _heading(context: PageContext, detail: CaseDetail) -> html.Header:
    selection, status = CaseAddress.of(context.selection), detail.case["status"]
    back = selection.link(
        path=selection.back or OVERVIEW, back="", **NO_SCENARIO, case="", outcome="", tab="", tab_page=1, axis="time"
    )
    steps = []
    for place in context.ask(Cases.neighbours, selection.case, selection.sort, selection.descending).itertuples():
        steps = [
            html.Span(f"{place.place:,} of {place.total:,}", className="note"),
            button("Previous", selection.link_to_case(place.previous) if place.place > 1 else None),
            button("Next", selection.link_to_case(place.next) if place.place < place.total else None),
        ]
    on_map = button("Show on the map", selection.link_to(PROCESS, case=selection.case))
    parts = [
        button([icon("back"), "Back"], back),
        html.H1(selection.case if selection.case.lower().startswith("case") else f"Case {selection.case}"),
        None
        if context.kpi.classes
        else badge(words(context.kpi).statuses(context.is_running)[status], STATUS_TONES[status]),
        *marks.case_controls(context, selection.case, on_map),
        html.Nav(steps, className="controls", **attributes(aria_label="Other cases")),
    ]
    return html.Header(parts, className="heading")


def _tabs(context: PageContext, detail: CaseDetail) -> html.Section:
    selection = CaseAddress.of(context.selection)
    chosen = selection.tab if selection.tab in TABS else next(iter(TABS))
    titles = {name: title for name, (title, _) in TABS.items()}
    tabs = switch("Details", titles, chosen, lambda tab: selection.link(tab=tab, tab_page=1), look="tabs")
    return html.Section([tabs, TABS[chosen][1](context, detail)], className="card", id="details")


PAGE = Page(CASE, "Case", layout, handling({what_if.FORM: what_if.try_scenario}), under=OVERVIEW)
