"""A running case's forecast if something were different, and after each of the steps that usually come next."""

from contextlib import suppress
from typing import Any

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import number, select
from dashboard.frame.forms import Form, Submission
from dashboard.frame.messages import worded
from dashboard.frame.numbers import write_number
from dashboard.pages.case.address import NO_SCENARIO, CaseAddress
from dashboard.ui.components import Children, badge, button, empty_state, figure_head, notice, table
from dashboard.ui.wording import count_of, move_label, write_cell, write_date, write_share
from pipeline.analysis.case_detail import CaseDetail
from pipeline.analysis.moves import named_moves
from pipeline.analysis.what_if import RARE, ScenarioForecast, WhatIf, next_steps
from pipeline.core.errors import InputError
from pipeline.core.units import FURTHEST_DAYS
from pipeline.explain.scenario import Scenario, apply_scenario
from pipeline.kpis import TimeLeft

FORM = Form("what-if", "viewer")
VALUE, NUMBER = "value", "number"
MAX_FIELDS, MAX_VALUES, MAX_MOVES = 9, 300, 6
CAUTION = (
    "This is not advice. It shows what went together in past cases, not what a step causes: where difficult cases get "
    "a call, calling looks harmful here. For what helps, see "
)


def what_if_tab(context: PageContext, detail: CaseDetail) -> Children:
    if not context.is_running:
        return empty_state("This case has finished", "What-if is for running cases.")
    selection = CaseAddress.of(context.selection)
    what_if = WhatIf.of(context.forecast_set, detail.moment, detail.label)
    scenario = Scenario(dict(zip(selection.change, selection.to, strict=True)), selection.step, selection.wait)
    now = what_if.forecast(Scenario())
    try:
        result = _result(context, what_if, scenario, now)
    except InputError as error:
        result = [notice(worded(error))]
    caution = html.P([CAUTION, html.A("What to do", href=selection.link(tab="advice")), "."], id="not-advice")
    answers = html.Div([caution, *result, _next_steps(context, what_if)], className="answers")
    return html.Div([_form(context, detail, what_if, scenario), answers], id="what-if")


def try_scenario(sent: Submission) -> str:
    changed = {}
    for field in filter(sent.__getitem__, sent.fields):
        kind, _, name = field.partition(":")
        if kind in (VALUE, NUMBER):
            changed[name] = write_number(sent.number(field, name)).replace(",", "") if kind == NUMBER else sent[field]
    wait = sent.number("wait", "Days pass") or 0
    return CaseAddress.of(sent.context.selection).link(
        change=tuple(changed), to=tuple(changed.values()), step=sent["step"], wait=wait
    )


def _form(context: PageContext, detail: CaseDetail, what_if: WhatIf, scenario: Scenario) -> html.Div:
    past, schema = what_if.past, what_if.past.schema
    pull = detail.influencers["attribute"].tolist()

    def importance(name: str) -> tuple[bool, int]:
        place = [*pull, name].index(name)
        return name != schema.resource and name not in scenario.values, place

    unchanged = detail.moment
    with suppress(InputError):  # The result says what is wrong with the step.
        unchanged = apply_scenario(detail.moment, Scenario(step=scenario.step), past)

    def field(name: str) -> Children:
        value, usual = scenario.values.get(name), write_cell(unchanged.value(name).iloc[0], schema.timezone)
        title, usual = context.names.column(name), context.names.value(name, usual)
        if past.attributes[name].dtype.kind == "f":
            return number(title, FORM.field(f"{NUMBER}:{name}", value), placeholder=usual)
        known = past.attributes[name].value_counts().loc[lambda count: count > 0].index[:MAX_VALUES]
        options = {text: context.names.value(name, text) for text in sorted(known)}
        return select(title, FORM.field(f"{VALUE}:{name}", value), options, placeholder=usual, optional=True)

    names = sorted(what_if.attributes, key=importance)[:MAX_FIELDS]
    fixed = [field(name) for name in names if name in schema.case_attributes]
    steps = {step: context.names.activity(step) for step in sorted({*what_if.moves_on_offer, scenario.step} - {""})}
    parts = [
        html.H3("What if"),
        number("Days pass", FORM.field("wait", scenario.wait_days or None), placeholder="0"),
        select("Then comes", FORM.field("step", scenario.step or None), steps, optional=True, placeholder="Nothing"),
        *(field(name) for name in names if name not in schema.case_attributes),
        *([html.H3("Had the case been different"), *fixed] if fixed else []),
        FORM.answer(),
        html.Div(
            [FORM.button("Forecast", look="primary"), button("Reset", context.selection.link(**NO_SCENARIO))],
            className="controls",
        ),
    ]
    return html.Div(parts, className="form")


def _result(context: PageContext, what_if: WhatIf, scenario: Scenario, now: ScenarioForecast) -> list[Children]:
    kpi, is_changed = context.kpi, scenario != Scenario()
    then = what_if.forecast(scenario)
    about = f"Chance of {context.outcome(what_if.label)}" if kpi.classes else "Forecast"
    figures = [
        _figure(context, f"{about} now", now, "what-if-before"),
        html.Span("→", className="note"),
        _figure(context, "In this scenario", then, "what-if-after"),
        _change(context, then.value - now.value, id="what-if-change") if is_changed else None,
    ]
    parts: list[Children] = [html.Div(figures, className="before-after")]
    if not is_changed:
        return [*parts, html.P("Change a value, or try a next step.", className="note")]
    seen = what_if.support(scenario)
    finished = count_of(len(what_if.past.cases), "finished case")
    among = f"At most {seen:,} of the latest {finished} went through this combination."
    rare = notice(f"Rarely seen. {among} Treat the forecast with care.", id="rare")
    parts.append(rare if seen < RARE else html.P(among, className="note"))
    if then.is_settled:
        return [*parts, html.P("This step settles the outcome, so nothing is left to forecast.")]
    moves = named_moves(what_if.moves(scenario), context.names)
    if moves["change"].abs().max() < 1e-9:
        return [*parts, html.P("The model's forecast does not depend on this change.")]
    head = ["Influencer", *(figure_head(title) for title in ("Effect before", "After", "Change"))]
    rows = [
        html.Tr(
            [
                html.Td(move_label(move), className="wrapped"),
                *(
                    html.Td(kpi.write_change(one or None), className="figure")
                    for one in (move.effect_before, move.effect_after)
                ),
                html.Td(_change(context, move.change), className="figure"),
            ]
        )
        for move in moves[moves["change"].abs() >= moves["change"].abs().max() / 50].head(MAX_MOVES).itertuples()
    ]
    return [*parts, table(head, rows, id="what-if-moves")]


def _figure(context: PageContext, title: str, outlook: ScenarioForecast, name: str) -> html.Div:
    kpi, info, note = context.kpi, context.info, ""
    if isinstance(kpi, TimeLeft):
        end = info.clock + pd.Timedelta(days=min(outlook.value, FURTHEST_DAYS))
        note = f"from now, on {write_date(end, info.timezone)}"
    elif kpi.classes:
        note = f"Likeliest: {context.outcome(outlook.label)}"
    elif pd.notna(outlook.low):
        note = f"{kpi.write(outlook.low)} – {kpi.write(outlook.high)}"
    value = html.Strong(kpi.write(outlook.value), id=name)
    return html.Div([html.Span(title, className="note"), value, html.Span(note, className="note")])


def _change(context: PageContext, change: float, **props: Any) -> html.Span:
    """It has no colour, which would make it read as a good or a bad move."""
    return html.Span(context.kpi.write_change(change), className="strong", **props)


def _next_steps(context: PageContext, what_if: WhatIf) -> html.Div:
    kpi, title = context.kpi, html.H3("What came next at this point")
    steps = context.ask(next_steps, CaseAddress.of(context.selection).case, what_if.label)
    if steps.empty:
        return html.Div([title, html.P("No recently finished case went on from this step.", className="note")])

    def row(step: Any) -> html.Tr:
        link = html.A(
            context.names.activity(step.step), href=context.selection.link(**NO_SCENARIO | {"step": step.step})
        )
        name: Children = link if pd.notna(step.forecast) else link.children
        cells = [
            html.Td([name, " ", badge("Rarely seen") if step.cases < RARE else None], className="wrapped"),
            html.Td(f"{step.cases:,} ({write_share(step.share)})", className="figure"),
            html.Td(kpi.write(step.actual), className="figure"),
            html.Td(kpi.write(step.forecast), className="figure strong"),
        ]
        return html.Tr(cells, className="case")

    head = [
        "Next step",
        figure_head("Finished cases", "How many took it from here."),
        figure_head("Their actual", "What really happened in those cases, on average."),
        figure_head("Forecast if it comes", "There is none for an ending, or for repeating the present step."),
    ]
    return html.Div([title, table(head, list(map(row, steps.itertuples())), id="next-steps")])
