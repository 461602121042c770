"""Projects and their runs."""

from datetime import datetime
from typing import Self

from dashboard.api.operation import Answer, Given, operation
from dashboard.frame import actions
from dashboard.frame.context import AppContext, PageContext
from pipeline import workspace
from pipeline.services import projects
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
    def of(cls, app: AppContext, project: workspace.Project) -> Self:
        run = app.workspace.latest_run(project)
        return cls(
            id=project.id, name=project.name, role=app.visitor.role_in(project), run=Run.of(run) if run else None
        )


class Projects(Answer):
    items: list[Project]


class Runs(Answer):
    items: list[Run]


@operation("GET", "/projects", None)
def list_projects(app: AppContext) -> Projects:
    """List the projects in which you have a role."""
    return Projects(items=[Project.of(app, project) for project in app.projects()])


@operation("POST", "/projects", None, 201)
def create_project(app: AppContext, body: Name) -> Project:
    """Create a project, with you as its owner."""
    return Project.of(app, actions.create_project(app, body.name).project)


@operation("GET", "/projects/{project}", "viewer")
def get_project(app: AppContext, context: PageContext) -> Project:
    """Read a project, with its latest run."""
    return Project.of(app, context.project)


@operation("PATCH", "/projects/{project}", "owner")
def rename_project(app: AppContext, context: PageContext, body: Name) -> Project:
    """Rename a project."""
    return Project.of(app, app.workspace.rename_project(context.project, body.name))


@operation("DELETE", "/projects/{project}", "owner", 204)
def delete_project(context: PageContext) -> None:
    """Delete a project for good, with its log, models and runs."""
    projects.delete_project(context.app.workspace, context.project)


@operation("GET", "/projects/{project}/runs", "viewer")
def list_runs(app: AppContext, context: PageContext) -> Runs:
    """List the runs that are kept, newest first."""
    return Runs(items=[Run.of(run) for run in app.workspace.runs(context.project)])


OPERATIONS = (list_projects, create_project, get_project, rename_project, delete_project, list_runs)
