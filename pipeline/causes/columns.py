"""The conditions that a log's columns suggest."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.causes.cohort import Cohort
from pipeline.causes.conditions import (
    AnyCondition,
    HandedOver,
    HandledBy,
    HasValue,
    InRange,
    IsMissing,
    LacksValue,
    Skips,
    Step,
    changes,
)
from pipeline.core.arrays import Array

MIN_CASES = 10
"""On either side of a condition."""
USUAL = 0.75
"""What more cases than this have is the rule, which nobody can do without. The exception to it is named instead."""
MAX_VALUES = 100
"""Of one column, the commonest."""
FEW_NUMBERS = 8
"""A column with no more numbers than this holds codes or grades, which are tested one by one."""
LIMITS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
LEEWAY = 0.025
"""A range ends near one of those quantiles, on the roundest number within this share of the cases."""
HANDLER_NAME = re.compile(
    "assign|owner|team|queue|resource|department|agent|operator|approver|(work|support|org)[ _:]?group", re.IGNORECASE
)


def handler_columns(cohort: Cohort) -> list[str]:
    """Return the columns that say who has a case, and that change as it goes along."""
    log, schema = cohort.log, cohort.log.schema
    return [
        name
        for name in _columns(cohort)
        if (name in (schema.resource, schema.role) or HANDLER_NAME.search(name))
        and log.attributes[name].dtype == "category"
        and name not in schema.case_attributes
    ]


def trait_columns(cohort: Cohort) -> list[str]:
    """Return the columns that describe a case: not dates, people, or a meter that most events move."""
    log, handlers = cohort.log, handler_columns(cohort)

    def is_meter(name: str) -> bool:
        is_number = log.attributes[name].dtype.kind == "f"
        return is_number and len(changes(cohort, name)) > log.has_predecessor.sum() / 2

    return [
        name
        for name in _columns(cohort)
        if name not in handlers and log.attributes[name].dtype.kind != "M" and not is_meter(name)
    ]


def values_of(cohort: Cohort, column: str) -> Iterator[AnyCondition]:
    values = cohort.first_values(column)
    if values.dtype.kind == "f" and values.nunique() > FEW_NUMBERS:
        ordered = np.sort(values)
        for limit in sorted({_round_quantile(ordered, share) for share in LIMITS}):
            yield InRange(column=column, limit=limit, above=(values >= limit).mean() <= 0.5)
    else:
        yield from (HasValue(column=column, value=value) for value in common_values(values))
    if len(cohort) / 2 <= len(values) <= len(cohort) - MIN_CASES:
        yield IsMissing(column=column)


def handlers_of(cohort: Cohort, column: str, apart_from: tuple[str, ...]) -> Iterator[AnyCondition]:
    """Yield that a case changes hands more often than the typical one, and each of those who handle cases."""
    usual = np.median(cohort.counts(changes(cohort, column, apart_from)))
    yield HandedOver(column=column, apart_from=apart_from, times=int(usual) + 1)
    for value in common_values(cohort.log.attributes[column]):
        yield HandledBy(column=column, apart_from=apart_from, value=value)


def common_values(values: pd.Series) -> list[str]:
    counts = values.value_counts().head(MAX_VALUES)
    return [f"{value:.15g}" if isinstance(value, float) else value for value in counts.index[counts >= MIN_CASES]]


def opposite(condition: AnyCondition, cohort: Cohort) -> AnyCondition | None:
    """Return the condition that the other cases meet, where that is a natural thing to say."""
    column, share = condition.column, condition.holds(cohort).mean()
    match condition:
        case InRange():
            return condition.model_copy(update={"above": not condition.above})
        case Step(times=1) if share > 0.5:
            return Skips(column=column, activity=condition.activity)
        case HasValue():
            others = [other for other in values_of(cohort, column) if other != condition]
            if len(others) == 1 and (1 - share - others[0].holds(cohort).mean()) * len(cohort) < MIN_CASES:
                return others[0]
            return LacksValue(column=column, value=condition.value) if share > USUAL else None
    return None


def _columns(cohort: Cohort) -> list[str]:
    own = (cohort.kpi.source, getattr(cohort.kpi, "column", None))
    return [name for name in cohort.coverage.columns if name not in own]


def _round_quantile(ordered: Array, share: float) -> float:
    low, middle, high = (float(ordered[int(at * len(ordered))]) for at in (share - LEEWAY, share, share + LEEWAY))
    return next((near for digits in range(-15, 15) if low <= (near := round(middle, digits)) <= high), middle)
