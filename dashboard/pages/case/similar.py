"""The finished cases that were most like this one at the same step, and how they ended."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.case.address import CaseAddress
from dashboard.ui.components import Children, empty_state, figure_head, table
from dashboard.ui.wording import count_of, tone, write_date, write_days, write_share
from pipeline.analysis.case_detail import CaseDetail
from pipeline.analysis.similar import similar_cases
from pipeline.core.units import Unit
from pipeline.kpis import Kpi, Quantity


def similar_tab(context: PageContext, detail: CaseDetail) -> Children:
    kpi, step = context.kpi, detail.case["last_activity"]
    cases = context.ask(similar_cases, CaseAddress.of(context.selection).case)
    if cases.empty:
        return empty_state("No similar case", f"No recently finished case waited at {step}.")
    likeness = "How close the two were in what moves this forecast. 100% is no difference at all."
    actual = "Time it still took" if kpi.unit is Unit.DAYS else "Actual"
    head = [
        "Case",
        figure_head("Likeness", likeness),
        "Differs most in",
        figure_head("Age then"),
        html.Th(actual, className="" if kpi.classes else "figure"),
        "How it ended",
        figure_head("Ended"),
    ]
    intro = f"Of the {count_of(len(cases), 'finished case')} most like this one at “{step}”, "
    rows = [_row(context, case) for case in cases.itertuples()]
    return html.Div([html.P([intro, html.Strong(_summary(kpi, cases)), "."]), table(head, rows)], id="similar")


def _summary(kpi: Kpi, cases: pd.DataFrame) -> str:
    actual = cases["actual"]
    if kpi.classes:
        return ", ".join(f"{count} had {kpi.classes[int(one)]}" for one, count in actual.value_counts().head(3).items())
    if not isinstance(kpi, Quantity):
        return f"it happened in {actual.sum():.0f}"
    missed = (kpi.worse * (actual - cases["target"]) > 0).sum()
    middle = f"half took no more than another {kpi.write(actual.median())}"
    if kpi.unit is not Unit.DAYS:
        middle = f"the median was {kpi.write(actual.median())}"
    return f"{missed} missed the target, and {middle}"


def _row(context: PageContext, case: Any) -> html.Tr:
    kpi, steps = context.kpi, case.steps
    if kpi.classes:
        actual = html.Td(kpi.classes[int(case.actual)], className="strong")
    else:
        text = kpi.write(case.actual) if isinstance(kpi, Quantity) else "Yes" if case.actual else "No"
        look = tone(kpi, case.actual - (case.target if isinstance(kpi, Quantity) else 0.5))
        actual = html.Td(text, className=f"figure strong toned {look}")
    ending = [steps[-1], html.Span(f" after {count_of(len(steps), 'step')}", className="note")] if steps else "Here"
    cells = [
        html.Td(case.case_id, className="strong"),
        html.Td(write_share(case.likeness), className="figure"),
        html.Td(case.differs or "–", className="step", title=case.differs),
        html.Td(write_days(case.age_days), className="figure"),
        actual,
        html.Td(ending, className="fill", title=" → ".join(steps[:40])),
        html.Td(write_date(case.ended, context.forecast_set.info.timezone), className="figure"),
    ]
    return html.Tr(cells)
