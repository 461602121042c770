"""A job's stage and progress, kept up to date. When the job ends, the page is drawn again."""

import dash_mantine_components as dmc
from dash import MATCH, Dash, Input, Output, State, dcc, html, no_update, set_props

from dashboard import actions
from dashboard.components import Children, attributes
from dashboard.page import GO_TO
from dashboard.site import Site
from pipeline import jobs
from pipeline.errors import InputError

REDRAW = ""
"""As an address, the page that is shown."""


def job_progress(job: jobs.JobStatus, *, when_done: str = REDRAW, when_cancelled: str = REDRAW) -> html.Div:
    """Return a job that is under way. The addresses say where the user is taken afterwards."""
    return html.Div(
        [
            html.Div(_state(job), id={"job": job.id}),
            html.Button("Cancel", id={"cancel": job.id}, className="button"),
            dcc.Interval(id={"poll": job.id}, interval=3000 if job.background else 700),
            dcc.Store(id={"then": job.id}, data={jobs.State.DONE: when_done, jobs.State.CANCELLED: when_cancelled}),
        ],
        className="job",
    )


def register(app: Dash, site: Site) -> None:
    @app.callback(
        Output({"job": MATCH}, "children"),
        Input({"poll": MATCH}, "n_intervals"),
        Input({"cancel": MATCH}, "n_clicks"),
        State({"job": MATCH}, "id"),
        State({"then": MATCH}, "data"),
        prevent_initial_call=True,
        # A slow answer would otherwise be dropped for the next tick's, time after time.
        running=[(Output({"poll": MATCH}, "disabled"), True, False)],
    )
    def follow(_: int, cancels: int | None, shown: dict[str, str], then: dict[str, str]) -> Children:
        try:
            if cancels:
                actions.cancel_job(site, shown["job"])
            job = site.job(shown["job"])
        except InputError:  # Its project has been deleted.
            set_props(GO_TO, {"data": REDRAW})
            return no_update
        if job.is_active:
            return _state(job)
        # The new page replaces this poll. Until then it ticks slowly, so that a lost redraw is asked for again.
        set_props({"poll": job.id}, {"interval": 5000})
        set_props(GO_TO, {"data": then.get(job.state, REDRAW)})
        return no_update


def _state(job: jobs.JobStatus) -> list[Children]:
    share = html.Span(f"{job.progress:.0%}", className="note")
    return [
        html.Div([html.Strong(job.title, className="clipped"), share], className="job-title"),
        dmc.Progress(value=max(2, 100 * job.progress), size="sm", **attributes(aria_label=job.title)),
        html.P(job.stage, className="note clipped"),
    ]
