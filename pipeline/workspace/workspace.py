"""Access to everything that is stored."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from pipeline.core.errors import InputError, suggest
from pipeline.workspace.accounts import Account, Accounts
from pipeline.workspace.alert_store import AlertStore
from pipeline.workspace.database import Database
from pipeline.workspace.encryption import Cipher
from pipeline.workspace.job_store import JobStore
from pipeline.workspace.log_store import LogStore
from pipeline.workspace.members import Member, Members
from pipeline.workspace.morning_store import MorningStore
from pipeline.workspace.name_store import NameStore
from pipeline.workspace.outbox import Outbox
from pipeline.workspace.records import ForecastSetRecord, LogVersion, Project, Run, Training, one_line
from pipeline.workspace.run_store import RunStore, newest_first
from pipeline.workspace.settings import Settings
from pipeline.workspace.source_store import SourceStore
from pipeline.workspace.storage import Storage
from pipeline.workspace.tokens import Tokens
from pipeline.workspace.trash import Trash
from pipeline.workspace.uploads import Uploads
from pipeline.workspace.work_store import WorkStore
from pipeline.workspace.workload_store import WorkloadStore

if TYPE_CHECKING:
    from huey import Huey

    from pipeline.results.forecast_set import ForecastSet
    from pipeline.workspace.history_store import HistoryStore
    from pipeline.workspace.page_cache import PageCache

DATABASE_FILE, FILES = "casecast.db", "files"


class Workspace:
    """Projects and their runs. Safe to share between threads; nothing is created until it is first used."""

    def __init__(self, settings: Settings | Path) -> None:
        self.settings = settings if isinstance(settings, Settings) else Settings(folder=settings)
        self.folder = self.settings.folder.expanduser().absolute()

    @cached_property
    def database(self) -> Database:
        file = sa.URL.create("sqlite", database=str(self._make_folder() / DATABASE_FILE))
        database = Database(self.settings.database_url or file)
        Outbox(database, self.cipher).encrypt_secrets()
        SourceStore(database).renew_secrets(self.cipher)
        return database

    @cached_property
    def cipher(self) -> Cipher:
        return Cipher(self.settings, self.storage)

    @cached_property
    def storage(self) -> Storage:
        return Storage(self.settings.storage_url or str(self.folder / FILES), self.folder / "copies")

    @cached_property
    def trash(self) -> Trash:
        return Trash(self.database, self.storage)

    @cached_property
    def log_store(self) -> LogStore:
        return LogStore(self.database, self.storage)

    @cached_property
    def run_store(self) -> RunStore:
        return RunStore(self.database, self.storage, self.settings.keep_runs)

    @cached_property
    def history_store(self) -> "HistoryStore":
        from pipeline.workspace.history_store import HistoryStore

        return HistoryStore(self.storage)

    @cached_property
    def job_store(self) -> JobStore:
        return JobStore(self.database)

    @cached_property
    def work_store(self) -> WorkStore:
        return WorkStore(self.database)

    @cached_property
    def workload_store(self) -> WorkloadStore:
        return WorkloadStore(self.database)

    @cached_property
    def name_store(self) -> NameStore:
        return NameStore(self.database)

    @cached_property
    def alert_store(self) -> AlertStore:
        return AlertStore(self.database)

    @cached_property
    def morning_store(self) -> MorningStore:
        return MorningStore(self.database)

    @cached_property
    def outbox(self) -> Outbox:
        return Outbox(self.database, self.cipher)

    @cached_property
    def source_store(self) -> SourceStore:
        return SourceStore(self.database)

    @cached_property
    def uploads(self) -> Uploads:
        return Uploads(self.database, self.storage)

    @cached_property
    def accounts(self) -> Accounts:
        return Accounts(self.database)

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.database)

    @cached_property
    def members(self) -> Members:
        return Members(self.database)

    def open_queue(self, name: str) -> "Huey":
        from pipeline.workspace.queues import open_queue

        return open_queue(name, self.settings.redis_url, self._make_folder())

    @cached_property
    def cache(self) -> "PageCache":
        from pipeline.workspace.page_cache import PageCache  # Flask is slow to import, and most jobs never need it.

        return PageCache(self.settings.redis_url, self._make_folder() / "cache", self.accounts.cookie_key())

    def projects(self) -> list[Project]:
        with self.database.read() as session:
            return sorted(session.scalars(sa.select(Project)), key=lambda project: project.name.casefold())

    def find_project(self, name: str) -> Project | None:
        name = project_name(name)
        if not self.settings.database_url and not (self.folder / DATABASE_FILE).exists():
            return None  # Looking would create the workspace.
        with self.database.read() as session:
            return session.scalar(sa.select(Project).filter_by(name=name))

    def project(self, name: str) -> Project:
        if project := self.find_project(name):
            return project
        names = [project.name for project in self.projects()]
        raise InputError(f"There is no project {name!r}. {suggest(name, names) if names else 'Train one first.'}")

    def project_by_id(self, project_id: str) -> Project:
        return self.database.get(Project, project_id)

    def create_project(self, name: str, *, exist_ok: bool = False, owner: Account | None = None) -> Project:
        project = Project(name=project_name(name))
        try:
            with self.database.write() as session:
                session.add(project)
                session.flush()
                if owner:
                    session.add(Member(project_id=project.id, account_id=owner.id, role="owner"))
        except sa.exc.IntegrityError as error:
            if not exist_ok:
                raise _name_taken(name) from error
            return self.project(name)
        return project

    def rename_project(self, project: Project, name: str) -> Project:
        try:
            with self.database.write() as session:
                session.execute(sa.update(Project).filter_by(id=project.id).values(name=project_name(name)))
        except sa.exc.IntegrityError as error:
            raise _name_taken(name) from error
        return self.project_by_id(project.id)

    def runs(self, project: Project, limit: int | None = None) -> list[Run]:
        """Return the runs that are kept, newest first."""
        with self.database.read() as session:
            return list(session.scalars(newest_first(project.id).limit(limit)))

    def run(self, run_id: str) -> Run:
        return self.database.get(Run, run_id)

    def latest_run(self, project: Project) -> Run | None:
        return next(iter(self.runs(project, limit=1)), None)

    def forecast_set(self, run: Run, kpi: str | None = None, model: str | None = None) -> "ForecastSet":
        """Open a run's forecasts of one KPI by one model. Their cache key is `run.find(kpi, model).id`."""
        return self._open(run.project_id, run.find(kpi, model))

    def forecast_sets(self, training: Training, log: LogVersion) -> dict[str, "ForecastSet"]:
        """Open the first kind of model's forecasts of each KPI, whether or not a run names them yet."""
        names = {"training_id": training.id, "log_id": log.id, "model": training.models[0]}
        with self.database.read() as session:
            records = {one.kpi: one for one in session.scalars(sa.select(ForecastSetRecord).filter_by(**names))}
        return {kpi: self._open(training.project_id, records[kpi]) for kpi in training.kpis if kpi in records}

    def close(self) -> None:
        """Let go of the database's file, which Windows could otherwise not remove."""
        if "database" in vars(self):
            self.database.engine.dispose()

    def _open(self, project_id: str, record: ForecastSetRecord) -> "ForecastSet":
        from pipeline.results.files import open_forecasts

        return open_forecasts(*(self.storage.local(project_id, folder) for folder in (record.id, record.model_id)))

    def _make_folder(self) -> Path:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.folder} cannot hold a workspace ({error.strerror}). Name another.") from error
        return self.folder


def project_name(text: str) -> str:
    return one_line(text, "A project")


def _name_taken(name: str) -> InputError:
    return InputError(f"There is already a project {name!r}. Choose another name.")
