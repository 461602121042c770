"""Actions on cases, a case's history, the results of both, and the hold-out."""

from datetime import datetime
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import AwareDatetime, Field, model_validator

from dashboard.api.operation import Answer, Given, operation
from dashboard.frame.context import PageContext
from pipeline.core.errors import InputError
from pipeline.history.comparison import Verdict
from pipeline.history.hold_out import MAX_SHARE
from pipeline.services.case_history import case_history, events_of
from pipeline.services.results import results_of
from pipeline.workspace.database import now
from pipeline.workspace.work_store import ASSIGNED, HANDLED, NOTED, SNOOZED, Kind

MAX_CASES, MAX_SNOOZE_DAYS = 10_000, 3650
CLOCKS_DIFFER_BY = pd.Timedelta(minutes=5)


class NewAction(Given, frozen=True):
    cases: Annotated[list[str], Field(min_length=1, max_length=MAX_CASES)]
    kind: Kind = HANDLED
    name: str = ""
    """If `handled`, what was done, such as "Called". If `assigned`, to whom; empty for nobody."""
    note: str = ""
    days: float | None = Field(default=None, gt=0, le=MAX_SNOOZE_DAYS)
    """If `snoozed`, for how long."""
    taken_at: AwareDatetime | None = None
    """If `handled`, when, unless that is now."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.days is not None) != (self.kind == SNOOZED):
            raise ValueError("give `days` for the kind `snoozed`, and for no other")
        if self.name and self.kind not in (HANDLED, ASSIGNED):
            raise ValueError("only the kinds `handled` and `assigned` take a `name`")
        if self.taken_at and self.kind != HANDLED:
            raise ValueError("only the kind `handled` takes `taken_at`")
        return self


class Action(Answer):
    id: str
    case_id: str
    kind: Kind
    name: str
    note: str
    who: str
    """The account that recorded it; empty without a login."""
    created_at: datetime
    taken_at: datetime | None
    clock: datetime | None
    """The project's clock when it was recorded."""
    until: datetime | None
    """When a snooze ends."""


class Actions(Answer):
    actions: list[Action]


class ActionPaging(Given, frozen=True):
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=100, ge=1, le=10_000)


class WhichAction(Given, frozen=True):
    id: str


class WhichKpi(Given, frozen=True):
    kpi: str = ""
    """By default the project's first."""


class WhichCase(WhichKpi, frozen=True):
    case: str


class PastForecast(Answer):
    clock: datetime
    activity: str | None
    prediction: float
    low: float | None
    high: float | None
    chance: float | None
    """Of missing the target, or of the worse answer."""
    status: str
    label: str | None


class Event(Answer):
    activity: str
    start: datetime
    end: datetime | None


class History(Answer):
    case_id: str
    ended_at: datetime | None
    went_wrong: bool | None
    """Null while it can go either way, and if no run forecast it."""
    held_out: bool
    events: list[Event]
    forecasts: list[PastForecast]
    """The first, the last, and up to six that differed much from the one before."""
    actions: list[Action]


class Month(Answer):
    month: str
    """Of the cases' first forecast."""
    mature: bool
    """Whether nine in ten have turned out. Until then, the counts favour the quick cases."""
    cases: int
    still_open: int
    expected: float
    happened: int
    flagged: int
    flagged_happened: int
    notice_days: float | None
    error: float | None
    """The median, with open cases as the worst."""
    in_range: float | None
    right: float | None


class Effect(Answer):
    action: str
    method: str
    """`matched` with similar cases, or `hold-out` for the list as a whole."""
    verdict: Verdict
    cases: int
    recent: int
    compared: int
    until: datetime | None
    expected: float | None
    happened: int | None
    still_open: int
    controls: int
    without: float | None
    """How many of the compared cases would have gone wrong without it."""
    low: float | None
    high: float | None
    """With `low`, the 95% range of `without`."""


class HoldOut(Given, frozen=True):
    share: float = Field(ge=0, le=MAX_SHARE)
    """Of the cases, to keep off the day's list and out of the alerts."""


class Results(Answer):
    clock: datetime
    hold_out: float
    lost: int
    """Cases that left the exports without an outcome."""
    months: list[Month]
    effects: list[Effect]


@operation("POST", "/projects/{project}/actions", "editor", 201)
def record_actions(context: PageContext, body: NewAction) -> Actions:
    """Record an action on each of some cases. The same request within ten minutes records nothing new."""
    workspace, project, who = context.app.workspace, context.project, context.app.visitor.name
    store, cases = workspace.work_store, body.cases
    events_of(workspace, context.run, cases)  # A mistyped id would otherwise count as a case that got the action.
    if body.kind == HANDLED:
        taken_at = pd.Timestamp(body.taken_at) if body.taken_at else None
        if taken_at is not None and taken_at > now() + CLOCKS_DIFFER_BY:
            raise InputError("`taken_at` lies in the future. Record an action once it has been taken.")
        actions = store.mark_handled(project, cases, body.note, name=body.name, who=who, taken_at=taken_at)
    elif body.days:
        actions = store.snooze(project, cases, body.days, body.note, who=who)
    elif body.kind == ASSIGNED:
        actions = store.assign(project, cases, body.name, body.note, who=who)
    else:
        actions = (store.add_note if body.kind == NOTED else store.reopen)(project, cases, body.note, who=who)
    return Actions.model_validate({"actions": actions})


@operation("GET", "/projects/{project}/actions", "viewer")
def read_actions(context: PageContext, query: ActionPaging) -> Actions:
    """List a project's actions, newest first."""
    actions = context.app.workspace.work_store.actions(context.project, offset=query.offset, limit=query.limit)
    return Actions.model_validate({"actions": actions})


@operation("DELETE", "/projects/{project}/actions", "editor", 204)
def take_back_action(context: PageContext, query: WhichAction) -> None:
    """Take back a mistaken action, as if it had never been recorded. It is safe to repeat."""
    context.app.workspace.work_store.take_back(context.project, query.id)


@operation("GET", "/projects/{project}/history", "viewer")
def read_history(context: PageContext, query: WhichCase) -> History:
    """Give a case's events, past forecasts, actions and ending, however long ago it finished."""
    workspace = context.app.workspace
    log = events_of(workspace, context.run, [query.case])
    history = case_history(workspace, context.run, query.case, query.kpi)
    went_wrong = None if history.outcome is None else history.outcome["went_wrong"]
    return History.model_validate(
        {
            "case_id": query.case,
            "ended_at": _records(log.cases)[0]["end"],
            "went_wrong": None if pd.isna(went_wrong) else went_wrong == 1,
            "held_out": query.case in workspace.work_store.hold_out(context.project),
            "events": _records(log.events),
            "forecasts": _records(history.forecasts),
            "actions": history.actions,
        }
    )


@operation("GET", "/projects/{project}/results", "viewer")
def read_results(context: PageContext, query: WhichKpi) -> Results:
    """Set past forecasts beside what happened, and each kind of action beside comparable cases without it."""
    found = results_of(context.app.workspace, context.run, query.kpi)
    tables = {"months": _records(found.months()), "effects": _records(found.effects())}
    return Results.model_validate(
        {"clock": found.clock, "hold_out": found.hold_out.share, "lost": found.record.lost} | tables
    )


@operation("PUT", "/projects/{project}/hold-out", "owner", 204)
def set_hold_out(context: PageContext, body: HoldOut) -> None:
    """Keep a random share of the cases off the day's list, to measure what the list achieves. 0 ends that."""
    context.app.workspace.work_store.set_hold_out(context.project, body.share, who=context.app.visitor.name)


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


OPERATIONS = (record_actions, read_actions, take_back_action, read_history, read_results, set_hold_out)
