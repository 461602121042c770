"""The one way from a Selection to a project, its run and its forecasts."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any, TypeVar

from flask import Flask
from flask_caching import Cache

from dashboard.selection import Selection
from pipeline.errors import InputError
from pipeline.jobs import Jobs
from pipeline.kpis import Kpi
from pipeline.scoring import require_run
from pipeline.views.part import Part
from pipeline.views.queries import Cases
from pipeline.workspace import PartRecord, Project, Run, Workspace

Result = TypeVar("Result")

CACHE_SECONDS = 24 * 3600
VERSION = version("casecast")


class Site:
    """What every page, callback and download is given."""

    def __init__(self, workspace: Workspace, server: Flask) -> None:
        self.workspace = workspace
        self.jobs = Jobs(workspace)
        self.cache = Cache(server, config=_cache_settings(workspace))

    def projects(self) -> list[Project]:
        """Return the projects that the visitor may see."""
        return self.workspace.projects()

    def open(self, selection: Selection) -> "Scene":
        """Return the selected project. Nothing reads or changes a project without passing through here."""
        if selection.project:
            project = self.workspace.project(selection.project)
        elif projects := self.projects():
            project = projects[0]
        else:
            raise InputError("There is no project yet. Create one, or start the demo.")
        return Scene(self, selection.model_copy(update={"project": project.name}), project)

    def at(self, address: str) -> "Scene":
        """For callbacks, which get the address as `State(ADDRESS, "data")`."""
        return self.open(Selection.parse(address))


@dataclass(frozen=True, eq=False)
class Scene:
    """A selection, resolved for one request. Asking for a run or a part that is not there raises InputError."""

    site: Site
    selection: Selection
    project: Project

    @cached_property
    def run(self) -> Run:
        return require_run(self.site.workspace, self.project)

    @cached_property
    def record(self) -> PartRecord:
        return self.run.find(self.selection.kpi, self.selection.model)

    @cached_property
    def part(self) -> Part:
        return self.site.workspace.part(self.run, self.record.kpi, self.record.model)

    @property
    def kpi(self) -> Kpi:
        return self.part.info.kpi

    @property
    def is_running(self) -> bool:
        return self.selection.view == "running"

    @property
    def knows_outcomes(self) -> bool:
        return self.part.info.replay or not self.is_running

    @cached_property
    def cases(self) -> Cases:
        return Cases(self.part, self.selection.view, self.selection.filters)

    def ask(self, question: Callable[..., Result], *arguments: Any) -> Result:
        """Return `question(self.cases, *arguments)`, cached by the part's id, the view, the filters and the arguments,
        which must be plain values."""
        asked = (VERSION, question.__module__, question.__qualname__, arguments)
        key = hashlib.sha256(repr((self.record.id, self.cases.view, self.cases.filters, asked)).encode()).hexdigest()
        answer = self.site.cache.get(key)
        if answer is None:
            self.site.cache.set(key, answer := question(self.cases, *arguments))
        return answer


def _cache_settings(workspace: Workspace) -> dict[str, Any]:
    common = {"CACHE_DEFAULT_TIMEOUT": CACHE_SECONDS, "CACHE_KEY_PREFIX": "casecast-cache-"}
    if url := workspace.settings.redis_url:
        return common | {"CACHE_TYPE": "RedisCache", "CACHE_REDIS_URL": url}
    return common | {"CACHE_TYPE": "FileSystemCache", "CACHE_DIR": str(workspace.cache_folder), "CACHE_THRESHOLD": 2000}
