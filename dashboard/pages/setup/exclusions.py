"""The step for what should not be learnt from or stored: old periods, test cases and personal columns."""

import dash_mantine_components as dmc
from dash import html

from dashboard.frame.context import AppContext
from dashboard.frame.fields import Field, day, row, tags
from dashboard.frame.selection import Selection
from dashboard.pages.setup.columns import columns_step
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.preview import preview_file
from dashboard.pages.setup.step import Step
from dashboard.ui.components import card

FEW_VALUES = 30
KINDS = {"number": "Numbers", "time": "Dates"}


def exclusions_step(app: AppContext, selection: Selection, draft: Draft) -> Step:
    profile, reading = preview_file(app, draft).profile, Field(draft)["reading"]
    if profile is None:
        return columns_step(app, selection, draft)
    period = card(
        "Periods",
        html.P("Leave out the time when the process worked differently. Cases are kept whole.", className="note"),
        row(
            day("Keep cases started from", reading["started_from"], placeholder="The beginning"),
            day("Keep cases started until", reading["started_until"], placeholder="Today"),
        ),
    )
    conditions = [
        f"{name}={value}"
        for name, column in profile.columns.items()
        if len(column.values) <= FEW_VALUES
        for value in column.values
    ]
    cases = card(
        "Cases",
        html.P(
            "Leave out test cases, or a kind of case that does not belong. * stands for any text.", className="note"
        ),
        tags("With an id like", reading["exclude_cases"], placeholder="Such as TEST*, then Enter"),
        tags("With an event where", reading["exclude_where"], conditions, placeholder="Column=value"),
    )
    boxes = [
        dmc.Checkbox(value=name, label=name, description=KINDS.get(column.kind, ", ".join(column.values[:2])[:60]))
        for name, column in profile.columns.items()
    ]
    columns = card(
        "Columns",
        html.P("Tick those to leave out, such as names and addresses.", className="note"),
        dmc.CheckboxGroup(html.Div(boxes, className="boxes"), **reading["ignore"].control())
        if boxes
        else html.P("The file has no columns besides the case, the activity and the time."),
    )
    intro = html.P(
        "All of this is optional. What you leave out here is left out of later exports too.", className="lead"
    )
    return Step(draft, [intro, html.Div([html.Div([period, cases], className="stack"), columns], className="halves")])
