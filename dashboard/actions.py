"""Everything that the pages do to a project. Each takes the Scene that `Site.open` gave."""

from dashboard.selection import Selection
from dashboard.site import Scene, Site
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
