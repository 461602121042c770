"""A project's case history, in immutable folders that each run names, and mostly shares with the run before.

The first folder has the open cases and is written anew for each run. The others have what is done with, oldest first.
So a history is published, undone, backed up and deleted together with its run.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.history.tables import CASES, MATCHES, TURNS, to_arrow
from pipeline.kpis import AnyKpi
from pipeline.workspace.records import Run
from pipeline.workspace.storage import Storage

TABLES = {"cases": CASES, "turns": TURNS, "matches": MATCHES}
INFO_FILE = "history.json"
MAX_JOINED_ROWS = 1_000_000
"""Larger folders stay as they are, which bounds the memory and the time that a run spends on joining them."""
ROW_GROUP = 50_000


class HistoryInfo(BaseModel, frozen=True):
    since: datetime
    clock: datetime
    """Of the first run and of the latest one that it holds."""
    definitions: tuple[AnyKpi, ...] = ()
    """Every KPI as it was defined at some time. A case names one by its position."""
    sizes: tuple[int, ...] = ()
    """The rows in each folder after the first."""


class HistoryStore:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def info(self, run: Run) -> HistoryInfo | None:
        """Runs of version 0.1.0 have no history."""
        if not run.history:
            return None
        file = self._storage.local(run.project_id, run.history[0]) / INFO_FILE
        return HistoryInfo.model_validate_json(file.read_bytes())

    def open_cases(self, run: Run) -> pd.DataFrame:
        return self._read(run.project_id, (run.history or [])[:1], "cases").to_pandas()

    def cases(
        self,
        run: Run,
        kpi: str | None = None,
        case_ids: Collection[str] | None = None,
        columns: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Return the `CASES` of a KPI or of all, open or not. A case that came back has its latest row."""
        folders = [*(run.history or [])[1:], *(run.history or [])[:1]]
        columns = None if columns is None else list(dict.fromkeys(["case_id", "kpi", *columns]))
        rows = self._read(run.project_id, folders, "cases", columns, kpi, case_ids).to_pandas()
        return rows.drop_duplicates(["case_id", "kpi"], keep="last", ignore_index=True)

    def turns(self, run: Run, kpi: str, case_id: str) -> pd.DataFrame:
        return self._read(run.project_id, (run.history or [])[1:], "turns", None, kpi, [case_id]).to_pandas()

    def matches(self, run: Run, kpi: str) -> pd.DataFrame:
        return self._read(run.project_id, (run.history or [])[1:], "matches", None, kpi).to_pandas()

    def add(
        self,
        project_id: str,
        earlier: Sequence[str],
        info: HistoryInfo,
        open_cases: pd.DataFrame,
        done: Mapping[str, pd.DataFrame],
    ) -> list[str]:
        """Store a run's open cases and what it adds to each table, and return all the folders of its history.

        The new rows are joined with the newest folders that are no larger (the logarithmic method). So n runs leave
        about log n folders, and a row is written about log n times.
        """
        folders, sizes = list(earlier[1:]), list(info.sizes)
        if size := sum(map(len, done.values())):
            joining: list[str] = []
            while sizes and sizes[-1] <= 2 * size and sizes[-1] + size <= MAX_JOINED_ROWS:
                size += sizes.pop()
                joining.insert(0, folders.pop())
            tables = {
                name: pa.concat_tables([self._read(project_id, joining, name), to_arrow(done[name], schema)])
                for name, schema in TABLES.items()
            }
            folders, sizes = [*folders, self._put(project_id, tables)], [*sizes, size]
        info = info.model_copy(update={"sizes": tuple(sizes)})
        return [self._put(project_id, {"cases": to_arrow(open_cases, CASES)}, info), *folders]

    def _read(
        self,
        project_id: str,
        folders: Sequence[str],
        name: str,
        columns: list[str] | None = None,
        kpi: str | None = None,
        case_ids: Collection[str] | None = None,
    ) -> pa.Table:
        wanted = pc.scalar(True) if kpi is None else pc.field("kpi") == kpi
        if case_ids is not None:
            wanted &= pc.field("case_id").isin(pa.array(case_ids, pa.large_string()))
        files = [str(self._storage.local(project_id, folder) / f"{name}.parquet") for folder in folders]
        return pyarrow.dataset.dataset(files, TABLES[name]).to_table(columns, wanted)

    def _put(self, project_id: str, tables: Mapping[str, pa.Table], info: HistoryInfo | None = None) -> str:
        with TemporaryDirectory() as scratch:
            for name, table in tables.items():
                # A dictionary only pays for text that repeats, and costs time on everything else.
                repeating = [one.name for one in table.schema if one.type != pa.float64() and one.name != "case_id"]
                pq.write_table(table, Path(scratch, f"{name}.parquet"), ROW_GROUP, use_dictionary=repeating)
            if info:
                Path(scratch, INFO_FILE).write_text(info.model_dump_json(), encoding="utf-8")
            return self._storage.put(project_id, Path(scratch))
