"""Where pages and commands hand in jobs and ask about them. Every call returns at once."""

from collections import defaultdict
from functools import cached_property

from pipeline.logs.intake import IntakeOptions
from pipeline.services import demo
from pipeline.services.jobs.adding import Adding
from pipeline.services.jobs.dispatch import Dispatcher
from pipeline.services.jobs.status import JobStatus
from pipeline.services.sources.pulling import AS_SCHEDULED, PullOptions
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.job_store import PREVIEW, Job
from pipeline.workspace.uploads import Upload

AS_USUAL = Adding()


class Jobs:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def read(
        self, log: Upload, options: IntakeOptions, *, case_table: Upload | None = None, running: Upload | None = None
    ) -> JobStatus:
        """Read a log without storing it. The result has either a `question` (text, option, choices) or the `report`,
        `endings`, settled `options`, `clock`, `running_cases`, `finished_cases` and `profile`."""
        files = _named(log=log, case_table=case_table, running=running)
        arguments = {"files": files, "options": options.model_dump(mode="json")}
        return self.submit(Job(kind="read", title=f"Read {log.name}", arguments=arguments, uploads=[*files.values()]))

    def outline(self, run: Run) -> JobStatus:
        """Look through a run's stored log, without waiting in its project's line. The result has the `profile`."""
        return self.submit(Job(kind="outline", title="Look through the log", arguments={"run": run.id}))

    def train(
        self,
        project: Project,
        log: Upload,
        settings: TrainingSettings,
        *,
        case_table: Upload | None = None,
        running: Upload | None = None,
    ) -> JobStatus:
        """Give the project this log and train on it. The job is done when the first run is published."""
        files = _named(log=log, case_table=case_table, running=running)
        arguments = {"files": files, "settings": settings.model_dump(mode="json")}
        job = Job(
            project_id=project.id,
            kind="train",
            title=f"Train on {log.name}",
            arguments=arguments,
            uploads=[*files.values()],
        )
        return self.submit(job, merge=True)

    def retrain(self, project: Project, settings: TrainingSettings | None = None) -> JobStatus:
        arguments = {"settings": settings and settings.model_dump(mode="json")}
        return self.submit(Job(project_id=project.id, kind="retrain", title="Retrain", arguments=arguments), merge=True)

    def add_events(
        self, project: Project, log: Upload | None = None, adding: Adding = AS_USUAL, **others: Upload | None
    ) -> JobStatus:
        """Add a file, with any `case_table` and file of `running` cases, and rescore; or with none just move the clock.

        Files that come from one sender while a job waits join it. Nobody else's do, so cancelling it loses none.

        The result has the number of the `run`, the `change`, the `warnings`, and why each upload was `refused`.
        """
        return self.submit(_adding_job(project, "add", "Add events", adding, log=log, **others), merge=True)

    def preview(self, project: Project, adding: Adding = AS_USUAL, **files: Upload | None) -> JobStatus:
        """Work out what `add_events` would do. The result is a `Preview`."""
        return self.submit(_adding_job(project, PREVIEW, "Preview the events", adding, **files))

    def complete(self, run: Run) -> None:
        """Give a run the forecasts of its slower models, if it lacks any."""
        for job in after_update(self._workspace, run):
            job.project_id = run.project_id
            self.submit(job)

    def pull(self, project: Project, options: PullOptions = AS_SCHEDULED) -> JobStatus:
        """Add what the project's source has gained. The result has the `run`, the `rows` read and the `warnings`."""
        job = Job(
            project_id=project.id, kind="pull", title="Pull the source", arguments=options.model_dump(mode="json")
        )
        return self.submit(job, merge=True)

    def start_demo(self, project: Project | None = None) -> Project:
        """Return the demo project, which starts training unless it has been trained or is being."""
        project = project or self._workspace.create_project(demo.NAME, exist_ok=True)
        if not any(job.is_active for job in self.of(project)) and not demo.is_trained(self._workspace, project):
            self.submit(Job(project_id=project.id, kind="demo", title="Train the demo", arguments={}), merge=True)
        return project

    def submit(self, job: Job, *, merge: bool = False) -> JobStatus:
        job = self._workspace.job_store.add(job, merge=merge)
        self._dispatcher.announce(job)
        return self.status(job.id) if merge else JobStatus.of(job, [])

    def status(self, job_id: str) -> JobStatus:
        store = self._workspace.job_store
        # One query, so that a job and its followers are seen at the same instant.
        family = store.find(Job.family == store.get(job_id).family)
        return JobStatus.of(next((job for job in family if job.id == job_id), None) or store.get(job_id), family)

    def of(self, project: Project) -> list[JobStatus]:
        """Return the project's jobs of the last month, newest first, without the previews."""
        jobs = self._workspace.job_store.find(Job.project_id == project.id, Job.kind != PREVIEW)
        families = defaultdict(list)
        for job in jobs:
            families[job.family].append(job)
        shown = (job for job in reversed(jobs) if job.id == job.family or job.background)
        return [JobStatus.of(job, families[job.family]) for job in shown]

    def cancel(self, job_id: str) -> None:
        """Stop a job and whatever would follow from it. Published runs stay."""
        self._workspace.job_store.cancel(self._workspace.job_store.get(job_id))

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self._workspace)


def after_update(workspace: Workspace, run: Run) -> list[Job]:
    """Return the job that gives a run the forecasts of its slower models, if it lacks any."""
    if not workspace.run_store.unscored(run.training, run.log):
        return []
    return [Job(kind="score", title="Update the timelines", arguments={"training": run.training_id}, background=True)]


def _adding_job(project: Project, kind: str, title: str, adding: Adding, **files: Upload | None) -> Job:
    ids = _named(**files)
    arguments = adding.model_copy(update={role: ids.get(role) for role in ("case_table", "running")}).arguments()
    return Job(project_id=project.id, kind=kind, title=title, arguments=arguments, uploads=[*ids.values()])


def _named(**uploads: Upload | None) -> dict[str, str]:
    return {role: upload.id for role, upload in uploads.items() if upload}
