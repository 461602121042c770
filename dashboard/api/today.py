"""The day's list, and the project's choices that make it."""

from datetime import datetime
from typing import Literal

from dashboard.api.operation import Answer, Given, operation
from dashboard.api.results import About, Reading, Which, records
from dashboard.frame.context import AppContext, PageContext
from pipeline.analysis.day_list import ADVICE_COLUMNS
from pipeline.analysis.workload import USUAL_CAPACITY, Per
from pipeline.services.today import change_workload, day_list


class WhichList(Which, frozen=True):
    capacity: int | None = None
    """By default the project's."""
    by: str | None = None
    """A column whose values each have that capacity, or `team`, `owner` or `all`."""
    team: str | None = None
    owner: str | None = None
    """With `team`, only that part of the list. Empty is the cases that have none."""


class ListedCase(Answer):
    case_id: str
    due: datetime | None
    """In the project's time zone."""
    chance: float | None
    """Of missing the target, or of the worse answer."""
    reason: str
    section: Literal["today", "week", "later"]
    """When it is due. Without due times, all are for `today`."""
    team: str
    owner: str
    amount: float | None
    last_activity: str | None
    advice: str
    """What to do and what it gains, in words. Empty without advice."""
    lever: str | None
    action: str | None
    gain: float | None
    """Against the case's forecast, which counts on some cases getting the action anyway."""
    gain_low: float | None
    gain_high: float | None


class Today(About):
    counts: dict[str, int]
    """The cases of each section: also `next`, `unlikely`, `late`, `done`, `handled`, `snoozed`, `held` and `other`."""
    items: list[ListedCase]
    """In the order in which to work on them."""


class WorkloadChange(Given, frozen=True):
    """What is left out stays as it is."""

    capacity: int = USUAL_CAPACITY
    per: Per = "all"
    """Whose capacity it is."""
    team: str | None = None
    owner: str | None = None
    amount: str | None = None
    """Like `team` and `owner`, a column of the log. Null is guessed, and empty is none."""


class Workload(Answer):
    capacity: int
    per: Per
    team: str | None
    owner: str | None
    amount: str | None
    """Like `team` and `owner`, the column in use, chosen or guessed."""


@operation("GET", "/projects/{project}/today", "viewer")
def read_today(app: AppContext, context: PageContext, query: WhichList) -> Today:
    """Read the cases to work on today: at risk, not yet lost, and as many as the team can handle."""
    reading, choices = Reading(context, query), query.model_dump(exclude={"run"})
    day = day_list(app.workspace, reading.run, **choices)
    cases, counts = day.table(), day.counts()["cases"]
    cases = cases.assign(due=cases["due"].dt.tz_convert(day.cases.forecast_set.info.timezone))
    cases = cases if day.has_advice else cases.assign(**dict.fromkeys(ADVICE_COLUMNS))
    about = reading.about() | {"total": counts.sum()}
    return Today(**about, counts=counts.to_dict(), items=records(cases, ListedCase))


@operation("GET", "/projects/{project}/workload", "viewer")
def get_workload(app: AppContext, context: PageContext) -> Workload:
    """Read how many cases can be handled a day, and which columns hold the team, the owner and the amount."""
    return _workload(app, context)


@operation("PATCH", "/projects/{project}/workload", "editor")
def set_workload(app: AppContext, context: PageContext, body: WorkloadChange) -> Workload:
    """Change the capacity, or the columns for the team, the owner and the amount."""
    change_workload(app.workspace, context.run, **body.model_dump(exclude_unset=True))
    return _workload(app, context)


def _workload(app: AppContext, context: PageContext) -> Workload:
    day = day_list(app.workspace, context.run)
    return Workload(capacity=day.workload.capacity, per=day.per, **day.columns.model_dump())


OPERATIONS = (read_today, get_workload, set_workload)
