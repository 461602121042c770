"""The one way out: every notification leaves through `send`."""

import logging
import threading
from typing import TYPE_CHECKING

from pipeline.core.errors import InputError
from pipeline.services.alerts.allowed_hosts import require_allowed
from pipeline.services.alerts.destinations import SERVICES, Destination
from pipeline.workspace import Project, Workspace
from pipeline.workspace.database import now

if TYPE_CHECKING:
    from apprise import NotifyBase

logger = logging.getLogger(__name__)

SECONDS_TO_CONNECT, SECONDS_TO_ANSWER, SECONDS_IN_ALL = 5, 10, 30
SECONDS_BETWEEN_ROUNDS = 5


def send(workspace: Workspace, destination: Destination, title: str, body: str) -> None:
    """Make one attempt, or raise InputError with the reason. No redirect is followed."""
    from apprise import Apprise

    require_allowed(workspace, destination, service := open_service(destination))
    result = Apprise(service).notify(body, title, body_format="text", timeout=SECONDS_IN_ALL, log_level=logging.WARNING)
    if not result:
        reason = next((entry.message for entry in result.logs()), "It did not answer in time.")
        raise InputError(f"Could not deliver to {destination.host}. {reason}")


def open_service(destination: Destination) -> "NotifyBase":
    """Return apprise's sender for a destination, without contacting it."""
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(
        app_id="Casecast", app_desc="Casecast", app_url="", image_url_mask="", image_url_logo="", http_redirects=False
    )
    service = Apprise.instantiate(destination.apprise_url, asset=asset)
    if service is None or type(service).__name__ != SERVICES[destination.kind]:
        raise destination.misread
    service.socket_connect_timeout, service.socket_read_timeout = SECONDS_TO_CONNECT, SECONDS_TO_ANSWER
    return service


def add_destination(workspace: Workspace, project: Project, destination: Destination) -> None:
    require_allowed(workspace, destination, open_service(destination))
    workspace.outbox.add_channel(project, destination.model_dump())


def send_test(workspace: Workspace, project: Project, channel_id: str) -> None:
    for channel in workspace.outbox.channels(project):
        if channel.id == channel_id:
            title, body = f"Casecast: a test from {project.name}", "New alerts will arrive here, in one digest a run."
            send(workspace, Destination(**channel.destination), title, body)
            return
    raise InputError("This destination has been removed.")


def deliver(workspace: Workspace, project: Project | None = None) -> list[str]:
    """Send all of a project's waiting digests or, with none named, all that are due. Return why any failed.

    A channel's digests keep their order, so one that fails holds back the later ones.
    """
    outbox, blocked, failures = workspace.outbox, set(), []
    for delivery in outbox.deliveries(project):
        if delivery.channel_id in blocked or (not project and delivery.due_at > now()) or not outbox.claim(delivery):
            blocked.add(delivery.channel_id)
            continue
        try:
            send(workspace, Destination(**delivery.channel.destination), delivery.title, delivery.body)
        except InputError as error:
            outbox.note_failed(delivery, str(error))
            blocked.add(delivery.channel_id)
            failures.append(f"{error} The alerts are kept, and will be sent later.")
        else:
            outbox.note_sent(delivery)
    return failures


def keep_delivering(workspace: Workspace, stopping: threading.Event) -> None:
    """Send what is due until told to stop. It takes a thread, since a destination that is down takes its time."""
    while not stopping.wait(SECONDS_BETWEEN_ROUNDS):
        try:
            for failure in deliver(workspace):
                logger.warning("%s", failure)
        except Exception as error:
            logger.warning("Digests could not be sent (%s); trying again", type(error).__name__)
