"""Whether acting helped, and past forecasts beside what happened."""

from dash import html

from dashboard.frame.context import VERSION, AppContext, PageContext, cache_key
from dashboard.frame.forms import Form, Handler, handling
from dashboard.frame.page import Page
from dashboard.frame.selection import RESULTS, Selection
from dashboard.pages.panels import action_log
from dashboard.pages.results import effects
from dashboard.pages.results.months import months_card
from dashboard.ui.components import Children, card, notice, opening, pager
from dashboard.ui.result_words import flags_sentence, record_sentence
from dashboard.ui.wording import write_date
from pipeline.services.results import Results, results_of

ACTIONS_A_PAGE = 10


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    results, kpi = _results(context), context.kpi
    mature, clock = results.record.mature, write_date(results.clock, context.timezone)
    paused = (
        f"The project's clock has been turned back. This record stands at {clock}, and goes on once that is passed."
    )
    return [
        html.Header([html.H1(f"Results: {kpi.title}")], className="heading"),
        notice(paused) if results.clock > context.run.clock else None,
        opening(
            record_sentence(results, kpi, context.timezone),
            flags_sentence(mature, kpi) if mature else "",
            effects.summary(context, results),
        ),
        None
        if kpi.classes
        else html.Div([effects.actions_card(context, results), effects.list_card(context, results)], id="effects"),
        months_card(context, results),
        _latest_actions(context),
    ]


def _results(context: PageContext) -> Results:
    workspace, run, kpi = context.app.workspace, context.run, context.record.kpi
    work = workspace.work_store.tally(context.project), workspace.work_store.hold_out(context.project)
    if (results := context.app.cache.get(key := cache_key(VERSION, "results", run.id, kpi, work))) is None:
        context.app.cache.set(key, results := results_of(workspace, run, kpi))
    return results


def _latest_actions(context: PageContext) -> html.Section | None:
    store, selection = context.app.workspace.work_store, context.selection
    if not (total := store.tally(context.project)[0]):
        return None
    offset = min(selection.page - 1, (total - 1) // ACTIONS_A_PAGE) * ACTIONS_A_PAGE
    listing = action_log.action_table(context, store.actions(context.project, offset=offset, limit=ACTIONS_A_PAGE))
    pages = pager(selection.page, ACTIONS_A_PAGE, total, lambda page: selection.link(page=page))
    return card("Latest actions", listing, pages, id="actions")


HANDLERS: dict[Form, Handler] = {effects.FORM: effects.set_hold_out, action_log.FORM: action_log.take_back}
PAGE = Page(RESULTS, "Results", layout, handling(HANDLERS), scope="kpi", icon="results", shows_forecasts=False)
