"""The rules, the cases that match them, and where the digests go."""

from dash import Dash, html

from dashboard.components import Children, badge, card, empty_state, page_bounds, pager, switch, table
from dashboard.page import Page
from dashboard.panels import alert_rules, destinations
from dashboard.panels.filter_bar import filter_bar
from dashboard.selection import ALERTS, CASE, Selection
from dashboard.site import Scene, Site
from dashboard.wording import write_time
from pipeline.workspace.alert_store import Alert

PAGE_SIZE = 15


def layout(site: Site, selection: Selection) -> Children:
    scene = site.open(selection.model_copy(update={"view": "running", "model": ""}))
    heading: list[Children] = [html.H1("Alerts")]
    if scene.may("editor"):
        heading += [html.Span("Filters narrow the next rule that you add", className="note"), filter_bar(scene)]
    setup = html.Div([alert_rules.rules_card(scene), destinations.destinations_card(scene)], className="pair")
    return [html.Header(heading, className="heading"), setup, _alerts_card(scene)]


def register(app: Dash, site: Site) -> None:
    for panel in (alert_rules, destinations):
        panel.register(app, site)


def _alerts_card(scene: Scene) -> html.Section:
    selection, store = scene.selection, scene.site.workspace.alert_store
    closed = selection.tab == "closed"
    totals = {state: sum(store.counts(scene.project, closed=state).values()) for state in (False, True)}
    first, _ = page_bounds(selection.page, PAGE_SIZE, totals[closed])
    alerts = store.alerts(scene.project, closed=closed, offset=first, limit=PAGE_SIZE)
    body = table(["Case", "Raised", "Rule", "Forecast then"], [_row(scene, alert) for alert in alerts])
    if not alerts:
        advice = "No running case matches a rule." if store.rules(scene.project) else "There is no rule to match."
        body = empty_state("No alerts", "An alert closes when its case recovers or finishes." if closed else advice)
    names = {"": f"Open ({totals[False]:,})", "closed": f"Recovered or finished ({totals[True]:,})"}
    return card(
        "Cases that match a rule",
        body,
        pager(selection.page, PAGE_SIZE, totals[closed], lambda page: selection.link(page=page)),
        help="A case alerts once for each rule, until it recovers. Handled and snoozed cases raise no new alerts.",
        controls=switch("Alerts", names, "closed" * closed, lambda tab: selection.link(tab=tab, page=1)),
        id="alerts",
    )


def _row(scene: Scene, alert: Alert) -> html.Tr:
    case: Children = alert.case_id
    if is_open := alert.closed_at is None:
        there = Selection(path=CASE, project=scene.project.name, kpi=alert.rule.condition["kpi"])
        case = html.A(case, href=there.link(case=alert.case_id, back=ALERTS))
    is_new = is_open and alert.run_number == scene.run.number
    forecast, _, reason = alert.text.partition("\n")
    cells = [
        html.Td([case, " ", badge("New", "worse") if is_new else None], className="strong"),
        html.Td(write_time(alert.clock, scene.part.info.timezone)),
        html.Td(alert.rule.title, className="wrapped"),
        html.Td([forecast, html.Small(reason)], title=alert.text, className="fill"),
    ]
    return html.Tr(cells, className="case" if is_open else "")


PAGE = Page(ALERTS, "Alerts", layout, register, scope="kpi", icon="alerts")
