"""Where in the process the cases wait, and where the risk sits."""

import dash_mantine_components as dmc
from dash import ClientsideFunction, Dash, Input, Output, State, dcc, html
from pydantic import NonNegativeInt

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import CASE, OVERVIEW, PROCESS, Selection
from dashboard.pages.panels.filter_bar import filter_bar
from dashboard.pages.panels.groups import group_table
from dashboard.ui.components import Children, attributes, button, card, empty_state, removable_chip
from dashboard.ui.figures.process_map import RISK_SCALE, process_graph
from dashboard.ui.wording import count_of
from pipeline.analysis.groups import groups
from pipeline.analysis.process_map import MAX_ACTIVITIES, MAX_PATHS, ProcessMap

MAP, ACTIVITIES, PATHS, DRAWN = "process-map", "map-activities", "map-paths", "map-drawn"
GRAPH, FRAME = "map-graph", "map-frame"
"""The graph waits in a store until its script has come, and then moves into the frame."""
LAID_OUT = "map-laid-out"
"""Only a callback with an output runs when its input is first drawn."""
LISTED = 20


class MapAddress(Selection, frozen=True):
    case: str = ""
    activities: NonNegativeInt = 0
    paths: NonNegativeInt = 0
    """How many the map shows; 0 leaves it to the map."""


def layout(app: AppContext, selection: Selection) -> Children:
    context, selection = app.open(selection), MapAddress.of(selection)
    path: tuple[str, ...] = ()
    if selection.case:
        moment = context.forecast_set.view(selection.view).moments([selection.case])
        path = tuple(moment.log.events["activity"].take(moment.rows()))
    process = context.ask(ProcessMap.of, selection.activities, selection.paths, path)
    heading = html.Header([html.H1("Process"), *_followed(context), filter_bar(context)], className="heading")
    if process.nodes.empty:
        return [heading, empty_state("No case passes these filters", "Remove one of them.")]
    return [heading, html.Div([_map_card(context, process, path), _waiting_card(context)], className="process")]


def register(dash: Dash, app: AppContext) -> None:
    dash.clientside_callback(ClientsideFunction("casecast", "loadMap"), Output(FRAME, "children"), Input(GRAPH, "data"))
    dash.clientside_callback(ClientsideFunction("casecast", "layOut"), Output(LAID_OUT, "data"), Input(MAP, "elements"))
    dash.clientside_callback(
        ClientsideFunction("casecast", "thin"),
        Input(ACTIVITIES, "value"),
        Input(PATHS, "value"),
        State(DRAWN, "data"),
        prevent_initial_call=True,
    )


def _link(context: PageContext, activity: str) -> str:
    return context.selection.link_to(OVERVIEW, activity=(activity,))


def _followed(context: PageContext) -> list[Children]:
    selection = MapAddress.of(context.selection)
    if not selection.case:
        return []
    chip = removable_chip(f"Path of {selection.case}", selection.link(case=""), "Hide")
    return [chip, button("Open the case", selection.link_to(CASE, case=selection.case))]


def _map_card(context: PageContext, process: ProcessMap, path: tuple[str, ...]) -> html.Section:
    shown = len(process.nodes)
    sliders = [
        _slider(ACTIVITIES, "Activities", shown, process.activities, MAX_ACTIVITIES),
        _slider(PATHS, "Paths", process.paths, process.all_paths, MAX_PATHS),
        dcc.Store(id=LAID_OUT),
        dcc.Store(id=DRAWN, data={"activities": shown, "paths": process.paths}),
    ]
    zoom = [
        html.Button(sign, className="button", **attributes(data_zoom=factor, aria_label=name))
        for sign, factor, name in (("−", 0.8, "Zoom out"), ("+", 1.25, "Zoom in"))
    ]
    notes: list[Children] = ["Arrows: the order of this case's steps" if path else "Arrows: the median wait, if any"]
    if not context.kpi.classes:
        shades = {"background": f"linear-gradient(90deg, {', '.join(RISK_SCALE)})"}
        notes.append(html.Span(["From none to all at risk", html.I(style=shades)], className="shade"))
    if process.hidden_cases:
        notes.append(f"At hidden activities: {count_of(process.hidden_cases)}")
    meaning = (
        f"Which activity follows which in the latest {count_of(process.finished_cases, 'finished case')}; a thicker "
        "arrow is taken more often. Arrows lead straight through hidden activities, and those that connect the map "
        "always stay. Filters choose the cases on the activities, and those on case attributes choose the finished "
        "cases too. Click an activity to see its cases."
    )
    graph = process_graph(process, context.kpi, lambda activity: _link(context, activity), path, id=MAP)
    return card(
        "Map",
        html.Footer([html.Span(note) for note in notes], className="legend"),
        dcc.Store(id=GRAPH, data=graph.to_plotly_json()),
        html.Div(id=FRAME),
        help=meaning,
        controls=[*sliders, *zoom],
        id="map",
    )


def _slider(name: str, title: str, value: int, total: int, most: int) -> html.Div:
    slider = dmc.Slider(
        id=name,
        value=value,
        min=1,
        max=max(2, min(total, most)),
        size="sm",
        w=110,
        thumbLabel=title,
        disabled=total < 2,
    )
    return html.Div([html.Span(f"{title} {value:,} of {total:,}", className="note"), slider], className="controls")


def _waiting_card(context: PageContext) -> html.Section:
    found = context.ask(groups, None, LISTED)
    body = group_table(context, "Last activity", found, lambda activity: _link(context, activity), brief=True)
    return card(
        "Where cases are",
        body if len(found) else empty_state("No cases", "None passes the filters."),
        help=f"By last activity: the {LISTED} with the most cases at risk.",
        id="waiting",
    )


PAGE = Page(PROCESS, "Process", layout, register, icon="process")
