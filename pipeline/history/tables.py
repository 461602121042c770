"""The three tables of a case history. Each holds a bounded number of rows for a case, however many runs saw it."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

_TEXT, _NUMBER, _TIME = pa.large_string(), pa.float64(), pa.timestamp("us", "UTC")

RUNNING, PASSED, FINISHED, LOST = "running", "passed", "finished", "lost"
"""A case that has `passed` the point that the KPI forecasts is still open. A `lost` one left without an ending."""

FORECAST = {
    "clock": _TIME,
    "activity": _TEXT,
    "prediction": _NUMBER,
    "low": _NUMBER,
    "high": _NUMBER,
    "chance": _NUMBER,
    "status": _TEXT,
    "label": _TEXT,
}
"""`chance` is that of going wrong: of missing the target, or of the worse answer."""
OUTCOME = {"went_wrong": _NUMBER, "settled_at": _TIME, "ended_at": _TIME, "actual": _NUMBER, "actual_label": _TEXT}
"""`settled_at` is when `went_wrong` became known, which for a deadline may be long before the end. `actual` is what
the first forecast should have said."""
_KEY = {"case_id": _TEXT, "kpi": _TEXT}

CASES = pa.schema(
    _KEY
    | {"definition": pa.int64(), "state": _TEXT, "events": pa.int64(), "turns": pa.int64(), "turn_chance": _NUMBER}
    | {f"{which}_{name}": kind for which in ("first", "last") for name, kind in FORECAST.items()}
    | {"flagged_at": _TIME, "listed_at": _TIME, "listed_chance": _NUMBER}
    | OUTCOME
)
"""A row for each case and KPI. `listed_at` is when it first earned a place on the list while cases were held out."""
TURNS = pa.schema(_KEY | FORECAST)
"""The forecasts between a case's first and its last that differed much from the one before."""
MATCHES = pa.schema(
    _KEY
    | {"action_id": _TEXT, "taken_at": _TIME, "chance": _NUMBER, "driver": _NUMBER}
    | {"control_id": _TEXT, "control_chance": _NUMBER, "control_driver": _NUMBER}
)
"""Each action with the cases that were like its own then, or in one row with none. `driver` is the risk on the KPI
that the team seemed to choose by, which may be this one."""


def typed(rows: pd.DataFrame, schema: pa.Schema) -> pd.DataFrame:
    """Return the schema's columns, with those that the rows lack left empty."""
    return to_arrow(rows, schema).to_pandas()


def to_arrow(rows: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    columns = [
        pa.array(rows[field.name], field.type, from_pandas=True)
        if field.name in rows and len(rows)
        else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def joined(parts: Iterable[pd.DataFrame], schema: pa.Schema) -> pd.DataFrame:
    return pa.concat_tables([schema.empty_table(), *(to_arrow(part, schema) for part in parts)]).to_pandas()
