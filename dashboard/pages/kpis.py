"""A project's KPIs and targets, changed and retrained on the log that it has."""

from dash import Dash, Input, Output, State, html, no_update, set_props

from dashboard import actions
from dashboard.components import Children, button
from dashboard.messages import failure
from dashboard.page import ADDRESS, GO_TO, Page
from dashboard.selection import DATA, Selection
from dashboard.setup.draft import Draft
from dashboard.setup.fields import DRAFT, action, draft_store
from dashboard.setup.forecasts import forecasts_form
from dashboard.setup.looking import outline_stored
from dashboard.setup.step import instead_of_result
from dashboard.site import Site
from pipeline.errors import InputError
from pipeline.outline import Outline
from pipeline.training import TrainingSettings

PATH = "/kpis"
RETRAIN, REFUSAL = "retrain-changed", "retrain-refusal"


def layout(site: Site, selection: Selection) -> Children:
    scene, way_back = site.open(selection, "editor"), selection.link_to(DATA)
    stored = TrainingSettings.of(scene.run.training)
    draft = Draft.parse(selection.draft) if selection.draft else Draft.of(stored, {}).changed(reading=Draft().reading)
    heading, job = html.Header(html.H1("KPIs and targets"), className="heading"), outline_stored(scene)
    if waiting := instead_of_result(job, draft, way_back):
        return [heading, waiting]
    meanwhile = html.Div(html.P("Today's forecasts stay until the new ones are ready.", className="note"), id=REFUSAL)
    retrain = action("Save and retrain", "primary", id=RETRAIN)
    return [
        heading,
        forecasts_form(site, draft, Outline.model_validate(job.result["outline"])),
        html.Footer([meanwhile, button("Cancel", way_back), retrain], className="onward"),
        draft_store(draft),
    ]


def register(app: Dash, site: Site) -> None:
    @app.callback(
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
            scene = site.at(address)
            actions.retrain(scene, Draft.parse(chosen).settings(site))
        except InputError as error:
            return failure(str(error))
        set_props(GO_TO, {"data": Selection(project=scene.project.name).link_to(DATA)})
        return no_update


PAGE = Page(PATH, "KPIs and targets", layout, register, scope="project", under=DATA)
