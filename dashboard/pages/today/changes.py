"""What changed since the day before: which cases turned, which moved most and why, and how those that left ended."""

from dataclasses import replace
from typing import Literal

import pandas as pd
from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import CHANGES, DATA, TODAY, Selection
from dashboard.pages.today.address import SECTIONS, TodayAddress, ask, list_at
from dashboard.pages.today.endings import ending_sentence, ending_table
from dashboard.pages.today.heading import heading, tabs
from dashboard.ui.components import (
    Children,
    button,
    card,
    empty_state,
    figure_head,
    notice,
    opening,
    page_bounds,
    pager,
    switch,
    table,
    tile,
    tip,
)
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of, move_label, tone, write_date, write_time
from pipeline.analysis.changes import SHOWN, Changes, changed_neighbours
from pipeline.analysis.day_list import DayList
from pipeline.analysis.filters import Filters
from pipeline.analysis.moves import named_moves
from pipeline.kpis import Kpi, TimeLeft
from pipeline.results.forecast_set import ForecastSet
from pipeline.services.changes import day_before, endings
from pipeline.workspace import Run

NAMED_MOVES = 2


class ChangesAddress(TodayAddress, frozen=True):
    listing: Literal["turned", "movers", "recovered", "new", "left"] = "turned"


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection.model_copy(update={"view": "running"}))
    day, previous = list_at(context), _day_before(context)
    if previous is None:
        add = button("Add events", selection.link_to(DATA), primary=True) if context.may("editor") else None
        advice = "Once newer events are added, this tab compares each day with the one before."
        first = opening("This is the first run of this KPI, so nothing has changed yet.")
        return [heading(context, day), first, tabs(context, day), empty_state("Nothing to compare yet", advice, add)]

    listing, earlier = ChangesAddress.of(selection).listing, _forecasts(context, previous)
    paged = ("turned", 0) if listing == "left" else (listing, (selection.page - 1) * SHOWN)
    changes = ask(context, day, _changes, earlier, *paged)

    def left_cases(day: DayList, earlier: ForecastSet) -> pd.DataFrame:
        # A retraining may have brought a column that the earlier forecasts lack.
        filters = day.cases.filters if set(day.cases.filters.attribute) <= set(earlier.info.attributes) else Filters()
        then = replace(day, cases=replace(day.cases, forecast_set=earlier, filters=filters))
        return endings(app.workspace, context.run, then.among(SECTIONS["all"]), context.forecast_set)

    left = ask(context, day, left_cases, earlier)
    counts = changes.counts | {"left": len(left)}
    retrained = notice("The model was retrained between these runs, which moves forecasts too.")
    return [
        heading(context, day),
        opening(_answer(context, previous, counts), ending_sentence(context, left)),
        tabs(context, day),
        retrained if previous.training_id != context.run.training_id else None,
        _tiles(context, counts),
        _list_card(context, changes, left, listing, counts[listing]),
    ]


def neighbours(context: PageContext, case_id: str) -> pd.DataFrame:
    listing = ChangesAddress.of(context.selection).listing
    if (previous := _day_before(context)) is None or listing == "left":
        return pd.DataFrame()
    return changed_neighbours(list_at(context).among(SECTIONS["all"]), _forecasts(context, previous), listing, case_id)


def _day_before(context: PageContext) -> Run | None:
    return day_before(context.app.workspace, context.run, context.record.kpi, context.record.model)


def _forecasts(context: PageContext, run: Run) -> ForecastSet:
    return context.app.workspace.forecast_set(run, context.record.kpi, context.record.model)


def _changes(day: DayList, earlier: ForecastSet, listing: str, offset: int) -> Changes:
    return Changes.of(day.among(SECTIONS["all"]), earlier, listing, offset)


def _answer(context: PageContext, previous: Run, counts: dict[str, int]) -> str:
    since, turned = f"Since {write_time(previous.clock, context.timezone)}", count_of(counts["turned"])
    new = f"{counts['new']:,} {'is' if counts['new'] == 1 else 'are'} new"
    if context.kpi.classes:
        return f"{since}, another outcome has been predicted for {turned}, and {new}."
    return f"{since}, {turned} went off track, {counts['recovered']:,} came back on track, and {new}."


def _list_names(kpi: Kpi) -> dict[str, str]:
    turned = "Another outcome predicted" if kpi.classes else f"Newly {words(kpi).missed}"
    recovered = {} if kpi.classes else {"recovered": "Back on track"}
    return {"turned": turned, "movers": "Biggest movers", **recovered, "new": "New cases", "left": "Ended or left"}


def _tiles(context: PageContext, counts: dict[str, int]) -> html.Div:
    notes = {
        "turned": "than before" if context.kpi.classes else "were on track before",
        "recovered": "were heading for a miss",
        "new": "were not forecast before",
        "left": "are no longer forecast",
    }
    names = _list_names(context.kpi)
    shown = [
        tile(names[name], f"{counts[name]:,}", note, id=f"count-{name}")
        for name, note in notes.items()
        if name in names
    ]
    return html.Div(shown, className="tiles")


def _list_card(context: PageContext, changes: Changes, left: pd.DataFrame, listing: str, total: int) -> html.Section:
    selection = context.selection
    if not total:
        body = empty_state("No such case", "Choose another list, or remove a filter.")
    elif listing == "left":
        body = ending_table(context, left[slice(*page_bounds(selection.page, SHOWN, total))])
    else:
        body = _moves_table(context, changes)
    lists = switch("List", _list_names(context.kpi), listing, lambda tab: selection.link(listing=tab, page=1))
    return card(
        "What changed",
        body,
        pager(selection.page, SHOWN, total, lambda page: selection.link(page=page)),
        controls=lists,
        id="changes",
    )


def _moves_table(context: PageContext, changes: Changes) -> html.Div:
    before, now = ("Was expected on", "Now expected on") if isinstance(context.kpi, TimeLeft) else ("Before", "Now")
    figures = [figure_head(title) for title in (before, now, "Change")]
    why = html.Th("What moved it", **tip("The influencers whose effect changed most in the direction of the move."))
    rows = [_row(context, case, changes.moves.get(case["case_id"])) for _, case in changes.rows.iterrows()]
    return table(["Case", "Last activity", *figures, why], rows)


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


PAGE = Page(CHANGES, "Changes", layout, scope="kpi", under=TODAY)
