"""The columns that Today's table can have."""

from dataclasses import replace

import dash_mantine_components as dmc
import pandas as pd
import pyarrow as pa
from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.forms import Form, Submission, popover
from dashboard.pages.panels import case_table
from dashboard.pages.panels.case_table import Column
from dashboard.pages.today.address import TodayAddress
from dashboard.pages.today.heading import owner_name
from dashboard.ui.components import Children, tip
from dashboard.ui.day_words import chance_meaning, write_amount, write_chance, write_due_in
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import MISSING, write_cell, write_time
from pipeline.analysis.cases import ATTRIBUTE
from pipeline.analysis.day_list import DayList
from pipeline.analysis.triage import has_due
from pipeline.kpis import Quantity
from pipeline.levers.words import gain_text, range_text
from pipeline.services.today import other_forecasts

FORM = Form("columns", "viewer")
UNSORTED = "urgency"
KPI = "kpi:"


def offered(context: PageContext, day: DayList, case_ids: list[str]) -> dict[str, Column]:
    """Return the columns by their names in the address. Cases, a page of them, are looked up in the KPIs shown."""
    shared = {column.sort: column for column in case_table.columns(context)}
    own = {name: column for name, column in _own(context, day).items() if column}
    first = {name: shared[name] for name in ("case_id", "last_activity") if name in shared}
    last = {name: own.pop(name) for name in ("reason", "advice") if name in own}
    rest = {name: column for name, column in shared.items() if name not in own}
    attributes = {ATTRIBUTE + name: _attribute(context, name, kind) for name, kind in day.cases.attribute_types.items()}
    return first | own | rest | _other_kpis(context, case_ids) | last | attributes


def shown(context: PageContext, columns: dict[str, Column]) -> dict[str, Column]:
    kpi, chosen = context.kpi, TodayAddress.of(context.selection).column
    usual = ["last_activity", "owner", "due", "chance_over", "amount", "reason", "advice"]
    usual += (
        ["label", "prediction"] if kpi.classes else ["prediction"] * (isinstance(kpi, Quantity) and not has_due(kpi))
    )
    return {name: column for name, column in columns.items() if name in ("case_id", *(chosen or usual))}


def head(context: PageContext, column: Column) -> html.Th:
    if column.sort == "due":  # The soonest first, unlike other figures.
        cell: Children = case_table.column_head(context, replace(column, is_figure=False))
        cell.className = "figure"
        return cell
    if column.sort != UNSORTED:
        return case_table.column_head(context, column)
    return html.Th(column.title, className="figure" if column.is_figure else "", **tip(column.help))


def picker(columns: dict[str, Column], chosen: list[str]) -> dmc.Popover:
    boxes = [
        dmc.Checkbox(label=one.title, value=name, size="xs", radius="sm")
        for name, one in columns.items()
        if name != "case_id"
    ]
    choices = dmc.CheckboxGroup(html.Div(boxes, className="form choices"), **FORM.field("shown", chosen[1:]).control())
    return popover("Columns", choices, FORM.button("Show these columns", look="primary"), FORM.answer())


def choose(sent: Submission) -> str:
    return sent.context.selection.link(column=("case_id", *sent["shown"]))


def _own(context: PageContext, day: DayList) -> dict[str, Column | None]:
    kpi, names, (team, _, amount) = context.kpi, context.names, dict(day.columns).values()

    def owner(case: pd.Series) -> html.Td:
        texts = [owner_name(context, day, case["owner"]) or MISSING] * day.has_owners
        texts += [names.value(team, case["team"])] if team else []
        return html.Td([texts[0], *map(html.Small, texts[1:])], className="text", title=", ".join(filter(None, texts)))

    def due(case: pd.Series) -> html.Td:
        when = "until it resumes" if case["is_paused"] else write_time(case["due"], context.timezone)
        return html.Td([write_due_in(case), html.Small(when)], className="figure strong")

    def advice(case: pd.Series) -> html.Td:
        if pd.isna(case["gain"]):
            return html.Td(MISSING, className="note", **tip("Nothing is known to help this case."))
        gain, span = gain_text(kpi, case["gain"]), range_text(kpi, case["gain_low"], case["gain_high"])
        parts = [html.Span(case["what_to_do"]), html.Small(gain)]
        return html.Td(parts, className="advice", **tip(f"Its 90% range: {span}."))

    def figure(text: str) -> html.Td:
        return html.Td(text, className="figure")

    why = "What does most to make this case's forecast worse. It says what such cases have in common, not a cause."
    gains = (
        "The lever that does most for this case, and by how much making sure of it betters the forecast. "
        "The case's page has the evidence."
    )
    chance = Column("chance_over", "Chance", lambda case: figure(write_chance(case)), chance_meaning(kpi))
    stake = Column(f"{ATTRIBUTE}{amount}", "At stake", lambda case: figure(write_amount(case["amount"])))
    return {
        "owner": Column(UNSORTED, "Owner" if day.has_owners else "Team", owner, is_figure=False)
        if day.has_owners or team
        else None,
        "due": Column("due", "Due in", due, "From the project's clock, in calendar time.") if has_due(kpi) else None,
        "chance_over": None if kpi.classes else chance,
        "amount": replace(stake, help=f"The case's {names.column(amount)}.") if amount else None,
        "reason": Column(UNSORTED, "Why", lambda case: html.Td(case["reason"], className="why"), why, False),
        "advice": Column(UNSORTED, "What to do", advice, gains, False) if day.has_advice else None,
    }


def _other_kpis(context: PageContext, case_ids: list[str]) -> dict[str, Column]:
    chosen = TodayAddress.of(context.selection).column

    def column(spec: str, title: str) -> Column:
        if KPI + spec not in chosen:
            return Column(UNSORTED, title, lambda _: html.Td())
        kpi, found = other_forecasts(context.app.workspace, context.run, spec, case_ids)

        def cell(case: pd.Series) -> html.Td:
            if case["case_id"] not in found.index:
                return html.Td(MISSING, className="figure")
            other = found.loc[case["case_id"]]
            is_flagged = other["status"] != "ok" and not kpi.classes
            status = words(kpi).statuses()[other["status"]] * is_flagged
            note = kpi.name_class(other["label"], context.names) if kpi.classes else status
            return html.Td([kpi.write(other["prediction"]), html.Small(note)], className="figure")

        return Column(UNSORTED, title, cell)

    others = {spec: title for spec, title in context.kpi_titles.items() if spec != context.record.kpi}
    return {KPI + spec: column(spec, title) for spec, title in others.items()}


def _attribute(context: PageContext, name: str, kind: pa.DataType) -> Column:
    stored, is_number = context.cases.column_of(ATTRIBUTE + name), pa.types.is_floating(kind)

    def cell(case: pd.Series) -> html.Td:
        text = context.names.value(name, write_cell(case[stored], context.timezone))
        return html.Td(text, className="figure" if is_number else "text", title=text)

    return Column(ATTRIBUTE + name, context.names.column(name), cell, is_figure=is_number)
