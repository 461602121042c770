"""A project's log, runs and jobs, and the daily work: adding events and retraining."""

import pandas as pd
from dash import html

from dashboard.frame import actions
from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.fields import draft_store, folded, row, text
from dashboard.frame.forms import Form, Handler, Submission, handling
from dashboard.frame.messages import failure, worded
from dashboard.frame.page import Page
from dashboard.frame.selection import DATA, NEW_PROJECT, OVERVIEW, PROJECTS, Selection
from dashboard.pages.data import source, updating
from dashboard.pages.data.history import jobs_card, runs_card
from dashboard.pages.data.names import names_card
from dashboard.pages.panels.job_progress import HOME, job_progress
from dashboard.pages.panels.log_report import ROLE_NAMES, chips, how_cases_end, what_was_read, what_was_skipped
from dashboard.pages.setup import kpis
from dashboard.pages.setup.draft import Draft, SetupAddress
from dashboard.ui.components import Children, button, card, empty_state, facts_list, opening
from dashboard.ui.wording import count_of, write_time
from pipeline.core.errors import InputError
from pipeline.logs.report import Report
from pipeline.services import jobs, projects
from pipeline.services.train import TrainingSettings

SEPARATORS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"}
NEWS_FOR = pd.Timedelta(minutes=15)
RETRAIN = Form("retrain", "editor")
RENAME, DELETE = Form("rename-project", "owner"), Form("delete-project", "owner")


def layout(app: AppContext, selection: Selection) -> Children:
    context, draft = app.open(selection), updating.Incoming.parse(SetupAddress.of(selection).draft)
    its_jobs, runs = app.jobs.of(context.project), app.workspace.runs(context.project)
    last = next((job for job in its_jobs if not job.background), None)
    if not runs:
        return [html.Header(html.H1(context.project.name), className="heading"), *_untrained(context, last)]
    timezone = TrainingSettings.of(context.run.training).intake.reading.timezone
    active = [job_progress(job, can_cancel=context.may("editor")) for job in reversed(its_jobs) if job.is_active]
    adding = updating.add_card(context, draft, timezone) if context.may("editor") else None
    left = [adding, source.source_card(context, timezone), _read_card(context, timezone), _endings_card(context)]
    right = [
        updating.undo_card(context, runs, timezone),
        _models_card(context, timezone),
        names_card(context),
        runs_card(runs, timezone),
        jobs_card(its_jobs, timezone),
        _manage(context),
    ]
    return [
        html.Header(html.H1("Data"), className="heading"),
        opening(_standing(context, timezone)),
        _news(context, last),
        html.Section(active, className="card", id="active-jobs") if active else None,
        html.Div([html.Div(left, className="stack"), html.Div(right, className="stack")], className="halves"),
        draft_store(draft),
    ]


def _standing(context: PageContext, timezone: str) -> str:
    run = context.run
    cases = f"{count_of(run.log.running_cases, 'running case')} and {run.log.finished_cases:,} finished"
    return f"The forecasts know the log up to {write_time(run.clock, timezone)}, with {cases}."


def _retrain(sent: Submission) -> None:
    actions.retrain(sent.context)


def _rename(sent: Submission) -> str:
    renamed = sent.app.workspace.rename_project(sent.context.project, sent["name"])
    return sent.context.selection.link_to(DATA, project=renamed.name)


def _delete(sent: Submission) -> str:
    projects.delete_project(sent.app.workspace, sent.context.project)
    return PROJECTS


def _untrained(context: PageContext, last: jobs.JobStatus | None) -> list[Children]:
    if last and last.is_active:
        advice = "The forecasts open when they are ready. Training goes on if you close this page."
        progress = job_progress(last, can_cancel=context.may("editor"), when_done=HOME)
        return [html.Div([html.H2("Learning from your log"), html.P(advice), progress], className="empty")]
    title, error = "This project has no forecasts yet", worded(last.failure) if last and last.failure else ""
    advice = error or "It needs a log."
    onward = (
        button("Bring a log", context.selection.link_to(NEW_PROJECT), primary=True) if context.may("editor") else None
    )
    if last and last.kind == "train":
        title = "The training failed" if error else "The training was cancelled"
        advice = error or "The file and the choices are kept."
        onward = _review_button(context, last, primary=True) or onward
    return [empty_state(title, advice, onward), _manage(context)]


def _review_button(context: PageContext, job: jobs.JobStatus, *, primary: bool = False) -> html.A | None:
    """Return the way back to the form as it stood when this training was asked for, if the visitor can take it."""
    asked = context.app.workspace.job_store.get(job.id).arguments
    if not context.may("editor") or not asked.get("settings"):
        return None
    try:
        draft = Draft.of(TrainingSettings.model_validate(asked["settings"]), asked.get("files", {}))
        address = context.selection.link_to(kpis.PATH, draft=draft.text)
        if job.kind == "train":
            draft.uploads(context.app)
            address = context.selection.link_to(NEW_PROJECT, tab="forecasts", draft=draft.text)
    except InputError:  # The KPI's text cannot be read, or the file is someone else's or gone.
        return None
    return button("Review the choices", address, primary=primary)


def _news(context: PageContext, last: jobs.JobStatus | None) -> Children:
    """Say how the last thing that the user asked for went."""
    if last and last.failure:
        again = _review_button(context, last)
        return failure(f"{last.title} failed, so the forecasts stay as they were. {worded(last.failure)}", again)
    if not last or last.state is not jobs.State.DONE or pd.Timestamp.now("UTC") - last.updated_at > NEWS_FOR:
        return None
    if last.kind in ("add", "pull") and (news := updating.news_of(last, context.run)):
        return news
    summary = f"The forecasts are up to date, with {count_of(context.run.log.running_cases, 'running case')}."
    overview = button("See the forecasts", Selection(project=context.project.name).link_to(OVERVIEW), primary=True)
    return html.Div([html.P(summary), overview], className="notice success", role="status")


def _read_card(context: PageContext, timezone: str) -> html.Section:
    report = Report.model_validate(context.run.log.report)
    roles = {ROLE_NAMES[role]: column for role, column in report.columns.items()}
    source = {name.capitalize(): SEPARATORS.get(value, value) for name, value in report.source.items()}
    details = folded(
        "Columns and format", facts_list(roles | source | {"Time zone": timezone}), chips([*report.attributes])
    )
    return card("The latest file", what_was_read(report, timezone), what_was_skipped(report), details, id="latest-file")


def _endings_card(context: PageContext) -> html.Section:
    log = context.run.log
    counts = facts_list({"Finished cases": f"{log.finished_cases:,}", "Running cases": f"{log.running_cases:,}"})
    return card("How cases end", counts, *how_cases_end(log.endings), help="New events are judged by these rules.")


def _models_card(context: PageContext, timezone: str) -> html.Section:
    run, learnt = context.run, context.run.training.log
    since = run.log.finished_cases - learnt.finished_cases
    note = f"Trained on {write_time(run.training.created_at, timezone)}"
    note += f" with {count_of(learnt.finished_cases, 'finished case')}."
    note += f" Since then, {since:,} more {'has' if since == 1 else 'have'} finished." if since > 0 else ""
    controls = [button("Change KPIs or targets", context.selection.link_to(kpis.PATH)), RETRAIN.button("Retrain")]
    controls = controls if context.may("editor") else []
    return card(
        "Models",
        chips([*context.kpi_titles.values()]),
        html.P(note, className="note"),
        RETRAIN.answer(),
        controls=controls,
    )


def _manage(context: PageContext) -> html.Section | None:
    if not context.may("editor"):
        return None
    name = text("Project name", RENAME.field("name", context.project.name))
    warning = html.P(f"This deletes {context.project.name} with its log, models and forecasts. It cannot be undone.")
    another = "Another file takes the place of every event that is here. The KPIs, targets and exclusions are kept."
    bring = html.Div(button("Bring a log", context.selection.link_to(NEW_PROJECT)))
    replace = folded("Replace the log", html.P(another), bring)
    if not context.may("owner"):
        return card("Project", replace)
    return card(
        "Project",
        row(name, RENAME.button("Rename")),
        RENAME.answer(),
        replace,
        folded(
            "Delete the project", warning, DELETE.answer(), html.Div(DELETE.button("Delete for good", look="danger"))
        ),
    )


FORMS: dict[Form, Handler] = {RETRAIN: _retrain, RENAME: _rename, DELETE: _delete}
PAGE = Page(DATA, "Data", layout, handling(FORMS | updating.FORMS | source.FORMS), scope="project", icon="data")
