"""Where a project's new events come from by themselves, and how fresh that is."""

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import folded, lines, row, select, text
from dashboard.frame.forms import Form, Handler, Submission
from dashboard.frame.messages import worded
from dashboard.ui.components import Children, badge, card, facts_list
from dashboard.ui.wording import write_time
from pipeline.core.errors import InputError
from pipeline.services.sources.connecting import connect, require_source
from pipeline.services.sources.freshness import Freshness
from pipeline.services.sources.pulling import PullOptions
from pipeline.services.sources.settings import NEVER, SourceSettings
from pipeline.workspace.source_store import Source

PULL, CONNECT, DISCONNECT = Form("pull", "editor"), Form("connect-source", "owner"), Form("disconnect-source", "owner")
FORCE = "force"
STATES = {"fresh": ("Working", "better"), "failing": ("Failing", "worse"), "stale": ("Stale", "worse")}
KINDS = {"database": "A database", "folder": "A folder on the server", "S3": "A bucket in S3"}
LENGTHS = ("every", "time_limit", "stale_after", "retrain_every")
HELP = "A worker fetches what is new on a schedule, and rescores. Failures go to the destinations on the Alerts page."


def source_card(context: PageContext, timezone: str) -> html.Section:
    source, is_admin = context.app.workspace.source_store.find(context.project), context.app.visitor.owns_all
    if source is None:
        offer = "New events can arrive by themselves, from a database, a folder or S3."
        note = html.P(offer + " An administrator can set that up." * (not is_admin), className="note")
        return card("Source", note, folded("Connect a source", *_editor(None)) if is_admin else None, id="source")
    settings, freshness = SourceSettings.of(source), Freshness.of(source)
    times = {"Last pull": source.pulled_at, "Last new events": source.news_at}
    facts = {
        "From": source.shown if is_admin else KINDS[source.kind],
        "Pulled": settings.schedule.capitalize(),
        **{name: write_time(time, timezone) if time else "None yet" for name, time in times.items()},
        "Retrained": settings.retraining.capitalize(),
    }
    state = (
        ("Not pulled yet", "neutral")
        if freshness.state == "fresh" and not source.pulled_at
        else STATES[freshness.state]
    )
    question = "Disconnect the source? Its events stay, but no new ones will arrive."
    disconnect = [DISCONNECT.answer(), html.Div(DISCONNECT.button("Disconnect", source.id, asks=question))]
    return card(
        "Source",
        *(_problem(context, freshness.problem) if freshness.problem else ()),
        facts_list(facts),
        PULL.answer(),
        folded("Change the source", *(_editor(source) if is_admin else []), *disconnect)
        if context.may("owner")
        else None,
        controls=[badge(*state), PULL.button("Pull now") if context.may("editor") else None],
        help=f"{HELP} Times: {timezone}.",
        id="source",
    )


def _problem(context: PageContext, problem: InputError) -> list[Children]:
    """A renaming is mapped by adding a file that has it, which the project then remembers."""
    is_suspect, is_renaming = "{force}" in problem.remedy, "{map_" in problem.remedy
    remedy = "Correct the source." if is_suspect or is_renaming else worded(InputError("", problem.remedy))
    remedy += " If something was renamed, add one export under “Add events”, and map it there." * is_renaming
    question = "Accept the source's rows as they are? The pull can be undone."
    accept = (
        html.Div(PULL.button("Accept and pull", FORCE, asks=question)) if is_suspect and context.may("editor") else None
    )
    return [html.P(f"{problem.cause} {remedy}", className="toned worse"), accept]


def _editor(source: Source | None) -> list[Children]:
    settings = SourceSettings.of(source) if source else SourceSettings()
    address = {
        "placeholder": "As it is" if source else "postgresql://user:password@host/name",
        "description": "A database, a folder on the server or s3://bucket/prefix. It is stored encrypted.",
    }

    def length(label: str, name: str) -> Children:
        return text(label, CONNECT.field(name, getattr(settings, name)))

    on_drift = CONNECT.field("retrain_on_drift", "yes" if settings.retrain_on_drift else "no")
    return [
        text("Address", CONNECT.field("url"), autoComplete="off", spellCheck=False, **address),
        lines(
            "Query",
            CONNECT.field("query", settings.query),
            description="For a database: a SELECT with the log's columns, or a table's name. It runs read-only.",
        ),
        text(
            "Watched columns",
            CONNECT.field("watch", ", ".join(settings.watch)),
            placeholder="The log's times",
            description="For a database: indexed columns that are higher in new rows, such as an id.",
        ),
        row(length("Pull every", "every"), length("Stale after", "stale_after"), length("Time limit", "time_limit")),
        row(length("Retrain every", "retrain_every"), select("Retrain on drift", on_drift, {"no": "No", "yes": "Yes"})),
        html.P(f"Write times like 30min, 12h or 2w, or as “{NEVER}”.", className="note"),
        CONNECT.answer(),
        html.Div(CONNECT.button("Test and save", source.id if source else "", look="primary")),
    ]


def _connect(sent: Submission) -> None:
    project = sent.context.project
    sent.app.visitor.require_admin()
    _require_as_shown(sent)
    settings = SourceSettings(
        query=sent["query"],
        watch=tuple(filter(None, map(str.strip, sent["watch"].split(",")))),
        retrain_on_drift=sent["retrain_on_drift"] == "yes",
        **{name: sent[name] for name in LENGTHS if sent[name]},
    )
    connect(sent.app.workspace, project, sent["url"], settings)


def _disconnect(sent: Submission) -> None:
    _require_as_shown(sent)
    sent.app.workspace.source_store.replace(sent.context.project, None)


def _require_as_shown(sent: Submission) -> None:
    """The button carries the id of the source that was on the page."""
    source = sent.app.workspace.source_store.find(sent.context.project)
    if sent.press != (source.id if source else ""):
        raise InputError("The source has been changed since this page was drawn. Reload the page.")


def _pull(sent: Submission) -> None:
    require_source(sent.app.workspace, sent.context.project)
    sent.app.jobs.pull(sent.context.project, PullOptions(force=sent.press == FORCE))


FORMS: dict[Form, Handler] = {PULL: _pull, CONNECT: _connect, DISCONNECT: _disconnect}
