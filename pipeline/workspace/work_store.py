"""What people add to a project: actions on its cases, a hold-out and saved views. They all outlive its runs."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session

from pipeline.core.errors import InputError
from pipeline.history.hold_out import MAX_SHARE, HoldOut
from pipeline.workspace.database import Database, Record, changed_rows, now
from pipeline.workspace.records import Identified, Project, Run, belongs_to, changing
from pipeline.workspace.run_store import newest_first

Kind = Literal["handled", "snoozed", "reopened", "noted", "assigned"]
HANDLED: Kind = "handled"
SNOOZED: Kind = "snoozed"
REOPENED: Kind = "reopened"
NOTED: Kind = "noted"
ASSIGNED: Kind = "assigned"
STATES = (HANDLED, SNOOZED, REOPENED)
"""The latest action of these kinds says whether a case is on the list."""

LONGEST_NOTE, LONGEST_NAME, LONGEST_VIEW_NAME = 2000, 200, 80
REPEAT_WITHIN = pd.Timedelta(minutes=10)
"""The same action so soon again is a second click, or a request that was sent twice."""
IDS_AT_ONCE = 10_000
"""Databases limit the parameters of a statement."""


class Action(Identified, Record):
    __tablename__ = "actions"

    project_id: Mapped[str] = belongs_to("projects")
    case_id: Mapped[str]
    kind: Mapped[str]
    name: Mapped[str]
    """What was done to a handled case, such as "Called", or whom a case was assigned to. It may be empty."""
    note: Mapped[str]
    who: Mapped[str]
    """The account's name. It is empty without a login, and for the marks of version 0.1.0."""
    until: Mapped[pd.Timestamp | None]
    """When a snooze ends, in real time rather than by the project's clock."""
    run_id: Mapped[str | None]
    """The run that was the latest. It may have been pruned or undone since."""
    clock: Mapped[pd.Timestamp | None]
    """That run's."""
    taken_at: Mapped[pd.Timestamp | None]
    """When it was done, if that was not when it was recorded."""


@dataclass(frozen=True)
class Mark:
    """Where a case stands after its actions."""

    actions: tuple[Action, ...]
    """Oldest first."""

    @property
    def latest(self) -> Action | None:
        """The action that gave the case its state."""
        return next((action for action in reversed(self.actions) if action.kind in STATES), None)

    @property
    def state(self) -> str:
        return self.latest.kind if self.latest else ""

    @property
    def is_in_force(self) -> bool:
        """Whether it keeps the case off the list."""
        return self.latest is not None and _keeps_off(self.latest.kind, self.latest.until, now())

    @property
    def note(self) -> str:
        """One line for each note, oldest first."""
        return "\n".join(action.note for action in self.actions if action.note)

    @property
    def assignee(self) -> str:
        return next((action.name for action in reversed(self.actions) if action.kind == ASSIGNED), "")


class HoldOutShare(Identified, Record):
    """One change of the share. All are kept, since the comparison has to know which applied when."""

    __tablename__ = "hold_outs"

    project_id: Mapped[str] = belongs_to("projects")
    share: Mapped[float]
    seed: Mapped[str]
    who: Mapped[str]
    clock: Mapped[pd.Timestamp]


@dataclass(frozen=True)
class _Muted:
    marked: Collection[str]
    hold_out: HoldOut

    def __contains__(self, case_id: object) -> bool:
        return case_id in self.marked or case_id in self.hold_out


class SavedView(Identified, Record):
    __tablename__ = "saved_views"
    __table_args__ = (sa.UniqueConstraint("project_id", "name"),)

    project_id: Mapped[str] = belongs_to("projects")
    name: Mapped[str]
    choices: Mapped[dict[str, Any]]


class WorkStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def states(self, project: Project) -> dict[str, str]:
        """Return whether each case that is off the list is handled or snoozed, by its id."""
        rows, time = self._latest(project, STATES, Action.kind, Action.until), now()
        return {case_id: kind for case_id, kind, until in rows if _keeps_off(kind, until, time)}

    def handled_since(self, project: Project, time: pd.Timestamp, clock: pd.Timestamp) -> list[str]:
        """Return the cases that were handled from a real time on, when the project's clock was past `clock`."""
        recent = sa.func.coalesce(Action.taken_at, Action.created_at) >= sa.literal(time, Action.created_at.type)
        rows = self._latest(project, STATES, (Action.kind == HANDLED) & recent & (Action.clock > clock))
        return [case_id for case_id, is_recent in rows if is_recent]

    def assignees(self, project: Project) -> dict[str, str]:
        """Return whom each assigned case is with, by its id."""
        return {case_id: name for case_id, name in self._latest(project, [ASSIGNED], Action.name) if name}

    def muted(self, project: Project) -> Container[str]:
        """Return the cases that raise no alert: the handled, the snoozed and the held out."""
        return _Muted(self.states(project), self.hold_out(project))

    def marks(self, project: Project, case_ids: Collection[str]) -> dict[str, Mark]:
        """Return the marks of those of the cases that have any action."""
        with self._database.read() as session:
            return _marks(session, project, case_ids)

    def actions(self, project: Project, *, offset: int = 0, limit: int | None = None) -> list[Action]:
        """Return a project's actions, newest first."""
        when = sa.func.coalesce(Action.taken_at, Action.created_at)
        query = sa.select(Action).filter_by(project_id=project.id).order_by(when.desc(), Action.id)
        with self._database.read() as session:
            return list(session.scalars(query.offset(offset).limit(limit)))

    def tally(self, project: Project) -> tuple[int, pd.Timestamp | None]:
        """Return how many actions there are and when the newest came, which change whenever the actions do."""
        query = sa.select(sa.func.count(), sa.func.max(Action.created_at)).where(Action.project_id == project.id)
        with self._database.read() as session:
            count, newest = session.execute(query).one()
        return count, newest

    def handlings(self, project: Project) -> pd.DataFrame:
        """Return each case's first handling under each name, oldest first."""
        columns = ["id", "case_id", "name", "run_id", "clock", "taken_at", "created_at"]
        query = sa.select(*(getattr(Action, name) for name in columns)).filter_by(project_id=project.id, kind=HANDLED)
        with self._database.read() as session:
            table = pd.DataFrame(session.execute(query.order_by(Action.created_at)).all(), columns=columns)
        types = dict.fromkeys(columns[:4], "str") | dict.fromkeys(columns[4:], "datetime64[us, UTC]")
        return table.astype(types).drop_duplicates(["case_id", "name"], ignore_index=True)

    def names(self, project: Project, kind: Kind = HANDLED) -> list[str]:
        """Return what has been done to cases, or whom they were assigned to, the commonest first."""
        with self._database.read() as session:
            return _names(session, project, kind)

    def mark_handled(
        self,
        project: Project,
        case_ids: Collection[str],
        note: str = "",
        *,
        name: str = "",
        who: str = "",
        taken_at: pd.Timestamp | None = None,
    ) -> list[Action]:
        """Take cases off the list. The name says what was done; each name's effect is measured apart."""
        return self._record(project, case_ids, HANDLED, name, note, who, taken_at=taken_at)

    def snooze(
        self, project: Project, case_ids: Collection[str], days: float, note: str = "", *, who: str = ""
    ) -> list[Action]:
        return self._record(project, case_ids, SNOOZED, "", note, who, until=now() + pd.Timedelta(days=days))

    def reopen(self, project: Project, case_ids: Collection[str], note: str = "", *, who: str = "") -> list[Action]:
        return self._record(project, case_ids, REOPENED, "", note, who)

    def add_note(self, project: Project, case_ids: Collection[str], note: str, *, who: str = "") -> list[Action]:
        if not _one_line(note):
            raise InputError("Write the note first.")
        return self._record(project, case_ids, NOTED, "", note, who)

    def assign(
        self, project: Project, case_ids: Collection[str], to: str, note: str = "", *, who: str = ""
    ) -> list[Action]:
        """Give cases to a person or a team, or with "" to nobody."""
        return self._record(project, case_ids, ASSIGNED, to, note, who)

    def take_back(self, project: Project, action_id: str) -> bool:
        """Delete a mistaken action, as if it had never been recorded. Tell whether it was still there."""
        with self._database.write() as session:
            return bool(changed_rows(session, sa.delete(Action).filter_by(project_id=project.id, id=action_id)))

    def delete_notes(self, project: Project, case_ids: Collection[str]) -> None:
        with self._database.write() as session:
            for some in _of(project, case_ids):
                session.execute(sa.delete(Action).where(some, Action.kind == NOTED))
                session.execute(sa.update(Action).where(some).values(note=""))

    def hold_out(self, project: Project) -> HoldOut:
        with self._database.read() as session:
            return _hold_out(session, project)

    def set_hold_out(self, project: Project, share: float, *, who: str = "", seed: str = "") -> None:
        """Keep this share of the cases off the list from now on. The first seed stays, so that no case is redrawn."""
        if not 0 <= share <= MAX_SHARE:
            raise InputError(f"Hold out 0% to {MAX_SHARE:.0%} of the cases. About 10% to 20% is usual.")
        with changing(self._database, project.id) as session:
            if not (run := session.scalar(newest_first(project.id).limit(1))):
                raise InputError(f"The project {project.name!r} has no trained model yet. Train it first.")
            if share != (known := _hold_out(session, project)).share:
                seed = known.seed or seed or secrets.token_hex(8)
                rewind_hold_out(session, run)
                session.add(HoldOutShare(project_id=project.id, share=share, seed=seed, who=who, clock=run.clock))

    def views(self, project: Project) -> list[SavedView]:
        with self._database.read() as session:
            views = session.scalars(sa.select(SavedView).filter_by(project_id=project.id))
            return sorted(views, key=lambda view: view.name.casefold())

    def save_view(self, project: Project, name: str, choices: dict[str, Any]) -> None:
        name = _one_line(name)
        if not 0 < len(name) <= LONGEST_VIEW_NAME:
            raise InputError(f"Give the view a name of 1 to {LONGEST_VIEW_NAME} characters.")
        with changing(self._database, project.id) as session:
            known = session.scalar(sa.select(SavedView).filter_by(project_id=project.id, name=name))
            if known is None:
                session.add(SavedView(project_id=project.id, name=name, choices=choices))
            elif known.choices != choices:
                raise InputError(f"There already is a view {name!r}. Choose another name, or replace that view.")

    def replace_view(self, project: Project, view_id: str, choices: dict[str, Any]) -> None:
        with changing(self._database, project.id) as session:
            if not (view := session.scalar(sa.select(SavedView).filter_by(project_id=project.id, id=view_id))):
                raise InputError("This view has been deleted. Save it under a name again.")
            view.choices = choices

    def delete_view(self, project: Project, view_id: str) -> None:
        with self._database.write() as session:
            session.execute(sa.delete(SavedView).filter_by(project_id=project.id, id=view_id))

    def _latest(self, project: Project, kinds: Collection[str], *columns: Any) -> Collection[Any]:
        """Return the id of each case with some columns of its latest action of these kinds."""
        query = sa.select(Action.case_id, *columns).where(Action.project_id == project.id, Action.kind.in_(kinds))
        with self._database.read() as session:
            return {row[0]: row for row in session.execute(query.order_by(Action.created_at))}.values()

    def _record(
        self,
        project: Project,
        case_ids: Collection[str],
        kind: Kind,
        name: str,
        note: str,
        who: str,
        **times: pd.Timestamp | None,
    ) -> list[Action]:
        """Return each case's new action, or the one that it would only repeat."""
        name, note = _at_most(name, LONGEST_NAME, "name"), _at_most(note, LONGEST_NOTE, "note")
        if not case_ids:
            raise InputError("Tick the cases first.")
        with changing(self._database, project.id) as session:
            run, known = session.scalar(newest_first(project.id).limit(1)), _marks(session, project, case_ids)
            # "called" would otherwise be measured apart from "Called".
            known_names = _names(session, project, kind) if name else []
            name = next((one for one in known_names if one.casefold() == name.casefold()), name)
            what = {"kind": kind, "name": name, "note": note, "who": who}
            when = {"created_at": now(), "run_id": run and run.id, "clock": run and run.clock, **times}
            actions = []
            for case_id in dict.fromkeys(case_ids):
                action = Action(project_id=project.id, case_id=case_id, **what, **when)
                last = known[case_id].actions[-1] if case_id in known else None
                actions.append(last if last and _repeats(action, last) else action)
            session.add_all(actions)
        return actions


def rewind_hold_out(session: Session, run: Run) -> None:
    """Date back the shares that were set after this run's clock, since they apply to it when it is the latest."""
    later = HoldOutShare.project_id == run.project_id, HoldOutShare.clock > run.clock
    session.execute(sa.update(HoldOutShare).where(*later).values(clock=run.clock))


def _hold_out(session: Session, project: Project) -> HoldOut:
    query = sa.select(HoldOutShare).filter_by(project_id=project.id).order_by(HoldOutShare.created_at)
    rows = session.scalars(query).all()
    return HoldOut(rows[0].seed, tuple((row.clock, row.share) for row in rows)) if rows else HoldOut()


def _keeps_off(kind: str, until: pd.Timestamp | None, time: pd.Timestamp) -> bool:
    return kind == HANDLED or (kind == SNOOZED and until is not None and until > time)


def _repeats(action: Action, last: Action) -> bool:
    return (
        all(getattr(action, field) == getattr(last, field) for field in ("kind", "name", "note", "who", "taken_at"))
        and action.created_at - last.created_at < REPEAT_WITHIN
        and (action.until is None or last.until is None or abs(action.until - last.until) < REPEAT_WITHIN)
    )


def _marks(session: Session, project: Project, case_ids: Collection[str]) -> dict[str, Mark]:
    found = defaultdict(list)
    for some in _of(project, case_ids):
        for action in session.scalars(sa.select(Action).where(some).order_by(Action.created_at)):
            found[action.case_id].append(action)
    return {case_id: Mark(tuple(actions)) for case_id, actions in found.items()}


def _names(session: Session, project: Project, kind: str) -> list[str]:
    query = sa.select(Action.name).filter_by(project_id=project.id, kind=kind).where(Action.name != "")
    return list(session.scalars(query.group_by(Action.name).order_by(sa.func.count().desc(), Action.name)))


def _of(project: Project, case_ids: Collection[str]) -> Iterator[sa.ColumnElement[bool]]:
    ids = list(dict.fromkeys(case_ids))
    for first in range(0, len(ids), IDS_AT_ONCE):
        yield (Action.project_id == project.id) & Action.case_id.in_(ids[first : first + IDS_AT_ONCE])


def _one_line(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def _at_most(text: str, longest: int, what: str) -> str:
    if len(text) > longest:
        raise InputError(f"This {what} has {len(text):,} characters. Shorten it to {longest:,}.")
    return _one_line(text)
