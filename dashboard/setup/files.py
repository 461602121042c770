"""The first step: the log, and the files that may come with it."""

from dash import html

from dashboard.selection import Selection
from dashboard.setup.draft import Draft
from dashboard.setup.fields import Field
from dashboard.setup.step import Step
from dashboard.setup.uploading import FORMATS, drop_zone
from dashboard.site import Site


def files_step(site: Site, selection: Selection, draft: Draft) -> Step:
    files = Field(draft)["files"]
    log = drop_zone(site, files["log"], "Drop your event log here, or choose a file", FORMATS, "large", restarts=True)
    needs = "A log has a row for each thing that happened: the case, the activity and the time. Other columns help."
    extras = {
        "case_table": ("Case table", "One row a case, with its attributes, as Celonis exports it"),
        "running": ("Running cases", "If the log holds only finished cases, and the open ones come apart"),
    }
    others = [
        html.Div([html.H3(f"{title} (optional)"), drop_zone(site, files[role], f"Add {title.lower()}", advice)])
        for role, (title, advice) in extras.items()
    ]
    body = [html.H2("Event log"), html.P(needs, className="note"), log, html.Div(others, className="halves extras")]
    return Step(draft, [html.Section(body, className="card")], "log" in draft.files)
