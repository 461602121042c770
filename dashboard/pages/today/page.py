"""What the team should do this morning: the cases that are at risk and can still be saved, as many as it can handle."""

from dataclasses import replace

import pandas as pd
from dash import Dash, html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import TODAY, WORK, Selection
from dashboard.pages.panels import marks
from dashboard.pages.panels.case_table import Column, back_to_urgency
from dashboard.pages.panels.filter_bar import LAST_ACTIVITY, attribute_of, chosen_values, filter_fields, link_with
from dashboard.pages.panels.groups import group_table
from dashboard.pages.today import columns, export, saved_views, workload
from dashboard.pages.today.address import SECTIONS, TodayAddress, ask, list_at
from dashboard.pages.today.heading import count, heading, tabs
from dashboard.ui.components import Children, card, empty_state, menu, opening, page_bounds, pager, table
from dashboard.ui.day_words import HOW_IT_WORKS, day_sentences, tab_meanings, tab_names
from dashboard.ui.wording import write_share
from pipeline.analysis.cases import ATTRIBUTE
from pipeline.analysis.day_list import DayList
from pipeline.analysis.groups import groups
from pipeline.analysis.triage import LISTED
from pipeline.features.keys import relabelled

PAGE_SIZE, LIST_PAGE_SIZE = 20, 50
"""A day's list usually fits on one page."""
MAX_TICKED = 1000
FEW, MANY = 5, 100


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection.model_copy(update={"view": "running"}))
    day = list_at(context)
    counts, share = ask(context, day, DayList.counts), app.workspace.work_store.hold_out(context.project).share
    held = (
        f"A random {write_share(share)} of the cases are held out and not shown here, to measure whether acting helps."
    )
    answer, *more = day_sentences(day, counts, context.kpi)
    return [
        heading(context, day),
        opening(answer, " ".join(more), note=held if share else None),
        tabs(context, day),
        _cases_card(context, day, counts),
        _groups_card(context, day),
    ]


def register(dash: Dash, app: AppContext) -> None:
    columns.FORM.handle(dash, app, columns.choose)
    workload.FORM.handle(dash, app, workload.save)
    saved_views.FORM.handle(dash, app, saved_views.change_views)
    marks.register(dash, app)
    export.register(dash, app)


def _cases_card(context: PageContext, day: DayList, counts: pd.DataFrame) -> html.Section:
    address = TodayAddress.of(context.selection)
    tab, sections = address.shown, SECTIONS[address.shown]
    total, size = count(counts, tab), LIST_PAGE_SIZE if set(sections) <= set(LISTED) else PAGE_SIZE
    first, _ = page_bounds(address.page, size, total)
    cases = ask(context, day, DayList.rows, sections, address.sort, address.descending, first, size)
    offered = columns.offered(context, day, list(cases["case_id"]))
    shown = columns.shown(context, offered)
    if total:
        everyone = ask(context, day, DayList.case_ids, sections) if size < total <= MAX_TICKED else []
        body = _case_table(context, relabelled(cases, context.names), list(shown.values()), everyone)
    else:
        body = empty_state("No cases", tab_meanings(day)[tab])
    controls = [workload.controls(context, day), columns.picker(offered, list(shown)), export.export_menu(context)]
    return card(
        tab_names(context.kpi, also=tab)[tab],
        body,
        pager(address.page, size, total, lambda page: address.link(page=page)),
        help=f"{tab_meanings(day)[tab]}\n{HOW_IT_WORKS}",
        controls=[back_to_urgency(context), *controls],
        id="cases",
    )


def _case_table(context: PageContext, cases: pd.DataFrame, shown: list[Column], everyone: list[str]) -> html.Div:
    case_ids, can_mark = list(cases["case_id"]), context.may("editor")
    rows, details = [], context.app.workspace.work_store.marks(context.project, case_ids)
    shows_marks = any(mark.note or mark.is_in_force for mark in details.values())
    for _, case in cases.iterrows():
        cells = [marks.tick(case["case_id"])] * can_mark + [column.cell(case) for column in shown]
        if shows_marks:
            cells.append(html.Td(marks.describe(context, details.get(case["case_id"])), className="mark"))
        rows.append(html.Tr(cells, className="case"))
    head = [marks.tick_all()] * can_mark + [columns.head(context, column) for column in shown]
    listing = table(head + [html.Th("Note")] * shows_marks, rows, className="day")
    if not can_mark:
        return listing
    tab = TodayAddress.of(context.selection).shown
    state, advised = (
        tab if tab in ("handled", "snoozed", "all") else "open",
        cases.loc[cases["gain"].notna(), "what_to_do"].unique(),
    )
    return marks.with_ticks(context, listing, case_ids, advised, state=state, everyone=everyone)


def _groups_card(context: PageContext, day: DayList) -> html.Section:
    address, fields = TodayAddress.of(context.selection), filter_fields(context)
    usual = (address.group, *(f"{ATTRIBUTE}{name}" for name in (day.columns.team, day.columns.owner)), LAST_ACTIVITY)
    field = next(field for field in usual if field in fields)
    chosen = chosen_values(address, field)

    def link(value: str) -> str:
        return link_with(address, field, [] if value in chosen else [value])

    # The group's own filter is lifted, so that the other groups stay in view.
    everyone = day.narrowed(Selection.parse(link_with(address, field, [])).filters, day.owner)
    tab = address.shown if address.shown in ("handled", "snoozed", "all") else "open"
    found = ask(context, everyone, _groups, tab, attribute_of(field), MANY if address.more else FEW)
    controls: list[Children] = []
    if len(found) and (total := int(found["groups"].iloc[0])) > FEW:
        more = "Show fewer" if address.more else f"Show {'all' if total <= MANY else f'{MANY} of'} {total:,}"
        controls.append(html.A(more, href=address.link(more=not address.more)))
    links = [(title, address.link(group=name)) for name, title in fields.items()]
    body = group_table(context, fields[field], found, link, chosen, column=attribute_of(field))
    return card(
        "Where the risk is",
        body if len(found) else None,
        help=f"Of the cases under {tab_names(context.kpi, also=tab)[tab]}. Click a group to see only its cases.",
        controls=[*controls, menu(f"Group by {fields[field]}", links, name="group", chosen=fields[field])],
        id="groups",
    )


def _groups(day: DayList, tab: str, attribute: str | None, limit: int) -> pd.DataFrame:
    return groups(day.among(SECTIONS[tab]), attribute, limit)


PAGE = Page(TODAY, "Today", layout, register, scope="kpi", icon="work")
WORK_LIST = replace(PAGE, path=WORK, register=Page.register, icon="", under=TODAY)
"""The address of version 0.1.0."""
