"""Everything that the pages do to a project. Each takes a PageContext, and needs a role."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.selection import Selection
from pipeline.services import demo, projects
from pipeline.services.alerts import checking, sending
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.destinations import Destination
from pipeline.services.jobs import JobStatus
from pipeline.services.refresh import require_run
from pipeline.services.train import TrainingSettings
from pipeline.workspace.members import Role
from pipeline.workspace.uploads import Upload

Action = TypeVar("Action", bound=Callable[..., Any])


def needs(role: Role) -> Callable[[Action], Action]:
    def guard(action: Action) -> Action:
        @wraps(action)
        def checked(context: PageContext, *arguments: Any, **options: Any) -> Any:
            context.app.visitor.require(context.project, role)
            return action(context, *arguments, **options)

        return cast(Action, checked)

    return guard


def create_project(app: AppContext, name: str) -> PageContext:
    project = app.workspace.create_project(name, owner=app.visitor.account)
    app.visitor.roles[project.id] = "owner"  # The visitor's roles were read before it existed.
    return app.open(Selection(project=project.name))


def start_demo(app: AppContext) -> None:
    """Each account gets a demo of its own."""
    account = app.visitor.account
    app.jobs.start_demo(create_project(app, f"{demo.NAME}, {account.name[:100]}").project if account else None)


@needs("editor")
def train(context: PageContext, files: dict[str, Upload], settings: TrainingSettings) -> JobStatus:
    """Give the project this log. The files are its `log`, and perhaps a `case_table` and the `running` cases."""
    return context.app.jobs.train(context.project, settings=settings, **files)


@needs("editor")
def retrain(context: PageContext, settings: TrainingSettings | None = None) -> JobStatus:
    require_run(context.app.workspace, context.project)
    return context.app.jobs.retrain(context.project, settings)


@needs("editor")
def add_events(context: PageContext, files: dict[str, Upload]) -> JobStatus:
    return context.app.jobs.add_events(context.project, files["log"], case_table=files.get("case_table"))


@needs("owner")
def rename_project(context: PageContext, name: str) -> str:
    return context.app.workspace.rename_project(context.project, name).name


@needs("owner")
def delete_project(context: PageContext) -> None:
    projects.delete_project(context.app.workspace, context.project)


def cancel_job(app: AppContext, job_id: str) -> None:
    app.jobs.cancel(app.job(job_id, "editor").id)


@needs("owner")
def set_role(context: PageContext, name: str, role: Role | None) -> None:
    workspace = context.app.workspace
    workspace.members.set_role(context.project, workspace.accounts.named(name), role)


@needs("editor")
def mark_handled(context: PageContext, case_ids: list[str], note: str) -> None:
    context.app.workspace.work_store.mark_handled(context.project, case_ids, note)


@needs("editor")
def snooze_cases(context: PageContext, case_ids: list[str], days: int, note: str) -> None:
    context.app.workspace.work_store.snooze(context.project, case_ids, days, note)


@needs("editor")
def reopen_cases(context: PageContext, case_ids: list[str]) -> None:
    context.app.workspace.work_store.reopen(context.project, case_ids)


@needs("editor")
def save_view(context: PageContext, name: str, choices: dict[str, Any]) -> None:
    context.app.workspace.work_store.save_view(context.project, name, choices)


@needs("editor")
def delete_view(context: PageContext, view_id: str) -> None:
    context.app.workspace.work_store.delete_view(context.project, view_id)


@needs("editor")
def add_rule(context: PageContext, condition: Condition) -> None:
    checking.add_rule(context.app.workspace, context.run, condition)


@needs("editor")
def delete_rule(context: PageContext, rule_id: str) -> None:
    context.app.workspace.alert_store.delete_rule(context.project, rule_id)


@needs("owner")
def add_destination(context: PageContext, destination: Destination) -> None:
    sending.add_destination(context.app.workspace, context.project, destination)


@needs("owner")
def delete_destination(context: PageContext, channel_id: str) -> None:
    context.app.workspace.outbox.delete_channel(context.project, channel_id)


@needs("owner")
def send_test_message(context: PageContext, channel_id: str) -> None:
    sending.send_test(context.app.workspace, context.project, channel_id)
