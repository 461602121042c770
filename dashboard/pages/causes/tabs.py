"""Where the time goes, rework, variants and the trend."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.pages.causes.address import CausesView
from dashboard.pages.causes.routes import write_route
from dashboard.ui.averages import mean_days, write_mean
from dashboard.ui.cause_words import measure_in_words, measure_name, period_name, write_period
from dashboard.ui.components import Children, button, empty_state, figure_head, menu, table
from dashboard.ui.figures.theme import graph
from dashboard.ui.figures.trend import trend_lines
from dashboard.ui.wording import count_of, write_share
from pipeline.causes.breakdown import by_step, rework, variants
from pipeline.causes.cohort import Cohort
from pipeline.causes.comparison import trend
from pipeline.kpis.amounts import TotalCost

ROWS, ALL_ROWS = 10, 200
NOTABLY_OPEN = 0.01


def is_cost(cohort: Cohort) -> bool:
    return isinstance(cohort.kpi, TotalCost)


def write_amount(cohort: Cohort, amount: float) -> str:
    return write_mean(cohort.kpi, amount) if is_cost(cohort) else mean_days(amount)


def open_cases_note(cohort: Cohort) -> html.P | None:
    """The later a case started, the likelier that a slow one is still open, which passes for an improvement."""
    if cohort.coverage.still_open < NOTABLY_OPEN * cohort.coverage.eligible:
        return None
    text = f"{count_of(cohort.coverage.still_open)} of these periods have not ended. The later periods lack more of "
    return html.P(f"{text}their slow cases, and so look quicker than they will turn out.", className="note")


def steps_tab(view: CausesView) -> list[Children]:
    cohort = view.causes.cohort
    steps = by_step(cohort)
    total, largest = steps["amount"].sum(), steps["amount"].abs().max()
    if total <= 0:
        return [empty_state("Nothing to divide", "The steps of these cases add up to nothing.")]
    parts = {"waiting": "Waiting before it", "working": "In it"}
    lead = f"{write_share(steps['waiting'].sum() / total)} of the time passes between steps, and the rest in them."
    if is_cost(cohort):
        parts, lead = {"amount": "Cost"}, f"The steps add up to the {write_amount(cohort, total)} that a case costs."
    elif not steps["working"].any():
        parts = {"amount": "Since the step before"}
        lead = "The log has no start times, so a step's time is all that passed since the step before it."

    def row(step: Any) -> html.Tr:
        amounts = {part: getattr(step, part) for part in parts}
        bar = [html.I(className=part, style={"width": f"{abs(size) / largest:.1%}"}) for part, size in amounts.items()]
        return _row(
            html.A(view.causes.names.activity(step.Index), href=view.address.link_to_cases("step", step.Index)),
            f"{step.cases:,}",
            *(write_amount(cohort, amount) for amount in amounts.values()),
            write_share(step.amount / total),
            bar=bar,
        )

    meaning = "In the average case, counting those without the step. Overlapping activities count once."
    head = [figure_head(html.Span(title, className=f"key {part}"), meaning) for part, title in parts.items()]
    return [html.P(lead), *_table(view, ["Step", figure_head("Cases"), *head, figure_head("Share"), ""], steps, row)]


def rework_tab(view: CausesView) -> list[Children]:
    cohort, name = view.causes.cohort, measure_name(view.causes)
    found = rework(cohort, view.causes.values)
    if found.empty:
        return [empty_state("No rework", "No finished case did a step twice.")]
    repeating = cohort.having(cohort.repeats.nonzero()[0]).mean()
    lead = (
        f"{write_share(repeating)} of the cases do some step again. "
        f"Repeats account for {write_amount(cohort, found['amount'].sum())} of the average case."
    )

    def row(step: Any) -> html.Tr:
        link = html.A(
            view.causes.names.activity(step.activity), href=view.address.link_to_cases("rework", step.activity)
        )
        means = (write_mean(cohort.kpi, mean) for mean in (step.again, step.once))
        return _row(link, f"{step.cases:,}", f"{step.repeats:,}", write_amount(cohort, step.amount), *means)

    head = [
        "Repeated step",
        figure_head("Cases"),
        figure_head("Repeats"),
        figure_head("In the average case", "What goes to the repeats themselves, with the waits before them."),
        figure_head("If repeated", name),
        figure_head("If done once", name),
    ]
    return [
        html.P([lead, f" The last two columns give the {measure_in_words(view.causes)}."]),
        *_table(view, head, found, row),
    ]


def variants_tab(view: CausesView) -> list[Children]:
    cohort = view.causes.cohort
    found = variants(cohort, view.causes.values, ALL_ROWS if view.address.all_rows else ROWS + 1)
    first, commonest = found.head(ROWS), found["route"].iloc[0]
    lead = f"The cases take {count_of(cohort.variants.max() + 1, 'route')}."
    if len(found) > ROWS:
        lead += f" The commonest {ROWS} cover {write_share(first['cases'].sum() / len(cohort))} of them."

    def row(variant: Any) -> html.Tr:
        link = html.A(
            write_route(*map(view.causes.names.route, (variant.route, commonest))),
            href=view.address.link_to_cases("variant", variant.example),
        )
        return _row(
            link, f"{variant.cases:,}", write_share(variant.cases / len(cohort)), write_mean(cohort.kpi, variant.mean)
        )

    head = ["Route", *map(figure_head, ("Cases", "Share", measure_name(view.causes)))]
    key = html.Span(" Against the first route, bold steps are added and struck ones left out.", className="note")
    return [html.P([lead, key if len(found) > 1 else None]), *_table(view, head, found, row)]


def trend_tab(view: CausesView) -> list[Children]:
    cohort, name = view.causes.cohort, measure_name(view.causes)
    found = trend(cohort, view.causes.values)
    period, placed = period_name(found.index[0]), "started" if cohort.coverage.started_by else "ended"
    links = [(write_period(one), view.address.link_to_cases("period", str(one))) for one in found.index]
    lead = f"{name}, by the {period} in which cases {placed}. The bars are 95% intervals."
    return [
        html.Div([html.P(lead), menu(f"Cases of a {period}", links, name="period")], className="controls spread"),
        graph(trend_lines({name: found}, cohort.kpi, name, write_period)),
        open_cases_note(cohort),
    ]


def _row(link: html.A, *figures: str, bar: list[html.I] | None = None) -> html.Tr:
    cells = [html.Td(link, className="wrapped"), *(html.Td(figure, className="figure") for figure in figures)]
    return html.Tr(
        [*cells, html.Td(html.Div(bar, className="parts"), className="fill") if bar else None], className="case"
    )


def _table(view: CausesView, head: list[Children], rows: pd.DataFrame, draw: Any) -> list[Children]:
    is_long = view.address.all_rows
    more = button("Show fewer" if is_long else "Show more", view.address.link(all_rows=not is_long))
    shown = rows.head(ALL_ROWS if is_long else ROWS)
    return [table(head, [draw(row) for row in shown.itertuples()]), html.Div(more) if len(rows) > ROWS else None]
