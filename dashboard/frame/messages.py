"""The pipeline's messages name options of the command line. Here they name the form's controls instead."""

import re

from dash import html

from dashboard.ui.components import Children, icon

CONTROLS = {
    "--case-table": "case table",
    "--case": "“Case id”",
    "--activity": "“Activity”",
    "--timestamp": "“Time”",
    "--start": "“Start time”",
    "--time-format": "“Date format”",
    "--encoding": "“Encoding”",
    "--sheet": "“Sheet”",
    "--decimal": "“Decimal mark”",
    "--end-activity": "an end activity",
    "--closing-activity": "a closing activity",
    "--closed-after": "a length of silence",
    "--all-finished": "“Every case is finished”",
    "--as-of": "“Day to replay”",
    "--due": "“Due date”",
    "--target": "a fixed time such as",
    "--rates FILE": "your rates",
}
OPTION = re.compile(rf"(?<![\w'-])({'|'.join(CONTROLS)})(?![\w-])")


def reworded(message: str) -> str:
    return OPTION.sub(lambda option: CONTROLS[option[0]], message)


def without_options(message: str) -> str:
    """Return a question without its remedy, for when the answers are offered as buttons."""
    return " ".join(sentence for sentence in re.split(r"(?<=\.) (?=[A-Z])", message) if not OPTION.search(sentence))


def failure(message: str, *actions: Children) -> html.Div:
    return html.Div([icon("warning"), html.P(reworded(message)), *actions], className="notice failure", role="alert")
