"""Destinations, and the one way out: every notification leaves through `send`."""

import logging
import ssl
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from sqlalchemy.orm import Session

from pipeline.core.errors import InputError
from pipeline.services.alerts.allowed_hosts import require_allowed
from pipeline.services.alerts.destinations import Destination, ascii_address
from pipeline.services.alerts.digests import digest_of
from pipeline.services.alerts.mail import send_mail
from pipeline.services.alerts.morning import Morning, queue_morning, write_morning
from pipeline.services.alerts.webhooks import post
from pipeline.workspace import Project, Workspace
from pipeline.workspace.alert_store import open_alerts
from pipeline.workspace.database import now
from pipeline.workspace.outbox import Channel, Delivery

logger = logging.getLogger(__name__)

SECONDS_TO_ANSWER, SECONDS_IN_ALL = 10, 30
SECONDS_BETWEEN_ROUNDS = 5


def add_destination(workspace: Workspace, project: Project, destination: Destination) -> None:
    """Its first digest has the alerts that are open already."""
    destination.require_valid()
    require_allowed(workspace, destination)
    run, muted = workspace.latest_run(project), workspace.work_store.muted(project)
    digest = digest_of(workspace, project, run, "open") if run else None

    def first_digest(session: Session, channel: Channel) -> Delivery | None:
        news = open_alerts(session, project, muted)
        return digest(channel, news) if digest and news else None

    check = partial(_refuse_duplicate, workspace, destination)
    workspace.outbox.add_channel(project, destination.model_dump(), check, first_digest)


def edit_destination(workspace: Workspace, project: Project, channel_id: str, destination: Destination) -> None:
    """Change a destination and keep its waiting digests. A secret that is left empty stays as it is."""
    channel = workspace.outbox.channel(project, channel_id)
    destination = _with_stored_secrets(workspace, channel, destination)
    destination.require_valid()
    require_allowed(workspace, destination)
    check = partial(_refuse_duplicate, workspace, destination)
    workspace.outbox.change_channel(project, channel_id, destination.model_dump(), check)


def send_test(workspace: Workspace, project: Project, channel_id: str) -> None:
    destination = _whole(workspace, workspace.outbox.channel(project, channel_id))
    title, body = f"Casecast: a test from {project.name}", "New alerts will arrive here, in one digest a run."
    _send_or_refuse(workspace, destination, title, body)


def send_morning_now(workspace: Workspace, project: Project, list_id: str) -> None:
    stored = workspace.morning_store.get(project, list_id)
    destination = _whole(workspace, stored.channel).addressed_to(Morning.of(stored).to)
    _send_or_refuse(workspace, destination, *write_morning(workspace, project, stored))


def send(
    workspace: Workspace, destination: Destination, title: str, body: str, recipients: list[str] | None = None
) -> dict[str, str]:
    """Make one attempt, for some recipients or all. Return the reason for each one that was not reached."""
    require_allowed(workspace, destination)
    wanted = recipients or destination.recipients

    def attempt() -> dict[str, str]:
        if destination.kind == "email":
            return send_mail(destination, wanted, title, body, SECONDS_TO_ANSWER)
        post(destination, title, body, SECONDS_TO_ANSWER)
        return {}

    # A socket's timeout limits each wait, and not their sum.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(attempt).result(SECONDS_IN_ALL)
    except (InputError, OSError) as error:
        return dict.fromkeys(wanted, _reason(error))
    finally:
        pool.shutdown(wait=False)


def deliver(workspace: Workspace, project: Project | None = None) -> list[str]:
    """Send all of a project's waiting digests or, with none named, all that are due. Return why any failed.

    Each recipient gets a channel's digests in order, so one who misses a digest waits for the later ones too.
    """
    outbox, failures = workspace.outbox, []
    behind: dict[str, set[str]] = defaultdict(set)
    for delivery in outbox.deliveries(project):
        destination = Destination(**delivery.channel.destination).addressed_to(delivery.to)
        late = behind[delivery.channel_id]
        lacking = [recipient for recipient in destination.recipients if recipient not in delivery.reached]
        ready = [recipient for recipient in lacking if recipient not in late]
        if (lacking and not ready) or (not project and delivery.due_at > now()) or not outbox.claim(delivery):
            late.update(lacking)
            continue
        refused = _attempt(workspace, delivery, ready) if ready else {}
        late.update(refused)
        if late.isdisjoint(lacking):
            outbox.note_sent(delivery)
            continue
        error = _failure(destination, refused) if refused else None
        outbox.note_waiting(delivery, [recipient for recipient in ready if recipient not in refused], error)
        if error:
            failures.append(f"{error} The alerts are kept, and will be sent later.")
    return failures


def keep_delivering(workspace: Workspace, stopping: threading.Event) -> None:
    """Send what is due until told to stop. It takes a thread, since a destination that is down takes its time."""
    while not stopping.wait(SECONDS_BETWEEN_ROUNDS):
        try:
            queue_mornings(workspace)
            for failure in deliver(workspace):
                logger.warning("%s", failure)
        except Exception as error:
            logger.warning("Digests could not be sent (%s); trying again", type(error).__name__)


def queue_mornings(workspace: Workspace) -> None:
    for stored in workspace.morning_store.due():
        try:
            queue_morning(workspace, stored)
        except Exception as error:  # It must not hold up the other projects' messages.
            logger.warning("A morning list could not be written (%s); trying again", type(error).__name__)


def _send_or_refuse(workspace: Workspace, destination: Destination, title: str, body: str) -> None:
    if refused := send(workspace, destination, title, body):
        raise InputError(_failure(destination, refused))


def _attempt(workspace: Workspace, delivery: Delivery, recipients: list[str]) -> dict[str, str]:
    try:
        destination = _whole(workspace, delivery.channel).addressed_to(delivery.to)
        return send(workspace, destination, delivery.title, delivery.body, recipients)
    except InputError as error:
        return dict.fromkeys(recipients, str(error))


def _reason(error: BaseException) -> str:
    """The libraries' own messages quote the address, which is a secret."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"Its certificate is not trusted ({error.verify_message})."
    if isinstance(error, ssl.SSLError):
        return "No encrypted connection came about. Check its port and encryption."
    if isinstance(error, TimeoutError):
        return "It did not answer in time."
    return _reason(error.__context__) if isinstance(error.__context__, Exception) else "It cannot be reached."


def _failure(destination: Destination, refused: dict[str, str]) -> str:
    return " ".join([f"Could not deliver to {destination.host}.", *dict.fromkeys(refused.values())])


def _whole(workspace: Workspace, channel: Channel) -> Destination:
    return Destination(**workspace.outbox.with_secrets(channel))


def _with_stored_secrets(workspace: Workspace, channel: Channel, edited: Destination) -> Destination:
    shown = Destination(**channel.destination)
    if edited.kind != "email":
        is_kept = edited.kind == shown.kind and not edited.address.strip()
        return edited.model_copy(update={"address": _whole(workspace, channel).address}) if is_kept else edited
    if edited.password or not edited.user or not (password := _whole(workspace, channel).password):
        return edited
    # Otherwise whoever may edit could have the password sent to a server of their own.
    if (edited.url, edited.user, edited.security) != (shown.url, shown.user, shown.security):
        raise InputError("Enter the password again, since the server, the encryption or the user name has changed.")
    return edited.model_copy(update={"password": password})


def _refuse_duplicate(workspace: Workspace, destination: Destination, others: list[Channel]) -> None:
    taken: set[str] = set()
    for channel in others:
        with suppress(InputError):  # One that cannot be read gets no digests.
            taken |= _endpoints(_whole(workspace, channel)).keys()
    for endpoint, name in _endpoints(destination).items():
        if endpoint in taken:
            raise InputError(f"Digests already go to {name}. Edit that destination instead.")


def _endpoints(destination: Destination) -> dict[str, str]:
    """Return what messages may call each mailbox or webhook, by its address in a standard form."""
    if destination.kind == "email":
        return {ascii_address(recipient).lower(): recipient for recipient in destination.recipients}
    return {destination.url: f"this address at {destination.host}"}
