"""Everything that the pages do to a project. Each takes the Scene that `Site.open` gave."""

from typing import Any

from dashboard.selection import Selection
from dashboard.site import Scene, Site
from pipeline.alerts import checking, sending
from pipeline.alerts.conditions import Condition
from pipeline.alerts.destinations import Destination
from pipeline.jobs import JobStatus
from pipeline.scoring import require_run
from pipeline.training import TrainingSettings
from pipeline.workspace.uploads import Upload


def create_project(site: Site, name: str) -> Scene:
    return site.open(Selection(project=site.workspace.create_project(name).name))


def train(scene: Scene, files: dict[str, Upload], settings: TrainingSettings) -> JobStatus:
    """Give the project this log. The files are its `log`, and perhaps a `case_table` and the `running` cases."""
    return scene.site.jobs.train(scene.project, settings=settings, **files)


def retrain(scene: Scene, settings: TrainingSettings | None = None) -> JobStatus:
    require_run(scene.site.workspace, scene.project)
    return scene.site.jobs.retrain(scene.project, settings)


def add_events(scene: Scene, files: dict[str, Upload]) -> JobStatus:
    return scene.site.jobs.add_events(scene.project, files["log"], case_table=files.get("case_table"))


def rename_project(scene: Scene, name: str) -> str:
    return scene.site.workspace.rename_project(scene.project, name).name


def delete_project(scene: Scene) -> None:
    scene.site.workspace.delete_project(scene.project)


def cancel_job(site: Site, job_id: str) -> None:
    site.jobs.cancel(find_job(site, job_id).id)


def find_job(site: Site, job_id: str) -> JobStatus:
    """Return a job, if the visitor may open its project. One that only looks at a file has none."""
    job = site.jobs.status(job_id)
    if job.project_id:
        site.open(Selection(project=site.workspace.project_by_id(job.project_id).name))
    return job


def mark_handled(scene: Scene, case_ids: list[str], note: str) -> None:
    scene.site.workspace.work_store.mark_handled(scene.project, case_ids, note)


def snooze_cases(scene: Scene, case_ids: list[str], days: int, note: str) -> None:
    scene.site.workspace.work_store.snooze(scene.project, case_ids, days, note)


def reopen_cases(scene: Scene, case_ids: list[str]) -> None:
    scene.site.workspace.work_store.reopen(scene.project, case_ids)


def save_view(scene: Scene, name: str, choices: dict[str, Any]) -> None:
    scene.site.workspace.work_store.save_view(scene.project, name, choices)


def delete_view(scene: Scene, view_id: str) -> None:
    scene.site.workspace.work_store.delete_view(scene.project, view_id)


def add_rule(scene: Scene, condition: Condition) -> None:
    checking.add_rule(scene.site.workspace, scene.run, condition)


def delete_rule(scene: Scene, rule_id: str) -> None:
    scene.site.workspace.alert_store.delete_rule(scene.project, rule_id)


def add_destination(scene: Scene, destination: Destination) -> None:
    sending.add_destination(scene.site.workspace, scene.project, destination)


def delete_destination(scene: Scene, channel_id: str) -> None:
    scene.site.workspace.outbox.delete_channel(scene.project, channel_id)


def send_test_message(scene: Scene, channel_id: str) -> None:
    sending.send_test(scene.site.workspace, scene.project, channel_id)
