"""Whether a source can be relied on, and telling the project's destinations when that changes."""

from dataclasses import dataclass
from typing import Literal, Self

import pandas as pd

from pipeline.core.errors import InputError
from pipeline.services.alerts.destinations import Destination
from pipeline.services.sources.settings import SourceSettings, length
from pipeline.workspace import Project, Workspace
from pipeline.workspace.database import now
from pipeline.workspace.outbox import Channel, Delivery
from pipeline.workspace.source_store import Source

OVERDUE_AFTER = pd.Timedelta(hours=1)
"""Beyond twice the schedule's interval. A pull may have to wait that long behind a training."""
HEADLINES = {"fresh": "works again", "failing": "is failing", "stale": "is stale"}


@dataclass(frozen=True)
class Freshness:
    state: Literal["fresh", "failing", "stale"]
    problem: InputError | None = None

    @classmethod
    def of(cls, source: Source) -> Self:
        settings = SourceSettings.of(source)
        every, quiet = length(settings.every), length(settings.stale_after)
        if source.error:
            return cls("failing", InputError(source.error, source.remedy or ""))
        if every and now() - (source.pulled_at or source.created_at) > 2 * every + OVERDUE_AFTER:
            cause = f"It should be pulled every {settings.every}, but is not."
            return cls("stale", InputError(cause, "Check that a worker is running."))
        # Between two pulls nothing can be new, so the time counts only up to the last one, unless none is planned.
        until = (source.pulled_at or source.created_at) if every else now()
        if quiet and until - (source.news_at or source.created_at) > quiet:
            cause = f"It has brought no new event for over {settings.stale_after}."
            return cls("stale", InputError(cause, "Check what feeds it."))
        return cls("fresh")


def announce_state(workspace: Workspace, project: Project) -> None:
    """Queue one message when a source starts failing or goes stale, and one when it works again."""
    source = workspace.source_store.find(project)
    if source is None or (freshness := Freshness.of(source)).state == source.announced:
        return
    run = workspace.latest_run(project)
    zone = run.timezone if run else "UTC"
    clock = f"The forecasts are as of {run.clock.tz_convert(zone):%Y-%m-%d %H:%M} {zone}." if run else ""

    def message(channel: Channel) -> Delivery:
        lines = (
            freshness.problem.cause if freshness.problem else "",
            clock,
            Destination(**channel.destination).link_for(project.name),
        )
        title = f"Casecast: the source of {project.name} {HEADLINES[freshness.state]}"
        return Delivery(channel_id=channel.id, title=title, body="\n\n".join(filter(None, lines)))

    workspace.source_store.announce(source, freshness.state, message)
