"""What makes our cases slow, dear or lost?"""

from dash import html

from dashboard.frame.context import AppContext
from dashboard.frame.page import Page
from dashboard.frame.selection import CAUSES, Selection
from dashboard.pages.causes import tabs
from dashboard.pages.causes.address import CausesView
from dashboard.pages.causes.compare import compare_tab
from dashboard.pages.causes.ranking import causes_card
from dashboard.pages.overview.report import report_button
from dashboard.ui.cause_words import average_sentence, coverage_sentence, largest_step_sentence
from dashboard.ui.components import Children, empty_state, menu, opening, switch
from dashboard.ui.wording import write_date

TABS = {
    "steps": ("Where the time goes", tabs.steps_tab),
    "rework": ("Rework", tabs.rework_tab),
    "variants": ("Variants", tabs.variants_tab),
    "trend": ("Trend", tabs.trend_tab),
    "compare": ("Compare", compare_tab),
}


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    view, info = CausesView.of(context), context.info
    causes, address, cohort = view.causes, view.address, view.causes.cohort
    outcomes = [(context.outcome(name), address.link(outcome=name, cause="")) for name in cohort.outcomes]
    outcome = context.outcome(causes.outcome)
    choice = menu(f"Outcome: {outcome}", outcomes, name="outcome", chosen=outcome) if outcomes else None
    controls = html.Div([choice, report_button(context)], className="controls")
    heading = html.Header([html.H1("Causes"), controls], className="heading")
    if not len(cohort):
        return [heading, empty_state("No finished case has this KPI yet", "Add newer events, and train again.")]

    first = [f"The largest cause: {cause.condition.worded(context.names)}." for cause in causes.harmful[:1]]
    answer = " ".join(filter(None, [average_sentence(causes), *first]))
    step = largest_step_sentence(causes) if cohort.accrues else None
    source = [coverage_sentence(cohort)]
    if info.clock > info.trained_at:
        source.append(f"Train again to include what has happened since {write_date(info.trained_at, info.timezone)}.")
    if cohort.kpi is not cohort.forecast_kpi:
        source.insert(0, "A whole case has no next activity, so this page is about how long cases take.")
    titles = {name: title for name, (title, _) in TABS.items()}
    if tabs.is_cost(cohort):
        titles["steps"] = "Where the money goes"
    choose = switch("Evidence", titles, address.tab, lambda tab: address.link(tab=tab, all_rows=False), look="tabs")
    return [
        heading,
        opening(answer, step, note=" ".join(source)),
        causes_card(view, info.running_cases > 0),
        html.Section([choose, *TABS[address.tab][1](view)], className="card", id="breakdown"),
    ]


PAGE = Page(CAUSES, "Causes", layout, scope="kpi", shows_forecasts=False, icon="causes")
