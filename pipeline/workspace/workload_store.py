"""How many cases a project's team can handle a day, and which columns say whose they are."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session

from pipeline.workspace.database import Database, Record
from pipeline.workspace.records import Identified, Project, belongs_to, changing

Choices = dict[str, Any]


class WorkloadRecord(Identified, Record):
    __tablename__ = "workloads"
    __table_args__ = (sa.UniqueConstraint("project_id"),)

    project_id: Mapped[str] = belongs_to("projects")
    choices: Mapped[dict[str, Any]]


class WorkloadStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def choices(self, project_id: str) -> Choices:
        with self._database.read() as session:
            return _record(session, project_id).choices

    def change(self, project: Project, change: Callable[[Choices], Choices]) -> None:
        """Change the choices as they are now, so that two people who save at once lose nothing."""
        with changing(self._database, project.id) as session:
            record = _record(session, project.id)
            record.choices = change(record.choices)
            session.add(record)


def _record(session: Session, project_id: str) -> WorkloadRecord:
    stored = session.scalar(sa.select(WorkloadRecord).filter_by(project_id=project_id))
    return stored or WorkloadRecord(project_id=project_id, choices={})
