"""Which cases will go wrong, and why."""

from dash import Dash, html

from dashboard import report
from dashboard.components import Children, button, empty_state, notice
from dashboard.page import Page
from dashboard.panels import case_table, export, filter_bar, influencers
from dashboard.panels.evidence import evidence_card
from dashboard.panels.tiles import tiles
from dashboard.panels.tour import tour, tour_button
from dashboard.selection import DATA, NO_FILTERS, OVERVIEW, QUALITY, Selection
from dashboard.site import Scene, Site
from dashboard.wording import write_time


def layout(site: Site, selection: Selection) -> Children:
    scene = site.open(selection)
    title = html.H1(scene.kpi.title)
    if not scene.unfiltered_total:
        return [html.Header(title, className="heading"), *_notices(scene), _no_cases(scene)]
    heading = html.Header(
        [title, filter_bar.filter_bar(scene), report.report_button(scene), tour_button()], className="heading"
    )
    if not scene.total:
        clear = button("Clear the filters", selection.link(**NO_FILTERS), primary=True)
        return [heading, empty_state("No case passes these filters", "Remove one of them, or clear them all.", clear)]
    panels = html.Div([influencers.influencer_card(scene), case_table.case_card(scene)], className="overview")
    return [heading, tour(), *_notices(scene), tiles(scene), evidence_card(scene), panels]


def register(app: Dash, site: Site) -> None:
    for panel in (filter_bar, influencers, export, report):
        panel.register(app, site)


def _notices(scene: Scene) -> list[Children]:
    quality, drift, selection = scene.part.quality, scene.part.info.drift, scene.selection
    evidence = html.A("See the evidence", href=selection.link_to(QUALITY))
    notices = []
    if quality.is_unproven or not quality.beats_naive:
        notices.append(notice(f"{quality.verdict(scene.kpi)} Treat them with care. ", evidence, id="weak-model"))
    if drift and scene.is_running:
        retrain = html.A("Retrain", href=selection.link_to(DATA)) if scene.may("editor") else None
        notices.append(notice(f"The process has changed since training. {' '.join(drift)} ", retrain, id="drift"))
    return notices


def _no_cases(scene: Scene) -> html.Div:
    selection, info = scene.selection, scene.part.info
    if not scene.is_running:
        running = button("See running cases", selection.link(view="running"), primary=True)
        return empty_state("No completed cases to show", "No held-out case had anything left to forecast.", running)
    clock = write_time(info.clock, info.timezone)
    cause = f"Every case in the log had finished by {clock}."
    if scene.run.log.running_cases:
        cause = f"The cases that were running on {clock} have all passed the point that this KPI forecasts."
    return empty_state(
        "No running cases to forecast",
        f"{cause} Add newer events, train again as of an earlier date, or explore the completed cases.",
        button("See completed cases", selection.link(view="completed"), primary=True),
        button("Add events", selection.link_to(DATA)) if scene.may("editor") else None,
    )


PAGE = Page(OVERVIEW, "Overview", layout, register, icon="overview")
