"""One screen of the New project page."""

from dataclasses import dataclass
from typing import Any

from dash import html

from dashboard.frame.fields import Field, action
from dashboard.frame.messages import failure, worded
from dashboard.pages.panels.job_progress import job_progress
from dashboard.pages.setup.draft import Draft
from dashboard.ui.components import Children, card
from pipeline.services.jobs import JobStatus

QUESTIONS = {
    "sheet": "Which sheet holds the events?",
    "case": "Which column tells the cases apart?",
    "activity": "Which column says what was done?",
    "timestamp": "Which column says when it happened?",
    "time_format": "Which comes first in these dates?",
    "shape": "What is a row of this file?",
    "status_field": "Which field is the status?",
    "shifted_rows": "Some rows have too many cells",
    "decimal": "How are numbers written in this file?",
}


@dataclass(frozen=True)
class Step:
    draft: Draft
    """With the guesses that the form shows."""
    body: list[Children]
    is_complete: bool = True


def ask(draft: Draft, question: dict[str, Any]) -> html.Section:
    field = Field(draft)["reading"][question["option"]]
    answers = [action(label, **field.becomes(value)) for value, label in question["choices"].items()]
    title = QUESTIONS.get(question["option"], "How should this file be read?")
    cause = html.P(question["text"], className="note")
    return html.Section([html.H2(title), cause, html.Div(answers, className="controls")], className="card question")


def instead_of_result(job: JobStatus, draft: Draft, way_back: str) -> Children:
    """Return what to show while a job that reads a log has no result: its progress, its failure or its question."""
    if job.is_active:
        return card("Reading the whole log", job_progress(job, when_cancelled=way_back))
    if job.failure:
        return failure(worded(job.failure))
    return ask(draft, job.result["question"]) if "question" in job.result else None
