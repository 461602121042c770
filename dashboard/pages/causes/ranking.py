"""The causes, as ranked sentences."""

from dash import html

from dashboard.frame.selection import OVERVIEW
from dashboard.pages.causes.address import CausesView
from dashboard.ui.averages import write_difference, write_mean
from dashboard.ui.cause_words import measure_name, saving_sentence, write_period
from dashboard.ui.components import Children, attributes, button, card, empty_state
from dashboard.ui.figures.theme import graph
from dashboard.ui.figures.trend import trend_lines
from dashboard.ui.wording import count_of, tone, write_share
from pipeline.causes.comparison import trend
from pipeline.causes.conditions import HasValue
from pipeline.causes.search import Cause

HARMFUL, HELPFUL, TWINS = 5, 2, 3
"""How many are shown at first."""
METHOD = (
    "Each line sets the finished cases that have something against those that do not. 'Other things equal' also allows "
    "for when they ran and for the other causes, and comes with its 95% interval. Only differences beyond chance are "
    "listed. Savings overlap, so they do not add up. A log shows what goes together: a step may be a symptom of "
    "something that it does not record."
)


def causes_card(view: CausesView, has_running_cases: bool) -> html.Section:
    causes, address = view.causes, view.address
    if not causes.found:
        advice = (
            "No attribute, step or person makes more of a difference than chance would. "
            "More finished cases, or more columns that describe them, may bring one out."
        )
        return card("Causes", empty_state("No cause stands out", advice), help=METHOD, id="causes")
    harmful, helpful = causes.harmful, causes.helpful
    if not address.more:
        harmful, helpful = harmful[:HARMFUL], helpful[:HELPFUL]
    largest = max(abs(cause.saving) for cause in causes.found)

    def lines(some: list[Cause], look: str) -> html.Ol:
        return html.Ol([_line(view, cause, largest, has_running_cases) for cause in some], className=f"causes {look}")

    body: list[Children] = [lines(harmful, "ranked")]
    if helpful:
        body += [html.H3("What makes it less likely" if causes.outcome else "What helps"), lines(helpful, "")]
    has_more = address.more or len(harmful) + len(helpful) < len(causes.found)
    more = button(*address.more_or_fewer()) if has_more else None
    return card("Causes, the largest saving first", *body, help=METHOD, controls=more, id="causes")


def _line(view: CausesView, cause: Cause, largest: float, has_running_cases: bool) -> html.Li:
    causes, address, condition = view.causes, view.address, cause.condition
    kpi, is_open = causes.cohort.kpi, address.cause == condition.key
    share = write_share(cause.cases / len(causes.cohort))
    links = [
        html.A(f"{count_of(cause.cases)} ({share})", href=address.link_to_cases("cause", condition.key)),
        html.A("Hide trend" if is_open else "Trend", href=address.link(cause="" if is_open else condition.key)),
    ]
    if has_running_cases and isinstance(condition, HasValue) and _is_text(view, condition.column):
        chosen = {"attribute": (condition.column,), "value": (condition.value,)}
        links.append(html.A("Running cases", href=address.link_to(OVERVIEW, view="running", **chosen)))
    twins = "; ".join(twin.worded(causes.names) for twin in cause.twins[:TWINS]) + "; …" * (len(cause.twins) > TWINS)
    interval = f"{write_difference(kpi, cause.low)} to {write_difference(kpi, cause.high)}"
    parts: list[Children] = [
        html.Div(
            [
                html.B(condition.worded(causes.names)),
                html.Small(f"Goes with: {twins}") if twins else None,
                html.Span(links),
            ],
            className="what",
        ),
        html.Div(
            [
                html.Span(
                    [html.B(write_mean(kpi, cause.mean_with)), f" against {write_mean(kpi, cause.mean_without)}"]
                ),
                html.Small("but these cases differ in other ways" if cause.is_masked else "with and without it"),
            ]
        ),
        html.Div(
            [html.Span([html.B(write_difference(kpi, cause.effect)), " other things equal"]), html.Small(interval)]
        ),
        html.Div(
            [html.Span(saving_sentence(causes, cause)), html.I(style={"width": f"{abs(cause.saving) / largest:.1%}"})],
            className=f"saving {tone(kpi, cause.effect)}",
        ),
        _trend(view, cause) if is_open else None,
    ]
    return html.Li(parts, **attributes(aria_current="true" if is_open else None))


def _is_text(view: CausesView, column: str) -> bool:
    return view.causes.cohort.log.attributes[column].dtype == "category"


def _trend(view: CausesView, cause: Cause) -> html.Div:
    cohort, values = view.causes.cohort, view.causes.values
    holds = cause.condition.holds(cohort)
    lines = {"With it": trend(cohort, values, holds), "Without it": trend(cohort, values, ~holds)}
    figure = trend_lines(lines, cohort.kpi, measure_name(view.causes), write_period, trend(cohort, holds.astype(float)))
    return html.Div(graph(figure), className="whole")
