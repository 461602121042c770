"""What changed since the previous run: which cases turned, which moved most, and why."""

from typing import Literal

import pandas as pd
from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import CHANGES, DATA, Selection
from dashboard.pages.panels.filter_bar import filter_bar
from dashboard.ui.components import (
    Children,
    button,
    card,
    empty_state,
    figure_head,
    notice,
    pager,
    switch,
    table,
    tile,
    tip,
)
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import move_label, tone, write_date, write_time
from pipeline.analysis.changes import SHOWN, Changes, changed_neighbours
from pipeline.analysis.moves import named_moves
from pipeline.kpis import Kpi, TimeLeft
from pipeline.workspace import Run

NAMED_MOVES = 2


class ChangesAddress(Selection, frozen=True):
    listing: Literal["turned", "movers", "recovered", "new"] = "turned"


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection.model_copy(update={"view": "running"}))
    record, title, previous = context.record, html.H1("What changed"), _previous_run(context)
    if previous is None:
        add = button("Add events", selection.link_to(DATA), primary=True) if context.may("editor") else None
        advice = "This is the first run of this KPI. Once newer events are added, this page compares the two."
        return [html.Header(title, className="heading"), empty_state("Nothing to compare yet", advice, add)]

    listing = ChangesAddress.of(selection).listing
    earlier = app.workspace.forecast_set(previous, record.kpi, record.model)
    changes = context.ask(Changes.of, earlier, listing, (selection.page - 1) * SHOWN)
    since = html.Span(f"since the run of {write_time(previous.clock, context.timezone)}", className="note")
    retrained = notice("The model was retrained between these runs, which moves forecasts too.")
    return [
        html.Header([title, since, filter_bar(context)], className="heading"),
        retrained if previous.training_id != context.run.training_id else None,
        _tiles(context, changes.counts),
        _list_card(context, changes, listing),
    ]


def neighbours(context: PageContext, case_id: str) -> pd.DataFrame:
    if (previous := _previous_run(context)) is None:
        return pd.DataFrame()
    earlier = context.app.workspace.forecast_set(previous, context.record.kpi, context.record.model)
    return context.ask(changed_neighbours, earlier, ChangesAddress.of(context.selection).listing, case_id)


def _previous_run(context: PageContext) -> Run | None:
    runs = (run for run in context.app.workspace.runs(context.project) if run.number < context.run.number)
    return next((run for run in runs if context.record.model in run.models(context.record.kpi)), None)


def _list_names(kpi: Kpi) -> dict[str, str]:
    if kpi.classes:
        return {"turned": "Another outcome predicted", "movers": "Biggest movers", "new": "New cases"}
    turned = f"Newly {words(kpi).missed}"
    return {"turned": turned, "movers": "Biggest movers", "recovered": "Back on track", "new": "New cases"}


def _tiles(context: PageContext, counts: dict[str, int]) -> html.Div:
    kpi = context.kpi
    notes = {
        "turned": "than in the previous run" if kpi.classes else "were on track before",
        "recovered": "were heading for a miss",
        "new": "were not in the previous run",
        "left": "have finished or left" + ", whatever the filters" * context.selection.is_filtered,
    }
    names = _list_names(kpi) | {"left": "No longer forecast"}
    shown = [
        tile(names[name], f"{counts[name]:,}", note, id=f"count-{name}")
        for name, note in notes.items()
        if name in names
    ]
    return html.Div(shown, className="tiles")


def _list_card(context: PageContext, changes: Changes, listing: str) -> html.Section:
    selection, is_time = context.selection, isinstance(context.kpi, TimeLeft)
    before, now = ("Was expected on", "Now expected on") if is_time else ("Before", "Now")
    figures = [figure_head(title) for title in (before, now, "Change")]
    why = html.Th("What moved it", **tip("The influencers whose effect changed most in the direction of the move."))
    rows = [_row(context, case, changes.moves.get(case["case_id"])) for _, case in changes.rows.iterrows()]
    body = table(["Case", "Last activity", *figures, why], rows)
    tabs = switch("List", _list_names(context.kpi), listing, lambda tab: selection.link(listing=tab, page=1))
    return card(
        "Cases",
        body if rows else empty_state("No such case", "Choose another list, or remove a filter."),
        pager(selection.page, SHOWN, changes.counts[listing], lambda page: selection.link(page=page)),
        controls=tabs,
        id="changes",
    )


def _row(context: PageContext, case: pd.Series, moves: pd.DataFrame | None) -> html.Tr:
    kpi, change = context.kpi, case["change"]
    link = html.A(case["case_id"], href=context.selection.link_to_case(case["case_id"]))
    step: list[Children] = [context.names.activity(case["last_activity"])]
    if not case["is_new"] and case["last_activity"] != case["last_activity_before"]:
        step.append(html.Small(f"was {context.names.activity(case['last_activity_before'])}"))
    reasons = []
    if moves is not None:
        moves = named_moves(moves, context.names)
        for move in moves[moves["change"] * change > 0].head(NAMED_MOVES).itertuples():
            size = html.Span(kpi.write_change(move.change), className=f"toned strong {tone(kpi, move.change)}")
            reasons.append(html.Div([size, " ", move_label(move)], className="clipped", title=move_label(move)))
    cells = [
        html.Td(link, className="strong"),
        html.Td(step, className="step"),
        html.Td("–" if case["is_new"] else _forecast(context, case, "_before"), className="figure"),
        html.Td(_forecast(context, case), className="figure strong"),
        html.Td(kpi.write_change(change), className=f"figure toned {'' if moves is None else tone(kpi, change)}"),
        html.Td(reasons, className="fill"),
    ]
    return html.Tr(cells, className="case")


def _forecast(context: PageContext, case: pd.Series, when: str = "") -> Children:
    kpi = context.kpi
    if isinstance(kpi, TimeLeft):
        return write_date(case[f"expected_end{when}"], context.timezone)
    value = kpi.write(case[f"prediction{when}"])
    return [context.outcome(case[f"label{when}"]), html.Small(value)] if kpi.classes else value


PAGE = Page(CHANGES, "Changes", layout, scope="kpi", icon="changes")
