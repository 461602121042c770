"""Which columns may become features: not ids, and not what was filled in after the case ended."""

from collections.abc import Callable, Collection

from pipeline.core.event_log import EventLog
from pipeline.core.once import once
from pipeline.features.leaks import dates, endings, identity, overwritten, totals
from pipeline.features.leaks.column import Column, Facts
from pipeline.kpis import Kpi
from pipeline.kpis.base import require_column
from pipeline.kpis.times import Timed, as_measured

SAMPLE_CASES = 10_000
Check = Callable[[Column], str | None]
"""Returns its reason against a column."""

ON_VALUES = (
    overwritten.changed_on_old_rows,
    dates.holds_a_later_time,
    identity.is_an_id,
    overwritten.is_missing_while_running,
    endings.names_the_path,
    endings.gives_away_the_ending,
)
ON_LINKS = (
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
)
"""The checks that come before and after those of the KPI's total. All KPIs share their verdicts."""
AT_THE_STOP = (overwritten.is_missing_while_running, overwritten.is_set_at_the_end)


def trusted_columns(history: EventLog, kpi: Kpi, keep: Collection[str]) -> set[str]:
    """Return the attributes that no check can exclude."""
    due = kpi.deadline.due if isinstance(kpi, Timed) else None
    return {require_column(history, name) for name in keep} | ({due} if due else set())


def screen_columns(history: EventLog, kpi: Kpi, keep: Collection[str] = ()) -> tuple[list[str], dict[str, str]]:
    """Return the attributes to learn from, and for each one that is left out, the reason."""
    trusted, usable, left_out = trusted_columns(history, kpi, keep), [], {}
    # A column that is filled in when the clock stops gives that away, although open cases have it too.
    measured = as_measured(kpi, history)
    at_stop = {} if measured is history else {column.name: column for column in _columns(measured)}
    for column in _columns(history):
        if column.name == kpi.source:
            continue
        if column.name not in trusted and (reason := _reason_against(column, kpi, at_stop.get(column.name))):
            left_out[column.name] = reason
        elif column.varies:
            usable.append(column.name)
    return usable, left_out


@once
def _columns(history: EventLog) -> list[Column]:
    facts = Facts(history.sample(SAMPLE_CASES).twin())
    return [Column(name, facts) for name, values in history.attributes.items() if values.notna().any()]


def _reason_against(column: Column, kpi: Kpi, at_stop: Column | None) -> str | None:
    return (
        identity.is_the_kpi(kpi, column)
        or _first_reason(column, ON_VALUES)
        or totals.gives_away_a_total(kpi, column)
        or _first_reason(column, ON_LINKS)
        or (_first_reason(at_stop, AT_THE_STOP) if at_stop else None)
    )


@once
def _first_reason(column: Column, checks: tuple[Check, ...]) -> str | None:
    return next(filter(None, (check(column) for check in checks)), None)
