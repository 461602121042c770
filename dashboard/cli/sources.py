"""Commands for data that arrives by itself: source and pull."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dashboard.cli.logs import say_counts
from dashboard.cli.options import Location, ProjectArgument, flag
from dashboard.cli.scoring import renames_of
from dashboard.cli.terminal import progress_bar, say, say_table, warn
from dashboard.cli.training import retrain_project

if TYPE_CHECKING:
    from pipeline.workspace.source_store import Source

URL_HELP = "A database (postgresql://, mariadb://, sqlite:///), a folder or s3://bucket/prefix. With - it is asked for."


def _length(text: str) -> Any:
    return typer.Option(metavar="TIME", help=text, show_default=False)


def source(
    project: ProjectArgument,
    location: Location,
    url: Annotated[str | None, typer.Argument(metavar="[URL]", help=URL_HELP, show_default=False)] = None,
    query: Annotated[
        str | None, typer.Option(metavar="SQL", help="A SELECT with the log's columns, or a table.")
    ] = None,
    every: Annotated[str | None, _length("How often a worker pulls: 1h unless given, or never.")] = None,
    watch: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Repeatable: indexed, and higher in new rows. Else the log's times."),
    ] = None,
    time_limit: Annotated[str | None, _length("For reading the source: 10min unless given.")] = None,
    stale_after: Annotated[
        str | None, _length("Alert after this long without news: 3d unless given, or never.")
    ] = None,
    retrain_every: Annotated[str | None, _length("Retrain models that are this old; never unless given.")] = None,
    retrain_on_drift: Annotated[
        bool | None, typer.Option(help="Retrain when the process has changed.", show_default=False)
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Disconnect the source. Its events stay.")] = False,
) -> None:
    """Connect a trained project to a database, a folder or S3. Without a URL, show or change its source."""
    from pipeline.services.sources.connecting import connect, is_database, require_source
    from pipeline.services.sources.settings import SourceSettings

    workspace = location.open()
    found = workspace.project(project)
    if remove:
        say(f"Disconnected {require_source(workspace, found).shown}.")
        workspace.source_store.replace(found, None)
        return
    if url == "-":  # It keeps a password out of the shell's history.
        url = typer.prompt("Address", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    choices: dict[str, Any] = {"query": query, "every": every, "watch": watch or None, "time_limit": time_limit}
    choices |= {"stale_after": stale_after, "retrain_every": retrain_every, "retrain_on_drift": retrain_on_drift}
    given = {name: value for name, value in choices.items() if value is not None}
    if url or given:
        kept = old.settings if (old := workspace.source_store.find(found)) else {}
        # Another kind of source has no use for the query of the one before.
        if url and not is_database(url):
            kept = kept | {"query": "", "watch": ()}
        connect(workspace, found, url, SourceSettings.model_validate(kept | given))
    _describe(require_source(workspace, found))


def pull(
    project: ProjectArgument,
    location: Location,
    recount: Annotated[bool, typer.Option("--recount", help="Look for late rows in all of a large table now.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Accept rows that would be refused as suspect.")] = False,
    map_column: Annotated[list[str] | None, typer.Option(metavar="NEW=OLD", help="As for add.")] = None,
    map_activity: Annotated[list[str] | None, typer.Option(metavar="NEW=OLD", help="As for add.")] = None,
) -> None:
    """Add what a project's source has gained, and rescore. A worker does the same on the source's schedule."""
    from pipeline.core.progress import within
    from pipeline.services.alerts.sending import deliver
    from pipeline.services.refresh import publish_pending
    from pipeline.services.sources import pulling

    workspace = location.open()
    found = workspace.project(project)
    options = pulling.PullOptions(
        recount=recount, force=force, renames=renames_of(workspace, found, map_column, map_activity)
    )
    try:
        with progress_bar() as progress:
            pulled = pulling.pull(workspace, found, options, within(progress, 0, 0.6))
            publish_pending(workspace, pulled.run.training, within(progress, 0.6, 1))
    finally:
        warn(*deliver(workspace, found))
    warn(*pulled.warnings)
    say(f"Read {pulled.rows:,} rows from the source." + " Nothing is new." * (not pulled.is_news))
    say_counts(pulled.run.clock, pulled.run.log.finished_cases, pulled.run.log.running_cases)
    if reason := pulling.reason_to_retrain(workspace, found):
        say(f"{reason} Retraining.")
        retrain_project(workspace, found)
    if pulled.failure:
        raise pulled.failure


def _describe(source: "Source") -> None:
    from pipeline.services.sources.freshness import Freshness
    from pipeline.services.sources.settings import SourceSettings

    settings, freshness = SourceSettings.of(source), Freshness.of(source)
    times = {"Last pull": source.pulled_at, "Last new events": source.news_at}
    facts = {
        "Source": source.shown,
        "Query": settings.query,
        "Watched columns": ", ".join(settings.watch),
        "Pulled": settings.schedule,
        "Retrained": settings.retraining,
        "State": f"{freshness.state}. {freshness.problem.worded(flag)}" if freshness.problem else freshness.state,
        **{name: f"{time:%Y-%m-%d %H:%M} UTC" if time else "none yet" for name, time in times.items()},
    }
    say_table([fact for fact in facts.items() if fact[1]])
