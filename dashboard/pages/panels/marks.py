"""Recording what was done about cases: the ticked ones in a list, or the one on its own page."""

from collections.abc import Iterable

import dash_mantine_components as dmc
from dash import ClientsideFunction, Dash, Input, Output, State, dcc, html, set_props

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.fields import action, suggesting, text
from dashboard.frame.forms import Form, Submission, popover
from dashboard.ui.components import Children, attributes, badge, hint, tip
from dashboard.ui.wording import write_date
from pipeline.core.errors import InputError
from pipeline.levers.words import action_text
from pipeline.workspace.work_store import ASSIGNED, HANDLED, SNOOZED, Mark

FORM = Form("mark", "editor")
TICKED, COUNT, LISTED, UNTICK = FORM.field("ticked").control()["id"], "tick-count", "tick-listed", "untick"
TICK_PAGE, TICK_EVERYONE, EVERYONE = "tick-page", "tick-everyone", "tick-offered"
SNOOZES = {"1": "1 day", "7": "1 week", "30": "30 days"}
USUAL_ACTIONS = ("Called", "Emailed", "Escalated")
HELD_OUT = "Drawn at random to stay off Today and raise no alerts, so that Results can measure what the list achieves."


def tick(case_id: str) -> html.Td:
    """The label fills the cell, so that a click beside the box does not open the case."""
    box = dmc.Checkbox(value=case_id, size="xs", radius="sm", **attributes(aria_label=f"Tick {case_id}"))
    return html.Td(html.Label(box), className="tick")


def tick_all() -> html.Th:
    name = "Tick all on this page"
    return html.Th(action("All", "quiet", id=TICK_PAGE, **attributes(aria_label=name), **tip(name)), className="tick")


def with_ticks(
    context: PageContext,
    listing: Children,
    case_ids: list[str],
    advised: Iterable[str],
    state: str,
    everyone: list[str],
) -> html.Div:
    """Return a table whose rows have a `tick`. Ticks stay through paging, sorting, filtering and a look at a case,
    apart for each `state` of the cases.

    What is `advised` is offered among the things that may have been done, and `everyone` for ticking beyond the page.
    """
    group = dmc.CheckboxGroup(
        listing, id=TICKED, value=[], persistence=f"{context.project.id} {state}", persistence_type="memory"
    )
    controls = [
        html.Strong(id=COUNT),
        *_controls(context, state != "open", advised),
        action(f"Tick all {len(everyone):,}", "quiet", id=TICK_EVERYONE, hidden=not everyone),
        action("Untick all", "quiet", id=UNTICK),
    ]
    toolbar = html.Div([html.Div(controls, className="controls"), FORM.answer()], id="marking")
    return html.Div([toolbar, group, dcc.Store(id=LISTED, data=case_ids), dcc.Store(id=EVERYONE, data=everyone)])


def case_controls(context: PageContext, case_id: str, *others: Children, is_open: bool = True) -> list[Children]:
    """Return the case's mark, if it has one, and a row of controls with the button that changes it."""
    store, change = context.app.workspace.work_store, None
    mark = store.marks(context.project, [case_id]).get(case_id)
    if context.is_running and context.may("editor"):
        levers = (effect.lever for effect in context.forecast_set.model.levers)
        advised = (action_text(one, lever.column, context.names) for lever in levers for one in lever.actions)
        controls = _controls(context, bool(mark and mark.is_in_force), advised) if is_open else _noting()
        if mark and mark.note:
            controls.append(FORM.button("Delete the notes", "erase", "quiet", asks=f"Delete the notes on {case_id}?"))
        change = popover(
            "Mark" if is_open else "Add a note", FORM.carried("case", case_id), *controls, FORM.answer(), width=260
        )
    shown: list[Children] = [badge(f"With {mark.assignee}")] if mark and mark.assignee else []
    if is_open and context.is_running and case_id in store.hold_out(context.project):
        shown += [badge("Held out"), hint(HELD_OUT)]
    return [html.Div([*shown, *describe(context, mark)], id="mark"), html.Div([change, *others], className="controls")]


def describe(context: PageContext, mark: Mark | None) -> list[Children]:
    """Return the case's state and its notes, the newest first."""
    if mark is None or not (mark.is_in_force or mark.note):
        return []
    notes = html.Small(" · ".join(reversed(mark.note.splitlines())), title=mark.note)
    if (last := mark.latest) is None:
        return [notes]
    if last.kind == SNOOZED:
        state = f"{'Snoozed until' if mark.is_in_force else 'Snooze ended'} {write_date(last.until, context.timezone)}"
    else:
        done = (context.names.within(last.name) or "Handled") if last.kind == HANDLED else "Reopened"
        state = f"{done} on {write_date(last.taken_at or last.created_at, context.timezone)}"
    return [badge(state), notes]


def register(dash: Dash, app: AppContext) -> None:
    FORM.handle(dash, app, mark_cases)
    count = ClientsideFunction("casecast", "countTicks")
    dash.clientside_callback(count, Output(COUNT, "children"), Input(TICKED, "value"), State(LISTED, "data"))
    dash.clientside_callback("() => []", Output(TICKED, "value"), Input(UNTICK, "n_clicks"), prevent_initial_call=True)
    for button, ids in ((TICK_PAGE, LISTED), (TICK_EVERYONE, EVERYONE)):
        dash.clientside_callback(
            ClientsideFunction("casecast", "tickAll"),
            Output(TICKED, "value", allow_duplicate=True),
            Input(button, "n_clicks"),
            State(TICKED, "value"),
            State(ids, "data"),
            prevent_initial_call=True,
        )


def mark_cases(sent: Submission) -> None:
    store, project, who = sent.app.workspace.work_store, sent.context.project, sent.app.visitor.name
    case_ids, note = [sent["case"]] if sent["case"] else list(sent["ticked"]), sent["note"]
    if sent.press == "erase":
        store.delete_notes(project, case_ids)
    elif sent.press == "reopen":
        store.reopen(project, case_ids, note, who=who)
    elif sent.press == "handled":
        store.mark_handled(project, case_ids, note, name=sent["done"], who=who)
    elif sent.press == "note":
        store.add_note(project, case_ids, note, who=who)
    elif sent.press == "assign":
        if not sent["to"].strip() and not any(mark.assignee for mark in store.marks(project, case_ids).values()):
            raise InputError("Say whom to assign to first.")
        store.assign(project, case_ids, sent["to"], note, who=who)
    else:
        store.snooze(project, case_ids, int(sent.press), note, who=who)
    if sent["ticked"]:
        set_props(TICKED, {"value": []})


def _controls(context: PageContext, can_reopen: bool, advised: Iterable[str] = ()) -> list[Children]:
    store, project = context.app.workspace.work_store, context.project
    done, people = [*advised, *store.names(project), *USUAL_ACTIONS], store.names(project, ASSIGNED)
    return [
        suggesting("What was done", FORM.field("done"), done, placeholder="What was done", unlabelled=True),
        _note(),
        FORM.button("Mark as handled", "handled", "primary"),
        FORM.button("Save note", "note"),
        *(FORM.button(f"Snooze {length}", days) for days, length in SNOOZES.items()),
        FORM.button("Reopen", "reopen") if can_reopen else None,
        suggesting("Assign to", FORM.field("to"), people, placeholder="Person or team", unlabelled=True),
        FORM.button("Assign", "assign"),
    ]


def _noting() -> list[Children]:
    return [_note(), FORM.button("Save note", "note", "primary")]


def _note() -> dmc.TextInput:
    return text("Note", FORM.field("note"), placeholder="Add a note", unlabelled=True)
