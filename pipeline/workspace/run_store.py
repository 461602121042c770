"""Trainings, models and forecast sets, and the one transaction that turns them into a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Session

from pipeline.core.days import local_midnight
from pipeline.workspace.database import Database, age_of, changed_rows, fetch, now
from pipeline.workspace.records import ForecastSetRecord, LogVersion, ModelRecord, Run, Training, changing
from pipeline.workspace.storage import Storage
from pipeline.workspace.trash import Trash, discard, held

Stored = TypeVar("Stored", ModelRecord, ForecastSetRecord)
Save = Callable[[Path], object]
"""Fills an empty folder."""

ABANDONED_AFTER = pd.Timedelta(days=7)
"""Until then, what no run uses may be another writer's work in progress."""


def newest_first(project_id: str) -> sa.Select:
    return sa.select(Run).filter_by(project_id=project_id).order_by(Run.number.desc())


def day_s_baseline(run: Run, runs: list[Run]) -> Run | None:
    """Of some runs, newest first, return the last of a day before this run's, or else the first of its own day."""
    timezone = run.training.settings.get("intake", {}).get("reading", {}).get("timezone", "UTC")
    midnight = local_midnight(run.clock, timezone)
    earlier = [other for other in runs if other.number < run.number and other.clock <= run.clock]
    return next((other for other in earlier if other.clock < midnight), earlier[-1] if earlier else None)


class RunStore:
    def __init__(self, database: Database, storage: Storage, keep_runs: int) -> None:
        self._database = database
        self._storage = storage
        self._keep_runs = keep_runs

    def add_training(self, training: Training) -> Training:
        with changing(self._database, training.project_id) as session:
            session.add(training)
        return self.training(training.id)

    def training(self, training_id: str) -> Training:
        return self._database.get(Training, training_id)

    def is_superseded(self, training: Training) -> bool:
        """Tell whether the project has moved on from this training to another."""
        with self._database.read() as session:
            was_published = fetch(session, Training, training.id).published
            return (
                was_published
                and session.scalars(newest_first(training.project_id).limit(1)).one().training_id != training.id
            )

    def add_model(self, training: Training, kpi: str, model: str, save: Save) -> ModelRecord:
        """Store a model. If a job ran twice, the first one stays."""
        return self._add_once(training, ModelRecord, save, kpi=kpi, model=model)

    def add_forecast_set(
        self, training: Training, log: LogVersion, model: ModelRecord, save: Save
    ) -> ForecastSetRecord:
        """Store forecasts, which at once join any run of this training and log."""
        names = {"log_id": log.id, "model_id": model.id, "kpi": model.kpi, "model": model.model}
        return self._add_once(training, ForecastSetRecord, save, **names)

    def models(self, training: Training) -> list[ModelRecord]:
        with self._database.read() as session:
            query = sa.select(ModelRecord).filter_by(training_id=training.id).order_by(ModelRecord.created_at)
            return list(session.scalars(query))

    def unscored(self, training: Training, log: LogVersion) -> list[ModelRecord]:
        """Return the training's models that have no forecasts for this log."""
        with self._database.read() as session:
            scored = set(session.scalars(sa.select(ForecastSetRecord.model_id).filter_by(log_id=log.id)))
        return [model for model in self.models(training) if model.id not in scored]

    def model_folder(self, training: Training, model: ModelRecord) -> Path:
        return self._storage.local(training.project_id, model.id)

    def publish(
        self, training: Training, log: LogVersion, *, after: Run | None, history: list[str] | None = None
    ) -> str | None:
        """Make these the project's latest run and return its id, or None if the latest is no longer `after`."""
        with changing(self._database, training.project_id) as session:
            latest = session.scalar(newest_first(training.project_id).limit(1))
            if (latest and latest.id) != (after and after.id):
                return None
            number = after.number + 1 if after else 1
            run = Run(project_id=training.project_id, log_id=log.id, training_id=training.id, number=number)
            run.history = history
            session.add(run)
            fetch(session, Training, training.id).published = True
            with _discarding(session, training.project_id):
                self._prune(session, training.project_id)
            used = folders_in_use(session, training.project_id)
        unused = self._storage.folders(training.project_id) - used
        if abandoned := [folder for folder in unused if age_of(folder) > ABANDONED_AFTER]:
            with self._database.write() as session:
                discard(session, training.project_id, abandoned)
        Trash(self._database, self._storage).empty()
        return run.id

    def unpublished(self) -> list[Training]:
        with self._database.read() as session:
            return list(session.scalars(sa.select(Training).filter_by(published=False)))

    def abandon(self, training: Training) -> None:
        """Put a training that will never be published in the trash, with its models and any log that it brought."""
        with changing(self._database, training.project_id) as session, _discarding(session, training.project_id):
            is_gone = changed_rows(session, sa.delete(Training).filter_by(id=training.id, published=False))
            if is_gone and training.replaces_log:
                session.execute(sa.delete(LogVersion).filter_by(id=training.log_id))

    def _add_once(self, training: Training, kind: type[Stored], save: Save, **names: str) -> Stored:
        with TemporaryDirectory() as scratch:
            save(Path(scratch))
            stored = self._storage.put(training.project_id, Path(scratch))
        row = None
        try:
            with changing(self._database, training.project_id) as session:
                fetch(session, Training, training.id)
                fetch(session, LogVersion, names.get("log_id", training.log_id))  # Its update may have been undone.
                row = session.scalar(sa.select(kind).filter_by(training_id=training.id, **names))
                if row is None:
                    session.add(row := kind(id=stored, training_id=training.id, **names))
            return row
        finally:
            if row is None or row.id != stored:
                self._storage.remove(training.project_id, stored)

    def _prune(self, session: Session, project_id: str) -> None:
        runs = list(session.scalars(newest_first(project_id)))
        spared = set(held(session))
        if (baseline := day_s_baseline(runs[0], runs)) and baseline.clock < runs[0].clock:
            spared.add(baseline.id)  # However many runs a day has, they are compared with the same one.
        old = [run for run in runs[self._keep_runs :] if run.id not in spared]
        kept = [run for run in runs if run not in old]
        session.execute(sa.delete(Run).where(Run.id.in_([run.id for run in old])))
        long_ago = now() - ABANDONED_AFTER
        session.execute(
            sa.delete(Training).where(
                Training.project_id == project_id,
                Training.id.not_in([run.training_id for run in kept]),
                Training.published | (Training.created_at < long_ago),
            )
        )
        session.execute(
            sa.delete(LogVersion).where(
                LogVersion.project_id == project_id,
                LogVersion.id.not_in([run.log_id for run in kept]),
                LogVersion.id.not_in(sa.select(Training.log_id)),
                LogVersion.id.in_([log for run in old for log in (run.log_id, run.training.log_id)])
                | (LogVersion.created_at < long_ago),
            )
        )


def take_back(session: Session, runs: list[Run], restored: Run) -> None:
    """Delete the runs after `restored`, which share one log version, with that and the trainings that are theirs."""
    trainings = {run.training_id for run in runs} - {restored.training_id}
    with _discarding(session, restored.project_id):
        session.execute(sa.delete(Training).where(Training.id.in_(trainings)))
        session.execute(sa.delete(LogVersion).filter_by(id=runs[0].log_id))


@contextmanager
def _discarding(session: Session, project_id: str) -> Iterator[None]:
    """Put in the trash every folder whose last row is deleted in this block."""
    before = folders_in_use(session, project_id)
    yield
    discard(session, project_id, before - folders_in_use(session, project_id))


def folders_in_use(session: Session, project_id: str) -> set[str]:
    logs = session.scalars(sa.select(LogVersion).filter_by(project_id=project_id))
    folders = {folder for log in logs for folder in (log.current, *log.archive)}
    for history in session.scalars(sa.select(Run.history).filter_by(project_id=project_id)):
        folders.update(history or ())
    for kind in (ModelRecord, ForecastSetRecord):
        folders.update(session.scalars(sa.select(kind.id).join(Training).where(Training.project_id == project_id)))
    return folders
