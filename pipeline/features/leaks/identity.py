"""Columns that only identify the case, or that are the KPI itself."""

import numpy as np

from pipeline.features.leaks.column import ENOUGH_CASES, Column
from pipeline.features.leaks.dependence import rank_agreement
from pipeline.features.leaks.names import names_an_id
from pipeline.kpis import Kpi
from pipeline.kpis.amounts import FinalNumber
from pipeline.kpis.outcomes import FinalCategory

UNIQUE_SHARE = 0.8
"""Distinct values for each case. A model cannot learn from values that it meets only once."""
COUNTER_AGREEMENT = 0.98
"""A whole number that rises this steadily with time or with the case is a counter."""
NAMED_COUNTER_AGREEMENT = 0.5
"""With a name like an id's, a clear rise is enough. An order's value does not rise so."""


def is_the_kpi(kpi: Kpi, column: Column) -> str | None:
    asked = isinstance(kpi, FinalNumber | FinalCategory) and kpi.column == column.name
    return "It is what is forecast, and it never changes within a case." if asked and column.is_stamped else None


def is_an_id(column: Column) -> str | None:
    if column.values.dtype.kind == "M" or np.count_nonzero(column.values_by_case) < ENOUGH_CASES:
        return None
    values, log = column.values.dropna(), column.log
    is_unique = values.nunique() >= UNIQUE_SHARE * column.values_by_case.sum()
    if values.dtype.kind != "f":
        return "Nearly every case has its own value, like an id." if is_unique else None
    if not is_unique or (values != values.round()).any():
        return None
    in_order = max(rank_agreement(values.to_numpy(), order[values.index]) for order in (log.starts, log.case_of))
    needed = NAMED_COUNTER_AGREEMENT if names_an_id(column.name) else COUNTER_AGREEMENT
    return "It numbers the cases or events, like an id." if in_order > needed else None
