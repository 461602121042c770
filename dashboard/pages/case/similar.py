"""The finished cases that were most like this one at the same step, and how they ended."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.case.address import CaseAddress
from dashboard.ui.components import Children, empty_state, figure_head, table
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of, tone, write_date, write_days, write_share
from pipeline.analysis.case_detail import CaseDetail
from pipeline.analysis.similar import similar_cases


def similar_tab(context: PageContext, detail: CaseDetail) -> Children:
    kpi, step = context.kpi, detail.case["last_activity"]
    cases = context.ask(similar_cases, CaseAddress.of(context.selection).case)
    if cases.empty:
        wait = write_days(detail.case["waiting_days"])
        return empty_state("No similar case", f"No recently finished case stood at “{step}” for {wait} or longer.")
    likeness = "How close the two were in what moves this forecast. 100% is no difference at all."
    head = [
        "Case",
        figure_head("Likeness", likeness),
        "Differs most in",
        figure_head("Age then"),
        html.Th(words(kpi).actual, className="" if kpi.classes else "figure"),
        "How it ended",
        figure_head("Ended"),
    ]
    named = kpi.model_copy(update={"classes": tuple(map(context.outcome, kpi.classes))})
    intro = f"Of the {count_of(len(cases), 'finished case')} most like this one at “{step}”, "
    rows = [_row(context, case) for case in cases.itertuples()]
    return html.Div(
        [html.P([intro, html.Strong(words(named).sum_up(cases["actual"], cases["target"])), "."]), table(head, rows)],
        id="similar",
    )


def _row(context: PageContext, case: Any) -> html.Tr:
    kpi, steps = context.kpi, context.names.route(case.steps)
    look = (
        "" if kpi.classes else f"figure toned {tone(kpi, case.actual - (0.5 if pd.isna(case.target) else case.target))}"
    )
    actual = html.Td(context.outcome(words(kpi).outcome(case.actual)), className=f"strong {look}")
    ending: Children = (
        [steps[-1], html.Span(f" after {count_of(len(steps), 'step')}", className="note")] if steps else "Here"
    )
    differs = context.names.within(case.differs)
    cells = [
        html.Td(case.case_id, className="strong"),
        html.Td(write_share(case.likeness), className="figure"),
        html.Td(differs or "–", className="step", title=differs),
        html.Td(write_days(case.age_days), className="figure"),
        actual,
        html.Td(ending, className="fill", title=" → ".join(steps[:40])),
        html.Td(write_date(case.ended, context.timezone), className="figure"),
    ]
    return html.Tr(cells)
