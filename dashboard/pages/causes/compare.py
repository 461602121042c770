"""Two periods or groups, side by side, and what accounts for the difference."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from dash import html

from dashboard.pages.causes.address import CausesView, Group, Listing
from dashboard.pages.causes.tabs import is_cost, open_cases_note, write_amount
from dashboard.ui.averages import days_change, write_difference, write_mean
from dashboard.ui.cause_words import measure_in_words
from dashboard.ui.components import Children, button, empty_state, figure_head, menu, table
from dashboard.ui.wording import count_of, tone, write_share
from pipeline.causes.comparison import Comparison
from pipeline.core.errors import InputError

ROWS = 6
MIN_CASES = 2


def compare_tab(view: CausesView) -> list[Children]:
    try:
        causes, sides = view.causes, view.sides()
    except InputError as error:  # Another KPI may have other columns and periods, and the rest of the page still holds.
        afresh = button("Compare periods", view.address.link(by="", first="", second=""))
        return [empty_state("Nothing to compare", str(error), afresh)]
    cohort, kpi = causes.cohort, causes.cohort.kpi
    controls = _controls(view, sides)
    if sides is None or min(side.cases.sum() for side in sides) < MIN_CASES:
        return [controls, empty_state("Nothing to compare", "One side has too few cases. Choose another.")]
    found = Comparison.of(cohort, causes.values, causes.found, sides[0].cases, sides[1].cases, causes.names)
    interval = " to ".join(write_difference(kpi, found.difference + sign * found.margin) for sign in (-1, 1))
    verdict = "more than chance explains" if abs(found.difference) > found.margin else "which chance can explain"

    def side(at: int, listing: Listing) -> html.Div:
        cases = html.A(count_of(found.cases[at]), href=view.address.link_to_cases(listing))
        return html.Div([html.Span(sides[at].title), html.Strong(write_mean(kpi, found.means[at])), cases])

    difference = [
        html.Span(f"Difference in {measure_in_words(causes)}"),
        html.Strong(write_difference(kpi, found.difference), className=f"toned {tone(kpi, found.difference)}"),
        html.Span(f"{interval}, {verdict}", className="note"),
    ]
    steps = _table(
        f"Where the {'cost' if is_cost(cohort) else 'time'} differs, in the average case",
        sides,
        found.steps.rename(index=causes.names.activity),
        lambda amount: write_amount(cohort, amount),
        kpi.write_change if is_cost(cohort) else days_change,
    )
    mix = found.causes.set_index("cause")
    mix = mix.drop([side.title for side in sides], errors="ignore")
    shares = _table(
        "Share of the cases with each cause", sides, mix, write_share, partial(write_difference, kpi), "Accounts for"
    )
    return [
        controls,
        html.Div([side(0, "first"), side(1, "second"), html.Div(difference)], className="sides"),
        None if view.address.by else open_cases_note(cohort),
        steps if cohort.accrues else None,
        shares if len(mix) else None,
    ]


def _controls(view: CausesView, sides: tuple[Group, Group] | None) -> html.Div:
    address = view.address
    ways = [("Periods", ""), *((view.causes.names.column(column), column) for column in view.columns)]
    by = [(title, address.link(by=column, first="", second="")) for title, column in ways]
    chosen = view.causes.names.column(address.by) or "Periods"
    menus = [html.Span("Compare"), menu(chosen, by, name="by", chosen=chosen)]
    if sides:
        firsts = [(title, address.link(first=key)) for key, title in view.choices.items()]
        rest = {"": "All other cases" if address.by else "All before it, with all since"}
        seconds = [(title, address.link(second=key)) for key, title in (rest | view.choices).items()]
        menus += [menu(sides[0].title, firsts, name="first"), "with", menu(sides[1].title, seconds, name="second")]
    return html.Div(menus, className="controls")


def _table(
    title: str,
    sides: tuple[Group, Group],
    rows: pd.DataFrame,
    write: Callable[[float], str],
    write_last: Callable[[float], str],
    last_title: str = "Difference",
) -> html.Div:
    def row(name: str, first: float, second: float, difference: float) -> html.Tr:
        figures = [html.Td(write(figure), className="figure") for figure in (first, second)]
        last = html.Td(write_last(difference), className="figure strong")
        return html.Tr([html.Td(name, className="wrapped"), *figures, last])

    head = [title, *map(figure_head, (sides[0].title, sides[1].title, last_title))]
    return table(head, [row(*one) for one in rows.head(ROWS).itertuples()], className="compared")
