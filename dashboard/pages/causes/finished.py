"""The finished cases behind a cause, a step, a variant or a period."""

from typing import Any

import pandas as pd
from dash import Dash, html
from flask import Response, request

from dashboard.frame.context import AppContext
from dashboard.frame.page import Page
from dashboard.frame.selection import CAUSES, FINISHED, Selection
from dashboard.pages.causes.address import CausesView
from dashboard.pages.causes.tabs import is_cost, write_amount
from dashboard.pages.panels.export import FORMATS, download_table, export_menu
from dashboard.pages.panels.source_link import source_arrow
from dashboard.ui.averages import write_mean
from dashboard.ui.cause_words import coverage_sentence, measure_name
from dashboard.ui.components import (
    Children,
    attributes,
    button,
    card,
    empty_state,
    figure_head,
    opening,
    page_bounds,
    pager,
    table,
)
from dashboard.ui.wording import count_of, write_cell, write_date, write_days, write_time
from pipeline.core.units import Unit

ROWS, MAX_EVENTS = 20, 300


def layout(app: AppContext, selection: Selection) -> Children:
    view = CausesView.of(context := app.open(selection))
    causes, address, cohort, group = view.causes, view.address, view.causes.cohort, view.listed()
    back = button("Back to Causes", address.link(path=CAUSES, listing="all", named="", case="", page=1))
    heading = html.Header([html.H1(group.title), back], className="heading")
    cases = causes.cases(group.cases)
    if cases.empty:
        return [heading, empty_state("No such finished case", coverage_sentence(cohort))]
    kpi, name, timezone = cohort.kpi, measure_name(causes), cohort.log.schema.timezone
    summary = f"{name}: {write_mean(kpi, cases['value'].mean())} on average"
    if not group.cases.all():
        summary += f", against {write_mean(kpi, causes.values[~group.cases].mean())} in the other finished cases"

    def rows(case: Any) -> list[html.Tr]:
        is_open, route = case.case_id == address.case, causes.names.route(cohort.route(case.Index))
        amounts = cohort.amounts[cohort.log.bounds[case.Index] : cohort.log.bounds[case.Index + 1]]
        link = html.A(case.case_id, href=address.link(case="" if is_open else case.case_id))
        cells = [
            html.Td([link, source_arrow(context, case.case_id)], className="strong"),
            html.Td(write_date(case.start, timezone)),
            html.Td(write_date(case.end, timezone)),
            html.Td(("No", "Yes")[int(case.value)] if is_chance else kpi.write(case.value), className="figure strong"),
            html.Td(f"{len(route):,}", className="figure"),
            html.Td(f"{route[amounts.argmax()]} ({write_amount(cohort, amounts.max())})", className="wrapped"),
            html.Td(route[-1], className="wrapped"),
        ]
        line = html.Tr(cells, className="case", **attributes(aria_current="true" if is_open else None))
        return [line, html.Tr(html.Td(_events(view, case.Index), colSpan=len(cells)))] if is_open else [line]

    is_chance = kpi.unit is Unit.PROBABILITY
    head = ["Case", "Started", "Ended", figure_head("Happened" if is_chance else name), figure_head("Steps")]
    head += ["Dearest step" if is_cost(cohort) else "Longest step, with the wait before it", "Last step"]
    shown = cases.iloc[slice(*page_bounds(address.page, ROWS, len(cases)))]
    return [
        heading,
        opening(f"{summary}.", note=coverage_sentence(cohort)),
        card(
            f"{count_of(len(cases), 'finished case')}, the worst first",
            table(head, [row for case in shown.itertuples() for row in rows(case)]),
            pager(address.page, ROWS, len(cases), lambda page: address.link(page=page, case="")),
            controls=export_menu(context, "finished"),
            id="finished",
        ),
    ]


def register(dash: Dash, app: AppContext) -> None:
    @dash.server.get(f"/export/finished.<any({', '.join(FORMATS)}):ending>")
    def export_finished(ending: str) -> Response:
        context = app.at(request.full_path)
        view = CausesView.of(context)
        return download_table(context, view.causes.cases(view.listed().cases), f"finished.{ending}")


def _events(view: CausesView, case: int) -> list[Children]:
    cohort, names = view.causes.cohort, view.causes.names
    log, schema = cohort.log, cohort.log.schema
    rows = range(log.bounds[case], log.bounds[case + 1])
    people = list(filter(None, (schema.resource, schema.role)))
    spent = {"waiting": "Waiting before it", "working": "In it"} | ({"cost": "Cost"} if is_cost(cohort) else {})

    def line(row: int) -> html.Tr:
        amounts: pd.Series = cohort.spending.iloc[row]
        texts = [names.activity(log.events.at[row, "activity"]), write_time(log.events.at[row, "end"], schema.timezone)]
        texts += [names.value(name, write_cell(log.attributes.at[row, name], schema.timezone)) for name in people]
        figures = [
            write_amount(cohort, amounts[part]) if part == "cost" else write_days(amounts[part]) for part in spent
        ]
        return html.Tr([*map(html.Td, texts), *(html.Td(figure, className="figure") for figure in figures)])

    head = ["Step", "Completed", *map(names.column, people), *map(figure_head, spent.values())]
    more = f"The first {MAX_EVENTS} of {len(rows):,} events." * (len(rows) > MAX_EVENTS)
    return [table(head, [line(row) for row in rows[:MAX_EVENTS]]), html.P(more, className="note")]


PAGE = Page(FINISHED, "Finished cases", layout, register, scope="kpi", shows_forecasts=False, under=CAUSES)
