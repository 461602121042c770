"""One case: its forecast, the reasons, and what has happened in it."""

from collections.abc import Callable

from dash import html

from dashboard.components import Children, attributes, badge, button, icon, switch
from dashboard.page import Page
from dashboard.panels import marks, what_if
from dashboard.panels.case_events import attribute_list, event_table
from dashboard.panels.case_forecast import headline, reasons_card
from dashboard.panels.case_timeline import timeline_card
from dashboard.panels.similar_cases import similar_tab
from dashboard.selection import CASE, NO_SCENARIO, OVERVIEW, PROCESS, Selection
from dashboard.site import Scene, Site
from dashboard.wording import status_names
from pipeline.views.queries import Cases
from pipeline.views.story import Story

TABS: dict[str, tuple[str, Callable[[Scene, Story], Children]]] = {
    "events": ("Events", event_table),
    "attributes": ("Attributes", attribute_list),
    "what-if": ("What if", what_if.what_if_tab),
    "similar": ("Similar cases", similar_tab),
}
"""By their name in the address. Only the chosen one is computed."""

STATUS_TONES = {"heading": "worse", "over": "over", "ok": "better"}


def layout(site: Site, selection: Selection) -> Children:
    scene = site.open(selection)
    story = Story.of(scene.part, selection.view, selection.case, selection.outcome)
    forecast = html.Div([headline(scene, story), reasons_card(scene, story)], className="case-forecast")
    return [_heading(scene, story), forecast, timeline_card(scene, story), _tabs(scene, story)]


def _heading(scene: Scene, story: Story) -> html.Header:
    selection, status = scene.selection, story.case["status"]
    back = selection.link(
        path=selection.back or OVERVIEW, back="", **NO_SCENARIO, case="", outcome="", tab="", tab_page=1, axis="time"
    )
    steps = []
    for place in scene.ask(Cases.neighbours, selection.case, selection.sort, selection.descending).itertuples():
        steps = [
            html.Span(f"{place.place:,} of {place.total:,}", className="note"),
            button("Previous", selection.link_to_case(place.previous) if place.place > 1 else None),
            button("Next", selection.link_to_case(place.next) if place.place < place.total else None),
        ]
    parts = [
        button([icon("back"), "Back"], back),
        html.H1(selection.case if selection.case.lower().startswith("case") else f"Case {selection.case}"),
        None if scene.kpi.classes else badge(status_names(scene.kpi, scene.is_running)[status], STATUS_TONES[status]),
        *marks.case_controls(scene, button("Show on the map", selection.link_to(PROCESS, case=selection.case))),
        html.Nav(steps, className="controls", **attributes(aria_label="Other cases")),
    ]
    return html.Header(parts, className="heading")


def _tabs(scene: Scene, story: Story) -> html.Section:
    selection = scene.selection
    chosen = selection.tab if selection.tab in TABS else next(iter(TABS))
    titles = {name: title for name, (title, _) in TABS.items()}
    tabs = switch("Details", titles, chosen, lambda tab: selection.link(tab=tab, tab_page=1), look="tabs")
    return html.Section([tabs, TABS[chosen][1](scene, story)], className="card", id="details")


PAGE = Page(CASE, "Case", layout, what_if.register, under=OVERVIEW)
