"""From a file to a project in training, a step at a time. With a project in the address, that one gets the log."""

from dash import Dash, Input, Output, State, html, no_update, set_props

from dashboard import actions
from dashboard.components import Children, attributes
from dashboard.messages import failure
from dashboard.page import ADDRESS, GO_TO, Page
from dashboard.panels import job_progress
from dashboard.selection import DATA, NEW_PROJECT, PROJECTS, Selection
from dashboard.setup import fields, uploading
from dashboard.setup.columns import columns_step
from dashboard.setup.draft import Draft
from dashboard.setup.fields import DRAFT, action, draft_store, leads_to
from dashboard.setup.files import files_step
from dashboard.setup.finished import finished_step
from dashboard.setup.forecasts import forecasts_step
from dashboard.setup.leaving_out import leaving_out_step
from dashboard.setup.step import Step
from dashboard.site import Site
from pipeline.errors import InputError

TRAIN, REFUSAL = "train", "train-refusal"
STEPS = {
    "file": ("File", files_step),
    "columns": ("Columns", columns_step),
    "leave-out": ("Leave out", leaving_out_step),
    "finished": ("Finished cases", finished_step),
    "forecasts": ("Forecasts", forecasts_step),
}


def layout(site: Site, selection: Selection) -> Children:
    title = f"A log for {site.open(selection, 'editor').project.name}" if selection.project else "New project"
    draft, names = Draft.parse(selection.draft), list(STEPS)
    place = names.index(selection.tab) if selection.tab in STEPS and "log" in draft.files else 0
    try:
        step = STEPS[names[place]][1](site, selection, draft)
    except InputError as error:
        step = Step(draft, [failure(str(error))], is_complete=False)
    back = action("Back", **leads_to(names[place - 1])) if place else None
    if place + 1 < len(names):
        onward = action("Continue", "primary", disabled=not step.is_complete, **leads_to(names[place + 1]))
    else:
        onward = action("Train", "primary", disabled=not step.is_complete, id=TRAIN)
    return [
        html.Header([html.H1(title, className="clipped"), _steps(place, step)], className="heading"),
        *step.body,
        html.Footer([html.Div(id=REFUSAL), back, onward], className="onward"),
        draft_store(step.draft),
    ]


def register(app: Dash, site: Site) -> None:
    fields.register(app)
    uploading.register(app, site)
    job_progress.register(app, site)

    @app.callback(
        Output(REFUSAL, "children"),
        Input(TRAIN, "n_clicks"),
        State(DRAFT, "data"),
        State(ADDRESS, "data"),
        prevent_initial_call=True,
        running=[(Output(TRAIN, "disabled"), True, False)],
    )
    def train(clicks: int | None, chosen: str, address: str) -> Children:
        if not clicks:
            return no_update
        try:
            draft, selection = Draft.parse(chosen), Selection.parse(address)
            files, settings = draft.uploads(site), draft.settings(site)
            scene = site.open(selection) if selection.project else actions.create_project(site, draft.name or "")
            actions.train(scene, files, settings)
        except InputError as error:
            return failure(str(error))
        set_props(GO_TO, {"data": scene.selection.link_to(DATA)})
        return None


def _steps(place: int, step: Step) -> html.Nav:
    buttons = [
        html.Button(
            [html.Span("✓" if number < place else number + 1), title],
            className="done" if number < place else "",
            disabled=number > place and not step.is_complete,
            **leads_to(name),
            **attributes(aria_current="step" if number == place else None),
        )
        for number, (name, (title, _)) in enumerate(STEPS.items())
    ]
    return html.Nav(buttons, className="steps", **attributes(aria_label="Steps"))


PAGE = Page(NEW_PROJECT, "New project", layout, register, scope="workspace", under=PROJECTS)
