"""What analysts add to a project: marks on its cases, and saved views. Neither belongs to a run, so both outlive it."""

from collections.abc import Collection
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped

from pipeline.core.errors import InputError
from pipeline.workspace.database import Database, Record, now
from pipeline.workspace.records import Identified, Project, belongs_to, changing

HANDLED, SNOOZED, REOPENED = "handled", "snoozed", "reopened"
LONGEST_NOTE, LONGEST_VIEW_NAME = 2000, 80


class Mark(Identified, Record):
    __tablename__ = "marks"
    __table_args__ = (sa.UniqueConstraint("project_id", "case_id"),)

    project_id: Mapped[str] = belongs_to("projects")
    case_id: Mapped[str]
    state: Mapped[str]
    note: Mapped[str]
    """One line for each note that was added, oldest first. They outlast the mark's end."""
    until: Mapped[pd.Timestamp | None]
    """When a snooze ends or the case was reopened, in real time rather than by the project's clock."""

    @property
    def is_in_force(self) -> bool:
        return self.until is None or self.until > now()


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
        """Return whether each marked case is handled or snoozed, by its id."""
        with self._database.read() as session:
            rows = session.execute(sa.select(Mark.case_id, Mark.state).where(_in_force(project)))
            return {row.case_id: row.state for row in rows}

    def marks(self, project: Project, case_ids: Collection[str]) -> dict[str, Mark]:
        """Return the cases' latest marks, also those that have ended."""
        with self._database.read() as session:
            return {mark.case_id: mark for mark in session.scalars(sa.select(Mark).where(_of(project, case_ids)))}

    def mark_handled(self, project: Project, case_ids: Collection[str], note: str = "") -> None:
        self._mark(project, case_ids, HANDLED, None, note)

    def snooze(self, project: Project, case_ids: Collection[str], days: float, note: str = "") -> None:
        self._mark(project, case_ids, SNOOZED, now() + pd.Timedelta(days=days), note)

    def reopen(self, project: Project, case_ids: Collection[str], note: str = "") -> None:
        self._mark(project, case_ids, REOPENED, now(), note)

    def delete_notes(self, project: Project, case_ids: Collection[str]) -> None:
        with self._database.write() as session:
            session.execute(sa.update(Mark).where(_of(project, case_ids)).values(note=""))

    def views(self, project: Project) -> list[SavedView]:
        with self._database.read() as session:
            views = session.scalars(sa.select(SavedView).filter_by(project_id=project.id))
            return sorted(views, key=lambda view: view.name.casefold())

    def save_view(self, project: Project, name: str, choices: dict[str, Any]) -> None:
        name = " ".join(name.replace("\0", " ").split())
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

    def _mark(
        self, project: Project, case_ids: Collection[str], state: str, until: pd.Timestamp | None, note: str
    ) -> None:
        note = _checked_note(note)
        if not case_ids:
            raise InputError("Tick the cases first.")
        with changing(self._database, project.id) as session:
            known = {mark.case_id: mark for mark in session.scalars(sa.select(Mark).where(_of(project, case_ids)))}
            for case_id in set(case_ids):
                mark = known.get(case_id) or Mark(project_id=project.id, case_id=case_id, note="")
                if note and mark.note.splitlines()[-1:] != [note]:
                    mark.note = f"{mark.note}\n{note}".lstrip()
                if mark.state != state:
                    mark.created_at = now()
                mark.state, mark.until = state, until
                session.add(mark)


def _of(project: Project, case_ids: Collection[str]) -> sa.ColumnElement[bool]:
    return (Mark.project_id == project.id) & Mark.case_id.in_(case_ids)


def _in_force(project: Project) -> sa.ColumnElement[bool]:
    return (Mark.project_id == project.id) & (Mark.until.is_(None) | (Mark.until > now()))


def _checked_note(note: str) -> str:
    if len(note) > LONGEST_NOTE:
        raise InputError(f"This note has {len(note):,} characters. Shorten it to {LONGEST_NOTE:,}.")
    return " ".join(note.replace("\0", " ").split())
