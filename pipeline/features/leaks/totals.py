"""Columns that tell at a case's first event what it adds up to: its KPI, its duration or a sum."""

import numpy as np

from pipeline.core.arrays import DAY, Array, to_micros
from pipeline.core.once import once
from pipeline.features.leaks.column import ENOUGH_CASES, NEARLY_ALL, RARE_CASES, Column
from pipeline.features.leaks.dependence import errors_removed, rank_agreement
from pipeline.features.leaks.names import names_a_plan
from pipeline.kpis import Kpi
from pipeline.kpis.outcomes import NextActivity

TIME_UNITS = DAY / np.array([1 / 7, 1, 24, 1440, 86_400, 86_400_000])
"""Weeks, days, hours, minutes, seconds and milliseconds."""
UNIT_TOLERANCE = 0.1
SAME_RANKS = 0.99
"""No attribute known at the start ranks cases this well."""
ROUGH_RANKS = 0.9
"""Enough for a number that also has the duration's size, such as working hours."""
ROUNDING = 0.005
"""By how much an exported sum may differ from the sum of its rounded parts."""
WIDEST_GAP = 1.5
"""How much wider the totals may be spread across a border than on either side of it."""


def gives_away_a_total(kpi: Kpi, column: Column) -> str | None:
    log, truth = column.log, column.facts.truth(kpi)
    known = log.finished & ~np.isnan(truth)
    # A case's second step is no outcome, and an honest attribute of the case often decides it.
    routes = isinstance(kpi, NextActivity) and column.is_stamped
    removed = errors_removed(column.labels[known], truth[known], RARE_CASES)
    if not routes and known.sum() >= ENOUGH_CASES and removed >= NEARLY_ALL:
        return "At the first event it already tells the KPI's final value."
    if _tells(column, truth, known):
        return "At the first event it already tells the KPI's final value."
    # Most KPIs are known for every finished case, and so ask the same of these.
    told = _size_told(column) if (known == log.finished).all() else _size_told_among(column, known)
    return f"At the first event it already tells {told}." if told else None


def measures_the_duration(column: Column) -> str | None:
    """An honest number that ranks cases as well is of another size, or has few values, as payment terms do."""
    if column.values.dtype.kind != "f" or names_a_plan(column.name):
        return None
    log, first = column.log, column.at_first_event.to_numpy()
    known = log.finished & (first > 0) & (log.case_ends > log.case_starts)
    numbers, durations = first[known], (log.case_ends - log.case_starts)[known]
    if len(np.unique(numbers)) < ENOUGH_CASES or rank_agreement(numbers, durations) < ROUGH_RANKS:
        return None
    is_a_time = np.isclose(np.median(durations / numbers), TIME_UNITS, rtol=UNIT_TOLERANCE).any()
    return "At the first event it already tells about how long the case took." if is_a_time else None


def adds_up_another_column(column: Column) -> str | None:
    if column.values.dtype.kind != "f":
        return None
    first, sums = column.at_first_event.to_numpy(), column.facts.sums
    known = np.flatnonzero(column.log.finished & (np.abs(first) > 0) & (np.diff(column.log.bounds) > 1))
    if len(known) < ENOUGH_CASES or not np.ptp(first[known]):
        return None
    table, others = sums.to_numpy(), np.flatnonzero(sums.columns != column.name)
    # A tenth of the cases is enough to rule out most columns.
    for cases in (known[: len(known) // 10], known):
        misses = (~np.isclose(first[cases, None], table[cases][:, others], rtol=ROUNDING, atol=0)).sum(axis=0)
        others = others[(len(known) - misses) / len(known) >= NEARLY_ALL]
    if not len(others):
        return None
    return f"At the first event it already holds the sum of {sums.columns[others[0]]} over the whole case."


@once
def _size_told(column: Column) -> str | None:
    return _size_told_among(column, column.log.finished)


def _size_told_among(column: Column, known: Array) -> str | None:
    log = column.log
    sizes = {
        "how long the case took": log.case_ends - log.case_starts,
        "how many events the case had": np.diff(log.bounds),
    }
    return next((name for name, size in sizes.items() if _tells(column, size, known)), None)


def _tells(column: Column, total: Array, known: Array) -> bool:
    """Tell whether the column's first value is a band of the total, or ranks the known cases as the total does."""
    first = column.at_first_event
    if _is_cut_from(total[known], column.labels[known]):
        return True
    known = known & first.notna().to_numpy()
    if first.dtype.kind not in "fM" or known.sum() < ENOUGH_CASES:
        return False
    numbers = first.to_numpy() if first.dtype.kind == "f" else to_micros(first) - column.log.case_starts
    return rank_agreement(numbers[known], total[known]) >= SAME_RANKS


def _is_cut_from(total: Array, labels: Array) -> bool:
    """Tell whether the labels are bands of the total, like "SLA met".

    Cases crowd right up to such a border. An honest attribute that parts them as cleanly leaves a gap.
    """
    order = np.argsort(total, kind="stable")
    borders = np.flatnonzero(np.diff(labels[order])) + 1
    if len(borders) != len(np.unique(labels)) - 1:
        return False
    sizes = np.diff([0, *borders, len(total)])
    smaller = np.minimum(sizes[:-1], sizes[1:])
    quarters = (borders + np.outer([-3, -1, 1, 3], smaller // 4))[:, smaller >= ENOUGH_CASES]
    below, across, above = np.diff(total[order][quarters].astype(float), axis=0)
    return bool((across < WIDEST_GAP * np.sqrt(below * above)).any())
