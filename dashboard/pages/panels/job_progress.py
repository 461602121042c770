"""A job's stage and progress, kept up to date. When the job ends, the page is drawn again."""

from typing import Any

import dash_mantine_components as dmc
from dash import MATCH, Dash, Input, Output, State, ctx, dcc, html, no_update, set_props

from dashboard.frame import actions
from dashboard.frame.context import AppContext
from dashboard.frame.page import GO_TO, REDRAW
from dashboard.ui.components import Children, attributes
from pipeline.core.errors import InputError
from pipeline.services import jobs

HOME = "home"
"""As an address, the one at which the job's project opens. That depends on what the job finds."""


def job_progress(
    job: jobs.JobStatus, *, can_cancel: bool = True, when_done: str = REDRAW, when_cancelled: str = REDRAW
) -> html.Div:
    """Return a job that is under way. The addresses say where the user is taken afterwards."""
    return html.Div(
        [
            html.Div(_state(job), id=_id("state", job.id)),
            html.Button("Cancel", id=_id("cancel", job.id), className="button", **attributes(data_form="job"))
            if can_cancel
            else None,
            dcc.Interval(id=_id("poll", job.id), interval=3000 if job.background else 700),
            dcc.Store(id=_id("then", job.id), data={jobs.State.DONE: when_done, jobs.State.CANCELLED: when_cancelled}),
        ],
        className="job",
    )


def register(dash: Dash, app: AppContext) -> None:
    @dash.callback(
        Output(_id("state", MATCH), "children"),
        Input(_id("poll", MATCH), "n_intervals"),
        Input(_id("cancel", MATCH), "n_clicks", allow_optional=True),
        State(_id("state", MATCH), "id"),
        State(_id("then", MATCH), "data"),
        prevent_initial_call=True,
        # A slow answer would otherwise be dropped for the next tick's, time after time.
        running=[(Output(_id("poll", MATCH), "disabled"), True, False)],
    )
    def follow(_: int, cancels: int | None, shown: dict[str, str], then: dict[str, str]) -> Children:
        try:
            # The count of clicks stays after a Cancel that failed, and the next poll must not act on it.
            if cancels and any(trigger["part"] == "cancel" for trigger in ctx.triggered_prop_ids.values()):
                actions.cancel_job(app, shown["job"])
            job = app.job(shown["job"])
        except InputError:  # Its project has been deleted.
            set_props(GO_TO, {"data": REDRAW})
            return no_update
        if job.is_active:
            return _state(job)
        set_props(_id("poll", job.id), {"max_intervals": 0})
        address = then.get(job.state, REDRAW)
        set_props(GO_TO, {"data": app.find(job.project_id).home if address == HOME and job.project_id else address})
        return no_update


def _id(part: str, job_id: Any) -> dict[str, Any]:
    # MATCH only pairs components whose ids hold the job under one and the same key.
    return {"job": job_id, "part": part}


def _state(job: jobs.JobStatus) -> list[Children]:
    share = html.Span(f"{job.progress:.0%}", className="note")
    return [
        html.Div([html.Strong(job.title, className="clipped"), share], className="job-title"),
        dmc.Progress(value=max(2, 100 * job.progress), size="sm", **attributes(aria_label=job.title)),
        html.P(job.stage, className="note clipped"),
    ]
