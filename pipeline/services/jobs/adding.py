"""The uploads of a job that adds events, or previews that, and what its sender said about them."""

from functools import partial
from typing import Any, Self

from pydantic import BaseModel

from pipeline.core.errors import InputError
from pipeline.core.progress import Progress, shares, within
from pipeline.logs.intake import IntakeOptions, LogFiles
from pipeline.logs.merging.checks import Suspicion
from pipeline.logs.merging.export import Export, RenamedColumns
from pipeline.logs.merging.memory import Renames
from pipeline.logs.options import ReadOptions
from pipeline.services.refresh import Preview, Scored, add_each, preview_events, read_export
from pipeline.workspace import Project, Workspace
from pipeline.workspace.job_store import Job


class Adding(BaseModel, frozen=True):
    """A job's arguments. Requests share a job only if all of these agree."""

    options: IntakeOptions = IntakeOptions()
    renames: Renames = Renames()
    force: bool = False
    case_table: str | None = None
    running: str | None = None
    """The upload that lists the running cases."""
    sender: str | None = None

    @classmethod
    def of(cls, renames: Renames, time_format: str | None, *, force: bool) -> Self:
        options = IntakeOptions(reading=ReadOptions(time_format=time_format)) if time_format else IntakeOptions()
        return cls(options=options, renames=renames, force=force)

    def arguments(self) -> dict[str, Any]:
        # Only the reading options that were set take the place of the project's.
        return self.model_dump(mode="json") | {"options": self.options.model_dump(mode="json", exclude_unset=True)}


def add_uploads(
    workspace: Workspace, project: Project, job: Job, progress: Progress
) -> tuple[Scored, dict[str, InputError]]:
    """Return the run, and why each refused upload was. One such file does not keep out the others of its burst."""
    adding = Adding.model_validate(job.arguments)
    exports, refusals = _read(workspace, project, job, within(progress, 0, 0.3))
    if exports or not refusals:
        share = within(progress, 0.3, 1)
        scored, rejected = add_each(workspace, project, exports, adding.options, share, force=adding.force)
        refusals |= rejected
        if scored:
            return scored, _named(workspace, refusals)
    raise InputError.joined(_named(workspace, refusals).values())


def preview_uploads(workspace: Workspace, project: Project, job: Job, progress: Progress) -> Preview:
    exports, refusals = _read(workspace, project, job, within(progress, 0, 0.7))
    for error in refusals.values():
        if isinstance(error, RenamedColumns):
            doubt = Suspicion(
                kind="renamed_columns", text=error.cause, suggested=Renames(columns=error.headings.likely)
            )
            return Preview.of(None, [doubt], [], [error.headings])
    if refusals:
        raise InputError.joined(_named(workspace, refusals).values())
    progress("Comparing it with the project", 0.7)
    return preview_events(workspace, project, [*exports.values()], Adding.model_validate(job.arguments).options)


def _read(
    workspace: Workspace, project: Project, job: Job, progress: Progress
) -> tuple[dict[str, Export], dict[str, InputError]]:
    adding, uploads = Adding.model_validate(job.arguments), workspace.uploads
    read = partial(read_export, workspace, project, renames=adding.renames)
    exports, refusals = {}, {}
    for upload_id, share in shares([name for name in job.uploads if name != adding.case_table], progress):
        try:
            files = LogFiles(*(uploads.path(uploads.get(name)) for name in (upload_id, adding.case_table) if name))
            exports[upload_id] = read(files, adding.options.reading, share, lists_running=upload_id == adding.running)
        except InputError as error:
            refusals[upload_id] = error
    return exports, refusals


def _named(workspace: Workspace, refusals: dict[str, InputError]) -> dict[str, InputError]:
    return {upload_id: error.about(workspace.uploads.get(upload_id).name) for upload_id, error in refusals.items()}
