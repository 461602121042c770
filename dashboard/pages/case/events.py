"""A case's events and attributes, as they stand in the log."""

from typing import NamedTuple

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.case.address import CaseAddress
from dashboard.ui.components import Children, empty_state, facts_list, page_bounds, pager, table
from dashboard.ui.wording import count_of, write_cell, write_time
from pipeline.analysis.case_detail import IN_PROGRESS, LATER, CaseDetail
from pipeline.core.moments import Moments

PAGE_SIZE = 25
MAX_COLUMNS = 30


class Shown(NamedTuple):
    """The parts of a `CaseDetail` that need no forecast."""

    moment: Moments
    events: pd.DataFrame
    attributes: pd.DataFrame


def event_table(context: PageContext, detail: CaseDetail | Shown) -> Children:
    selection, timezone, events = CaseAddress.of(context.selection), context.timezone, detail.events
    names = context.names
    first, stop = page_bounds(selection.tab_page, PAGE_SIZE, len(events))
    has_starts = bool((events["start"] != events["end"]).any())
    own = detail.attributes.drop(columns=list(detail.moment.log.schema.case_attributes), errors="ignore")
    own = own.iloc[first:stop].dropna(axis=1, how="all")
    own, left_out = own.iloc[:, :MAX_COLUMNS], own.columns[MAX_COLUMNS:]
    head = ["#", "Activity", *(["Started", "Completed"] if has_starts else ["Time"]), *map(names.column, own.columns)]

    rows, state = [], None
    for event, values in zip(events.iloc[first:stop].itertuples(), own.to_numpy(object), strict=True):
        if event.state == LATER != state:
            later = html.Td("What happened after the forecast", colSpan=len(head))
            rows.append(html.Tr(later, className="group"))
        state = event.state
        end = "In progress" if state == IN_PROGRESS else write_time(event.end, timezone)
        times = [write_time(event.start, timezone), end] if has_starts else [end]
        texts = [names.value(name, write_cell(value, timezone)) for name, value in zip(own, values, strict=True)]
        cells = [event.Index + 1, event.activity, *times, *texts]
        rows.append(html.Tr([html.Td(cell) for cell in cells], className="later" if state == LATER else ""))
    pages = pager(selection.tab_page, PAGE_SIZE, len(events), lambda page: selection.link(tab_page=page))
    more = html.P(f"{count_of(len(left_out), 'more column')}: see Attributes.", className="note")
    return html.Div([table(head, rows, id="events"), more if len(left_out) else None, pages])


def attribute_list(context: PageContext, detail: CaseDetail | Shown) -> Children:
    """Return each attribute's latest value when the forecast was made."""
    values = {name: detail.moment.value(name).iloc[0] for name in detail.attributes.columns}
    known = {
        context.names.column(name): context.names.value(name, write_cell(value, context.timezone))
        for name, value in values.items()
        if pd.notna(value)
    }
    return facts_list(known) if known else empty_state("No attributes", "The log has only events for this case.")
