"""What analysts add to a project: marks on its cases, and saved views. Neither belongs to a run, so both outlive it."""

from collections.abc import Collection
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped

from pipeline.core.errors import InputError
from pipeline.workspace.database import Database, Record, now
from pipeline.workspace.records import Identified, Project, belongs_to, changing

HANDLED, SNOOZED = "handled", "snoozed"
LONGEST_NOTE, LONGEST_VIEW_NAME = 2000, 80


class Mark(Identified, Record):
    __tablename__ = "marks"
    __table_args__ = (sa.UniqueConstraint("project_id", "case_id"),)

    project_id: Mapped[str] = belongs_to("projects")
    case_id: Mapped[str]
    state: Mapped[str]
    note: Mapped[str]
    until: Mapped[pd.Timestamp | None]
    """When a snooze ends, in real time rather than by the project's clock."""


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
        with self._database.read() as session:
            found = session.scalars(sa.select(Mark).where(_in_force(project), Mark.case_id.in_(case_ids)))
            return {mark.case_id: mark for mark in found}

    def mark_handled(self, project: Project, case_ids: Collection[str], note: str = "") -> None:
        self._replace_marks(project, case_ids, state=HANDLED, note=_checked_note(note))

    def snooze(self, project: Project, case_ids: Collection[str], days: float, note: str = "") -> None:
        until = now() + pd.Timedelta(days=days)
        self._replace_marks(project, case_ids, state=SNOOZED, note=_checked_note(note), until=until)

    def reopen(self, project: Project, case_ids: Collection[str]) -> None:
        self._replace_marks(project, case_ids)

    def views(self, project: Project) -> list[SavedView]:
        with self._database.read() as session:
            views = session.scalars(sa.select(SavedView).filter_by(project_id=project.id))
            return sorted(views, key=lambda view: view.name.casefold())

    def save_view(self, project: Project, name: str, choices: dict[str, Any]) -> None:
        """Save a view, in place of any of that name."""
        name = " ".join(name.replace("\0", " ").split())
        if not 0 < len(name) <= LONGEST_VIEW_NAME:
            raise InputError(f"Give the view a name of 1 to {LONGEST_VIEW_NAME} characters.")
        with changing(self._database, project.id) as session:
            session.execute(sa.delete(SavedView).filter_by(project_id=project.id, name=name))
            session.add(SavedView(project_id=project.id, name=name, choices=choices))

    def delete_view(self, project: Project, view_id: str) -> None:
        with self._database.write() as session:
            session.execute(sa.delete(SavedView).filter_by(project_id=project.id, id=view_id))

    def _replace_marks(self, project: Project, case_ids: Collection[str], **mark: Any) -> None:
        if not case_ids:
            raise InputError("Tick the cases first.")
        with changing(self._database, project.id) as session:
            session.execute(sa.delete(Mark).filter_by(project_id=project.id).where(Mark.case_id.in_(case_ids)))
            if mark:
                session.add_all(Mark(project_id=project.id, case_id=case_id, **mark) for case_id in set(case_ids))


def _in_force(project: Project) -> sa.ColumnElement[bool]:
    return (Mark.project_id == project.id) & (Mark.until.is_(None) | (Mark.until > now()))


def _checked_note(note: str) -> str:
    if len(note) > LONGEST_NOTE:
        raise InputError(f"This note has {len(note):,} characters. Shorten it to {LONGEST_NOTE:,}.")
    return note.replace("\0", " ").strip()
