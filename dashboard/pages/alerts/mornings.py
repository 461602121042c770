"""The lists that go out each morning, and the form that adds one."""

from datetime import time

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import select, select_several, text, time_of_day
from dashboard.frame.forms import Form, Say, Submission
from dashboard.ui.components import Children, card
from dashboard.ui.wording import write_time
from pipeline.core.errors import InputError
from pipeline.services.alerts.destinations import KINDS, Destination
from pipeline.services.alerts.morning import WEEKDAYS, Morning, add_morning
from pipeline.services.alerts.sending import send_morning_now
from pipeline.services.today import day_list
from pipeline.workspace.morning_store import MorningList
from pipeline.workspace.outbox import Channel

FORM = Form("morning", "owner")
WHOLE_LISTS = {"all": "The whole list", "team": "The whole list, by team", "owner": "The whole list, by owner"}
MAX_NAMES = 500


def mornings_card(context: PageContext) -> html.Section:
    workspace = context.app.workspace
    items = [_item(context, stored) for stored in workspace.morning_store.of(context.project)]
    channels = workspace.outbox.channels(context.project)
    editor: Children = html.P("An owner chooses who gets them.", className="note")
    if context.may("owner"):
        editor = _editor(context, channels) if channels else html.P("Add a destination first.", className="note")
    return card(
        "Morning lists",
        html.Ul(items, className="items") if items else html.P("Nobody is sent the day's list yet.", className="note"),
        editor,
        FORM.answer(),
        help="The list from Today, for the KPI in the header, at a set time in the project's time zone. "
        "It goes out while a server or worker runs.",
        id="mornings",
    )


def change_mornings(sent: Submission) -> Say | None:
    workspace, context = sent.app.workspace, sent.context
    action, _, list_id = sent.press.partition(":")
    if action == "send":
        send_morning_now(workspace, context.project, list_id)
        return Say("The list was delivered.")
    if action == "delete":
        workspace.morning_store.delete(context.project, list_id)
        return None
    try:
        at = time.fromisoformat(sent["at"])
    except ValueError:
        raise InputError("Give the time at which to send the list, such as 07:30.") from None
    by, is_one, name = sent["whose"].partition(":")
    whose = {"by": by, "name": name if is_one else None}
    morning = Morning(kpi=context.record.kpi, at=at, weekdays=sent["days"] or (), to=sent["to"].strip(), **whose)
    add_morning(workspace, context.run, sent["channel"], morning)
    return None


def _item(context: PageContext, stored: MorningList) -> html.Li:
    morning, destination = Morning.of(stored), Destination(**stored.channel.destination)
    whose = WHOLE_LISTS[morning.by] if morning.name is None else f"The list of {morning.name}"
    title = f"{whose} to {destination.addressed_to(morning.to).title}"
    days = "every day" if morning.weekdays == WEEKDAYS else f"on {', '.join(morning.weekdays)}"
    note = html.Div(f"Its KPI, {morning.kpi}, is gone. Replace this list.", className="note toned worse")
    if morning.kpi in context.run.kpis:
        kpi, next_at = context.names.within(context.run.kpis[morning.kpi]), write_time(stored.due_at, context.timezone)
        note = html.Div(f"{kpi}, at {morning.at:%H:%M} {days}. Next: {next_at}", className="note")
    parts: list[Children] = [html.Span([title, note], className="what")]
    if context.may("owner"):
        parts.append(FORM.button("Send now", f"send:{stored.id}"))
        parts.append(FORM.remover(f"Stop sending: {title}", f"delete:{stored.id}", f"Stop sending “{title}”?"))
    return html.Li(parts)


def _editor(context: PageContext, channels: list[Channel]) -> html.Div:
    destinations = {channel.id: Destination(**channel.destination) for channel in channels}
    titles = {key: f"{KINDS[one.kind]}: {one.title}" for key, one in destinations.items()}
    parts: list[Children] = [
        select("Whose list", FORM.field("whose", "all"), _choices(context), w=210),
        time_of_day(f"At ({context.timezone})", FORM.field("at", "07:30")),
        select_several("On", FORM.field("days", WEEKDAYS[:5]), WEEKDAYS),
        select("Through", FORM.field("channel", channels[0].id), titles, w=210),
    ]
    if any(one.kind == "email" for one in destinations.values()):
        parts.append(text("Email it to others instead", FORM.field("to"), placeholder="Optional", w=210))
    return html.Div([*parts, FORM.button("Add morning list", "add", "primary")], className="editor")


def _choices(context: PageContext) -> dict[str, str]:
    """Offer the teams and owners with the most listed cases."""
    day = day_list(context.app.workspace, context.run, context.record.kpi)
    choices = {"all": WHOLE_LISTS["all"]}
    single: dict[str, str] = {}
    for by in ("team", "owner"):
        found = [name for name in day.loads(by, MAX_NAMES) if name]
        column = getattr(day.columns, by)
        single |= {f"{by}:{name}": f"{by.title()}: {context.names.value(column, name)}" for name in sorted(found)}
        choices |= {by: WHOLE_LISTS[by]} if len(found) else {}
    return choices | single
