"""A project's business names, and the address of its cases in their source system."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column

from pipeline.core.names import Names
from pipeline.workspace.database import Database, Record
from pipeline.workspace.records import Identified, Project, belongs_to, changing


class Naming(Identified, Record):
    __tablename__ = "namings"
    __table_args__ = (sa.UniqueConstraint("project_id"),)

    project_id: Mapped[str] = belongs_to("projects")
    names: Mapped[dict[str, Any]] = mapped_column(default=dict)
    case_link: Mapped[str] = mapped_column(default="")


class NameStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self, project: Project) -> Names:
        with self._database.read() as session:
            return Names.model_validate(_naming(session, project).names)

    def case_link(self, project: Project) -> str:
        with self._database.read() as session:
            return _naming(session, project).case_link

    def change_names(self, project: Project, change: Callable[[Names], Names]) -> None:
        """Change the names as they are now, so that two people who rename at once lose nothing."""
        with changing(self._database, project.id) as session:
            naming = _naming(session, project)
            naming.names = change(Names.model_validate(naming.names)).model_dump()
            session.add(naming)

    def set_case_link(self, project: Project, template: str) -> None:
        with changing(self._database, project.id) as session:
            naming = _naming(session, project)
            naming.case_link = template
            session.add(naming)


def _naming(session: Session, project: Project) -> Naming:
    stored = session.scalar(sa.select(Naming).filter_by(project_id=project.id))
    return stored or Naming(project_id=project.id, names={}, case_link="")
