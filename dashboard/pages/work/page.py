"""The running cases as a list to work through: by group, with chosen columns, and marked once they are dealt with."""

import dash_mantine_components as dmc
import pandas as pd
import pyarrow as pa
from dash import Dash, html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.forms import Form, Submission, popover
from dashboard.frame.page import Page
from dashboard.frame.selection import WORK, Selection
from dashboard.pages.panels import marks
from dashboard.pages.panels.case_table import Column, back_to_urgency, column_head, columns
from dashboard.pages.panels.export import export_menu
from dashboard.pages.panels.filter_bar import (
    LAST_ACTIVITY,
    attribute_of,
    chosen_values,
    filter_bar,
    filter_fields,
    link_with,
)
from dashboard.pages.panels.groups import group_table
from dashboard.pages.work import saved_views
from dashboard.pages.work.saved_views import WorkAddress
from dashboard.ui.components import Children, card, empty_state, menu, page_bounds, pager, switch, table
from dashboard.ui.wording import write_cell
from pipeline.analysis.cases import ATTRIBUTE
from pipeline.analysis.groups import groups
from pipeline.features.keys import relabelled

COLUMNS = Form("columns", "viewer")
PAGE_SIZE = 20
FEW, MANY = 5, 100
STATES = {"open": "To do", "handled": "Handled", "snoozed": "Snoozed", "all": "All"}
USUALLY_HIDDEN = ("elapsed_days", "so_far", "actual")


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection.model_copy(update={"view": "running"}))
    marked = app.workspace.work_store.states(context.project)
    heading = html.Header(
        [html.H1("Work list"), saved_views.controls(context), filter_bar(context)], className="heading"
    )
    return [heading, _groups_card(context, marked), _cases_card(context, marked)]


def register(dash: Dash, app: AppContext) -> None:
    COLUMNS.handle(dash, app, choose_columns)
    saved_views.FORM.handle(dash, app, saved_views.change_views)
    marks.register(dash, app)


def choose_columns(sent: Submission) -> str:
    return sent.context.selection.link(column=("case_id", *sent["shown"]))


def _groups_card(context: PageContext, marked: dict[str, str]) -> html.Section:
    selection, fields = WorkAddress.of(context.selection), filter_fields(context)
    schema = context.forecast_set.view().log([]).schema
    usual = (selection.group, *(f"{ATTRIBUTE}{name}" for name in (schema.role, schema.resource)), LAST_ACTIVITY)
    field = next(field for field in usual if field in fields)
    chosen = chosen_values(selection, field)

    def link(value: str) -> str:
        return link_with(selection, field, [] if value in chosen else [value])

    # The group's own filter is lifted, so that the other groups stay in view.
    cases = marks.in_state(context.app.at(link_with(selection, field, [])).cases, marked, selection.work)
    found = groups(cases, attribute_of(field), MANY if selection.more else FEW)
    controls: list[Children] = []
    if len(found) and (total := int(found["groups"].iloc[0])) > FEW:
        more = "Show fewer" if selection.more else f"Show {'all' if total <= MANY else f'{MANY} of'} {total:,}"
        controls.append(html.A(more, href=selection.link(more=not selection.more)))
    links = [(title, selection.link(group=name)) for name, title in fields.items()]
    body = group_table(context, fields[field], found, link, chosen, column=attribute_of(field))
    return card(
        "Where the risk is",
        body if len(found) else None,
        help="The groups with the most cases at risk come first. Click one to list its cases.",
        controls=[*controls, menu(f"Group by {fields[field]}", links, name="group", chosen=fields[field])],
        id="groups",
    )


def _cases_card(context: PageContext, marked: dict[str, str]) -> html.Section:
    selection = WorkAddress.of(context.selection)
    counts = {state: int(marks.in_state(context.cases, marked, state).summary()["cases"].sum()) for state in STATES}
    total = counts[selection.work]
    first, _ = page_bounds(selection.page, PAGE_SIZE, total)
    cases = marks.in_state(context.cases, marked, selection.work).page(
        selection.sort, selection.descending, first, PAGE_SIZE
    )
    cases, offered = relabelled(cases, context.names), _offered_columns(context)
    usual = [name for name in offered if not name.startswith(ATTRIBUTE) and name not in USUALLY_HIDDEN]
    shown = {name: column for name, column in offered.items() if name in ("case_id", *(selection.column or usual))}

    body = _case_table(context, cases, list(shown.values()))
    if cases.empty:
        advice = "No open case is left here." if selection.work == "open" else "An editor marks cases under To do."
        body = empty_state("No cases", advice)
    names = {state: f"{name} ({counts[state]:,})" for state, name in STATES.items()}
    return card(
        "Cases",
        body,
        pager(selection.page, PAGE_SIZE, total, lambda page: selection.link(page=page)),
        help="Editors tick cases to mark them as handled or to snooze them. Marks stay when cases are scored again.",
        controls=[
            back_to_urgency(context),
            switch("State", names, selection.work, lambda state: selection.link(work=state, page=1)),
            _column_picker(offered, list(shown)),
            export_menu(context, "work"),
        ],
        id="cases",
    )


def _case_table(context: PageContext, cases: pd.DataFrame, shown: list[Column]) -> html.Div:
    case_ids, can_mark = list(cases["case_id"]), context.may("editor")
    rows, details = [], context.app.workspace.work_store.marks(context.project, case_ids)
    shows_marks = WorkAddress.of(context.selection).work != "open" or any(mark.note for mark in details.values())
    for _, case in cases.iterrows():
        cells = [marks.tick(case["case_id"])] * can_mark + [column.cell(case) for column in shown]
        if shows_marks:
            cells.append(html.Td(marks.describe(context, details.get(case["case_id"])), className="mark"))
        rows.append(html.Tr(cells, className="case"))
    head = [html.Th(className="tick")] * can_mark + [column_head(context, column) for column in shown]
    listing = table(head + [html.Th("Mark")] * shows_marks, rows)
    return marks.with_ticks(context, listing, case_ids) if can_mark else listing


def _offered_columns(context: PageContext) -> dict[str, Column]:
    def of_attribute(name: str, kind: pa.DataType) -> Column:
        stored, is_number = context.cases.column_of(ATTRIBUTE + name), pa.types.is_floating(kind)

        def cell(case: pd.Series) -> html.Td:
            text = context.names.value(name, write_cell(case[stored], context.timezone))
            return html.Td(text, className="figure" if is_number else "text", title=text)

        return Column(ATTRIBUTE + name, context.names.column(name), cell, is_figure=is_number)

    offered = [*columns(context), *(of_attribute(name, kind) for name, kind in context.cases.attribute_types.items())]
    return {column.sort: column for column in offered}


def _column_picker(offered: dict[str, Column], shown: list[str]) -> dmc.Popover:
    boxes = [
        dmc.Checkbox(label=one.title, value=name, size="xs", radius="sm")
        for name, one in offered.items()
        if name != "case_id"
    ]
    choices = dmc.CheckboxGroup(
        html.Div(boxes, className="form choices"), **COLUMNS.field("shown", shown[1:]).control()
    )
    return popover("Columns", choices, COLUMNS.button("Show these columns", look="primary"), COLUMNS.answer())


PAGE = Page(WORK, "Work list", layout, register, scope="kpi", icon="work")
