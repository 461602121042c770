"""Errors as the pages show them: a remedy names the form's controls."""

from dash import html

from dashboard.ui.components import Children, icon
from pipeline.core.errors import InputError

CONTROLS = {
    "case": "“Case id”",
    "timestamp": "“Time”",
    "start": "“Start time”",
    "time_format": "“Date format”",
    "timezone": "“Time zone”",
    "decimal": "“Decimal mark”",
    "end_activities": "“Its last step is one of”",
    "closing_activities": "“Or it contains one of”",
    "closed_after": "“Or it has been silent for”",
    "all_finished": "“Every case is finished”",
    "as_of": "“Day to replay”",
    "due": "“Due date”",
    "rates": "“My rates”",
    "force": "“Add it anyway”",
    "map_column": "“Renamed?”",
    "map_activity": "“Renamed?”",
    "model": "“Explain with”",
}
"""The labels that differ from their option's name."""


def worded(error: InputError) -> str:
    return error.worded(lambda option: CONTROLS.get(option, f"“{option.replace('_', ' ').capitalize()}”"))


def failure(message: str, *actions: Children) -> html.Div:
    return html.Div([icon("warning"), html.P(message), *actions], className="notice failure", role="alert")
