"""Marking cases as handled, or snoozing them: the ticked ones in the work list, or the one on its own page."""

from dataclasses import replace
from typing import Any, Literal

import dash_mantine_components as dmc
from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import text
from dashboard.frame.forms import Form, Submission, popover
from dashboard.frame.selection import Selection
from dashboard.ui.components import Children, badge
from dashboard.ui.wording import write_date
from pipeline.analysis.cases import Cases
from pipeline.workspace.work_store import HANDLED, Mark

FORM = Form("mark", "editor")
SNOOZES = {"1": "1 day", "7": "1 week", "30": "30 days"}


class MarkFilter(Selection, frozen=True):
    work: Literal["open", "handled", "snoozed", "all"] = "open"


def in_state(cases: Cases, states: dict[str, str], wanted: str) -> Cases:
    """Return those of the cases that are open, handled or snoozed, or all of them."""
    if wanted in ("open", "all"):
        return replace(cases, apart_from=tuple(states) * (wanted == "open"))
    return replace(cases, among=tuple(case_id for case_id, state in states.items() if state == wanted))


def ticked(*case_ids: str) -> dict[str, Any]:
    return FORM.field("cases", case_ids).control()


def toolbar(can_reopen: bool) -> html.Div:
    return html.Div([html.Div(_controls(can_reopen), className="controls"), FORM.answer()], id="marking")


def case_controls(context: PageContext, case_id: str, *others: Children) -> list[Children]:
    """Return the case's mark, if it has one, and a row of controls with the button that changes it."""
    mark = context.app.workspace.work_store.marks(context.project, [case_id]).get(case_id)
    can_mark = context.is_running and context.may("editor")
    itself = dmc.CheckboxGroup([], **ticked(case_id), display="none")
    change = popover("Mark", itself, *_controls(mark is not None), FORM.answer(), width=240) if can_mark else None
    return [html.Div(describe(context, mark), id="mark"), html.Div([change, *others], className="controls")]


def describe(context: PageContext, mark: Mark | None) -> list[Children]:
    if mark is None:
        return []
    timezone = context.timezone
    state = f"Snoozed until {write_date(mark.until, timezone)}"
    if mark.state == HANDLED:
        state = f"Handled on {write_date(mark.created_at, timezone)}"
    return [badge(state), html.Small(mark.note, title=mark.note)]


def mark_cases(sent: Submission) -> None:
    store, project = sent.app.workspace.work_store, sent.context.project
    case_ids, note = sent["cases"] or [], sent["note"]
    if sent.press == "reopen":
        store.reopen(project, case_ids)
    elif sent.press == "handled":
        store.mark_handled(project, case_ids, note)
    else:
        store.snooze(project, case_ids, int(sent.press), note)


def _controls(can_reopen: bool) -> list[Children]:
    return [
        text("Note", FORM.field("note"), placeholder="Add a note", unlabelled=True),
        FORM.button("Mark as handled", "handled", "primary"),
        *(FORM.button(f"Snooze {length}", days) for days, length in SNOOZES.items()),
        FORM.button("Reopen", "reopen") if can_reopen else None,
    ]
