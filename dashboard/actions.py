"""Everything that the pages do to a project. Each takes the Scene that `Site.open` gave, and needs a role."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from dashboard.selection import Selection
from dashboard.site import Scene, Site
from pipeline import demo
from pipeline.alerts import checking, sending
from pipeline.alerts.conditions import Condition
from pipeline.alerts.destinations import Destination
from pipeline.jobs import JobStatus
from pipeline.scoring import require_run
from pipeline.training import TrainingSettings
from pipeline.workspace.members import Role
from pipeline.workspace.uploads import Upload

Action = TypeVar("Action", bound=Callable[..., Any])


def needs(role: Role) -> Callable[[Action], Action]:
    def guard(action: Action) -> Action:
        @wraps(action)
        def checked(scene: Scene, *arguments: Any, **options: Any) -> Any:
            scene.site.visitor.require(scene.project, role)
            return action(scene, *arguments, **options)

        return cast(Action, checked)

    return guard


def create_project(site: Site, name: str) -> Scene:
    project = site.workspace.create_project(name, owner=site.visitor.account)
    site.visitor.roles[project.id] = "owner"  # The visitor's roles were read before it existed.
    return site.open(Selection(project=project.name))


def start_demo(site: Site) -> None:
    """Each account gets a demo of its own."""
    account = site.visitor.account
    site.jobs.start_demo(create_project(site, f"{demo.NAME}, {account.name[:100]}").project if account else None)


@needs("editor")
def train(scene: Scene, files: dict[str, Upload], settings: TrainingSettings) -> JobStatus:
    """Give the project this log. The files are its `log`, and perhaps a `case_table` and the `running` cases."""
    return scene.site.jobs.train(scene.project, settings=settings, **files)


@needs("editor")
def retrain(scene: Scene, settings: TrainingSettings | None = None) -> JobStatus:
    require_run(scene.site.workspace, scene.project)
    return scene.site.jobs.retrain(scene.project, settings)


@needs("editor")
def add_events(scene: Scene, files: dict[str, Upload]) -> JobStatus:
    return scene.site.jobs.add_events(scene.project, files["log"], case_table=files.get("case_table"))


@needs("owner")
def rename_project(scene: Scene, name: str) -> str:
    return scene.site.workspace.rename_project(scene.project, name).name


@needs("owner")
def delete_project(scene: Scene) -> None:
    scene.site.workspace.delete_project(scene.project)
    scene.site.cache.clear()  # It holds pieces of the project's log.


def cancel_job(site: Site, job_id: str) -> None:
    site.jobs.cancel(site.job(job_id, "editor").id)


@needs("owner")
def set_role(scene: Scene, name: str, role: Role | None) -> None:
    workspace = scene.site.workspace
    workspace.members.set_role(scene.project, workspace.accounts.named(name), role)


@needs("editor")
def mark_handled(scene: Scene, case_ids: list[str], note: str) -> None:
    scene.site.workspace.work_store.mark_handled(scene.project, case_ids, note)


@needs("editor")
def snooze_cases(scene: Scene, case_ids: list[str], days: int, note: str) -> None:
    scene.site.workspace.work_store.snooze(scene.project, case_ids, days, note)


@needs("editor")
def reopen_cases(scene: Scene, case_ids: list[str]) -> None:
    scene.site.workspace.work_store.reopen(scene.project, case_ids)


@needs("editor")
def save_view(scene: Scene, name: str, choices: dict[str, Any]) -> None:
    scene.site.workspace.work_store.save_view(scene.project, name, choices)


@needs("editor")
def delete_view(scene: Scene, view_id: str) -> None:
    scene.site.workspace.work_store.delete_view(scene.project, view_id)


@needs("editor")
def add_rule(scene: Scene, condition: Condition) -> None:
    checking.add_rule(scene.site.workspace, scene.run, condition)


@needs("editor")
def delete_rule(scene: Scene, rule_id: str) -> None:
    scene.site.workspace.alert_store.delete_rule(scene.project, rule_id)


@needs("owner")
def add_destination(scene: Scene, destination: Destination) -> None:
    sending.add_destination(scene.site.workspace, scene.project, destination)


@needs("owner")
def delete_destination(scene: Scene, channel_id: str) -> None:
    scene.site.workspace.outbox.delete_channel(scene.project, channel_id)


@needs("owner")
def send_test_message(scene: Scene, channel_id: str) -> None:
    sending.send_test(scene.site.workspace, scene.project, channel_id)
