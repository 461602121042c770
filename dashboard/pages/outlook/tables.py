"""The coming days, and the groups."""

from typing import Any

import numpy as np
import pandas as pd
from dash import html

from dashboard.frame.selection import OVERVIEW
from dashboard.pages.outlook.view import OutlookView
from dashboard.ui.components import Children, attributes, badge, button, card, figure_head, menu, table
from dashboard.ui.outlook_words import about, write_span, write_weeks
from dashboard.ui.wording import MISSING
from pipeline.analysis.outlook import group_columns, has_trends
from pipeline.core.arrays import Array
from pipeline.kpis import Quantity
from pipeline.outlook.projection import Range

SHOWN_DAYS, MORE_DAYS, SHOWN_GROUPS, SHOWN_CLASSES = 7, 28, 12, 4
MANY_HANDED_OVER = 0.05
LATELY = "In the last four weeks, or in as many as the log shows."
TONES = {"growing": "worse", "shrinking": "better"}


def days_card(view: OutlookView) -> html.Section:
    ahead, address = view.ahead, view.address
    columns: dict[html.Th, tuple[Array, Range | None]] = {
        figure_head("Finished", "Of the cases that are open now."): (ahead.cleared, ahead.cleared_range()),
        figure_head("Arrived"): (ahead.arrivals.cumsum(axis=1), None),
    }
    if view.outlook.has_deadline:
        columns[figure_head("Missed", "New breaches, of arrivals too.")] = ahead.breaches.cumsum(axis=1), None
    columns[figure_head("Backlog")] = ahead.backlog, ahead.backlog_range()
    days = np.arange(1, 1 + (MORE_DAYS if address.all_days else SHOWN_DAYS))
    rows = [
        html.Tr(
            [
                html.Td(f"{time:%a} {time.day} {time:%b %H:%M}"),
                *(_expected(means, ends, view.group, day) for means, ends in columns.values()),
            ]
        )
        for day, time in zip(days.tolist(), view.outlook.instants(days).tz_convert(view.context.timezone), strict=True)
    ]
    toggle = button("One week" if address.all_days else "Four weeks", address.link(all_days=not address.all_days))
    note = html.P("Each row counts from now. Finished is of today's open cases alone.", className="note")
    return card("The coming days", table(["By", *columns], rows), note, controls=toggle, id="outlook-days")


def groups_card(view: OutlookView) -> Children:
    context, address, names = view.context, view.address, view.context.names
    if not (columns := group_columns(context.cases)):
        return None
    title = names.column(view.column) if view.column else ""
    links = [(names.column(name), address.link(by=name, group=(), more=False)) for name in columns]
    choice = menu("Group by", links, name="by", chosen=title)
    if not view.column:
        advice = html.P("No column is known to hold the team. Choose one to group by, to see each group's pace.")
        return card("By group", advice, controls=choice, id="outlook-groups")
    keeps_cases = has_trends(view.outlook.parts)
    own_head, figures = _group_figures(view, keeps_cases)
    count = len(view.paces) if address.more else SHOWN_GROUPS
    rows = [_group_row(view, pace, figures(pace.Index), keeps_cases) for pace in view.paces.head(count).itertuples()]
    pace_head = [
        figure_head("Arrived a week", LATELY),
        figure_head("Finished a week", LATELY),
        figure_head("Backlog lasts", "The open cases, divided by those that finish in a week."),
    ]
    head = [title, figure_head("Open"), *pace_head * keeps_cases, *own_head]
    moved = f"{view.outlook.parts.handed_over:.0%} of the last weeks' open cases have moved to another {title} since"
    note = "Growing and shrinking are marked where the last four weeks and the next four clearly agree."
    if not keeps_cases:
        note = f"{moved}, so no {title} has a pace or a backlog of its own. These are the cases that each has now."
    elif view.outlook.parts.handed_over >= MANY_HANDED_OVER:
        note += (
            f" A case counts under its latest {title} from its arrival on, and {moved}. So a group that hands cases "
            "on had more arrivals and backlog than is shown."
        )
    more = button(*address.more_or_fewer()) if len(view.paces) > SHOWN_GROUPS else None
    foot = html.Div([html.P(note, className="note"), more], className="controls spread")
    return card(f"By {title}", table(head, rows), foot, controls=choice, id="outlook-groups")


def _group_figures(view: OutlookView, keeps_cases: bool) -> tuple[list[html.Th], Any]:
    """Return the headings of the forecast's columns, and what makes a group's cells under them."""
    outlook, parts, kpi = view.outlook, view.outlook.parts, view.context.kpi
    cleared, backlog, own = parts.cleared_range(), parts.backlog_range(), {}
    if outlook.has_deadline:
        own[figure_head("Late", "Open cases that have missed their deadline.")] = map("{:,}".format, outlook.late)
        own[figure_head("Will miss in 7 days", "New breaches, of arrivals too.")] = map(
            about, parts.breaches[:, :7].sum(axis=1)
        )
    elif kpi.classes:
        for name in outlook.expected.sum().nlargest(SHOWN_CLASSES).index:
            own[figure_head(view.context.outcome(name), "Of the open cases.")] = map(about, outlook.expected[name])
    elif "total" in outlook.expected:
        title, write = ("Expected total", kpi.write) if isinstance(kpi, Quantity) else ("Expected yeses", about)
        own[figure_head(title, f"{kpi.title}, over the open cases.")] = map(write, outlook.expected["total"])
    texts = list(map(list, own.values()))

    def cells(group: int) -> list[html.Td]:
        ahead = [
            _expected(parts.cleared, cleared, group, 7),
            *[_expected(parts.backlog, backlog, group, 28)] * keeps_cases,
        ]
        return [*ahead, *(html.Td(column[group], className="figure") for column in texts)]

    finishing = figure_head("Will finish in 7 days", "Of the cases that are open now.")
    return [finishing, *[figure_head("Backlog in 4 weeks")] * keeps_cases, *own], cells


def _group_row(view: OutlookView, pace: Any, ahead: list[html.Td], keeps_cases: bool) -> html.Tr:
    name, value = view.name(pace.Index), view.outlook.groups[pace.Index]
    is_chosen, running = view.is_narrowed and view.group == pace.Index, f"{pace.open:,}"
    label: Children = name
    count: Children = running
    if value is not None:
        label = html.A(name, href=view.address.link(group=() if is_chosen else (value,)), title=name)
        cases = view.context.selection.link_to(OVERVIEW, attribute=(view.column,), value=(value,))
        count = html.A(running, href=cases) if pace.open else running
    lasts = MISSING if pd.isna(pace.weeks_of_backlog) or not pace.open else write_weeks(pace.weeks_of_backlog)
    paces = [about(pace.arrivals), about(pace.completions), lasts] * keeps_cases
    cells = [
        html.Td([label, badge(pace.trend, TONES[pace.trend]) if pace.trend else None]),
        *(html.Td(text, className="figure") for text in (count, *paces)),
    ]
    return html.Tr([*cells, *ahead], **attributes(aria_current="true" if is_chosen else None))


def _expected(means: Array, ends: Range | None, group: int, day: int) -> html.Td:
    span = html.Small(write_span(ends, group, day)) if ends else None
    return html.Td([about(means[group, day - 1]), span], className="figure")
