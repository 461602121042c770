"""The folders of a TrainedModel and of a ForecastSet. No other module knows their files.

An opened folder is read piece by piece, as it is asked for, so that a page need not import a model's library.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.causes.cohort import Cohort, Coverage
from pipeline.causes.search import Cause, find_causes
from pipeline.core.event_log import ROW_GROUP, EventLog
from pipeline.core.threads import side_by_side
from pipeline.explain.influencers import Buckets, Explainer
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.segmentation import Segmenter
from pipeline.explain.timeline import TimelineExplainer
from pipeline.kpis.times import Late
from pipeline.levers.effects import LeverEffect
from pipeline.models.calibration import Calibration
from pipeline.models.fitting import SEGMENT_PENALTY
from pipeline.models.forecaster import Forecaster, LateForecaster
from pipeline.models.kinds import MODELS
from pipeline.models.predictor import ModelName
from pipeline.quality.drift import DriftReference
from pipeline.quality.report import Quality
from pipeline.results import format_1
from pipeline.results.advice import NO_ADVICE
from pipeline.results.flow import Flow, FlowInfo
from pipeline.results.forecast_set import ForecastInfo, ForecastSet
from pipeline.results.table import Table
from pipeline.results.trained_model import ModelInfo, TrainedModel
from pipeline.results.view import STAGES, CaseLoader, View, ViewName, cases_of

Document = TypeVar("Document", bound=BaseModel)

PREDICTOR_FILES = {"catboost": ("trees.json", "trees.cbm"), "lstm": ("lstm.json", "lstm.pt")}
SEGMENT_FOLDERS = {False: "segments/latest", True: "segments/earlier"}
EXTRAS = ("segments", "stretches")
"""The tables that a view may lack."""
FLOW_TABLES = ("finished", "stays", "running", "chances")
UNIQUE_COLUMNS = ("time", "prediction", "low", "high", "effect")
HELD_OUT: tuple[ViewName, ...] = ("completed", *STAGES)


class _ForecasterFile(BaseModel, frozen=True):
    model: ModelName
    calibration: Calibration
    late: Late | None = None
    """The KPI, where the predictor has learned the time left for it."""


class _CausesFile(BaseModel, frozen=True):
    coverage: Coverage
    causes: list[Cause]


class _LeversFile(BaseModel, frozen=True):
    levers: tuple[LeverEffect, ...]


def save_model(model: TrainedModel, folder: Path) -> None:
    _save_forecaster(model.explainer.forecaster, folder)
    _write(model.info, folder / "model.json")
    _write(model.explainer.buckets, folder / "buckets.json")
    _write(model.timeline, folder / "timeline.json")
    _write(model.quality, folder / "quality.json")
    _write(model.drift_reference, folder / "usual.json")
    _write_table(model.evidence, folder / "evidence.parquet")
    side_by_side(lambda: model.past.save(folder / "past"), lambda: model.cohort.whole.save(folder / "cohort"))
    _write(_CausesFile(coverage=model.cohort.coverage, causes=model.causes), folder / "causes.json")
    if model.levers:
        _write(_LeversFile(levers=model.levers), folder / "levers.json")
    _save_log(model.held_out["completed"], folder / "log")
    for name, view in model.held_out.items():
        _save_view(view, folder / name)
    for is_held_out, explainer in model.segment_explainers.items():
        _save_forecaster(explainer.forecaster, folder / SEGMENT_FOLDERS[is_held_out])
        _write(explainer.segmenter, folder / SEGMENT_FOLDERS[is_held_out] / "segmenter.json")


def save_forecasts(forecasts: ForecastSet, folder: Path) -> None:
    view = forecasts.running
    side_by_side(lambda: _save_view(view, folder / "running"), lambda: _save_log(view, folder / "log"))
    if len(forecasts.advice):
        _write_table(forecasts.advice, folder / "advice.parquet")
    if forecasts.flow:
        _save_flow(forecasts.flow, folder / "flow")
    _write(forecasts.info, folder / "part.json")


@lru_cache(maxsize=8)
def open_model(folder: Path) -> TrainedModel:
    """Open a folder that never changes. The last few stay open."""
    return _StoredModel(folder)


def load_model(folder: Path) -> TrainedModel:
    """Read a folder whole, so that it may change or go afterwards."""
    stored = _StoredModel(folder)
    return TrainedModel(**{field.name: getattr(stored, field.name) for field in fields(TrainedModel)})


@lru_cache(maxsize=32)
def open_forecasts(folder: Path, model_folder: Path) -> ForecastSet:
    model = open_model(model_folder)
    running = _open_view(folder / "running", Table, partial(EventLog.load, folder / "log"), is_held_out=False)
    advice = Table(path) if (path := folder / "advice.parquet").exists() else NO_ADVICE
    info = _read(ForecastInfo, folder / "part.json")
    return _StoredForecasts(
        info, model, format_1.view(running, model), advice, folder, flow=_open_flow(folder / "flow")
    )


@dataclass(frozen=True, eq=False, repr=False)
class _StoredForecasts(ForecastSet):
    folder: Path

    def __repr__(self) -> str:
        """A folder's name is never used twice, so this can be part of a cache key."""
        return f"<ForecastSet {self.folder.name}>"


class _StoredModel(TrainedModel):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def info(self) -> ModelInfo:
        return _read(ModelInfo, self._folder / "model.json")

    @cached_property
    def explainer(self) -> Explainer:
        explainer = Explainer(_load_forecaster(self._folder), _read(Buckets, self._folder / "buckets.json"))
        return format_1.explainer(explainer) if self._is_format_1 else explainer

    @cached_property
    def timeline(self) -> TimelineExplainer:
        if self._is_format_1:
            return TimelineExplainer.fit(self.explainer.forecaster, self.past, SEGMENT_PENALTY)
        return _read(TimelineExplainer, self._folder / "timeline.json")

    @cached_property
    def quality(self) -> Quality:
        quality = _read(Quality, self._folder / "quality.json")
        return format_1.quality(quality, self.info.kpi) if self._is_format_1 else quality

    @cached_property
    def drift_reference(self) -> DriftReference:
        reference = _read(DriftReference, self._folder / "usual.json")
        return format_1.drift_reference(reference, self.explainer) if self._is_format_1 else reference

    @cached_property
    def evidence(self) -> Table:
        evidence = _read_table(self._folder / "evidence.parquet")
        return format_1.evidence(evidence, self.explainer) if self._is_format_1 else evidence

    @cached_property
    def past(self) -> EventLog:
        return EventLog.load(self._folder / "past")

    @cached_property
    def cohort(self) -> Cohort:
        if self._causes_file is None:
            return format_1.cohort(self)
        return Cohort(EventLog.load(self._folder / "cohort"), self.info.kpi, self._causes_file.coverage)

    @cached_property
    def causes(self) -> list[Cause]:
        return self._causes_file.causes if self._causes_file else find_causes(self.cohort, self.cohort.first_outcome)

    @cached_property
    def _causes_file(self) -> _CausesFile | None:
        path = self._folder / "causes.json"
        return _read(_CausesFile, path) if path.exists() else None

    @cached_property
    def levers(self) -> tuple[LeverEffect, ...]:
        return _read(_LeversFile, path).levers if (path := self._folder / "levers.json").exists() else ()

    @cached_property
    def held_out(self) -> dict[ViewName, View]:
        log = cases_of(EventLog.load(self._folder / "log"))
        views = {name: _open_view(self._folder / name, _read_table, log, is_held_out=True) for name in HELD_OUT}
        return {name: format_1.view(view, self) for name, view in views.items()}

    @cached_property
    def segment_explainers(self) -> dict[bool, SegmentExplainer]:
        folders = {is_held_out: self._folder / name for is_held_out, name in SEGMENT_FOLDERS.items()}
        return {
            is_held_out: SegmentExplainer(_load_forecaster(folder), _read(Segmenter, folder / "segmenter.json"))
            for is_held_out, folder in folders.items()
            if folder.exists()
        }

    @cached_property
    def _is_format_1(self) -> bool:
        return "key" not in pq.read_schema(self._folder / "evidence.parquet").names


def _save_forecaster(forecaster: Forecaster, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stored, weights = PREDICTOR_FILES[forecaster.model]
    late = forecaster.late if isinstance(forecaster, LateForecaster) else None
    file = _ForecasterFile(model=forecaster.model, calibration=forecaster.calibration, late=late)
    _write(file, folder / "forecaster.json")
    _write(forecaster.predictor.stored, folder / stored)
    forecaster.predictor.save_weights(folder / weights)
    if forecaster.spread:
        _write(forecaster.spread.stored, folder / "spread.json")
        forecaster.spread.save_weights(folder / "spread.cbm")
    if forecaster.pauses:
        _write(forecaster.pauses.stored, folder / "pauses.json")
        forecaster.pauses.save_weights(folder / "pauses.cbm")


def _load_forecaster(folder: Path) -> Forecaster:
    file = _read(_ForecasterFile, folder / "forecaster.json")
    stored, weights = (folder / name for name in PREDICTOR_FILES[file.model])
    predictor, spread = MODELS[file.model].predictor.restore(stored.read_bytes(), weights), None
    if (folder / "spread.json").exists():
        from pipeline.models.trees.spread import Spread

        spread = Spread.restore((folder / "spread.json").read_bytes(), folder / "spread.cbm")
    forecaster = Forecaster(file.model, predictor, file.calibration, spread)
    if (folder / "pauses.json").exists():
        from pipeline.models.trees.pauses import Pauses

        pauses = Pauses.restore((folder / "pauses.json").read_bytes(), folder / "pauses.cbm")
        forecaster = replace(forecaster, pauses=pauses)
    return LateForecaster.of(forecaster, file.late) if file.late else forecaster


def _open_view(folder: Path, table: Callable[[Path], Table], log: CaseLoader, *, is_held_out: bool) -> View:
    cases, effects, players = (table(folder / f"{name}.parquet") for name in ("cases", "effects", "players"))
    extras = {name: table(path) for name in EXTRAS if (path := folder / f"{name}.parquet").exists()}
    return View(cases, effects, players, table(folder.with_name("log") / "history.parquet"), log, is_held_out, **extras)


def _save_view(view: View, folder: Path) -> None:
    folder.mkdir(parents=True)
    _write_table(view.cases, folder / "cases.parquet")
    _write_table(view.effects, folder / "effects.parquet", 5 * ROW_GROUP)
    _write_table(view.players, folder / "players.parquet")
    for name in EXTRAS:
        if (table := getattr(view, name)) is not None:
            _write_table(table, folder / f"{name}.parquet")


def _open_flow(folder: Path) -> Flow | None:
    if not folder.exists():
        return None
    return Flow(_read(FlowInfo, folder / "flow.json"), *(Table(folder / f"{name}.parquet") for name in FLOW_TABLES))


def _save_flow(flow: Flow, folder: Path) -> None:
    folder.mkdir()
    _write(flow.info, folder / "flow.json")
    for name in FLOW_TABLES:
        table = getattr(flow, name).dataset.to_table()
        # Instants and digests hardly repeat, and looking for repeats would take most of the time.
        texts = [column.name for column in table.schema if pa.types.is_large_string(column.type)]
        pq.write_table(table, folder / f"{name}.parquet", 5 * ROW_GROUP, use_dictionary=texts, write_statistics=False)


def _save_log(view: View, folder: Path) -> None:
    view.log(None).save(folder)
    _write_table(view.history, folder / "history.parquet")


def _write(document: BaseModel, path: Path) -> None:
    path.write_text(document.model_dump_json(), encoding="utf-8")


def _read(kind: type[Document], path: Path) -> Document:
    return kind.model_validate_json(path.read_bytes())


def _write_table(table: Table, path: Path, row_group: int = ROW_GROUP) -> None:
    if isinstance(table.source, Path):  # It may be too large to load.
        shutil.copyfile(table.source, path)
    else:
        # Forecasts and effects hardly repeat, and looking for repeats would take most of the time.
        repeating = [column.name for column in table.source.schema if column.name not in UNIQUE_COLUMNS]
        pq.write_table(table.source, path, row_group_size=row_group, use_dictionary=repeating)


def _read_table(path: Path) -> Table:
    return Table(pq.ParquetFile(path).read())
