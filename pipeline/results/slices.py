"""Very many running cases are forecast a slice at a time, and the slices' tables are joined on disk."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.core.arrays import Array, among
from pipeline.core.event_log import ROW_GROUP, EventLog
from pipeline.core.moments import Moments
from pipeline.logs.partitions import Scratch
from pipeline.results.forecast_set import ForecastInfo, ForecastSet
from pipeline.results.table import Table
from pipeline.results.trained_model import TrainedModel
from pipeline.results.view import View, cases_of

MAX_EVENTS, SLICES_IN_MAX = 1_000_000, 3
"""So many take over a gigabyte to explain. More are cut finer, since all the cases' events are in memory as well."""
DRIFT_CASES = 50_000
"""Enough for shares that are written in whole per cent."""
BY_CASE = ("cases", "effects", "history", "segments", "stretches")


def slices(log: EventLog, clock: pd.Timestamp) -> list[Array]:
    """Return the positions of the running cases, in at least one run of about equal work."""
    running = log.running_at(clock)
    events = np.cumsum(np.diff(log.bounds)[running])
    total = events.max(initial=1)
    count = 1 if total <= MAX_EVENTS else -(-total * SLICES_IN_MAX // MAX_EVENTS)
    return np.split(running, np.flatnonzero(np.diff((events - 1) * count // total)) + 1)


@dataclass(frozen=True, eq=False)
class _ScratchTable(Table):
    scratch: Scratch
    """Its file lasts as long as the table does."""


def joined(parts: Iterable[ForecastSet], log: EventLog, clock: pd.Timestamp) -> ForecastSet:
    """Return the forecasts of a log from those of its `slices`, in their order. Any feedback is in the first."""
    with ExitStack() as files:
        joint = _Joint(files)
        for part in parts:
            joint.add(part)
            del part  # Or it would stay in memory while the next is made.
    model, infos, players = joint.model, joint.infos, joint.players
    if joint.empty and not joint.writers:
        return joint.empty

    tables = {name: _ScratchTable(joint.scratch.path / name, joint.scratch) for name in joint.writers}
    explained = log.where(among(log.cases["id"], tables["cases"].read(["case_id"])["case_id"]))
    players = players.assign(player=np.arange(len(players)))
    view = View(**tables, players=Table.of(players), log=cases_of(explained), is_held_out=False)
    count, errors = len(explained.cases), infos[0].latest_errors
    some = Moments.running(explained.sample(DRIFT_CASES), clock)
    facts = {
        "running_cases": count,
        "replay": log.latest_time > clock,
        "implied_error": sum((info.implied_error or 0) * info.running_cases for info in infos) / count,
        "drift": model.drift_reference.changes(model.explainer, some, errors) if clock > model.info.trained_at else (),
    }
    by_gain = pa.concat_tables(joint.advice).sort_by([("gain", "descending")])
    return ForecastSet(infos[0].model_copy(update=facts), model, view, Table(by_gain))


class _Joint:
    """The slices so far."""

    model: TrainedModel
    empty: ForecastSet | None
    """The first, if the KPI applies to none of its cases."""

    def __init__(self, files: ExitStack) -> None:
        self._files, self.scratch, self.players = files, Scratch(), pd.DataFrame()
        self.writers: dict[str, pq.ParquetWriter] = {}
        self.advice: list[pa.Table] = []
        self.infos: list[ForecastInfo] = []

    def add(self, part: ForecastSet) -> None:
        if not self.infos:  # The first is never a helper's, whose files will go.
            self.model, self.empty = part.model, None if part.info.running_cases else part
        rows_before = sum(info.running_cases for info in self.infos)
        self.infos.append(part.info)
        if not part.info.running_cases:
            return
        own = part.running.players.read()
        self.players = pd.concat([self.players, own] if len(self.players) else [own]).drop_duplicates("key")
        players = pa.array(pd.Index(self.players["key"]).get_indexer(own["key"]))
        for name in BY_CASE:
            if (table := getattr(part.running, name)) is not None:
                self._write(name, _renumbered(table.dataset.to_table(), rows_before, players))
        self.advice.append(part.advice.dataset.to_table())

    def _write(self, name: str, cells: pa.Table) -> None:
        if name not in self.writers:
            self.writers[name] = self._files.enter_context(pq.ParquetWriter(self.scratch.path / name, cells.schema))
        self.writers[name].write_table(
            cells.cast(self.writers[name].schema), ROW_GROUP * (5 if name == "effects" else 1)
        )


def _renumbered(table: pa.Table, rows_before: int, players: pa.Array) -> pa.Table:
    for position, column in enumerate(table.schema):
        if column.name == "row":
            table = table.set_column(position, column, pc.add(table[position], rows_before).cast(column.type))
        elif column.name in ("player", "main_player"):
            table = table.set_column(position, column, players.take(table[position]).cast(column.type))
    return table
