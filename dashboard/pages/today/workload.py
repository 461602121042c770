"""How many cases the team can handle, and which columns say whose they are and what is at stake."""

from typing import Any

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import number, select
from dashboard.frame.forms import Form, Submission, popover
from dashboard.pages.panels.filter_bar import filter_fields
from dashboard.ui.components import Children
from dashboard.ui.day_words import PER
from pipeline.analysis.cases import ATTRIBUTE
from pipeline.analysis.day_list import DayList
from pipeline.core.errors import InputError
from pipeline.services.today import change_workload, work_columns

FORM = Form("workload", "editor")
COLUMNS = {"team": "Team", "owner": "Owner", "amount": "At stake"}


def controls(context: PageContext, day: DayList) -> Children:
    label = f"We can handle {day.workload.capacity:,} a day{'' if day.per == 'all' else f' {PER[day.per]}'}"
    if not context.may("editor"):
        return html.Span(label, className="note")
    fields = filter_fields(context)
    titles = {name: fields[ATTRIBUTE + name] for name in context.info.attributes if ATTRIBUTE + name in fields}
    numbers = {name: title for name, title in titles.items() if context.cases.is_number(name)}
    inside: dict[str, Any] = {"comboboxProps": {"withinPortal": False}}
    columns = [
        select(
            title,
            FORM.field(kind, getattr(day.columns, kind)),
            numbers if kind == "amount" else titles,
            optional=True,
            **inside,
        )
        for kind, title in COLUMNS.items()
    ]
    return popover(
        label,
        number("Cases a day", FORM.field("capacity", day.workload.capacity)),
        select("Counted", FORM.field("per", day.per), PER, **inside),
        *columns,
        html.P("These hold for everyone in the project.", className="note"),
        FORM.button("Save", look="primary"),
        FORM.answer(),
    )


def save(sent: Submission) -> None:
    if (capacity := sent.number("capacity", "Cases a day")) is None:
        raise InputError("Say how many cases can be handled a day.")
    context = sent.context
    shown = work_columns(sent.app.workspace, context.run, context.record.kpi)
    # A guess that was left alone stays a guess, and so follows a new log.
    columns = {kind: sent[kind] for kind, name in shown if sent[kind] != (name or "")}
    change_workload(sent.app.workspace, context.run, context.record.kpi, capacity=capacity, per=sent["per"], **columns)
