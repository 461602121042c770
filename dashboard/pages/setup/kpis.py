"""A project's KPIs and targets, changed and retrained on the log that it has."""

from dash import html

from dashboard.frame import actions
from dashboard.frame.context import AppContext, cache_key
from dashboard.frame.fields import draft_store
from dashboard.frame.forms import Form, Submission, handling
from dashboard.frame.page import Page
from dashboard.frame.selection import DATA, Selection
from dashboard.pages.setup.draft import Draft, SetupAddress
from dashboard.pages.setup.forecasts import forecasts_form
from dashboard.pages.setup.preview import profile_stored
from dashboard.pages.setup.step import instead_of_result
from dashboard.ui.components import Children, button
from pipeline.analysis.log_profile import LogProfile
from pipeline.core.errors import InputError
from pipeline.services.train import TrainingSettings

PATH, FORM = "/kpis", Form("kpis", "editor")


def layout(app: AppContext, selection: Selection) -> Children:
    context, way_back = app.open(selection, "editor"), selection.link_to(DATA)
    stored = actions.latest_settings(context)
    edited = SetupAddress.of(selection).draft
    heading, job = html.Header(html.H1("KPIs and targets"), className="heading"), profile_stored(context)
    if waiting := instead_of_result(job, Draft(), way_back):
        return [heading, waiting]
    profile = LogProfile.model_validate(job.result["profile"])
    draft = Draft.parse(edited) if edited else Draft.of(stored, {}, profile).changed(reading=Draft().reading)
    draft = draft.changed(based_on=draft.based_on or _digest(stored))
    meanwhile = FORM.answer(html.P("Today's forecasts stay until the new ones are ready.", className="note"))
    save = FORM.button("Save and retrain", look="primary")
    return [
        heading,
        forecasts_form(app, draft, profile, job),
        html.Footer([meanwhile, button("Cancel", way_back), save], className="onward"),
        draft_store(draft),
    ]


def retrain(sent: Submission) -> str:
    draft, latest = Draft.parse(sent["draft"]), actions.latest_settings(sent.context)
    settings = draft.settings(sent.app)
    if _digest(latest) not in (draft.based_on, _digest(settings)):
        raise InputError(
            "The KPIs have been changed since this page was opened, and saving would undo that. "
            "Press Cancel, and make your change again."
        )
    actions.retrain(sent.context, settings)
    return Selection(project=sent.context.project.name).link_to(DATA)


def _digest(settings: TrainingSettings) -> str:
    return cache_key(settings.model_dump_json(exclude={"intake", "levers", "lever_costs"}))[:16]


PAGE = Page(PATH, "KPIs and targets", layout, handling({FORM: retrain}), scope="project", under=DATA)
