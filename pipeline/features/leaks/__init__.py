"""Which columns may become features: not ids, and not what was filled in after the case ended."""

from collections.abc import Callable, Collection

from pipeline.core.event_log import EventLog
from pipeline.features.leaks import dates, endings, identity, overwritten, totals
from pipeline.features.leaks.column import Column, Facts
from pipeline.kpis import Kpi
from pipeline.kpis.base import require_column
from pipeline.kpis.times import Timed

SAMPLE_CASES = 10_000
CHECKS: list[Callable[[Column], str | None]] = [
    identity.is_the_kpi,
    overwritten.changed_on_old_rows,
    dates.holds_a_later_time,
    identity.is_an_id,
    overwritten.is_missing_while_running,
    endings.names_the_path,
    endings.gives_away_the_ending,
    totals.gives_away_a_total,
    dates.holds_a_later_day,
    dates.tells_when_it_was_done,
    dates.follows_the_end,
    totals.measures_the_duration,
    totals.adds_up_another_column,
    overwritten.is_set_at_the_end,
    overwritten.is_set_by_an_activity,
    overwritten.copies_a_latest_value,
    endings.comes_only_at_the_end,
    endings.goes_with_the_end,
]
"""Each returns its reason against a column, and the first reason is reported."""


def trusted_columns(history: EventLog, kpi: Kpi, keep: Collection[str]) -> set[str]:
    """Return the attributes that no check can exclude."""
    due = kpi.deadline.due if isinstance(kpi, Timed) else None
    return {require_column(history, name) for name in keep} | ({due} if due else set())


def screen_columns(history: EventLog, kpi: Kpi, keep: Collection[str] = ()) -> tuple[list[str], dict[str, str]]:
    """Return the attributes to learn from, and for each one that is left out, the reason."""
    log, trusted = history.sample(SAMPLE_CASES), trusted_columns(history, kpi, keep)
    facts, usable, left_out = Facts(log, kpi), [], {}
    for name in log.attributes.columns.drop(kpi.source, errors="ignore") if kpi.source else log.attributes.columns:
        column = Column(name, facts)
        if history.attributes[name].isna().all():
            continue
        if name not in trusted and (reason := next(filter(None, (check(column) for check in CHECKS)), None)):
            left_out[name] = reason
        elif column.values.nunique(dropna=False) > 1:
            usable.append(name)
    return usable, left_out
