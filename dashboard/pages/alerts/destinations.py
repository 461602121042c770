"""Where a project's digests go, and the form that adds or edits a place."""

from typing import Any

from dash import html
from flask import request

from dashboard.frame.context import PageContext
from dashboard.frame.fields import password, select, text
from dashboard.frame.forms import Form, Say, Submission
from dashboard.frame.selection import ALERTS, Selection
from dashboard.ui.components import Children, attributes, badge, button, card
from dashboard.ui.wording import count_of, write_time
from pipeline.services.alerts import sending
from pipeline.services.alerts.destinations import EXAMPLES, KINDS, Destination
from pipeline.workspace.outbox import Channel, Delivery

FORM = Form("destination", "owner")
SECURITY = {"starttls": "STARTTLS", "ssl": "SSL/TLS", "insecure": "None"}
MAIL_FIELDS = ("to", "sender", "user", "password", "security")


class DestinationsAddress(Selection, frozen=True):
    edit: str = ""
    """The id of the destination that the form shows."""


def destinations_card(context: PageContext) -> html.Section:
    outbox = context.app.workspace.outbox
    deliveries = [*outbox.deliveries(context.project, sent=True), *outbox.deliveries(context.project)]
    channels, wanted = outbox.channels(context.project), DestinationsAddress.of(context.selection).edit
    edited = next((channel for channel in channels if channel.id == wanted), None)
    items = [
        _channel(context, channel, [delivery for delivery in deliveries if delivery.channel_id == channel.id])
        for channel in channels
    ]
    nowhere = html.P("Alerts stay on this page until they have somewhere to be sent.", className="note")
    return card(
        "Digests",
        html.Ul(items, className="items") if items else nowhere,
        _editor(context, edited)
        if context.may("owner")
        else html.P("An owner chooses where digests go.", className="note"),
        FORM.answer(),
        help="Each run's new alerts go out as one message, with case ids, forecasts and influencers. "
        "A message that cannot be delivered is kept and tried again.",
        id="destinations",
    )


def change_destinations(sent: Submission) -> str | Say | None:
    workspace, project = sent.app.workspace, sent.context.project
    action, _, channel_id = sent.press.partition(":")
    if action == "test":
        sending.send_test(workspace, project, channel_id)
        return Say("The test message was delivered.")
    if action == "delete":
        workspace.outbox.delete_channel(project, channel_id)
        return None
    kind = sent["kind"]
    details: dict[str, Any] = {name: sent[name] for name in MAIL_FIELDS if kind == "email"}
    link = (workspace.settings.public_url or request.host_url).rstrip("/") + ALERTS
    address = sent["server" if kind == "email" else "address"]
    destination = Destination(kind=kind, address=address, link=link, **details)
    if action == "save":
        sending.edit_destination(workspace, project, channel_id, destination)
        return sent.context.selection.link(edit=None)
    sending.add_destination(workspace, project, destination)
    return None


def _channel(context: PageContext, channel: Channel, deliveries: list[Delivery]) -> html.Li:
    destination = Destination(**channel.destination)
    waiting = [delivery for delivery in deliveries if delivery.sent_at is None]
    note, look = "Nothing has been sent yet.", "note"
    if waiting:
        note = f"{count_of(len(waiting), 'digest')} waiting. {waiting[0].error or ''}"
        look = "note toned worse" if waiting[0].error else look
    elif deliveries:
        note = f"Last digest: {write_time(deliveries[-1].sent_at, context.timezone)}"
    parts: list[Children] = [
        badge(KINDS[destination.kind]),
        html.Span([destination.title, html.Div(note, className=look)], className="what"),
    ]
    if context.may("owner"):
        parts.append(FORM.button("Send a test", f"test:{channel.id}"))
        name = attributes(aria_label=f"Edit destination: {destination.title}")
        parts.append(button("Edit", context.selection.link(edit=channel.id), **name))
        parts.append(
            FORM.remover(
                f"Delete destination: {destination.title}",
                f"delete:{channel.id}",
                f"Delete the destination {destination.title}, with its waiting digests?",
            )
        )
    return html.Li(parts)


def _editor(context: PageContext, edited: Channel | None) -> html.Div:
    """Secrets never come back to a page, so their fields start empty and keep what is stored."""
    shown = Destination(**edited.destination) if edited else Destination(kind="teams", address="")
    is_mail, kept = shown.kind == "email", "Unchanged"
    server = FORM.field("server", shown.address if is_mail else "")
    mail: list[Children] = [
        text("To", FORM.field("to", shown.to), placeholder="team@example.com"),
        text("Mail server", server, placeholder=EXAMPLES["email"]),
        select("Encryption", FORM.field("security", shown.security), SECURITY),
        text("From", FORM.field("sender", shown.sender), placeholder="Optional"),
        text("User name", FORM.field("user", shown.user), placeholder="Optional", autoComplete="off"),
        password("Password", FORM.field("password"), placeholder=kept if shown.user else ""),
    ]
    hint = f"{kept}, at {shown.host}" if edited and not is_mail else "https://…"
    address = text("Address of its incoming webhook", FORM.field("address"), placeholder=hint, autoComplete="off")
    buttons: list[Children] = [FORM.button("Add destination", "add")]
    if edited:
        save = FORM.button("Save changes", f"save:{edited.id}", "primary")
        buttons = [save, button("Cancel", context.selection.link(edit=None))]
    parts = [
        select("Send to", FORM.field("kind", shown.kind), KINDS, w=110),
        html.Div(mail, **attributes(data_for="email")),
        html.Div(address, **attributes(data_for="teams slack webhook")),
        *buttons,
    ]
    return html.Div(parts, className="editor")
