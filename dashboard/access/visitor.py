"""The person or program behind a request, and what they may do with a project."""

from dataclasses import dataclass, field

from flask import g, has_request_context

from pipeline.core.errors import InputError
from pipeline.workspace import Project
from pipeline.workspace.accounts import Account
from pipeline.workspace.members import ROLES, Role


class Forbidden(InputError):
    """The visitor may know that this exists, but may not do this to it."""


@dataclass(frozen=True)
class Visitor:
    account: Account | None = None
    roles: dict[str, Role] = field(default_factory=dict)
    """By project id."""
    owns_all: bool = False

    @property
    def id(self) -> str | None:
        return self.account.id if self.account else None

    @property
    def name(self) -> str:
        return self.account.name if self.account else ""

    def role_in(self, project: Project) -> Role | None:
        return "owner" if self.owns_all else self.roles.get(project.id)

    def may(self, project: Project, needed: Role) -> bool:
        role = self.role_in(project)
        return role is not None and ROLES.index(role) >= ROLES.index(needed)

    def require(self, project: Project, needed: Role) -> None:
        if not self.may(project, needed):
            raise Forbidden(f"Only an {needed} of this project can do that. Ask an owner to change your role.")

    def require_admin(self) -> None:
        if not self.owns_all:
            raise Forbidden("Only an administrator can do that, since it reaches the server's files and network.")


NOBODY = Visitor()
OPERATOR = Visitor(owns_all=True)
"""Whoever sits at the machine: on the command line, or in a dashboard without a login."""


def current_visitor() -> Visitor:
    """A request that the guard has not admitted is nobody's."""
    return g.get("visitor", NOBODY) if has_request_context() else OPERATOR
