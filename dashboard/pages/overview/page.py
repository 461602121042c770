"""Which cases will go wrong, and why."""

from dash import Dash, html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import CAUSES, DATA, NO_FILTERS, OVERVIEW, Selection
from dashboard.pages.overview import report
from dashboard.pages.overview.evidence import evidence_card
from dashboard.pages.overview.tour import tour, tour_button
from dashboard.pages.panels import case_table, export, filter_bar, influencers
from dashboard.pages.panels.risk import reasons_sentence, risk_sentence
from dashboard.pages.panels.tiles import tiles
from dashboard.ui.components import Children, button, empty_state, notice, opening
from dashboard.ui.wording import write_time


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    title = html.H1(context.kpi.title)
    if not context.unfiltered_total:
        return [html.Header(title, className="heading"), _drift(context), _no_cases(context)]
    heading = html.Header(
        [title, filter_bar.filter_bar(context), report.report_button(context), tour_button()], className="heading"
    )
    if not context.total:
        clear = button("Clear the filters", selection.link(**NO_FILTERS), primary=True)
        return [heading, empty_state("No case passes these filters", "Remove one of them, or clear them all.", clear)]
    panels = html.Div([influencers.influencer_card(context), case_table.case_card(context)], className="overview")
    answer = opening(risk_sentence(context), reasons_sentence(context))
    return [heading, answer, tour(), _drift(context), tiles(context), evidence_card(context), panels]


def register(dash: Dash, app: AppContext) -> None:
    for panel in (filter_bar, influencers, export, report):
        panel.register(dash, app)


def _drift(context: PageContext) -> html.Div | None:
    if not context.info.drift or not context.is_running:
        return None
    retrain = html.A("Retrain", href=context.selection.link_to(DATA)) if context.may("editor") else None
    changes = context.names.within(" ".join(context.info.drift))
    return notice(f"The process has changed since training. {changes} ", retrain, id="drift")


def _no_cases(context: PageContext) -> html.Div:
    selection, info = context.selection, context.info
    if not context.is_running:
        running = button("See running cases", selection.link(view="running"), primary=True)
        return empty_state(
            "No completed cases to show",
            "No finished case that the model was checked on had anything left to forecast.",
            running,
        )
    clock = write_time(info.clock, info.timezone)
    cause = f"Every case in the log had finished by {clock}."
    if context.run.log.running_cases:
        cause = f"The cases that were running on {clock} have all passed the point that this KPI forecasts."
    return empty_state(
        "No running cases to forecast",
        f"{cause} Add newer events, train again as of an earlier date, or explore the completed cases.",
        button("See the causes", selection.link_to(CAUSES), primary=True),
        button("See completed cases", selection.link(view="completed")),
        button("Add events", selection.link_to(DATA)) if context.may("editor") else None,
    )


PAGE = Page(OVERVIEW, "Overview", layout, register, icon="overview")
