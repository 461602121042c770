"""The first step: the log, and the files that may come with it."""

from dash import html

from dashboard.frame.context import AppContext
from dashboard.frame.fields import Field
from dashboard.frame.selection import Selection
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.step import Step
from dashboard.pages.setup.uploading import FORMATS, drop_zone


def files_step(app: AppContext, selection: Selection, draft: Draft) -> Step:
    files = Field(draft)["files"]
    log = drop_zone(app, files["log"], "Drop your event log here, or choose a file", FORMATS, "large", restarts=True)
    needs = "An event log, a history of status changes, or a list of cases with their dates. Other columns help."
    extras = {
        "case_table": ("Case table", "One row a case, with its attributes, as Celonis exports it"),
        "running": ("Running cases", "If the log holds only finished cases, and the open ones come apart"),
    }
    others = [
        html.Div([html.H3(f"{title} (optional)"), drop_zone(app, files[role], f"Add {title.lower()}", advice)])
        for role, (title, advice) in extras.items()
    ]
    body = [html.H2("Event log"), html.P(needs, className="note"), log, html.Div(others, className="halves extras")]
    return Step(draft, [html.Section(body, className="card")], "log" in draft.files)
