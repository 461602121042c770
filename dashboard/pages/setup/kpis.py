"""A project's KPIs and targets, changed and retrained on the log that it has."""

from dash import Dash, Input, Output, State, html, no_update, set_props

from dashboard.frame import actions
from dashboard.frame.context import AppContext
from dashboard.frame.messages import failure, worded
from dashboard.frame.page import ADDRESS, GO_TO, Page
from dashboard.frame.selection import DATA, Selection
from dashboard.pages.setup.draft import Draft, SetupAddress
from dashboard.pages.setup.fields import DRAFT, action, draft_store
from dashboard.pages.setup.forecasts import forecasts_form
from dashboard.pages.setup.preview import outline_stored
from dashboard.pages.setup.step import instead_of_result
from dashboard.ui.components import Children, button
from pipeline.analysis.log_profile import LogProfile
from pipeline.core.errors import InputError
from pipeline.services.train import TrainingSettings

PATH = "/kpis"
RETRAIN, REFUSAL = "retrain-changed", "retrain-refusal"


def layout(app: AppContext, selection: Selection) -> Children:
    context, way_back = app.open(selection, "editor"), selection.link_to(DATA)
    stored = TrainingSettings.of(context.run.training)
    edited = SetupAddress.of(selection).draft
    heading, job = html.Header(html.H1("KPIs and targets"), className="heading"), outline_stored(context)
    if waiting := instead_of_result(job, Draft(), way_back):
        return [heading, waiting]
    profile = LogProfile.model_validate(job.result["outline"])
    draft = Draft.parse(edited) if edited else Draft.of(stored, {}, profile).changed(reading=Draft().reading)
    meanwhile = html.Div(html.P("Today's forecasts stay until the new ones are ready.", className="note"), id=REFUSAL)
    retrain = action("Save and retrain", "primary", id=RETRAIN)
    return [
        heading,
        forecasts_form(app, draft, profile),
        html.Footer([meanwhile, button("Cancel", way_back), retrain], className="onward"),
        draft_store(draft),
    ]


def register(dash: Dash, app: AppContext) -> None:
    @dash.callback(
        Output(REFUSAL, "children"),
        Input(RETRAIN, "n_clicks"),
        State(DRAFT, "data"),
        State(ADDRESS, "data"),
        prevent_initial_call=True,
    )
    def retrain(clicks: int | None, chosen: str, address: str) -> Children:
        if not clicks:
            return no_update
        try:
            context = app.at(address)
            actions.retrain(context, Draft.parse(chosen).settings(app))
        except InputError as error:
            return failure(worded(error))
        set_props(GO_TO, {"data": Selection(project=context.project.name).link_to(DATA)})
        return no_update


PAGE = Page(PATH, "KPIs and targets", layout, register, scope="project", under=DATA)
