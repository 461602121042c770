"""Projects and their runs."""

from datetime import datetime
from typing import Self

from dashboard import actions
from dashboard.api.operation import Answer, Given, operation
from dashboard.selection import Selection
from dashboard.site import Scene, Site
from pipeline import workspace
from pipeline.workspace.members import Role


class Name(Given, frozen=True):
    name: str


class Kpi(Answer):
    kpi: str
    """As it was asked for, which is how other requests name it."""
    title: str
    models: list[str]
    """Those whose forecasts are ready."""


class Run(Answer):
    """The forecasts at one clock."""

    number: int
    clock: datetime
    created_at: datetime
    running_cases: int
    finished_cases: int
    kpis: list[Kpi]

    @classmethod
    def of(cls, run: workspace.Run) -> Self:
        return cls(
            number=run.number,
            clock=run.clock,
            created_at=run.created_at,
            running_cases=run.log.running_cases,
            finished_cases=run.log.finished_cases,
            kpis=[Kpi(kpi=kpi, title=title, models=run.models(kpi)) for kpi, title in run.kpis.items()],
        )


class Project(Answer):
    id: str
    name: str
    role: Role | None
    """Yours."""
    run: Run | None
    """The latest, once it has been trained."""

    @classmethod
    def of(cls, site: Site, project: workspace.Project) -> Self:
        run = site.workspace.latest_run(project)
        return cls(
            id=project.id, name=project.name, role=site.visitor.role_in(project), run=Run.of(run) if run else None
        )


class Projects(Answer):
    items: list[Project]


class Runs(Answer):
    items: list[Run]


@operation("GET", "/projects", None)
def list_projects(site: Site) -> Projects:
    """List the projects in which you have a role."""
    return Projects(items=[Project.of(site, project) for project in site.projects()])


@operation("POST", "/projects", None, 201)
def create_project(site: Site, body: Name) -> Project:
    """Create a project, with you as its owner."""
    return Project.of(site, actions.create_project(site, body.name).project)


@operation("GET", "/projects/{project}", "viewer")
def get_project(site: Site, scene: Scene) -> Project:
    """Read a project, with its latest run."""
    return Project.of(site, scene.project)


@operation("PATCH", "/projects/{project}", "owner")
def rename_project(site: Site, scene: Scene, body: Name) -> Project:
    """Rename a project."""
    return Project.of(site, site.open(Selection(project=actions.rename_project(scene, body.name))).project)


@operation("DELETE", "/projects/{project}", "owner", 204)
def delete_project(scene: Scene) -> None:
    """Delete a project for good, with its log, models and runs."""
    actions.delete_project(scene)


@operation("GET", "/projects/{project}/runs", "viewer")
def list_runs(site: Site, scene: Scene) -> Runs:
    """List the runs that are kept, newest first."""
    return Runs(items=[Run.of(run) for run in site.workspace.runs(scene.project)])


OPERATIONS = (list_projects, create_project, get_project, rename_project, delete_project, list_runs)
