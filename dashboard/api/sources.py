"""A project's source, and pulling it."""

from datetime import datetime
from typing import Literal, Self

from dashboard.api.jobs import Job
from dashboard.api.operation import Answer, operation
from dashboard.frame.context import AppContext, PageContext
from pipeline.services.sources.connecting import connect, require_source
from pipeline.services.sources.freshness import Freshness
from pipeline.services.sources.pulling import PullOptions
from pipeline.services.sources.settings import SourceSettings
from pipeline.workspace import source_store


class Connection(SourceSettings, frozen=True):
    url: str = ""
    """A SQLAlchemy URL, a folder on the server or s3://bucket/prefix. If it is left out, the stored one stays."""


class Source(Answer):
    kind: Literal["database", "folder", "S3"]
    state: Literal["fresh", "failing", "stale"]
    problem: str
    pulled_at: datetime | None
    """The last pull that worked."""
    news_at: datetime | None
    """The last pull that brought something new."""
    due_at: datetime | None
    url: str | None
    """Without user name, password or parameters. Only administrators get it and the `settings`."""
    settings: SourceSettings | None

    @classmethod
    def of(cls, app: AppContext, source: source_store.Source) -> Self:
        facts = {name: getattr(source, name) for name in ("kind", "pulled_at", "news_at", "due_at")}
        url, settings = (source.shown, SourceSettings.of(source)) if app.visitor.owns_all else (None, None)
        freshness = Freshness.of(source)
        return cls(**facts, state=freshness.state, problem=str(freshness.problem or ""), url=url, settings=settings)


@operation("GET", "/projects/{project}/source", "viewer")
def get_source(app: AppContext, context: PageContext) -> Source:
    """Read how fresh a project's source is."""
    return Source.of(app, require_source(app.workspace, context.project))


@operation("PUT", "/projects/{project}/source", "owner")
def set_source(app: AppContext, context: PageContext, body: Connection) -> Source:
    """Connect a trained project to a database, a folder or S3.

    Only administrators may, since an address reaches the server's files and network. It is tried before it is stored.
    """
    app.visitor.require_admin()
    settings = SourceSettings(**body.model_dump(exclude={"url"}))
    return Source.of(app, connect(app.workspace, context.project, body.url, settings))


@operation("DELETE", "/projects/{project}/source", "owner", 204)
def remove_source(app: AppContext, context: PageContext) -> None:
    """Disconnect a project's source. Its events stay."""
    app.workspace.source_store.replace(context.project, None)


@operation("POST", "/projects/{project}/pulls", "editor", 202)
def pull(app: AppContext, context: PageContext, body: PullOptions) -> Job:
    """Add what the source has gained, and rescore the running cases."""
    require_source(app.workspace, context.project)
    return Job.model_validate(app.jobs.pull(context.project, body))


OPERATIONS = (get_source, set_source, remove_source, pull)
