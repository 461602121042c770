"""A project's runs and jobs."""

from dash import html

from dashboard.frame.messages import worded
from dashboard.ui.components import Children, badge, card, figure_head, table
from dashboard.ui.wording import count_of, write_time
from pipeline.services.jobs import JobStatus, State
from pipeline.workspace import Run

SHOWN_JOBS = 12
STATES = {
    State.QUEUED: ("Waiting", "neutral"),
    State.RUNNING: ("Running", "neutral"),
    State.DONE: ("Done", "better"),
    State.FAILED: ("Failed", "worse"),
    State.CANCELLED: ("Cancelled", "neutral"),
}


def runs_card(runs: list[Run], timezone: str) -> html.Section:
    rows = [
        html.Tr(
            [
                html.Td(run.number),
                html.Td(write_time(run.clock, timezone)),
                html.Td(write_time(run.created_at, timezone)),
                *(html.Td(f"{n:,}", className="figure") for n in (run.log.running_cases, run.log.finished_cases)),
            ]
        )
        for run in runs
    ]
    head = ["Run", "As of", "Made", *(figure_head(title) for title in ("Running", "Finished"))]
    meaning = f"Each training and each update makes a run of forecasts. The pages show the newest. Times: {timezone}."
    return card("Runs", table(head, rows), help=meaning, id="runs")


def jobs_card(jobs: list[JobStatus], timezone: str) -> html.Section:
    rows = [
        html.Tr(
            [
                html.Td([job.title, _notes(job)]),
                html.Td(write_time(job.submitted_at, timezone), className="whole"),
                html.Td(badge(*STATES[job.state]), className="whole"),
            ]
        )
        for job in jobs[:SHOWN_JOBS]
    ]
    none = html.P("No job has run in the last month.", className="note")
    return card("Jobs", table(["Job", "Asked for", "State"], rows, className="wrapping") if rows else none, id="jobs")


def _notes(job: JobStatus) -> Children:
    if job.failure:
        return html.Small(worded(job.failure))
    notes = [html.Small(note) for note in job.result.get("warnings", [])]
    return html.Details([html.Summary(count_of(len(notes), "note")), *notes]) if notes else None
