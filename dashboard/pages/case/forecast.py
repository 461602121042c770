"""A case's headline number, and the influencers that lead to it from the typical case."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.selection import NO_FILTERS, OVERVIEW
from dashboard.ui.components import Children, card, facts_list, hint, menu
from dashboard.ui.figures.bars import Bar, direction_legend, effect_bars, stage_bar
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import (
    count_of,
    effect_phrase,
    tone,
    usual_wait,
    write_actual,
    write_chance,
    write_chance_over,
    write_date,
    write_days,
    write_range,
    write_size,
    write_time,
)
from pipeline.analysis.case_detail import CaseDetail
from pipeline.core.arrays import DAY, NEVER, to_times
from pipeline.core.units import MINUS, Unit
from pipeline.explain.influencers import STAGE
from pipeline.kpis import Kpi, Quantity, Timed, TimeLeft
from pipeline.kpis.times import Late
from pipeline.results.view_tables import MIN_REASON

AVERAGED = "The case was forecast at several stages. Each influencer counts for the share of them at which it held."
FEW, MANY = 6, 40
WORTH_A_MENTION = 0.25
"""Of the strongest influencer's effect."""


def answer(context: PageContext, detail: CaseDetail) -> str:
    """Return "Due on 12 Jul 2025, and 91% likely to miss that. Expected on 30 Aug 2025."."""
    kpi, case, timezone = context.kpi, detail.case, context.timezone
    subject, forecast = words(kpi).subject(context.outcome(detail.label)), kpi.write(case["prediction"])
    if not context.is_running:
        when = "On average over the case" if context.selection.view == "completed" else "At this point"
        return f"{when}, {subject} was {forecast}."
    is_over, plain = case["status"] == "over", f"{subject[0].upper()}{subject[1:]} is {forecast}."
    chance = write_chance(case["chance_over"] if isinstance(kpi, Quantity) else case["prediction"])
    if isinstance(kpi, TimeLeft | Late) and not kpi.higher_is_better and pd.notna(case.get("due")):
        due = write_time(case["due"], timezone)
        text = f"It was due on {due}, and is late." if is_over else f"Due on {due}, and {chance} likely to miss that."
        if case.get("paused"):
            text = f"Paused, and {chance} likely to miss its deadline: {due} if the clock went on now."
        return (
            f"{text} Expected on {write_date(case['expected_end'], timezone)}." if isinstance(kpi, TimeLeft) else text
        )
    if isinstance(kpi, Quantity):
        risk = f"already {words(kpi).missed}" if is_over else f"{chance} likely to miss its target"
        return f"{plain} The case is {risk}."
    return f"It has happened before. {plain}" if words(kpi).repeat(case["status"]) else plain


def headline(context: PageContext, detail: CaseDetail, so_far: str) -> html.Section:
    kpi, case = context.kpi, detail.case
    title = words(kpi).subject(context.outcome(detail.label)).removeprefix("the ")
    title = title[0].upper() + title[1:] + (", over the whole case" if context.selection.view == "completed" else "")
    number: list[Children] = [html.Span(kpi.write(case["prediction"]), id="forecast")]
    if isinstance(kpi, Quantity):
        number.append(html.Small([write_range(kpi, case), hint("The range that should hold 8 times in 10.")]))
    elif again := words(kpi).repeat(case["status"]):
        number.append(html.Small(f"that it happens {again}"))
    return card(
        title,
        html.Div(number, className="headline"),
        None if kpi.classes else _versus(kpi, case),
        html.P(sentence(kpi, detail), id="sentence"),
        html.P(so_far, id="so-far") if so_far else None,
        html.P(AVERAGED, className="note") if context.selection.view == "completed" else None,
        facts_list(_facts(context, detail)),
        controls=_outcome_menu(context, detail) if kpi.classes and context.is_running else None,
        id="headline",
    )


def sentence(kpi: Kpi, detail: CaseDetail) -> str:
    """Return how the forecast differs from that of other cases at the same stage, and what pulls the other way."""
    if isinstance(kpi, Late) and detail.case["status"] == "over":
        return "The deadline has passed, so nothing else counts any more."
    reasons = detail.influencers[detail.influencers["group"] != STAGE]
    effects = reasons["effect"]
    if effects.abs().sum() <= MIN_REASON * detail.influencers["effect"].abs().sum():
        return "Nothing sets this case apart from others at its stage."
    notable = reasons[effects.abs() >= WORTH_A_MENTION * effects.abs().max()]
    agrees = (notable["effect"] > 0) == (effects.sum() > 0)

    def named(rows: pd.DataFrame) -> str:
        return " and ".join(
            f"“{row.influencer}” ({_unbroken(kpi.write_change(row.effect))})" for row in rows.itertuples()
        )

    if abs(effects.sum()) < WORTH_A_MENTION * effects.abs().max():
        against = reasons[effects * effects.iloc[0] < 0].head(2)
        return f"Much like other cases at its stage: {named(notable.head(1))} is offset, mostly by {named(against)}."
    because = f"mostly because of {named(notable[agrees].head(2))}" if agrees.any() else "for many small reasons"
    despite = f", despite {named(notable[~agrees].head(1))}" if not agrees.all() else ""
    side = words(kpi).more if effects.sum() > 0 else words(kpi).less
    return f"{side} than its stage alone suggests, {because}{despite}."


def reasons_card(context: PageContext, detail: CaseDetail) -> html.Section:
    kpi, selection, case = context.kpi, context.selection, detail.case
    text, address = selection.more_or_fewer()
    folded = (detail.influencers["group"] == STAGE) & (not selection.more)
    listed, shown = detail.influencers[~folded], MANY if selection.more else FEW
    bars = [stage_bar(detail.influencers.loc[folded, "effect"].sum(), address)] if folded.any() else []
    bars += [_bar(context, detail, row) for row in listed.head(shown).itertuples()]
    if len(rest := listed["effect"].iloc[shown:]):
        together = f"Their sum {effect_phrase(kpi, rest.sum(), context.outcome(detail.label))}."
        bars.append(Bar(count_of(len(rest), "other influencer"), rest.sum(), together, darkness=0.1))
    typical = (
        "The average forecast for a case caught while it runs. Long cases are caught more often, "
        "so this can differ from the average finished case."
    )
    rows = [
        _total(["Typical running case", hint(typical)], kpi.write(case["base"])),
        *effect_bars(kpi, bars),
        _total("This case", kpi.write(case["prediction"])),
    ]
    more = html.A(text, href=address)
    legend = [*direction_legend(kpi), html.Div(more, className="controls")]
    return card(
        "Why this forecast",
        html.Div(rows, className="bars"),
        html.Footer(legend, className="legend"),
        help="The typical case plus these effects gives this case's forecast. Click one to see who shares it.",
        id="reasons",
    )


def _unbroken(figure: str) -> str:
    return figure.replace(" ", "\N{NO-BREAK SPACE}").replace(MINUS, MINUS + "\N{WORD JOINER}")


def _bar(context: PageContext, detail: CaseDetail, row: Any) -> Bar:
    phrase = effect_phrase(context.kpi, row.effect, context.outcome(detail.label))
    lines = [
        row.influencer,
        f"This {phrase}, compared with a typical case.",
        row.definition,
    ]
    href = context.selection.link_to(OVERVIEW, **NO_FILTERS | {"influencer": (row.key,)})
    return Bar(row.influencer, row.effect, "\n".join(filter(None, lines)), href, is_derived=row.derived)


def _total(label: Children, value: str) -> html.Div:
    return html.Div([html.Span(label), html.Span(), html.Span(value, className="effect")], className="bar total")


def _versus(kpi: Kpi, case: pd.Series) -> html.P:
    difference = case["prediction"] - case["target"]
    way = "over" if difference > 0 else "under"
    side = f"{way} the {words(kpi).target} of {kpi.write(case['target'])}"
    if isinstance(kpi, TimeLeft):
        side = f"{'later' if difference > 0 else 'earlier'} than its target date"
    text = f"{write_size(kpi, difference)} {side}"
    if not isinstance(kpi, Quantity):
        verdict = "Flagged" if kpi.worse * difference > 0 else "Not flagged"
        text = f"{verdict}, as this is {way} {kpi.write(case['target'])}"
    elif case["status"] != "over":
        text += f"; {write_chance_over(case)} of missing it"
    if isinstance(kpi, TimeLeft) and case["status"] == "ok" and kpi.worse * difference > 0:
        text, difference = f"{text}, as pauses are likely to move that date", -difference
    return html.P([text, hint(words(kpi).versus())], className=f"toned {tone(kpi, difference)}", id="versus")


def _facts(context: PageContext, detail: CaseDetail) -> dict[str, Children]:
    kpi, case, timezone = context.kpi, detail.case, context.timezone
    facts = {"Started": write_time(case["started"], timezone)}
    if context.selection.view != "completed":
        facts["In progress" if case["in_progress"] else "Last activity"] = case["last_activity"]
        if kpi.unit is Unit.MONEY and kpi.only_grows:
            facts["Cost so far"] = kpi.write(case["so_far"])
        if isinstance(kpi, TimeLeft):
            facts["Age"] = write_days(case["elapsed_days"])
            facts["Expected on"] = write_date(case["expected_end"], timezone)
        if isinstance(kpi, Late):
            facts["Deadline"] = write_time(to_times(kpi.deadline.instants(detail.moment))[0], timezone)
        if isinstance(kpi, Timed) and not kpi.deadline.clock.is_plain:
            facts["SLA clock"] = _on_the_clock(context, kpi, detail)
    if context.is_running and not case["in_progress"]:
        facts["Waiting"] = write_days(case["waiting_days"]) + f", {usual_wait(case)} here" * bool(usual_wait(case))
    if context.knows_outcomes:
        facts["Actual"] = context.outcome(write_actual(kpi, case))
    return facts


def _on_the_clock(context: PageContext, kpi: Timed, detail: CaseDetail) -> Children:
    deadline, moment = kpi.deadline, detail.moment
    terms, counted = deadline.terms(moment), deadline.counted_days(moment.log, moment.case, moment.clock)[0]
    allowed = f" of {deadline.write(terms.allowed[0] / DAY)}" if terms.date[0] == NEVER else ""
    used = deadline.write(counted).split(" working")[0] if allowed else deadline.write(counted)
    return [
        f"{used}{allowed}{', paused' * bool(deadline.paused(moment)[0])}",
        hint(deadline.clock.worded(context.names)),
    ]


def _outcome_menu(context: PageContext, detail: CaseDetail) -> Children:
    links = [(context.outcome(label), context.selection.link(outcome=label)) for label in context.kpi.classes]
    return menu("Explain another", links, name="outcome", chosen=context.outcome(detail.label))
