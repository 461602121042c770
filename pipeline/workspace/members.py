"""Who has which role in a project."""

from collections.abc import Collection
from typing import Literal, cast, get_args

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, relationship

from pipeline.core.errors import InputError
from pipeline.workspace.accounts import Account
from pipeline.workspace.database import Database, Record
from pipeline.workspace.records import Identified, Project, belongs_to, changing

Role = Literal["viewer", "editor", "owner"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do what those before it may."""


class Member(Identified, Record):
    __tablename__ = "members"
    __table_args__ = (sa.UniqueConstraint("project_id", "account_id"),)

    project_id: Mapped[str] = belongs_to("projects")
    account_id: Mapped[str] = belongs_to("accounts")
    role: Mapped[str]

    account: Mapped[Account] = relationship(lazy="joined", viewonly=True)


class Members:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, project: Project) -> list[Member]:
        with self._database.read() as session:
            members = session.scalars(sa.select(Member).filter_by(project_id=project.id))
            return sorted(members, key=lambda member: member.account.name)

    def roles(self, account: Account) -> dict[str, Role]:
        """Return an account's role by project id."""
        with self._database.read() as session:
            rows = session.execute(sa.select(Member.project_id, Member.role).filter_by(account_id=account.id))
            return {project_id: cast(Role, role) for project_id, role in rows}

    def set_role(
        self, project: Project, account: Account, role: Role | None, *, seen: Collection[Role | None] = (None, *ROLES)
    ) -> None:
        """With no role, the account leaves the project. The change is refused unless the present role was `seen`."""
        if role not in (None, *ROLES):
            raise InputError(f"There is no role {role!r}. Choose from {', '.join(ROLES)}.")
        with changing(self._database, project.id) as session:
            present = session.scalar(sa.select(Member.role).filter_by(project_id=project.id, account_id=account.id))
            if present == role:
                return
            if present not in seen:
                now = f"made {'a' if present == 'viewer' else 'an'} {present}" if present else "removed"
                raise InputError(f"{account.name} has been {now} meanwhile, so nothing was changed. Reload the page.")
            owners = session.scalars(sa.select(Member.account_id).filter_by(project_id=project.id, role="owner"))
            if role != "owner" and list(owners) == [account.id]:
                raise InputError(f"{account.name} is the only owner. Make someone else an owner first.")
            session.execute(sa.delete(Member).filter_by(project_id=project.id, account_id=account.id))
            if role:
                session.add(Member(project_id=project.id, account_id=account.id, role=role))
