"""Each project's state and freshness."""

import dash_mantine_components as dmc
import pandas as pd
from dash import Dash, Input, Output, dcc, html, no_update, set_props

from dashboard import actions
from dashboard.components import Children, attributes, badge, button, empty_state, facts_list, icon
from dashboard.page import GO_TO, Page
from dashboard.selection import DATA, NEW_PROJECT, OVERVIEW, PROJECTS, Selection
from dashboard.site import Scene, Site
from dashboard.wording import write_days, write_time
from pipeline.jobs import JobStatus, State
from pipeline.training import TrainingSettings
from pipeline.workspace import Run

LIST, POLL, DEMO = "projects", "projects-poll", "start-demo"


def layout(site: Site, selection: Selection) -> Children:
    if not site.projects():
        return empty_state(
            "Which running cases will go wrong, and why?",
            "Bring an event log and choose what to forecast, or first look around a simulated bank's loan process.",
            button([icon("plus"), "New project"], NEW_PROJECT, primary=True),
            html.Button("Try the demo", id=DEMO, className="button"),
        )
    cards, is_busy = _cards(site)
    return [
        html.Header(
            [html.H1("Projects"), button([icon("plus"), "New project"], NEW_PROJECT, primary=True)], className="heading"
        ),
        html.Div(cards, id=LIST),
        dcc.Interval(id=POLL, interval=1500, disabled=not is_busy),
    ]


def register(app: Dash, site: Site) -> None:
    @app.callback(
        Output(LIST, "children"), Output(POLL, "disabled"), Input(POLL, "n_intervals"), prevent_initial_call=True
    )
    def follow_jobs(_: int) -> tuple[Children, bool]:
        cards, is_busy = _cards(site)
        return cards, not is_busy

    @app.callback(Output(DEMO, "disabled"), Input(DEMO, "n_clicks"), prevent_initial_call=True)
    def start_demo(clicks: int | None) -> Children:
        if not clicks:
            return no_update
        actions.start_demo(site)
        set_props(GO_TO, {"data": PROJECTS})
        return True


def _cards(site: Site) -> tuple[list[html.Article], bool]:
    scenes = [site.open(Selection(project=project.name)) for project in site.projects()]
    jobs = [site.jobs.of(scene.project) for scene in scenes]
    cards = [_card(scene, its_jobs) for scene, its_jobs in zip(scenes, jobs, strict=True)]
    return cards, any(job.is_active for its_jobs in jobs for job in its_jobs)


def _card(scene: Scene, jobs: list[JobStatus]) -> html.Article:
    run = scene.site.workspace.latest_run(scene.project)
    active = next((job for job in reversed(jobs) if job.is_active), None)
    failed = jobs[0] if jobs and jobs[0].state is State.FAILED else None
    body: list[Children] = _facts(scene, run) if run else []
    if active:
        state = badge("Ready", "better") if run and active.background else badge("Updating" if run else "Training")
        progress = dmc.Progress(value=100 * active.progress, size="sm", **attributes(aria_label=active.title))
        body += [progress, html.P(f"{active.title}: {active.stage}", className="note")]
    elif failed:
        state = badge("Failed", "worse")
        body.append(html.P(f"{failed.title}: {failed.error}", className="toned worse"))
    else:
        state = badge("Ready", "better") if run else badge("Not trained")
    name = html.A(scene.project.name, href=scene.selection.link_to(OVERVIEW if run else DATA))
    return html.Article([html.Header([html.H2(name), state]), *body], className="card project")


def _facts(scene: Scene, run: Run) -> list[Children]:
    age = (pd.Timestamp.now("UTC") - run.created_at) / pd.Timedelta(days=1)
    timezone = TrainingSettings.of(run.training).intake.reading.timezone
    facts = {
        "Running cases": f"{run.log.running_cases:,}",
        "Finished cases": f"{run.log.finished_cases:,}",
        "Replayed as of" if run.log.is_replay else "As of": write_time(run.clock, timezone),
        "Updated": f"{write_days(age)} ago" if age > 1 / 1440 else "Just now",
    }
    kpis = [
        html.A(title, href=scene.selection.link_to(OVERVIEW, kpi=kpi), className="chip")
        for kpi, title in run.kpis.items()
    ]
    return [facts_list(facts), html.Div(kpis, className="controls")]


PAGE = Page(PROJECTS, "Projects", layout, register, scope="workspace", icon="projects")
