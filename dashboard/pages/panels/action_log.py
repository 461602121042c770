"""What was done about cases, by whom and when, and the way to take back a mistake."""

from collections.abc import Sequence

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.forms import Form, Submission
from dashboard.frame.selection import CASE, RESULTS
from dashboard.ui.components import Children, attributes, table
from dashboard.ui.wording import MISSING, write_date, write_time
from pipeline.workspace.work_store import ASSIGNED, HANDLED, NOTED, SNOOZED, Action

FORM = Form("take-back", "editor")


def action_table(context: PageContext, actions: Sequence[Action], *, with_cases: bool = True) -> Children:
    zone, may_change, has_authors = context.timezone, context.may("editor"), any(action.who for action in actions)
    rows = []
    for action in actions:
        what = describe(context, action)
        cells: list[Children] = [
            [write_time(action.taken_at or action.created_at, zone), _by_the_clock(action.clock, zone)],
            *[
                html.A(
                    action.case_id,
                    href=context.selection.link_to(CASE, case=action.case_id, tab="history", back=RESULTS),
                )
            ]
            * with_cases,
            what,
            *[action.who or MISSING] * has_authors,
        ]
        last = [html.Td(action.note, className="wrapped")]
        if may_change:
            name = attributes(aria_label=f"Take back: {what}, {action.case_id}")
            asks = f"Remove “{what}” from {action.case_id}, as if it had never been recorded?"
            last.append(html.Td(FORM.button("Take back", action.id, "quiet", asks=asks, **name), className="figure"))
        rows.append(html.Tr([*map(html.Td, cells), *last]))
    head: list[Children] = ["When", *["Case"] * with_cases, "What", *["Who"] * has_authors, "Note"]
    head += [html.Th("Mistaken?", className="figure")] * may_change
    return html.Div([FORM.answer() if may_change else None, table(head, rows)])


def describe(context: PageContext, action: Action) -> str:
    if action.kind == HANDLED:
        return context.names.within(action.name) or "Handled"
    if action.kind == SNOOZED:
        return f"Snoozed until {write_date(action.until, context.timezone)}"
    if action.kind == ASSIGNED:
        return f"Assigned to {action.name or 'nobody'}"
    return "Note" if action.kind == NOTED else "Reopened"


def take_back(sent: Submission) -> None:
    sent.app.workspace.work_store.take_back(sent.context.project, sent.press)


def _by_the_clock(clock: pd.Timestamp | None, zone: str) -> html.Small | None:
    return None if clock is None else html.Small(f"on the forecasts of {write_time(clock, zone)}")
