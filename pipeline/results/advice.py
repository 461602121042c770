"""The table of what to do with running cases."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi
from pipeline.levers.effects import LeverEffect
from pipeline.levers.judging import judge, over_forecast
from pipeline.results.table import Table

ADVICE = pa.schema(
    [
        ("case_id", pa.string()),
        ("lever", pa.string()),
        ("action", pa.string()),
        ("gain", pa.float64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("column", pa.string()),
        ("instead_of", pa.string()),
        ("added_gain", pa.float64()),
        ("added_low", pa.float64()),
        ("added_high", pa.float64()),
    ]
)
"""A row for each case and lever with advice. `action` is an activity, or a value of `column` if that is not empty.
`gain` is in the KPI's unit and net of costs, and more is better. It is measured against the action `instead_of`, or
against not taking the step if that is empty. `low` and `high` bound its 90% interval. The `added_` columns are
the same against the case's forecast, and are what to show beside one."""

NO_ADVICE = Table(ADVICE.empty_table())


def advice_table(levers: Sequence[LeverEffect], kpi: Kpi, moments: Moments, forecasts: Array) -> Table:
    """Return the advice for these running cases, the largest gain first."""
    tables = [_advice(effect, kpi, moments, forecasts) for effect in levers if effect.model and len(moments)]
    if not tables:
        return NO_ADVICE
    table = pd.concat(tables).sort_values("gain", ascending=False, kind="stable")
    return Table(pa.Table.from_pandas(table, ADVICE, preserve_index=False))


def _advice(effect: LeverEffect, kpi: Kpi, moments: Moments, forecasts: Array) -> pd.DataFrame:
    judged, lever = judge(effect, kpi, moments), effect.lever
    advised = judged[judged["verdict"] == "advised"]
    added = over_forecast(judged, kpi, moments, forecasts).add_prefix("added_")
    options = np.array(lever.options, dtype=object)
    return (
        advised[["gain", "low", "high"]]
        .join(added)
        .assign(
            case_id=moments.case_ids[advised.index],
            lever=lever.spec,
            action=options[advised["option"].astype(int)],
            column=lever.column,
            instead_of=options[advised["instead_of"].astype(int)],
        )
    )
