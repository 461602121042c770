"""Where the operator lets notifications go. Otherwise any user could make the server call into its own network."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from pipeline.core.errors import InputError
from pipeline.services.alerts.destinations import Destination
from pipeline.workspace import Workspace
from pipeline.workspace.settings import listed

if TYPE_CHECKING:
    from apprise import NotifyBase


def require_allowed(workspace: Workspace, destination: Destination, service: "NotifyBase") -> None:
    """With no list and no accounts, the only user is the operator, and may choose any host."""
    allowed = listed(workspace.settings.notify_hosts)
    if not allowed and not workspace.accounts.exist():
        return
    # Two parsers can find two hosts in one address, and it is apprise's that would be called.
    if destination.kind in ("webhook", "teams") and service.host.lower().strip("[]") != destination.host:
        raise destination.misread
    names = [destination.host, *([f"{destination.host}:{destination.port}"] if destination.port else [])]
    if not any(fnmatchcase(name, pattern) for name in names for pattern in allowed):
        raise InputError(
            f"This server may not send to {names[-1]}. Ask whoever runs it to add that to CASECAST_NOTIFY_HOSTS."
        )
