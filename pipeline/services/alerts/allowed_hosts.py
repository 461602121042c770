"""Where the operator lets notifications go. Otherwise any user could make the server call into its own network."""

from fnmatch import fnmatchcase

from pipeline.core.errors import InputError
from pipeline.services.alerts.destinations import Destination
from pipeline.workspace import Workspace
from pipeline.workspace.settings import listed


def require_allowed(workspace: Workspace, destination: Destination) -> None:
    """With no list and no accounts, the only user is the operator, and may choose any host."""
    allowed = listed(workspace.settings.notify_hosts)
    if not allowed and not workspace.accounts.exist():
        return
    names = [destination.host, *([f"{destination.host}:{destination.port}"] if destination.port else [])]
    if not any(fnmatchcase(name, pattern) for name in names for pattern in allowed):
        raise InputError(
            f"This server may not send to {names[-1]}. Ask whoever runs it to add that to CASECAST_NOTIFY_HOSTS."
        )
