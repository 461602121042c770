"""Adding events after a preview, mapping what the export has renamed, and undoing the latest update."""

from contextlib import suppress
from typing import Self

from dash import html
from pydantic import BaseModel, ValidationError

from dashboard.frame import actions
from dashboard.frame.context import AppContext, PageContext, cache_key
from dashboard.frame.fields import Field, action, folded, row, select
from dashboard.frame.forms import Form, Handler, Submission
from dashboard.frame.messages import failure, worded
from dashboard.frame.selection import DATA
from dashboard.pages.panels.job_progress import job_progress
from dashboard.pages.setup.draft import FileRole, kept_uploads
from dashboard.pages.setup.preview import once
from dashboard.pages.setup.uploading import drop_zone
from dashboard.ui.components import Children, card, facts_list, notice
from dashboard.ui.wording import count_of
from pipeline.core.errors import InputError
from pipeline.logs.columns.times import FORMATS, LABELS
from pipeline.logs.merging.checks.evidence import suggested_by
from pipeline.logs.merging.memory import Memory, Renames
from pipeline.logs.preview import preview
from pipeline.services.jobs import JobStatus
from pipeline.services.jobs.adding import Adding
from pipeline.services.refresh import Preview, memory_of
from pipeline.services.undo import undoable
from pipeline.workspace import Run

ADD, UNDO = Form("add-events", "editor"), Form("undo", "editor")
SHOWN_NAMES = 12


class Incoming(BaseModel, frozen=True):
    """The page's draft: the files that are about to be added, and what the user has said about their names."""

    files: dict[FileRole, str] = {}
    renames: Renames = Renames()
    time_format: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(text or "{}")
        except ValidationError as error:
            raise InputError("This address cannot be read. Open the Data page again.") from error

    def adding(self, *, force: bool = False) -> Adding:
        return Adding.of(self.renames, self.time_format, force=force)

    @property
    def is_ready(self) -> bool:
        return "log" in self.files or "running" in self.files


def add_card(context: PageContext, incoming: Incoming, timezone: str) -> html.Section:
    files, app, stored = Field(incoming)["files"], context.app, context.run.log.memory
    advice = "You see what would change before anything does. Rows that are already here count once."
    events = drop_zone(app, files["log"], "Drop new events or a newer export", advice, restarts=True)
    running = drop_zone(app, files["running"], "Drop today's running cases", "Cases that it lacks leave the forecasts.")
    if "running" in incoming.files or (stored and Memory.model_validate(stored).takes_running):
        parts = [running, events]
    else:
        parts = [events, None if incoming.is_ready else folded("I have a file of all the running cases", running)]
    if incoming.is_ready:
        try:
            parts += _preview(context, incoming, timezone)
        except InputError as error:
            parts.append(failure(worded(error)))
        cases = drop_zone(app, files["case_table"], "Add its case table", "One row a case, with its attributes")
        parts.append(folded("The export comes with a case table", cases, is_open="case_table" in incoming.files))
    return card("Add events", *parts, id="add-events")


def undo_card(context: PageContext, runs: list[Run], timezone: str) -> html.Section | None:
    if not (found := undoable(runs)):
        return None
    question = f"Undo the update of run {found.runs[-1].number}? The log, forecasts and alerts go back to run "
    question += f"{found.restored.number}."
    if len(found.runs) > 1:
        question += " The retraining since then goes too" + (", with your new KPIs." if found.loses_choices else ".")
    control = UNDO.button("Undo", runs[0].id, asks=question) if context.may("editor") else None
    facts = facts_list(found.change.facts(timezone)) if found.change else None
    return card("The latest update", facts, UNDO.answer(), controls=control, id="latest-update")


def _preview(context: PageContext, incoming: Incoming, timezone: str) -> list[Children]:
    app, uploads = context.app, kept_uploads(context.app, incoming.files)
    job = once(
        app,
        cache_key("preview", context.run.id, incoming),
        lambda: app.jobs.preview(context.project, incoming.adding(), **uploads),
    )
    if job.is_active:
        return [job_progress(job, when_cancelled=context.selection.link_to(DATA))]
    if job.failure:
        choices = row(_sheet_choice(app, incoming), _date_choice(incoming))
        return [failure(worded(job.failure)), choices, _mapping(context, incoming, None)]
    seen = Preview.model_validate(job.result)
    doubts = [failure(suspicion.text) for suspicion in seen.suspicions]
    if seen.change is None:
        return [*doubts, _buttons(context, incoming, seen), _mapping(context, incoming, seen)]
    replay = context.run.log.is_replay and seen.change.clock != seen.change.clock_before
    notes = [html.P(warning, className="note") for warning in seen.warnings]
    about_dates = any(one.kind in ("future", "leap", "stray_past") for one in seen.suspicions)
    is_weighty = seen.change.overwritten or seen.change.absent_cases or not seen.change.new_events
    return [
        *doubts,
        html.Strong("What would change"),
        facts_list(seen.change.facts(timezone)),
        notice("This project replays a past day. Its clock will move on to the file's last event.") if replay else None,
        folded(count_of(len(notes), "note"), *notes, is_open=bool(is_weighty)) if notes else None,
        row(_date_choice(incoming)) if about_dates or incoming.time_format else None,
        ADD.answer(),
        _buttons(context, incoming, seen),
        _mapping(context, incoming, seen),
    ]


def _sheet_choice(app: AppContext, incoming: Incoming) -> Children:
    upload = app.upload(incoming.files.get("log") or incoming.files["running"])
    with suppress(InputError):
        if sheets := preview(app.workspace.uploads.path(upload)).sheets:
            return select("The sheet with the events", Field(incoming)["renames"]["sheet"], sheets)
    return None


def _date_choice(incoming: Incoming) -> Children:
    orders = {FORMATS[order]: label for order, label in LABELS.items()}
    return select("Date format", Field(incoming)["time_format"], orders, optional=True, placeholder="As before")


def _mapping(context: PageContext, incoming: Incoming, seen: Preview | None) -> Children:
    """Return a choice among the project's names for each name that is new, or has just been mapped."""
    given, fields, lacking = incoming.renames, Field(incoming)["renames"], seen.lacking_columns if seen else []
    suggested = suggested_by(seen.suspicions if seen else [])
    columns = [*given.columns, *(seen.new_columns if seen and lacking else ())]
    activities = [
        *given.activities,
        *suggested.activities,
        *(seen.change.new_activities if seen and seen.change else ()),
    ]
    if seen and any(suspicion.kind == "other_process" for suspicion in seen.suspicions):
        columns, activities = [*given.columns], [*given.activities]
    known = sorted(memory_of(context.app.workspace, context.run).activities) if activities else []
    controls = [
        _choice(f"The {noun} “{name}” is", fields[kind][name], name, choices)
        for kind, noun, names, choices in (
            ("columns", "column", columns, lacking),
            ("activities", "activity", activities, known),
        )
        for name in list(dict.fromkeys(names))[:SHOWN_NAMES]
    ]
    if not controls:
        return None
    advice = html.P(
        "Say which of the project's names each stands for. Later exports are read so too.", className="note"
    )
    return folded("Renamed?", advice, row(*controls), is_open=suggested != Renames() or given != Renames())


def _choice(label: str, field: Field, name: str, choices: list[str]) -> Children:
    """A name that is mapped to itself is a new one."""
    return select(label, field.guessed(name), {name: "A new one"} | {choice: choice for choice in choices})


def _buttons(context: PageContext, incoming: Incoming, seen: Preview) -> html.Div:
    if not seen.suspicions:
        return html.Div(ADD.button("Add and rescore", look="primary"))
    suggested, buttons = suggested_by(seen.suspicions), []
    if suggested != Renames():
        mapped = Field(incoming)["renames"].becomes(incoming.renames.then(suggested).model_dump(exclude_defaults=True))
        buttons.append(action("Use the suggested names", "primary", **mapped))
    buttons.append(action("Discard the file", "" if buttons else "primary", **Field(incoming)["files"].becomes(None)))
    if seen.change:
        asks = "Add this file as it is? You can undo that afterwards."
        buttons.append(ADD.button("Add it anyway", context.run.id, "danger", asks=asks))
    return html.Div(buttons, className="controls")


def _add(sent: Submission) -> str:
    """The button that forces names the run with which the file was compared."""
    incoming = Incoming.parse(sent["draft"])
    if not incoming.is_ready:
        raise InputError("Choose a file first.")
    if sent.press not in ("", sent.context.run.id):
        raise InputError("The project has changed since this preview. Reload the page to compare the file again.")
    actions.add_events(sent.context, kept_uploads(sent.app, incoming.files), incoming.adding(force=bool(sent.press)))
    return sent.context.selection.link_to(DATA)


def _undo(sent: Submission) -> None:
    actions.undo_update(sent.context, sent.press, force=True)  # Its question has named all that goes.


def news_of(job: JobStatus, run: Run) -> Children:
    """Say what became of a finished job that added events, unless the run is its result."""
    if job.result["run"] > run.number:
        return html.Div(html.P(f"The update was undone. Run {run.number} is the latest."), className="notice success")
    if run.created_at < job.submitted_at:
        origin = "file" if job.kind == "add" else "pull"
        return notice(f"The last {origin} held nothing new, so the forecasts stay as they were.")
    return None


FORMS: dict[Form, Handler] = {ADD: _add, UNDO: _undo}
