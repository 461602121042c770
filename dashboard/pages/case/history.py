"""What was forecast for a case and what was done about it; and the page of a case that has no forecast any more."""

import numpy as np
import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.case.address import CaseAddress
from dashboard.pages.case.events import Shown, attribute_list, event_table
from dashboard.pages.panels import marks
from dashboard.pages.panels.action_log import action_table
from dashboard.pages.panels.source_link import source_button
from dashboard.ui.components import Children, badge, button, card, figure_head, icon, opening, table
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import MISSING, write_date, write_days, write_share, write_time
from pipeline.analysis.case_detail import DONE, IN_PROGRESS
from pipeline.core.arrays import NEVER
from pipeline.core.event_log import EventLog
from pipeline.history.tables import LOST
from pipeline.kpis import Kpi, Quantity, Timed, TimeLeft
from pipeline.kpis.base import at_end
from pipeline.quality.verdict import going_wrong
from pipeline.services.case_history import CaseHistory, case_history


def history_tab(context: PageContext, _: object = None) -> Children:
    return _story(context, _history(context))


def past_case(context: PageContext, log: EventLog, still_forecast: list[Children]) -> Children:
    """Return the page of the log's only case, which has finished, left, or passed what the KPI forecasts."""
    chosen, history, case = CaseAddress.of(context.selection), _history(context), log.cases.iloc[0]
    events = log.events.assign(activity=context.names.route(log.events["activity"]))
    shown = Shown(at_end(log), events.assign(state=np.where(events["end"].isna(), IN_PROGRESS, DONE)), log.attributes)
    last = f"“{events['activity'].iloc[-1]}”"
    if is_finished := pd.notna(case["end"]):
        took = write_days((case["end"] - case["start"]) / pd.Timedelta(days=1))
        answer = f"It ended with {last} on {write_date(case['end'], context.timezone)}, after {took}."
    else:
        has_left = history.outcome is not None and history.outcome["state"] == LOST
        why = (
            "It left the exports without an ending"
            if has_left
            else "It has not ended, but has no forecast for this KPI"
        )
        if not has_left and isinstance(context.kpi, Timed) and context.kpi.stops(log)[0] < NEVER:
            why = "It has not ended, but its clock has stopped"
        answer = f"{why}. Its last step was {last}, on {write_date(log.latest_time, context.timezone)}."
    heading = [
        button([icon("back"), "Back"], chosen.link_back()),
        html.H1(chosen.case_title),
        badge("Finished") if is_finished else None,
        *marks.case_controls(context, chosen.case, source_button(context, chosen.case), is_open=not is_finished),
    ]
    others = html.Div([html.Span("Still forecast:", className="note"), *still_forecast], className="controls")
    return [
        html.Header(heading, className="heading"),
        opening(answer, _turned_out(context, history)),
        others if still_forecast else None,
        card("History", _story(context, history), id="history"),
        card("Events", event_table(context, shown), id="details"),
        card("Attributes", attribute_list(context, shown)),
    ]


def _history(context: PageContext) -> CaseHistory:
    return case_history(context.app.workspace, context.run, CaseAddress.of(context.selection).case, context.record.kpi)


def _turned_out(context: PageContext, history: CaseHistory) -> str:
    """Return the first forecast beside what came of it."""
    if (case := history.outcome) is None:
        return ""
    kpi, first = context.kpi, f"Its first forecast, on {write_date(case['first_clock'], context.timezone)},"
    if kpi.classes:
        came = "" if pd.isna(case["actual_label"]) else f" The outcome was “{context.outcome(case['actual_label'])}”."
        return f"{first} was “{context.outcome(case['first_label'])}”.{came}"
    parts = []
    if pd.notna(case["went_wrong"]):
        was_flagged = pd.notna(case["flagged_at"])
        flag = (
            f"was first flagged on {write_date(case['flagged_at'], context.timezone)}"
            if was_flagged
            else "was not flagged beforehand"
        )
        is_wrong = case["went_wrong"] == 1 or case["first_status"] == "over"
        parts.append(f"It {going_wrong(kpi) if is_wrong else _going_well(kpi)}, and {flag}.")
    if isinstance(kpi, Quantity):
        more, came = (" more", "it took another") if isinstance(kpi, TimeLeft) else ("", "it came to")
        real = "" if pd.isna(case["actual"]) else f"; {came} {kpi.write(case['actual'])}"
        parts.append(f"{first} was {kpi.write(case['first_prediction'])}{more}{real}.")
    elif case["first_status"] != "over":
        parts.append(f"{first} gave a {words(kpi).title} of {kpi.write(case['first_prediction'])}.")
    return " ".join(parts)


def _going_well(kpi: Kpi) -> str:
    opposite = kpi.model_copy(update={"higher_is_better": not kpi.higher_is_better})
    return "met the target" if isinstance(kpi, Quantity) else going_wrong(opposite)


def _story(context: PageContext, history: CaseHistory) -> html.Div:
    actions = history.actions[::-1]
    return html.Div(
        [
            html.H3("Forecasts"),
            _forecast_table(context, history.forecasts),
            html.H3("Actions"),
            action_table(context, actions, with_cases=False) if actions else html.P("None has been recorded."),
        ],
        className="story",
    )


def _forecast_table(context: PageContext, forecasts: pd.DataFrame) -> Children:
    if forecasts.empty:
        return html.P("None is on record: no run that the history holds had a forecast of this KPI for it.")
    kpi, statuses = context.kpi, words(context.kpi).statuses()
    has_range = isinstance(kpi, Quantity)
    rows = []
    for row in forecasts[::-1].itertuples():
        figures = [kpi.write(row.prediction)]
        if has_range:
            chance = MISSING if pd.isna(row.chance) else write_share(row.chance)
            figures += [f"{kpi.write(row.low)} – {kpi.write(row.high)}", chance]
        cells = [
            html.Td(write_time(row.clock, context.timezone)),
            html.Td(context.names.activity(row.activity)),
            *(html.Td(figure, className="figure") for figure in figures),
            html.Td(context.outcome(row.label) if kpi.classes else statuses[row.status]),
        ]
        rows.append(html.Tr(cells))
    figures = [kpi.title, *["Range", "Chance of a miss"] * has_range]
    head = ["Run of", "Step", *map(figure_head, figures), "Outcome" if kpi.classes else "Status"]
    note = html.P("The first and the last, and those that differed much from the one before.", className="note")
    return html.Div([table(head, rows, id="past-forecasts"), note])
