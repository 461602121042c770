"""The rows that say what a workspace holds.

A training's models, applied to one log version, give one forecast set each. A run names a training and a log version,
and so lists their forecast sets: those that were there when it was published, and the slower ones as they come.
"""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship

from pipeline.core.errors import InputError, suggest
from pipeline.workspace.database import Database, Record, fetch, new_id, now

LONGEST_NAME = 200


def one_line(text: str, whose: str) -> str:
    """Return a name as it is stored. Any text will do, because a name never becomes a path."""
    name = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(name) <= LONGEST_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise InputError(f"{whose} needs a name of 1 to {LONGEST_NAME} characters, on one line.")
    return name


def belongs_to(table: str) -> Mapped[Any]:
    """Return the column that names a row's owner, with which the row is deleted."""
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"))


class Identified:
    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    """Never reused, so it serves as a cache key."""
    created_at: Mapped[pd.Timestamp] = mapped_column(default=now)


class Project(Identified, Record):
    __tablename__ = "projects"

    name: Mapped[str] = mapped_column(unique=True)


@contextmanager
def changing(database: Database, project_id: str) -> Iterator[Session]:
    """Open a transaction in which the project exists, and its other writers wait."""
    with database.write() as session:
        fetch(session, Project, project_id, lock=True)
        yield session


class LogVersion(Identified, Record):
    """A project's cases at one clock. Finished cases lie apart, so that daily updates leave them alone."""

    __tablename__ = "logs"

    project_id: Mapped[str] = belongs_to("projects")
    origin: Mapped[str]
    """Shared by all the versions that grew out of one file."""
    clock: Mapped[pd.Timestamp]
    latest_event: Mapped[pd.Timestamp]
    """The clock, or in a replay the end of the known future."""
    current: Mapped[str]
    """The folder of the cases that had not ended by the clock; in a replay, with their future."""
    archive: Mapped[list[str]]
    """The folders of the other cases, oldest first. Of two copies of a case, the later counts."""
    report: Mapped[dict[str, Any]]
    """How the newest file was read."""
    endings: Mapped[dict[str, Any]]
    """The `rules` that tell finished cases from running ones, and the `counts` that they gave."""
    running_cases: Mapped[int]
    finished_cases: Mapped[int]
    memory: Mapped[dict[str, Any] | None]
    """A `Memory` of the exports so far. Version 0.1.0 stored none."""
    change: Mapped[dict[str, Any] | None]
    """The `Change` from the version before, if there was one."""

    @property
    def is_replay(self) -> bool:
        return self.clock < self.latest_event


class Training(Identified, Record):
    __tablename__ = "trainings"

    project_id: Mapped[str] = belongs_to("projects")
    log_id: Mapped[str] = belongs_to("logs")
    settings: Mapped[dict[str, Any]]
    """Every choice that was made, so that retraining needs no questions."""
    kpis: Mapped[dict[str, str]]
    """Each KPI as it was asked for, with its title. The first is the default."""
    models: Mapped[list[str]]
    """The kinds of model, fastest first. A run is published once the first has forecast every KPI."""
    replaces_log: Mapped[bool]
    published: Mapped[bool] = mapped_column(default=False)

    log: Mapped[LogVersion] = relationship(lazy="joined", viewonly=True)


class ModelRecord(Identified, Record):
    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("training_id", "kpi", "model"),)

    training_id: Mapped[str] = belongs_to("trainings")
    kpi: Mapped[str]
    model: Mapped[str]


class ForecastSetRecord(Identified, Record):
    __tablename__ = "parts"
    __table_args__ = (UniqueConstraint("log_id", "model_id"),)

    log_id: Mapped[str] = belongs_to("logs")
    training_id: Mapped[str] = belongs_to("trainings")
    model_id: Mapped[str] = belongs_to("models")
    kpi: Mapped[str]
    model: Mapped[str]


class Run(Identified, Record):
    __tablename__ = "runs"
    __table_args__ = (UniqueConstraint("project_id", "number"),)

    project_id: Mapped[str] = belongs_to("projects")
    log_id: Mapped[str] = belongs_to("logs")
    training_id: Mapped[str] = belongs_to("trainings")
    number: Mapped[int]
    """Counts a project's runs from 1."""
    history: Mapped[list[str] | None]
    """The folders of the case history up to this run, as `HistoryStore` keeps them. Version 0.1.0 stored none."""

    log: Mapped[LogVersion] = relationship(lazy="joined", viewonly=True)
    training: Mapped[Training] = relationship(lazy="joined", viewonly=True)
    forecast_sets: Mapped[list[ForecastSetRecord]] = relationship(
        primaryjoin="and_(foreign(ForecastSetRecord.log_id) == Run.log_id,"
        " foreign(ForecastSetRecord.training_id) == Run.training_id)",
        lazy="selectin",
        viewonly=True,
    )

    @property
    def clock(self) -> pd.Timestamp:
        return self.log.clock

    @property
    def timezone(self) -> str:
        return self.training.settings["intake"]["reading"]["timezone"]

    @property
    def kpis(self) -> dict[str, str]:
        return self.training.kpis

    def models(self, kpi: str) -> list[str]:
        """Return the kinds of model whose forecasts of this KPI are there, the default first."""
        ready = {forecast_set.model for forecast_set in self.forecast_sets if forecast_set.kpi == kpi}
        return [model for model in self.training.models if model in ready]

    def require(self, kpi: str | None = None, model: str | None = None) -> tuple[str, str]:
        """Return a KPI and a model of this run's training; by default the first of each."""
        kpi, model = kpi or next(iter(self.kpis)), model or self.training.models[0]
        if kpi not in self.kpis:
            raise InputError(f"This project has no KPI {kpi!r}. {suggest(kpi, self.kpis)}")
        if model not in self.training.models:
            raise InputError(f"This project has no {model!r} model.", "Train both: see {model}.")
        return kpi, model

    def find(self, kpi: str | None = None, model: str | None = None) -> ForecastSetRecord:
        kpi, model = self.require(kpi, model)
        for forecast_set in self.forecast_sets:
            if (forecast_set.kpi, forecast_set.model) == (kpi, model):
                return forecast_set
        raise InputError(f"The {model!r} model has not finished training for {kpi!r}. Wait for it, or retrain.")
