"""Columns that their names, or their many values, speak against."""

import numpy as np
import pandas as pd

from pipeline.features.leaks.column import ENOUGH_CASES, Column, rank_agreement
from pipeline.kpis.amounts import FinalNumber
from pipeline.kpis.outcomes import FinalCategory

ID_WORDS = {"id", "key", "number", "nr", "no", "order", "index", "instance", "unnamed"}


def is_the_kpi(column: Column) -> str | None:
    kpi = column.facts.kpi
    asked = isinstance(kpi, FinalNumber | FinalCategory) and kpi.column == column.name
    return "It is what is forecast, and it never changes within a case." if asked and column.is_stamped else None


def is_named_after_the_end(column: Column) -> str | None:
    words = column.hindsight_words
    if words and column.is_stamped:
        return (
            f'It never changes within a case, and "{min(words)}" in its name says that it describes how the case ended.'
        )
    return None


def is_an_id(column: Column) -> str | None:
    values, log = column.values.dropna(), column.log
    cases = len(np.unique(log.case_of[values.index]))
    if values.dtype.kind == "M" or cases < ENOUGH_CASES:
        return None
    pairs = pd.DataFrame({"case": log.case_of[values.index], "value": values}).drop_duplicates()
    is_unique = values.nunique() >= 0.8 * len(pairs)
    if values.dtype.kind != "f":
        return "Nearly every case has its own value, like an id." if is_unique else None
    if not is_unique or (values != values.round()).any():
        return None
    in_order = max(rank_agreement(values.to_numpy(), order[values.index]) for order in (log.starts, log.case_of))
    return "It numbers the cases or events, like an id." if column.words & ID_WORDS or in_order > 0.98 else None
