"""The header and the navigation around every page, and the one callback that draws a page from its address."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dash_mantine_components as dmc
from dash import ClientsideFunction, Dash, Input, Output, dcc, html, set_props

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.messages import worded
from dashboard.frame.packing import packed
from dashboard.frame.page import ADDRESS, GO_TO, Page
from dashboard.frame.selection import CASE, DATA, PROJECTS, QUALITY, START, Selection
from dashboard.ui.components import Children, attributes, badge, button, empty_state, icon, menu, notice, switch, tip
from dashboard.ui.figures.theme import FONT
from dashboard.ui.wording import write_time
from pipeline.core.errors import InputError
from pipeline.features.keys import is_plain_value
from pipeline.models.kinds import MODELS
from pipeline.services.sources.freshness import Freshness
from pipeline.workspace.faults import as_fault

THEME: Any = {"fontFamily": FONT, "headings": {"fontFamily": FONT}, "primaryColor": "indigo", "defaultRadius": "md"}

WANTED = "wanted"
"""A store with the address that is to be drawn next."""

STAGES = {
    "completed": "Over the whole case",
    "completed-start": "After the first event",
    "completed-halfway": "Halfway",
    "completed-end": "Before the last event",
}
VIEW_TIPS = {
    True: "The cases that were open when the forecasts were made.",
    False: "Finished cases that the model had not seen, with what really happened.",
}


def frame() -> list[Children]:
    brand = html.A([html.Img(src="/assets/icons/logo.svg", alt=""), "Casecast"], href=PROJECTS, className="brand")
    scheme = dmc.ColorSchemeToggle(
        lightIcon=icon("moon"), darkIcon=icon("sun"), color="gray", **attributes(aria_label="Light or dark")
    )
    unfolds = attributes(aria_label="Pages", aria_controls="navigation", aria_expanded="false")
    pages = html.Button(icon("menu"), id="unfold", className="button quiet", **unfolds)
    return [
        html.Header([pages, brand, html.Div(id="choices"), scheme], id="top"),
        html.Nav(id="navigation", **attributes(aria_label="Main")),
        html.Main(id="content"),
        html.Div(id="failure", **attributes(aria_live="assertive")),
        *(dcc.Store(id=name) for name in (ADDRESS, GO_TO, WANTED, "drawn")),
    ]


def register(dash: Dash, app: AppContext, pages: Sequence[Page]) -> None:
    dash.clientside_callback(ClientsideFunction("casecast", "follow"), Output(WANTED, "data"), Input(GO_TO, "data"))
    dash.clientside_callback(
        ClientsideFunction("casecast", "arrive"), Input("drawn", "data"), prevent_initial_call=True
    )

    def apologise(error: Exception) -> None:
        advice = as_fault(error) or "Reload the page. If this happens again, the server's log has the cause."
        dash.server.logger.exception("A page could not be drawn", exc_info=error)
        set_props("content", {"children": empty_state("Something went wrong", str(advice))})

    @dash.callback(
        *(Output(name, "children") for name in ("choices", "navigation", "content")),
        Output("drawn", "data"),
        Output(ADDRESS, "data"),
        Input(WANTED, "data"),
        on_error=apologise,
    )
    def show(address: str) -> tuple[Children, Children, Children, dict[str, str], str]:
        choices, navigation, content, title, shown = draw(app, pages, led_to := _led_to(app, address))
        project = Selection.parse(shown).project
        return (
            packed(choices),
            packed(navigation),
            packed(content),
            {"asked": address, "address": led_to, "title": f"{title} · Casecast", "project": project},
            shown,
        )


def _led_to(app: AppContext, address: str) -> str:
    if address == START and len(app.projects()) == 1:
        with suppress(InputError):  # Before its first run, its card says how far it is.
            return app.open(Selection()).home
    return address


def draw(app: AppContext, pages: Sequence[Page], address: str) -> tuple[Children, Children, Children, str, str]:
    """Return the header's choices, the navigation, the page, its title and its ADDRESS."""
    selection, page, choices, pinned = Selection(), None, [], {}
    try:
        selection = Selection.parse(address)
        page = next((page for page in pages if page.path == selection.path), None)
        if page is None:
            raise InputError("There is no page at this address.")
        if page.scope != "workspace":
            context = app.open(selection)
            app, selection, choices = app.holding(context), context.selection, _choices(context, page)
        pinned = _pinned(app, page, selection)
        content = page.layout(app, selection)
        if page.scope in ("kpi", "view") and page.shows_forecasts and (weak := _weak_model(context)):
            content = [weak, *(content if isinstance(content, list) else [content])]
    except InputError as error:
        way_out = button("See all projects", PROJECTS, primary=True)
        if page and page.under and choices:
            way_out = button("Go back", selection.link_to(page.under), primary=True)
        content = empty_state("Nothing to show here", worded(error), way_out)
    title = " · ".join(filter(None, [page.title if page else "Not found", selection.project]))
    return (
        choices,
        _navigation(app, pages, page, selection),
        content,
        title,
        selection.link(**pinned, page=selection.page),
    )


def _weak_model(context: PageContext) -> html.Div | None:
    with suppress(InputError):  # A page may have something to show before the first run.
        if weakness := context.quality.weakness:
            evidence = html.A("See the evidence", href=context.selection.link_to(QUALITY))
            return notice(f"{weakness} ", evidence, id="weak-model")
    return None


def _pinned(app: AppContext, page: Page, selection: Selection) -> dict[str, str]:
    """Return the parameters that keep an address from meaning another project or KPI later."""
    pinned = {}
    with suppress(InputError):  # The page itself says what is missing, if it needs it.
        if selection.project:
            pinned["project_id"] = (context := app.open(selection)).project.id
            if page.scope in ("kpi", "view"):
                pinned["kpi"] = context.record.kpi
    return pinned


def _navigation(app: AppContext, pages: Sequence[Page], current: Page | None, selection: Selection) -> list[html.Div]:
    here = current and (current.under or current.path)
    has_projects = bool(selection.project or app.projects())
    groups: dict[str, list[html.A]] = {}
    for page in pages:
        if page.icon and (has_projects or page.scope == "workspace") and (app.visitor.account or not page.needs_login):
            is_here = attributes(aria_current="page" if page.path == here else None)
            link = html.A([icon(page.icon), page.title], href=selection.link_to(page.path), **is_here)
            groups.setdefault(page.group, []).append(link)
    return [html.Div(links, role="group", **attributes(aria_label=group)) for group, links in groups.items()]


def _choices(context: PageContext, page: Page) -> list[Children]:
    start = Selection(path=page.under or page.path)
    projects = [(project.name, start.link(project=project.name)) for project in context.app.projects()]
    choices = [menu(context.project.name, projects, name="project", chosen=context.project.name)]
    view_only = html.Span(badge("View only"), id="view-only", **tip("An owner can make you an editor."))
    standing: list[Children] = [] if context.may("editor") else [view_only]
    models = None
    # The page itself says why there is no run, or no such KPI.
    with suppress(InputError):
        if page.scope != "project":
            choices.append(_kpis(context))
        if page.scope == "view":
            choices += _views(context, start.path)
        standing += [_source_warning(context), *_clock(context)]
        if page.scope != "project" and len(context.run.models(context.record.kpi)) > 1:
            models = _models(context)
    return [*choices, html.Div(standing, id="standing"), models]


def _kpis(context: PageContext) -> dmc.Menu:
    selection, titles = context.selection, context.kpi_titles
    # Statuses and classes belong to one KPI, and so do the borders of a range; the other filters hold for all.
    shared = tuple(key for key in selection.influencer if is_plain_value(key))
    afresh: dict[str, Any] = {"influencer": shared, "status": (), "label": (), "outcome": "", "sort": "urgency"}
    links = [
        (title, selection.link(kpi=kpi, model=selection.model * (selection.model in context.run.models(kpi)), **afresh))
        for kpi, title in titles.items()
    ]
    chosen = titles[context.record.kpi]
    return menu(chosen, links, name="kpi", chosen=chosen)


def _views(context: PageContext, list_path: str) -> list[Children]:
    selection = context.selection

    def link(running: bool) -> str:
        view = "running" if running else "completed"
        # No case is both running and completed.
        return selection.link_to(list_path, view=view) if selection.path == CASE else selection.link(view=view)

    views = switch("Cases", {True: "Running", False: "Completed"}, context.is_running, link, VIEW_TIPS)
    if context.is_running:
        return [views]
    stages = [(title, selection.link(view=view, outcome="")) for view, title in STAGES.items()]
    return [views, menu(STAGES[selection.view], stages, name="stage", chosen=STAGES[selection.view])]


def _source_warning(context: PageContext) -> html.A | None:
    source = context.app.workspace.source_store.find(context.project)
    if source is None or (freshness := Freshness.of(source)).problem is None:
        return None
    warning = badge(f"Source {freshness.state}", "worse")
    return html.A(warning, href=context.selection.link_to(DATA), **tip(freshness.problem.cause))


def _clock(context: PageContext) -> list[Children]:
    info = context.info
    meaning = f"Forecasts use what was known at this time ({info.timezone})."
    clock = html.Div(f"As of {write_time(info.clock, info.timezone)}", id="clock", tabIndex=0, **tip(meaning))
    replay = html.Span(badge("Replay"), tabIndex=0, **tip("The log goes on, so what really happened is shown too."))
    return [replay, clock] if info.replay else [clock]


def _models(context: PageContext) -> dmc.Menu:
    titles = {model: f"Model: {MODELS[model].title}" for model in context.run.models(context.record.kpi)}
    links = [(title, context.selection.link(model=model, effects=None)) for model, title in titles.items()]
    is_default = context.record.model == context.run.training.models[0]
    chosen = titles[context.record.model]
    return menu("Advanced" if is_default else chosen, links, name="model", chosen=chosen)
