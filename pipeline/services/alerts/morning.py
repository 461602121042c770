"""The day's list as a message, at a set local time."""

from collections.abc import Iterator
from datetime import time
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel

from pipeline.analysis.day_list import DayList
from pipeline.analysis.triage import LISTED, has_due
from pipeline.core.errors import InputError
from pipeline.core.units import Unit, write_value
from pipeline.services.alerts.destinations import Destination
from pipeline.services.today import day_list
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.database import now
from pipeline.workspace.morning_store import MorningList
from pipeline.workspace.outbox import Delivery

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
OLD_AFTER = pd.Timedelta(days=1)
NOBODY = {"team": "No team", "owner": "No owner"}


class Morning(BaseModel, frozen=True):
    kpi: str
    at: time
    """In the project's time zone."""
    weekdays: tuple[str, ...] = WEEKDAYS[:5]
    by: Literal["all", "team", "owner"] = "all"
    name: str | None = None
    """One team or owner. Without it, each has a part of the message."""
    to: str = ""
    """Email addresses that get it instead of the destination's own."""

    @classmethod
    def of(cls, stored: MorningList) -> Self:
        return cls.model_validate(stored.settings)

    def next_after(self, instant: pd.Timestamp, timezone: str) -> pd.Timestamp:
        """A time that a change of the clocks skips comes when they have changed, and a repeated one comes once."""
        days = pd.date_range(instant.tz_convert(timezone).date(), periods=8)
        days = days[days.day_of_week.isin([WEEKDAYS.index(day) for day in self.weekdays])]
        local = (pd.Timestamp.combine(day, self.at).tz_localize(timezone, True, "shift_forward") for day in days)
        return next(one for one in local if one > instant).tz_convert("UTC")


def add_morning(workspace: Workspace, run: Run, channel_id: str, morning: Morning) -> None:
    project = workspace.project_by_id(run.project_id)
    destination = Destination(**workspace.outbox.channel(project, channel_id).destination)
    if not morning.weekdays or not set(morning.weekdays) <= set(WEEKDAYS):
        raise InputError(f"Choose the days on which to send the list, from {', '.join(WEEKDAYS)}.")
    if morning.to:
        if destination.kind != "email":
            raise InputError("Only an email destination can send the list to other addresses.")
        destination.addressed_to(morning.to).require_valid()
    _list_of(workspace, run, morning)
    weekdays = tuple(day for day in WEEKDAYS if day in morning.weekdays)
    settings = morning.model_copy(update={"weekdays": weekdays}).model_dump(mode="json")
    due_at = morning.next_after(now(), run.timezone)
    workspace.morning_store.add(project, MorningList(channel_id=channel_id, settings=settings, due_at=due_at))


def queue_morning(workspace: Workspace, stored: MorningList) -> None:
    """Queue a list that is due. One that was missed while no worker ran goes out once, as it is now."""
    project = workspace.project_by_id(stored.channel.project_id)
    run, morning = workspace.latest_run(project), Morning.of(stored)
    title, body = write_morning(workspace, project, stored)
    delivery = Delivery(channel_id=stored.channel_id, morning_list_id=stored.id, to=morning.to, title=title, body=body)
    workspace.morning_store.queue(stored, delivery, morning.next_after(now(), run.timezone if run else "UTC"))


def write_morning(workspace: Workspace, project: Project, stored: MorningList) -> tuple[str, str]:
    """Return a title and a body. If there is no list they say why, since silence would read as a quiet day."""
    morning, destination = Morning.of(stored), Destination(**stored.channel.destination)
    try:
        day = _list_of(workspace, workspace.latest_run(project), morning)
    except InputError as error:
        lines = [error.cause, "Replace this morning list on the Alerts page.", destination.link_for(project.name)]
        return f"Casecast: no list today for {project.name}", "\n\n".join(filter(None, lines))
    cases = day.rows(LISTED)
    whose = "" if morning.name is None else f" for {_name_of(day, morning, morning.name)}"
    count = f"{len(cases):,} case{'s' * (len(cases) != 1)}" if len(cases) else "no case"
    lines = _heading(day)
    if morning.name is not None and day.counts().empty:
        lines += ["", f"No running case has this {morning.by}. If its name has changed, replace this morning list."]
    elif cases.empty:
        lines += ["", "No case that is at risk and can still be saved is on this list."]
    lines += _parts(day, cases, morning, destination.most_lines)
    link = destination.link_for(project.name, "today", kpi=morning.kpi, **_narrowed(day, morning))
    return f"Casecast: {count} to work on today{whose} in {project.name}", "\n".join([*lines, "", link]).strip()


def _list_of(workspace: Workspace, run: Run | None, morning: Morning) -> DayList:
    if run is None:
        raise InputError("The project has no forecasts.")
    narrowed: dict[str, Any] = {} if morning.name is None else {morning.by: morning.name}
    day = day_list(workspace, run, morning.kpi, **narrowed)
    if day.kpi.classes:
        raise InputError(f"{day.kpi.title} has no target, so no case is at risk. Choose another KPI.")
    if morning.by == "team" and not day.columns.team:
        raise InputError("No column is known to hold the team. Choose it on the Today page.")
    return day


def _narrowed(day: DayList, morning: Morning) -> dict[str, str]:
    if morning.name is None:
        return {}
    if morning.by == "owner":
        return {"owner": morning.name}
    return {"attribute": day.columns.team or "", "value": morning.name}


def _name_of(day: DayList, morning: Morning, value: str) -> str:
    return day.names.value(getattr(day.columns, morning.by), value) if value else NOBODY[morning.by]


def _heading(day: DayList) -> list[str]:
    forecasts, sums = day.cases.forecast_set, day.counts()
    counts, pressing = sums["cases"], sums["due_today"].get("next", 0)
    clock, zone = pd.Timestamp(forecasts.info.clock), forecasts.info.timezone
    lines = [f"{day.names.within(day.kpi.title)}, as of {clock.tz_convert(zone):%Y-%m-%d %H:%M} {zone}."]
    if (age := now() - clock) > OLD_AFTER:
        lines.append(
            f"That was {age.days:,} day{'s' * (age.days > 1)} ago, so some cases may have finished or be late."
        )
    others = {
        "next": "more at risk" + f" ({pressing:,} due by midnight)" * bool(pressing),
        "unlikely": "unlikely to be saved",
        "late": "already late" if has_due(day.kpi) else "beyond saving",
    }
    if apart := [f"{counts[section]:,} {text}" for section, text in others.items() if section in counts]:
        lines.append(f"Not on the list: {', '.join(apart)}.")
    return [*lines, *filter(None, [forecasts.quality.weakness])]


def _parts(day: DayList, cases: pd.DataFrame, morning: Morning, most_lines: int) -> Iterator[str]:
    """Where a destination takes few lines, the first cases of the list get them."""
    shown, is_split = cases.head(most_lines), morning.by != "all" and morning.name is None
    whose = cases[morning.by] if is_split else pd.Series("", cases.index)
    for name, part in shown.groupby(whose, sort=False):
        yield ""
        if is_split:
            yield " ".join(f"{_name_of(day, morning, name)}: {(whose == name).sum():,}".split())
        yield from (" ".join(_line(day, case, morning.by != "owner").split()) for case in part.itertuples())
    if len(cases) > len(shown):
        yield f"... and {len(cases) - len(shown):,} more, on the Today page."


def _line(day: DayList, case: Any, with_owner: bool) -> str:
    owner = f" ({day.names.value(day.columns.owner, case.owner)})" if with_owner and case.owner else ""
    chance = f"{write_value(case.chance, Unit.PROBABILITY)} risk"
    if case.is_paused:  # Its due time moves on for as long as the pause lasts.
        chance = f"paused, {chance}"
    elif has_due(day.kpi):
        due = case.due.tz_convert(day.cases.forecast_set.info.timezone)
        chance = f"due {due:%a} {due.day} {due:%b %H:%M}, {chance}"
    return f"- {case.case_id}{owner}: {chance}. {case.reason} {case.advice}"
