"""Each project's state and freshness."""

from contextlib import suppress

import dash_mantine_components as dmc
import pandas as pd
from dash import Dash, Input, Output, dcc, html

from dashboard.frame import actions
from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.forms import Form
from dashboard.frame.messages import worded
from dashboard.frame.page import Page
from dashboard.frame.selection import DATA, NEW_PROJECT, PROJECTS, Selection
from dashboard.pages.panels.risk import risk_sentence
from dashboard.ui.components import Children, attributes, badge, button, empty_state, facts_list, icon
from dashboard.ui.wording import write_days, write_time
from pipeline.core.errors import InputError
from pipeline.kpis import Timed
from pipeline.services.jobs import JobStatus
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Run

LIST, POLL, DEMO = "projects", "projects-poll", Form("demo", "viewer")


def layout(app: AppContext, selection: Selection) -> Children:
    if not app.projects():
        return empty_state(
            "Which running cases will go wrong, and why?",
            "Bring an event log and choose what to forecast, or first look around a simulated bank's loan process.",
            button([icon("plus"), "New project"], NEW_PROJECT, primary=True),
            DEMO.button("Try the demo"),
            DEMO.answer(),
        )
    cards, is_busy = _cards(app)
    return [
        html.Header(
            [html.H1("Projects"), button([icon("plus"), "New project"], NEW_PROJECT, primary=True)], className="heading"
        ),
        html.Div(cards, id=LIST),
        dcc.Interval(id=POLL, interval=1500, disabled=not is_busy),
    ]


def register(dash: Dash, app: AppContext) -> None:
    @dash.callback(
        Output(LIST, "children"), Output(POLL, "disabled"), Input(POLL, "n_intervals"), prevent_initial_call=True
    )
    def follow_jobs(_: int) -> tuple[Children, bool]:
        cards, is_busy = _cards(app)
        return cards, not is_busy

    DEMO.handle(dash, app, lambda sent: actions.start_demo(app))


def _cards(app: AppContext) -> tuple[list[html.Article], bool]:
    contexts = [app.open(Selection(project=project.name)) for project in app.projects()]
    jobs = [app.jobs.of(context.project) for context in contexts]
    cards = [_card(context, its_jobs) for context, its_jobs in zip(contexts, jobs, strict=True)]
    return cards, any(job.is_active for its_jobs in jobs for job in its_jobs)


def _card(context: PageContext, jobs: list[JobStatus]) -> html.Article:
    run = context.app.workspace.latest_run(context.project)
    active = next((job for job in reversed(jobs) if job.is_active), None)
    failed = jobs[0] if jobs else None
    body: list[Children] = _facts(context, run) if run else []
    if active:
        state = badge("Ready", "better") if run and active.background else badge("Updating" if run else "Training")
        progress = dmc.Progress(value=100 * active.progress, size="sm", **attributes(aria_label=active.title))
        body += [progress, html.P(f"{active.title}: {active.stage}", className="note")]
    elif failed and failed.failure:
        state = badge("Failed", "worse")
        body.append(html.P(f"{failed.title}: {worded(failed.failure)}", className="toned worse"))
    else:
        state = badge("Ready", "better") if run else badge("Not trained")
    name = html.A(context.project.name, href=context.home if run else context.selection.link_to(DATA))
    return html.Article([html.Header([html.H2(name), state]), *body], className="card project")


def _risk(context: PageContext) -> html.P | None:
    with suppress(InputError):  # The project's own pages say what is wrong with its files.
        if context.total:
            return html.P(risk_sentence(context), className="risk")
    return None


def _open_cases(context: PageContext, run: Run) -> dict[str, str]:
    """Running cases are those of the card's sentence and of the pages, which leave out one whose clock has stopped."""
    with suppress(InputError):
        if others := run.log.running_cases - context.total:
            title = "Open, but clock stopped" if isinstance(context.kpi, Timed) else "Open, nothing to forecast"
            return {"Running cases": f"{context.total:,}", title: f"{others:,}"}
    return {"Running cases": f"{run.log.running_cases:,}"}


def _facts(context: PageContext, run: Run) -> list[Children]:
    age = (pd.Timestamp.now("UTC") - run.created_at) / pd.Timedelta(days=1)
    timezone = TrainingSettings.of(run.training).intake.reading.timezone
    facts = {
        **_open_cases(context, run),
        "Finished cases": f"{run.log.finished_cases:,}",
        "Replayed as of" if run.log.is_replay else "As of": write_time(run.clock, timezone),
        "Updated": f"{write_days(age)} ago" if age > 1 / 1440 else "Just now",
    }
    kpis = [
        html.A(title, href=Selection.parse(context.home).link(kpi=kpi), className="chip")
        for kpi, title in context.kpi_titles.items()
    ]
    return [_risk(context), facts_list(facts), html.Div(kpis, className="controls")]


PAGE = Page(PROJECTS, "Projects", layout, register, scope="workspace", icon="projects")
