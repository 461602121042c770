"""Where in the process the time goes, where the cases wait, and where the risk sits."""

from dataclasses import replace
from typing import Any

import dash_mantine_components as dmc
from dash import html
from pydantic import Field, NonNegativeInt

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import CASE, FINISHED, OVERVIEW, PROCESS, Selection
from dashboard.pages.panels.filter_bar import filter_bar
from dashboard.pages.panels.groups import group_table
from dashboard.ui.averages import write_mean
from dashboard.ui.cause_words import cohort_sentence
from dashboard.ui.components import (
    Children,
    attributes,
    button,
    card,
    empty_state,
    menu,
    opening,
    removable_chip,
    switch,
)
from dashboard.ui.figures.graph_layout import Layout
from dashboard.ui.figures.process_map import WORST, MapFigure, Measure, map_layout
from dashboard.ui.wording import count_of, write_share
from pipeline.analysis.cases import Cases
from pipeline.analysis.groups import groups
from pipeline.analysis.process_map import MAX_ACTIVITIES, MAX_PATHS, ProcessMap

LISTED = 20
AMOUNTS = (3, 5, 8, 10, 15, 20, 30, 50, 80, 100, 150)
"""The numbers of activities and of paths that are offered."""
ZOOM_STEP, MAX_ZOOM_STEPS = 1.25, 4
MEASURES = {"frequency": "Frequency", "time": "Time", "risk": "Risk"}


class MapAddress(Selection, frozen=True):
    case: str = ""
    measure: Measure = "time"
    activities: NonNegativeInt = 0
    paths: NonNegativeInt = 0
    """How many the map shows; 0 leaves it to the map."""
    zoom: int = Field(default=0, ge=-MAX_ZOOM_STEPS, le=MAX_ZOOM_STEPS)


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    address = MapAddress.of(context.selection)
    path: tuple[str, ...] = ()
    if address.case:
        moment = context.forecast_set.view(address.view).moments([address.case])
        path = tuple(moment.log.events["activity"].take(moment.rows()))
    process, places = context.ask(_laid_out, address.activities, address.paths, path, context.names.activities)
    heading = html.Header([html.H1("Process"), *_followed(address), filter_bar(context)], className="heading")
    if process.nodes.empty:
        return [heading, empty_state("No case passes these filters", "Remove one of them.")]
    figure = MapFigure(process, places, address.measure, context.kpi, tuple(context.names.route(path)))
    waiting = _waiting_card(context) if context.unfiltered_total else None
    cards = html.Div([_map_card(context, address, figure), waiting], className="process")
    return [heading, opening(figure.headline()), cards]


def _laid_out(
    cases: Cases, activities: int, paths: int, path: tuple[str, ...], names: dict[str, str]
) -> tuple[ProcessMap, Layout]:
    """A node's `activity` becomes its business name, which decides its size. Its `key` is the log's."""
    process = ProcessMap.of(cases, activities, paths, path)
    keys = process.nodes["activity"]
    process = replace(process, nodes=process.nodes.assign(key=keys, activity=[names.get(key, key) for key in keys]))
    return process, map_layout(process)


def _link_to_waiting(selection: Selection, activity: str) -> str:
    return selection.link_to(OVERVIEW, activity=(activity,))


def _followed(address: MapAddress) -> list[Children]:
    if not address.case:
        return []
    chip = removable_chip(f"Path of {address.case}", address.link(case=""), "Hide")
    return [chip, button("Open the case", address.link_to(CASE, case=address.case))]


def _map_card(context: PageContext, address: MapAddress, figure: MapFigure) -> html.Section:
    process, cohort = figure.process, context.forecast_set.model.cohort

    def link(node: Any) -> str | None:
        if address.measure == "risk" and node.cases:
            return _link_to_waiting(address, node.key)
        # The lists of Causes stop at a milestone, and leave out cases without the KPI.
        is_listed = node.finished and cohort.log is cohort.whole
        return address.link_to(FINISHED, listing="step", named=node.key) if is_listed else None

    def zoom(sign: str, step: int, name: str) -> html.A:
        href = address.link(zoom=address.zoom + step) if abs(address.zoom + step) <= MAX_ZOOM_STEPS else None
        return button(sign, href, **attributes(aria_label=name))

    controls = [
        switch("Measure", MEASURES, address.measure, lambda measure: address.link(measure=measure)),
        _how_many(address, "activities", len(process.nodes), process.activities, MAX_ACTIVITIES),
        _how_many(address, "paths", process.paths, process.all_paths, MAX_PATHS),
        zoom("−", -1, "Zoom out"),
        zoom("+", 1, "Zoom in"),
    ]
    meaning = (
        f"Which activity follows which. {cohort_sentence(cohort)} Arrows lead straight "
        "through hidden activities. Those that connect the map or take much of the time always stay. Filters choose "
        "the cases on the activities, and those on case attributes choose the finished cases too. Click an activity "
        "to see its cases."
    )
    return card(
        "Map",
        html.Footer([html.Span(note) for note in _notes(figure)], className="legend"),
        html.Div(figure.draw(link, ZOOM_STEP**address.zoom, id="process-map"), id="map-frame"),
        help=meaning,
        controls=controls,
        id="map",
    )


def _notes(figure: MapFigure) -> list[str]:
    process, kpi = figure.process, figure.kpi
    turned_out = f"the result of the finished cases that took it, against {write_mean(kpi, process.mean_value)} for all"
    boxes, arrows = {
        "frequency": ("how often it was done", "how often it was taken"),
        "time": ("the average time in it", f"the average wait. Red: {write_share(WORST)} or more of all time"),
        "risk": (
            "the cases there now",
            "how often it was taken" if kpi.classes else turned_out,
        ),
    }[figure.measure]
    notes = [f"Boxes: {boxes}", "Arrows: the order of this case's steps" if figure.path else f"Arrows: {arrows}"]
    if process.nodes["is_own"].any():
        notes.append("Double border: what the KPI asks about")
    if process.hidden_cases:
        notes.append(f"At hidden activities: {count_of(process.hidden_cases)}")
    return notes


def _how_many(address: MapAddress, name: str, shown: int, total: int, most: int) -> dmc.Menu:
    offered = sorted({min(amount, total, most) for amount in (*AMOUNTS, shown)})
    # Other activities have other paths, so their number is chosen afresh.
    links = [(f"{amount:,} {name}", address.link(**{"paths": 0, name: amount})) for amount in offered]
    return menu(f"{name.capitalize()} {shown:,} of {total:,}", links, name=name, chosen=f"{shown:,} {name}")


def _waiting_card(context: PageContext) -> html.Section:
    found = context.ask(groups, None, LISTED)
    body = group_table(
        context, "Last activity", found, lambda activity: _link_to_waiting(context.selection, activity), brief=True
    )
    return card(
        "Where cases are",
        body if len(found) else empty_state("No cases", "None passes the filters."),
        help=f"By last activity: the {LISTED} with the most cases at risk.",
        id="waiting",
    )


PAGE = Page(PROCESS, "Process", layout, icon="process")
