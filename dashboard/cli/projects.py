"""Commands that manage projects: projects, rename and delete."""

from typing import TYPE_CHECKING, Annotated

import typer

from dashboard.cli.options import Location, ProjectArgument
from dashboard.cli.terminal import say, say_table

if TYPE_CHECKING:
    from pipeline.workspace import Project, Workspace


def projects(location: Location) -> None:
    """List the projects."""
    workspace, rows = location.open(), []
    for project in workspace.projects():
        if run := workspace.latest_run(project):
            facts = [f"{run.clock:%Y-%m-%d %H:%M}", f"{run.log.running_cases:,}", ", ".join(run.kpis)]
        rows.append((project.name, *(facts if run else [_untrained(workspace, project)])))
    if rows:
        say_table(rows, ("Project", "As of (UTC)", "Running", "KPIs"))
    else:
        say("There are no projects yet. Start with `casecast demo` or `casecast train`.")


def rename(project: ProjectArgument, name: Annotated[str, typer.Argument(metavar="NAME")], location: Location) -> None:
    """Give a project another name."""
    workspace = location.open()
    say(f"Renamed {project!r} to {workspace.rename_project(workspace.project(project), name).name!r}.")


def delete(
    project: ProjectArgument,
    location: Location,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a project, with its log, models and runs."""
    from pipeline.services.projects import delete_project

    workspace = location.open()
    workspace.trash.empty()  # An earlier attempt may have been cut short.
    found = workspace.project(project)
    if not yes:
        typer.confirm(f"Delete {found.name!r} for good?", abort=True, err=True)
    delete_project(workspace, found)
    say(f"Deleted {found.name!r}.")


def _untrained(workspace: "Workspace", project: "Project") -> str:
    from pipeline.services.jobs import Jobs

    last = next((job for job in Jobs(workspace).of(project) if not job.background), None)
    return "not trained" if last is None else "training" if last.is_active else f"training {last.state}"
