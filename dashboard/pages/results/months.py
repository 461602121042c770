"""The track record, month by month."""

from collections.abc import Callable

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.ui.components import card, figure_head, table
from dashboard.ui.wording import MISSING, count_of, write_share
from pipeline.history.track_record import Tally
from pipeline.kpis import Kpi, Quantity
from pipeline.quality.verdict import going_wrong
from pipeline.services.results import Results

TOO_EARLY = "too early"
Column = tuple[str, str, Callable[[Tally], str]]
"""Its heading, its meaning and its cell."""


def months_card(context: PageContext, results: Results) -> html.Section | None:
    record, columns = results.record, _columns(context.kpi)
    if not record.months and not record.lost:
        return None
    rows = [
        html.Tr(
            [
                html.Td(pd.Period(month).strftime("%b %Y")),
                *(html.Td(cell(tally), className="figure") for *_, cell in columns),
            ],
            className="" if tally.is_mature else "later",
        )
        for month, tally in reversed(record.months.items())
    ]
    note = (
        "Each case counts once, in the month of its first forecast. A month is judged once nine in ten of its cases "
        "have turned out, because the quick ones alone would mislead."
    )
    if results.actions:
        note += " Where actions help, fewer cases go wrong than were expected to."
    if record.lost:
        note += f" Not counted: {count_of(record.lost)} that left the exports without an outcome."
    head = ["First forecast in", *(figure_head(title, meaning) for title, meaning, _ in columns)]
    return card("Forecasts and what happened", table(head, rows), html.P(note, className="note"), id="months")


def _columns(kpi: Kpi) -> list[Column]:
    columns: list[Column] = [
        ("Cases", "Those that could still go either way at their first forecast.", lambda one: f"{one.cases:,}"),
        ("Undecided", "The cases that can still go either way.", lambda one: f"{one.still_open:,}"),
    ]
    if kpi.classes:
        return [*columns, ("As forecast", "An open case counts as not.", lambda one: _once_known(one.right))]
    wrong = going_wrong(kpi)
    columns += [
        ("Expected", "The sum of the first forecasts' chances of going wrong.", lambda one: f"{one.expected:,.0f}"),
        ("Happened", f"The cases that {wrong}.", lambda one: f"{one.happened:,}" + " so far" * (not one.is_mature)),
        ("Flagged", "At any time before it was decided.", lambda one: f"{one.flagged:,}"),
        ("Right flags", f"Of the flagged, those that {wrong}.", lambda one: _flags(one, one.flagged)),
        ("Warned of", f"Of those that {wrong}, the flagged.", lambda one: _flags(one, one.happened)),
    ]
    if isinstance(kpi, Quantity):
        error = "Half of the first forecasts were within this. An open case counts as further off."
        held = "The share inside the first forecast's 80% range. An open case counts as outside."
        columns += [
            ("Typical error", error, lambda one: _once_known(one.error, kpi.write)),
            ("In range", held, lambda one: _once_known(one.in_range)),
        ]
    return columns


def _once_known(figure: float | None, write: Callable[[float], str] = write_share) -> str:
    return TOO_EARLY if figure is None else write(figure)


def _flags(tally: Tally, whole: int) -> str:
    if not tally.is_mature:
        return TOO_EARLY
    return write_share(tally.flagged_happened / whole) if whole else MISSING
