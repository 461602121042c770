"""Reading the stored forecasts of one KPI and model at one clock."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.core.arrays import to_micros
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.influencers import Explainer
from pipeline.kpis import AnyKpi
from pipeline.models.predictor import ModelName
from pipeline.quality.drift import Errors
from pipeline.quality.report import Quality

ViewName = Literal["running", "completed", "completed-start", "completed-halfway", "completed-end"]
"""`completed` averages held-out finished cases over their prefixes; the others see them at one stage."""


class ModelInfo(BaseModel, frozen=True):
    kpi: AnyKpi
    model: ModelName
    trained_at: datetime
    """The clock of the training."""
    timezone: str
    attributes: tuple[str, ...]
    """The user's names for the columns a0, a1, ... of a view's cases."""
    finished_cases: int
    average_days: float
    """Of the finished cases; their average KPI is `kpi.average`."""


class ForecastInfo(ModelInfo, frozen=True):
    clock: datetime
    running_cases: int
    replay: bool
    """Whether the log goes on past the clock, so that `actual` can be shown."""
    latest_errors: Errors = Errors()
    """On the cases that have finished since training."""
    drift: tuple[str, ...] = ()
    """Sentences on how the running cases differ from those at training; any of them is a reason to retrain."""


@dataclass(frozen=True)
class View:
    """Some cases, each with a forecast and its influencers.

    cases.parquet, by `row`: case_id, last_activity, in_progress, events, started, clock, waiting_days,
        elapsed_days, so_far (days used, or cost), prediction, low, high, base, label (with several classes), target,
        over_by (how much worse than the target; negative is better), status (ok, heading or over),
        expected_end (time KPIs), actual and actual_label (if known), main_player, main_effect, a0, a1, ...
    players.parquet, by `player`: influencer, attribute, feature, definition (empty unless derived).
    effects.parquet, sorted by row: row, player, effect, share. `share` is the part of the case's prefixes at which
        the influencer held (1 except in `completed`), so that base + sum(effect * share) = prediction.
    history.parquet, sorted by case: case_id, position (from 1), time, prediction, low, high.
    """

    folder: Path
    log_folder: Path
    model_folder: Path

    def path(self, table: str) -> Path:
        return (self.log_folder if table == "history" else self.folder) / f"{table}.parquet"

    def size(self) -> int:
        return pq.read_metadata(self.path("cases")).num_rows

    def forecasts(self) -> pd.DataFrame:
        """Return what `predict --out` writes."""
        columns = ["case_id", "last_activity", "prediction", "low", "high", "base", "label", "target", "status"]
        table = pd.read_parquet(self.path("cases"), columns=[*columns, "expected_end", "actual"])
        optional = [name for name in ("label", "target", "expected_end", "actual") if table[name].isna().all()]
        return table.drop(columns=optional)

    def influencers(self) -> pd.DataFrame:
        """Return what `predict --influencers` writes: each case's strongest first."""
        effects = pd.read_parquet(self.path("effects"))
        effects = effects.assign(effect=effects["effect"] * effects["share"])
        effects = effects.take(np.lexsort((-effects["effect"].abs(), effects["row"])))
        ids = pd.read_parquet(self.path("cases"), columns=["case_id"])
        players = pd.read_parquet(self.path("players"), columns=["influencer", "attribute"])
        table = effects.join(ids, on="row").join(players, on="player")
        return table[["case_id", "influencer", "attribute", "effect"]].reset_index(drop=True)

    def moments(self, case_ids: list[str] | None = None) -> Moments:
        """Return cases as the view saw them, by id. In a replay their log also holds what came later."""
        cases = pd.read_parquet(self.path("cases"), columns=["case_id", "clock", "events"], filters=among(case_ids))
        if case_ids and (unknown := set(case_ids) - set(cases["case_id"])):
            raise InputError(f"There is no forecast for the case {min(unknown)!r}. It may have finished.")
        log = EventLog.load(self.log_folder, case_ids)
        case = pd.Index(log.cases["id"]).get_indexer(cases["case_id"])
        if self.folder.name.startswith("completed"):
            return Moments.after(log, log.bounds[case] + cases["events"].to_numpy() - 1)
        return Moments.at(log, case, to_micros(cases["clock"]))


@dataclass(frozen=True)
class ForecastSet:
    folder: Path
    model_folder: Path

    @cached_property
    def info(self) -> ForecastInfo:
        return ForecastInfo.model_validate_json((self.folder / "part.json").read_bytes())

    @cached_property
    def quality(self) -> Quality:
        return Quality.model_validate_json((self.model_folder / "quality.json").read_bytes())

    @property
    def explainer(self) -> Explainer:
        return _load_explainer(self.model_folder)

    def view(self, name: ViewName = "running") -> View:
        folder = self.folder if name == "running" else self.model_folder
        return View(folder / name, folder / "log", self.model_folder)


def among(case_ids: list[str] | None) -> list[tuple[str, str, list[str]]] | None:
    """Return the Parquet filter for some cases, or for all. The impossible id keeps an empty one typed."""
    return None if case_ids is None else [("case_id", "in", case_ids or [""])]


@lru_cache(maxsize=4)
def _load_explainer(model_folder: Path) -> Explainer:
    """Model folders never change, so the last few stay loaded."""
    return Explainer.load(model_folder)
