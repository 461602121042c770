"""What to do with a running case, what that is expected to gain, and the past cases that it rests on."""

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.selection import LEVERS
from dashboard.pages.case.address import CaseAddress
from dashboard.ui.components import Children, badge, button, empty_state, table
from dashboard.ui.kpi_words import words as kpi_words
from dashboard.ui.wording import count_of
from pipeline.analysis.advice import CaseAdvice, Grounds, advise_case
from pipeline.analysis.case_detail import CaseDetail
from pipeline.levers import words
from pipeline.levers.effects import LeverEffect
from pipeline.levers.lever import Lever

BETTER_BET = "This is a close call. The choice has to be made anyway, and this is the better bet."


def advice_tab(context: PageContext, detail: CaseDetail) -> Children:
    levers = context.selection.link_to(LEVERS)
    if not context.is_running:
        return empty_state("This case has finished", "Advice is for running cases.")
    if not context.forecast_set.model.levers:
        why = "Advice needs a lever: something that your team controls, whose effect past cases can show."
        return empty_state("No advice yet", why, button("See possible levers", levers))
    found = advise_case(context.forecast_set, CaseAddress.of(context.selection).case)
    onward = html.P(html.A("See each lever's effect, and whom it helps", href=levers), className="note")
    return html.Div([*(_advice(context, one) for one in found), onward], id="advice")


def _advice(context: PageContext, advice: CaseAdvice) -> html.Div:
    effect, grounds, names = advice.effect, advice.grounds, context.names
    lever = effect.lever
    if grounds is None or advice.verdict != "advised":
        head = html.Header([html.H3(words.lever_text(lever, names)), badge("No advice")])
        why = words.why_no_estimate(effect) if advice.verdict == "unknown" else words.VERDICTS[advice.verdict]
        figures = html.P(_expectation(context, effect, grounds), className="note") if grounds else None
        return html.Div([head, html.P(why), figures])
    action = words.action_text(lever.options[grounds.option], lever.column, names)
    where = f" at {' or '.join(names.route(lever.activities))}" * bool(lever.column)
    parts = [
        html.Header([html.H3(action + where), badge(words.gain_text(context.kpi, grounds.added.gain), "better")]),
        html.P(_over_forecast(context, grounds)),
        html.P(_expectation(context, effect, grounds), className="note"),
        html.P(BETTER_BET, className="note") if grounds.estimate.low < 0 else None,
        html.P(_basis(context, lever, grounds)),
        html.Div(
            [_precedents(context, lever, grounds, one) for one in (grounds.option, grounds.instead_of)],
            className="halves",
        ),
        html.P(words.assumption(lever, names), className="note"),
    ]
    return html.Div(parts)


def _over_forecast(context: PageContext, grounds: Grounds) -> str:
    kpi, added, share = context.kpi, grounds.added, round(grounds.anyway, 2)
    anyway = f" The forecast already counts on about {share:.0%} of such cases getting it anyway." * (share > 0)
    return (
        f"{kpi.title}, if you make sure of it: {words.gain_text(kpi, added.gain)} than forecast "
        f"(range: {words.range_text(kpi, added.low, added.high)}).{anyway}"
    )


def _expectation(context: PageContext, effect: LeverEffect, grounds: Grounds) -> str:
    kpi, estimate, lever = context.kpi, grounds.estimate, effect.lever
    against = " than ".join(words.side_text(lever, one, context.names) for one in (grounds.option, grounds.instead_of))
    cost = effect.costs[grounds.option] - effect.costs[grounds.instead_of]
    net = f" That is net of a {'cost' if cost > 0 else 'saving'} of {kpi.write_change(abs(cost)).lstrip('+')}." * bool(
        cost
    )
    return (
        f"On average for past cases like this one: {words.gain_text(kpi, estimate.gain)} {against} "
        f"(range: {words.range_text(kpi, estimate.low, estimate.high)}).{net}"
    )


def _basis(context: PageContext, lever: Lever, grounds: Grounds) -> str:
    rule = grounds.group.rule
    among = f"Among past cases with {words.rule_text(rule, context.kpi, context.names)}, it" if rule else "It"
    first, second = (words.side_text(lever, one, context.names) for one in (grounds.option, grounds.instead_of))
    return (
        f"{among} rests on {count_of(grounds.cases[0], 'case')} {first} and {grounds.cases[1]:,} "
        f"{second}. These had the most similar prospects when the choice was open; single cases can go either way."
    )


def _precedents(context: PageContext, lever: Lever, grounds: Grounds, option: int) -> html.Div:
    said, side = kpi_words(context.kpi), words.side_text(lever, option, context.names)
    rows = [
        html.Tr(
            [
                html.Td(case.case_id, className="strong"),
                html.Td(context.names.activity(case.step), className="wrapped"),
                html.Td(said.outcome(case.result), className="figure"),
            ]
        )
        for case in grounds.precedents[grounds.precedents["option"] == option].itertuples()
    ]
    return table([side[0].upper() + side[1:], "Stood after", html.Th(said.actual, className="figure")], rows)
