"""From a file to a project in training, a step at a time. With a project in the address, that one gets the log."""

from dash import Dash, html

from dashboard.frame import actions, fields
from dashboard.frame.context import AppContext
from dashboard.frame.fields import action, draft_store, leads_to
from dashboard.frame.forms import Form, Submission
from dashboard.frame.messages import failure, worded
from dashboard.frame.page import Page
from dashboard.frame.selection import DATA, NEW_PROJECT, PROJECTS, Selection
from dashboard.pages.panels import job_progress
from dashboard.pages.setup import sla_card, uploading
from dashboard.pages.setup.columns import columns_step
from dashboard.pages.setup.draft import Draft, SetupAddress
from dashboard.pages.setup.exclusions import exclusions_step
from dashboard.pages.setup.files import files_step
from dashboard.pages.setup.finished import finished_step
from dashboard.pages.setup.forecasts import forecasts_step
from dashboard.pages.setup.step import Step
from dashboard.ui.components import Children, attributes
from pipeline.core.errors import InputError
from pipeline.services.train import TrainingSettings

FORM = Form("train", "editor")
STEPS = {
    "file": ("File", files_step),
    "columns": ("Columns", columns_step),
    "leave-out": ("Leave out", exclusions_step),
    "finished": ("Finished cases", finished_step),
    "forecasts": ("Forecasts", forecasts_step),
}


def layout(app: AppContext, selection: Selection) -> Children:
    title = f"A log for {app.open(selection, 'editor').project.name}" if selection.project else "New project"
    selection = SetupAddress.of(selection)
    draft, names = Draft.parse(selection.draft), list(STEPS)
    if selection.project and draft.kpis is None and (run := app.workspace.latest_run(app.open(selection).project)):
        draft = draft.following(TrainingSettings.of(run.training))
    place = names.index(selection.tab) if selection.tab in STEPS and "log" in draft.files else 0
    try:
        step = STEPS[names[place]][1](app, selection, draft)
    except InputError as error:
        step = Step(draft, [failure(worded(error))], is_complete=False)
    back = action("Back", **leads_to(names[place - 1])) if place else None
    if place + 1 < len(names):
        onward = action("Continue", "primary", disabled=not step.is_complete, **leads_to(names[place + 1]))
    else:
        onward = FORM.button("Train", look="primary", disabled=not step.is_complete)
    return [
        html.Header([html.H1(title, className="clipped"), _steps(place, step)], className="heading"),
        *step.body,
        html.Footer([FORM.answer(), back, onward], className="onward"),
        draft_store(step.draft),
    ]


def register(dash: Dash, app: AppContext) -> None:
    fields.register(dash)
    uploading.register(dash, app)
    sla_card.register(dash, app)
    job_progress.register(dash, app)
    FORM.handle(dash, app, train)


def train(sent: Submission) -> str:
    draft = Draft.parse(sent["draft"])
    files, settings = draft.uploads(sent.app), draft.settings(sent.app)
    is_new = not Selection.parse(sent.address).project
    context = actions.create_project(sent.app, draft.name or "") if is_new else sent.context
    sent.app.jobs.train(context.project, settings=settings, **files)
    return context.selection.link_to(DATA)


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
