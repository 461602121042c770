"""The rules, the cases that match them, and where the digests go."""

from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.forms import Form, Handler, handling
from dashboard.frame.page import Page
from dashboard.frame.selection import ALERTS, CASE, Selection
from dashboard.pages.alerts import destinations, mornings
from dashboard.pages.alerts import rules as alert_rules
from dashboard.pages.panels.filter_bar import filter_bar
from dashboard.ui.components import Children, badge, card, empty_state, opening, page_bounds, pager, switch, table
from dashboard.ui.wording import count_of, write_time
from pipeline.workspace.alert_store import Alert

PAGE_SIZE = 15
ENDINGS = {"finished": "Finished", "recovered": "Recovered", "left_filters": "Left the filters, not recovered"}
CLOSING = "An alert closes when its case recovers, finishes or leaves the rule's filters."


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection.model_copy(update={"view": "running", "model": ""}))
    heading: list[Children] = [html.H1("Alerts")]
    if context.may("editor"):
        heading += [html.Span("Filters narrow the next rule that you add", className="note"), filter_bar(context)]
    setup = html.Div([alert_rules.rules_card(context), destinations.destinations_card(context)], className="pair")
    return [
        html.Header(heading, className="heading"),
        _opening(context),
        setup,
        mornings.mornings_card(context),
        _alerts_card(context),
    ]


def _opening(context: PageContext) -> html.Div:
    workspace, project = context.app.workspace, context.project
    rules, channels = len(workspace.alert_store.rules(project)), len(workspace.outbox.channels(project))
    alerts = sum(workspace.alert_store.counts(project, closed=False).values())
    answer = (
        f"{count_of(alerts, 'open alert')}, from {count_of(rules, 'rule')}." if rules else "No rule is watching yet."
    )
    if not channels:
        return opening(answer, "Nothing is sent anywhere until there is a destination.")
    return opening(answer, f"New alerts go to {count_of(channels, 'destination')}.")


def _alerts_card(context: PageContext) -> html.Section:
    selection, store = context.selection, context.app.workspace.alert_store
    closed = selection.tab == "closed"
    totals = {state: sum(store.counts(context.project, closed=state).values()) for state in (False, True)}
    first, _ = page_bounds(selection.page, PAGE_SIZE, totals[closed])
    alerts = store.alerts(context.project, closed=closed, offset=first, limit=PAGE_SIZE)
    body = table(["Case", "Raised", "Rule", "Forecast then"], [_row(context, alert) for alert in alerts])
    if not alerts:
        advice = "No running case matches a rule." if store.rules(context.project) else "There is no rule to match."
        body = empty_state("No alerts", CLOSING if closed else advice)
    names = {"": f"Open ({totals[False]:,})", "closed": f"Closed ({totals[True]:,})"}
    return card(
        "Cases that match a rule",
        body,
        pager(selection.page, PAGE_SIZE, totals[closed], lambda page: selection.link(page=page)),
        help="A case alerts once for each rule, until its alert closes. Handled and snoozed cases raise no new alerts.",
        controls=switch("Alerts", names, "closed" * closed, lambda tab: selection.link(tab=tab, page=1)),
        id="alerts",
    )


def _row(context: PageContext, alert: Alert) -> html.Tr:
    case: Children = alert.case_id
    if is_open := alert.closed_at is None:
        there = Selection(path=CASE, project=context.project.name, kpi=alert.rule.condition["kpi"])
        case = html.A(case, href=there.link(case=alert.case_id, back=ALERTS))
    is_new = is_open and alert.run_number == context.run.number
    state = badge("New", "worse") if is_new else badge(ENDINGS[alert.ending]) if alert.ending else None
    forecast, _, reason = alert.text.partition("\n")
    cells = [
        html.Td([case, " ", state], className="strong"),
        html.Td(write_time(alert.clock, context.timezone)),
        html.Td(alert.rule.title, className="wrapped"),
        html.Td([forecast, html.Small(reason)], title=alert.text, className="fill"),
    ]
    return html.Tr(cells, className="case" if is_open else "")


FORMS: dict[Form, Handler] = {
    alert_rules.FORM: alert_rules.change_rules,
    destinations.FORM: destinations.change_destinations,
    mornings.FORM: mornings.change_mornings,
}
PAGE = Page(ALERTS, "Alerts", layout, handling(FORMS), scope="kpi", icon="alerts")
