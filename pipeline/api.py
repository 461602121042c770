"""Casecast from Python: read a log, train, forecast and explain with DataFrames. No workspace is involved."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_origin

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from pipeline import FORMAT
from pipeline.analysis.advice import advice, effects_table
from pipeline.analysis.assessment import Assessment, assess
from pipeline.analysis.cases import Cases
from pipeline.analysis.causes import Causes
from pipeline.analysis.day_list import DayList
from pipeline.analysis.outlook import Outlook
from pipeline.analysis.shap_export import shap_explanation
from pipeline.analysis.what_if import WhatIf
from pipeline.analysis.workload import Workload
from pipeline.core.arrays import to_instant
from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog
from pipeline.explain.scenario import Scenario
from pipeline.kpis import KpiOptions, Sla, define_kpi
from pipeline.kpis.sla.clock import ClockOptions
from pipeline.kpis.sla.holidays_file import with_files_read
from pipeline.levers.options import LeverOptions
from pipeline.logs.endings import EndingOptions, EndingRules, mark_endings
from pipeline.logs.formats.writing import to_table
from pipeline.logs.intake import Intake, IntakeOptions, LogFiles, ingest, not_ended_by, read_clock
from pipeline.logs.merging.checks import Known, SuspectExport, examine
from pipeline.logs.merging.export import read_later, started_too_late, with_activities
from pipeline.logs.merging.memory import Memory, Renames
from pipeline.logs.merging.merge import Overlap
from pipeline.logs.options import ReadOptions
from pipeline.logs.reading import Source
from pipeline.logs.simulator import simulate
from pipeline.models.fitting import LearningOptions
from pipeline.models.kinds import MODELS
from pipeline.models.predictor import ModelName
from pipeline.outlook.recent import Recent
from pipeline.quality.report import Quality
from pipeline.results.census import recounted
from pipeline.results.files import load_model, save_model
from pipeline.results.forecast_set import ForecastSet, forecast
from pipeline.results.trained_model import Study, TrainedModel

if TYPE_CHECKING:
    import shap

__all__ = ["Forecast", "InputError", "Log", "Model", "read_log", "simulate", "train"]

Options = TypeVar("Options", bound=BaseModel)


@dataclass(frozen=True)
class Log:
    _intake: Intake

    @property
    def events(self) -> pd.DataFrame:
        """The log as it was understood: case_id, activity, timestamp, and then the rest."""
        return to_table(self._intake.log)

    @property
    def cases(self) -> pd.DataFrame:
        """case_id, start and end, which is missing while a case runs."""
        return self._intake.log.as_of(self._intake.clock).cases.rename(columns={"id": "case_id"})

    @property
    def warnings(self) -> list[str]:
        return self._intake.report.warnings

    def __repr__(self) -> str:
        intake = self._intake
        return (
            f"<Log of {intake.finished_cases:,} finished and {intake.running_cases:,} running cases at {intake.clock}>"
        )


def read_log(
    source: Source,
    *,
    running: Source | None = None,
    case_table: Source | None = None,
    as_of: str | pd.Timestamp | None = None,
    **options: Any,
) -> Log:
    """Read a file or a DataFrame. The options are those of `ReadOptions` and `EndingOptions`; the rest is guessed."""
    _refuse_unknown(options, ReadOptions, EndingOptions)
    given = IntakeOptions(
        reading=_pick(ReadOptions, options), endings=_pick(EndingOptions, options), as_of=_clock_text(as_of)
    )
    return Log(ingest(LogFiles(source, case_table, running), given))


def train(log: Log, kpi: str, *, model: ModelName = "catboost", **options: Any) -> "Model":
    """Learn one KPI, written as after --kpi. The options are those of `KpiOptions`, `ClockOptions`,
    `LeverOptions` and `LearningOptions`. `holidays` may also name files of dates."""
    _refuse_unknown(options, KpiOptions, ClockOptions, LeverOptions, LearningOptions)
    if not isinstance(log, Log):
        raise InputError("Train on what `read_log` returns: train(read_log(source), kpi).")
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. {suggest(model, MODELS)}")
    intake, learning = log._intake, _pick(LearningOptions, options)
    named = options.get("holidays") or ()
    holidays = with_files_read([named] if isinstance(named, str | Path | date) else named)
    sla = Sla(**dict(_pick(ClockOptions, options | {"holidays": holidays})))
    chosen = sla.applied_to({kpi: _pick(KpiOptions, options)})[kpi]
    study, levers = Study(intake.sample.log, intake.clock, learning), _pick(LeverOptions, options)
    defined = define_kpi(kpi, study.history, chosen)
    levers.check_levers([defined], study.history)
    trained = replace(study.train(defined, model), levers=study.effects(defined, levers))
    if intake.sample.share < 1:
        trained = recounted(trained, intake.sample.share, intake.partitions.spans())
    latest = to_instant(intake.partitions.period()[1])
    how = _HowToRead(options=intake.options.reading, rules=intake.rules, memory=intake.memory, known_until=latest)
    return Model(trained, how)


@dataclass(frozen=True)
class Model:
    _trained: TrainedModel
    _how: "_HowToRead"

    @property
    def quality(self) -> Quality:
        """The `error` to expect on the cases that were open at training, from `error_low` to `error_high`.

        Also `baseline_error`, `naive_error`, `metric`, `coverage`, any `weakness`, the columns `left_out`, and more.
        """
        return self._trained.quality

    def causes(self, outcome: str = "") -> pd.DataFrame:
        """Return what makes the finished cases slow, dear or lost, as `casecast causes` writes it.

        With several classes, `outcome` names the one to explain; by default it is the first.
        """
        return Causes.of(self._trained, outcome).table()

    def effects(self) -> pd.DataFrame:
        """Return each lever's effect before costs, on average and by group, or why there is no estimate."""
        return effects_table(self._trained)

    def forecast(
        self,
        source: Log | Source,
        *,
        case_table: Source | None = None,
        as_of: str | pd.Timestamp | None = None,
        map_column: dict[str, str] | None = None,
        map_activity: dict[str, str] | None = None,
        force: bool = False,
    ) -> "Forecast":
        """Forecast the running cases. A file or a DataFrame is read the way that the training log was.

        The maps lead from its names to the training log's. A suspect export is refused, unless it is forced.
        """
        how, past = self._how, self._trained.past
        memory = how.memory or Memory.inferred(
            how.options, self._trained.explainer.forecaster.predictor.plan.activities
        )
        renames = Renames(columns=map_column or {}, activities=map_activity or {})
        if isinstance(source, Log):
            _require_attributes(source, how.options)
            log, warnings, headings = with_activities(source._intake.log, renames.activities), source.warnings, None
            clock = source._intake.clock if as_of is None else read_clock(_clock_text(as_of), log)
        else:
            export = read_later(source, how.options, memory, renames=renames, case_table=case_table)
            log = export.log or past.select(np.arange(0))
            log = log.where(~log.cases["id"].isin(started_too_late(log.cases, how.options)))
            warnings, headings, clock = export.warnings, export.headings, pd.Timestamp(self._trained.info.trained_at)
            if len(log.cases):
                clock = read_clock(_clock_text(as_of), log)
                log = mark_endings(log, how.rules, max(clock, log.latest_time))[0]
        known = Known(how.known_until or past.known_until, memory.activities, lambda *_: past, continues=False)
        if len(log.cases) and not force and (found := examine(Overlap.of(past, log), known, headings, adds=False)):
            raise SuspectExport(found)
        warnings = [*warnings, *filter(None, [self.quality.weakness])]
        return Forecast(warnings, forecast(self._trained, not_ended_by(log, clock), clock), log)

    def save(self, folder: str | Path) -> None:
        if Path(folder).exists():
            raise InputError(f"{folder} already exists. Name a new folder.")
        save_model(self._trained, Path(folder))
        how = self._how.model_copy(update={"format": FORMAT})
        Path(folder, "reading.json").write_text(how.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        if not Path(folder, "reading.json").is_file():
            raise InputError(f"{folder} holds no model. Name a folder that `Model.save` wrote.")
        if json.loads(Path(folder, "reading.json").read_bytes())["format"] > FORMAT:
            raise InputError(f"{folder} was saved by a newer version of Casecast. Upgrade Casecast to load it.")
        return cls(load_model(Path(folder)), _HowToRead.model_validate_json(Path(folder, "reading.json").read_bytes()))


@dataclass(frozen=True)
class Forecast:
    """The running cases at one clock. Its tables are those that `casecast predict` writes."""

    warnings: list[str]
    """What was skipped or lacking when the cases were read, and whether the model is weak."""
    _forecast_set: ForecastSet
    _log: EventLog

    @property
    def cases(self) -> pd.DataFrame:
        return self._forecast_set.view().forecasts()

    @property
    def quality(self) -> Assessment:
        """As `casecast quality` gives it: the error to expect on these cases, and in a `replay` the real one."""
        return assess(self._forecast_set)

    def today(
        self,
        capacity: int | None = None,
        *,
        by: str | None = None,
        team_column: str | None = None,
        owner_column: str | None = None,
        amount_column: str | None = None,
    ) -> pd.DataFrame:
        """Return the day's list, as `casecast today` writes it: 30 cases or `capacity`, in all or for each `by`.

        The columns are guessed unless they are named, and "" is none.
        """
        columns = {"team": team_column, "owner": owner_column, "amount": amount_column}
        workload = Workload().changed(self._forecast_set, capacity, by, **columns)
        return DayList(Cases(self._forecast_set), workload).table()

    def advice(self) -> pd.DataFrame:
        """Return what `casecast advise` writes: a row for each case and lever with advice, the largest gain first."""
        return advice(self._forecast_set)

    def outlook(
        self, days: int = 14, by: str | None = None, *, arrivals_change: float = 0, capacity_change: float = 0
    ) -> pd.DataFrame:
        """Return what `casecast outlook` writes: a row for each coming day and group. The changes are in percent."""
        return Outlook.of(self._with_flow, by, days).table(arrivals_change, capacity_change)

    def past_days(self, by: str | None = None) -> pd.DataFrame:
        """Return the arrivals, completions, breaches and backlog of each day of the last eight weeks."""
        return Outlook.of(self._with_flow, by).history()

    def groups(self, by: str | None = None) -> pd.DataFrame:
        """Return each group's pace, weeks of backlog and expected totals."""
        return Outlook.of(self._with_flow, by).paces()

    @cached_property
    def _with_flow(self) -> Cases:
        info = self._forecast_set.info
        recent = Recent.of(self._log, info.kpi, info.attributes, to_instant(pd.Timestamp(info.clock)))
        if not len(recent.finished) and not (self._log.case_ends <= recent.now).any():
            raise InputError("An outlook needs the last weeks' finished cases. Give `forecast` a log that holds them.")
        return Cases(self._forecast_set.with_flow(recent))

    def influencers(self) -> pd.DataFrame:
        """Return every effect. Those of a case add up, with its `base`, to its `prediction`."""
        return self._forecast_set.view().influencers()

    def segments(self, case_ids: Sequence[str | int] | None = None) -> pd.DataFrame:
        return self._forecast_set.segments(None if case_ids is None else list(map(str, case_ids)))

    def timelines(self, case_ids: Sequence[str | int] | None = None) -> pd.DataFrame:
        """Return each case's pieces. They add up, with its `base`, to the `prediction` of the whole case."""
        return self._forecast_set.timelines(None if case_ids is None else list(map(str, case_ids)))

    def to_shap(self) -> "shap.Explanation":
        """Return the influencers for shap's own plots: a row for each of `cases`, and a column for each feature."""
        return shap_explanation(self._forecast_set)

    def what_if(
        self, case_id: str | int, values: dict[str, str | float] | None = None, *, step: str = "", wait_days: float = 0
    ) -> float:
        """Return a case's forecast with other attribute values, a next step, or after a wait.

        A time counts from the clock. With several classes it is the chance of the one that is predicted now.
        """
        moment, label = self._forecast_set.view().moments([str(case_id)]), ""
        if self._forecast_set.info.kpi.classes:
            label = self.cases.set_index("case_id").at[str(case_id), "label"]
        return float(
            WhatIf.of(self._forecast_set, moment, label).forecast(Scenario(values or {}, step, wait_days)).value
        )

    def __repr__(self) -> str:
        info = self._forecast_set.info
        return f"<Forecast of {info.kpi.spec} for {info.running_cases:,} cases at {info.clock}>"


class _HowToRead(BaseModel, frozen=True):
    options: ReadOptions
    rules: EndingRules
    memory: Memory | None = None
    known_until: int | None = None
    """The instant of the training log's last event. Version 0.1.0 stored neither of these."""
    format: int = FORMAT


def _clock_text(as_of: str | pd.Timestamp | None) -> str | None:
    return None if as_of is None else str(as_of)


def _require_attributes(log: Log, trained: ReadOptions) -> None:
    for name, kind in trained.kinds.items():
        if log._intake.report.attributes.get(name) != kind:
            raise InputError(
                f"The model was trained with the {kind} column {name!r}, and this log has no such column. "
                "Give `forecast` the file or DataFrame itself, which is then read like the training log."
            )


def _refuse_unknown(options: dict[str, Any], *kinds: type[BaseModel]) -> None:
    known = [name for kind in kinds for name in kind.model_fields]
    for name in options.keys() - known:
        raise InputError(f"There is no option {name!r}. {suggest(name, known)}")


def _pick(kind: type[Options], options: dict[str, Any]) -> Options:
    """Return the options of one kind. One text or number will do where several may be given."""
    given = {
        name: (str(value),) if isinstance(value, str | int | float) and get_origin(field.annotation) is tuple else value
        for name, value in options.items()
        if (field := kind.model_fields.get(name))
    }
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"The option {problem['loc'][0]!r}: {problem['msg']}.") from None
