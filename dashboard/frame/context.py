"""The one way from a Selection to a project, its run and its forecasts."""

import copy
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import IO, Any, TypeVar

from dashboard.access.visitor import Visitor, current_visitor
from dashboard.frame.selection import CAUSES, OVERVIEW, Selection
from pipeline.analysis.cases import Cases
from pipeline.core.errors import InputError, NotFound, suggest
from pipeline.core.names import Names
from pipeline.kpis import Kpi
from pipeline.logs.limits import MAX_FILE_BYTES, check_size
from pipeline.quality.report import Quality
from pipeline.results.forecast_set import ForecastInfo, ForecastSet
from pipeline.services.jobs import Jobs, JobStatus
from pipeline.services.refresh import require_run
from pipeline.workspace import ForecastSetRecord, Project, Run, Workspace
from pipeline.workspace.database import missing
from pipeline.workspace.job_store import Job
from pipeline.workspace.members import Role
from pipeline.workspace.page_cache import PageCache
from pipeline.workspace.uploads import Upload
from pipeline.workspace.workspace import project_name

Result = TypeVar("Result")

VERSION = version("casecast")


class AppContext:
    """What every page, callback and download is given."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.jobs = Jobs(workspace)
        self._held: PageContext | None = None

    def holding(self, context: "PageContext") -> "AppContext":
        """Return this for the drawing of one page, whose parts then share one look at the project and its run."""
        app = copy.copy(self)
        app._held = context
        return app

    @property
    def cache(self) -> PageCache:
        return self.workspace.cache

    @property
    def visitor(self) -> Visitor:
        return current_visitor()

    def projects(self) -> list[Project]:
        """Return the projects that the visitor may see."""
        return [project for project in self.workspace.projects() if self.visitor.role_in(project)]

    def open(self, selection: Selection, role: Role = "viewer") -> "PageContext":
        """Return the selected project. Nothing reads or changes a project without passing through here."""
        if self._held and selection is self._held.selection:
            self.visitor.require(self._held.project, role)
            return self._held
        projects = {project.name: project for project in self.projects()}
        name = project_name(selection.project) if selection.project else next(iter(projects), "")
        if selection.project_id:
            name = next((name for name, project in projects.items() if project.id == selection.project_id), "")
            if not name:
                raise NotFound(f"The project {selection.project!r} has been deleted, or is no longer shared with you.")
        if not name:
            raise InputError("There is no project yet. Create one, or start the demo.")
        if name not in projects:  # In the same words whether it is someone else's or nobody's.
            whose = " that you are a member of" * (not self.visitor.owns_all)
            raise NotFound(
                f"There is no project {name!r}{whose}. {suggest(name, projects) if projects else ''}".strip()
            )
        self.visitor.require(project := projects[name], role)
        return PageContext(self, selection.model_copy(update={"project": project.name, "project_id": ""}), project)

    def at(self, address: str, role: Role = "viewer") -> "PageContext":
        """For callbacks, which get the address as `State(ADDRESS, "data")`."""
        return self.open(Selection.parse(address), role)

    def find(self, id_or_name: str, role: Role = "viewer") -> "PageContext":
        name = next((project.name for project in self.projects() if project.id == id_or_name), id_or_name)
        return self.open(Selection(project=name), role)

    def job(self, job_id: str, role: Role = "viewer") -> JobStatus:
        """Return a job of one of the visitor's projects, or one that looks at a file of theirs."""
        job = self.workspace.job_store.get(job_id)
        project_id = self.workspace.run(job.arguments["run"]).project_id if job.kind == "outline" else job.project_id
        try:
            if project_id:
                self.find(project_id, role)
            else:
                self.upload(job.arguments["files"]["log"])
        except NotFound:  # In the same words whether it is someone else's or nobody's.
            raise missing(Job) from None
        return self.jobs.status(job_id)

    def receive(self, name: str, stream: IO[bytes], size: int | None = None) -> Upload:
        check_size(size or 0, MAX_FILE_BYTES, "The file")
        return self.workspace.uploads.add(name, stream, MAX_FILE_BYTES, self.visitor.id, size)

    def upload(self, upload_id: str) -> Upload:
        """Return a file that the visitor sent. Its id is not enough, because addresses hold it and get passed on."""
        upload = self.workspace.uploads.get(upload_id)
        if upload.account_id != self.visitor.id and not self.visitor.owns_all:
            raise missing(Upload)
        return upload


@dataclass(frozen=True, eq=False)
class PageContext:
    """A selection, resolved for one request. Asking for a run or forecasts that are not there raises InputError."""

    app: AppContext
    selection: Selection
    project: Project

    def filtered(self, **filters: Any) -> "PageContext":
        """Return the same forecasts under other filters, without looking up the run again."""
        other = PageContext(self.app, self.selection.model_copy(update=filters), self.project)
        vars(other).update(run=self.run, record=self.record, forecast_set=self.forecast_set, names=self.names)
        return other

    def may(self, role: Role) -> bool:
        return self.app.visitor.may(self.project, role)

    @cached_property
    def run(self) -> Run:
        return require_run(self.app.workspace, self.project)

    @cached_property
    def record(self) -> ForecastSetRecord:
        return self.run.find(self.selection.kpi, self.selection.model)

    @cached_property
    def forecast_set(self) -> ForecastSet:
        return self.app.workspace.forecast_set(self.run, self.record.kpi, self.record.model)

    @property
    def home(self) -> str:
        """Where the project opens. Without running cases there is nothing to forecast, but much to explain."""
        return self.selection.link_to(OVERVIEW if self.run.log.running_cases else CAUSES)

    @property
    def info(self) -> ForecastInfo:
        return self.forecast_set.info

    @property
    def timezone(self) -> str:
        return self.info.timezone

    @property
    def quality(self) -> Quality:
        return self.forecast_set.quality

    @cached_property
    def kpi(self) -> Kpi:
        return self.info.kpi.model_copy(update={"title": self.names.within(self.info.kpi.title)})

    @property
    def kpi_titles(self) -> dict[str, str]:
        return {kpi: self.names.within(title) for kpi, title in self.run.kpis.items()}

    @cached_property
    def names(self) -> Names:
        """A page writes the log's activities, columns and values through these, and links with the log's own."""
        return self.app.workspace.name_store.names(self.project)

    def outcome(self, label: str) -> str:
        """Return the business name of one of the KPI's classes."""
        return self.kpi.name_class(label, self.names)

    @cached_property
    def case_link(self) -> str:
        return self.app.workspace.name_store.case_link(self.project)

    @property
    def is_running(self) -> bool:
        return self.selection.view == "running"

    @property
    def knows_outcomes(self) -> bool:
        return self.info.replay or not self.is_running

    @cached_property
    def cases(self) -> Cases:
        return Cases(self.forecast_set, self.selection.view, self.selection.filters)

    @cached_property
    def total(self) -> int:
        """How many cases pass the filters."""
        return int(self.ask(Cases.summary)["cases"].sum())

    @property
    def unfiltered_total(self) -> int:
        return len(self.forecast_set.view(self.selection.view).cases)

    def ask(self, question: Callable[..., Result], *arguments: Any) -> Result:
        """Return `question(self.cases, *arguments)`, cached by the forecasts' id, the view, the filters and the
        arguments, which must be plain values."""
        asked = (VERSION, question.__module__, question.__qualname__, arguments)
        key = cache_key(self.record.id, self.cases.view, self.cases.filters, asked)
        if key not in self._answers:
            if (answer := self.app.cache.get(key)) is None:
                self.app.cache.set(key, answer := question(self.cases, *arguments))
            self._answers[key] = answer
        return self._answers[key]

    @cached_property
    def _answers(self) -> dict[str, Any]:
        """A page's parts ask the same questions."""
        return {}


def cache_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
