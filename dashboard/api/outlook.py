"""The days ahead and behind, by group."""

from datetime import datetime
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from dashboard.api.operation import Answer, operation
from dashboard.api.results import Reading, Which
from dashboard.frame.context import PageContext
from dashboard.ui.outlook_words import cautions
from pipeline.analysis.outlook import MAX_CHANGE, Outlook
from pipeline.outlook.clearing import MAX_DAYS
from pipeline.services.today import column_named


class WhichOutlook(Which, frozen=True):
    days: int = Field(default=14, ge=1, le=MAX_DAYS)
    by: str = ""
    """A column to group the cases by, or `team` or `owner`. Without one, the only group is `all`."""
    arrivals_change: float = Field(default=0, ge=-100, le=MAX_CHANGE)
    capacity_change: float = Field(default=0, ge=-100, le=MAX_CHANGE)
    """In percent, for `backlog_if`."""


class Day(Answer):
    day: int
    """Day 1 ends 24 hours after the clock, and day 0 at the clock."""
    group: str
    until: datetime
    arrivals: float
    completions: float
    breaches: float | None
    """Null for a KPI without a deadline."""
    backlog: float


class DayAhead(Day):
    """Expected counts from the clock up to the end of the day, with 80% ranges."""

    cleared: float
    """Of the cases that run at the clock."""
    cleared_low: float
    cleared_high: float
    backlog_low: float
    backlog_high: float
    arrivals_low: float
    arrivals_high: float
    breaches_low: float | None
    breaches_high: float | None
    running_breaches: float | None
    """The part of the breaches that falls to the running cases."""
    backlog_if: float | None = None
    """With the changes, if capacity alone limits completions."""


class GroupPace(Answer):
    group: str
    open: int
    late: int | None
    arrivals: float
    completions: float
    """Both in a week, over the last four."""
    weeks_of_backlog: float | None
    trend: Literal["growing", "shrinking", ""]
    expected: dict[str, float]
    """Over the open cases: an amount's `total` and `so_far`, the `total` of yeses, or the count of each class."""


class OutlookAnswer(Answer):
    run: int
    clock: datetime
    kpi: str
    warnings: list[str]
    items: list[DayAhead]
    past: list[Day]
    """Each day's own counts, for up to eight weeks."""
    groups: list[GroupPace]


@operation("GET", "/projects/{project}/outlook", "viewer")
def read_outlook(context: PageContext, query: WhichOutlook) -> OutlookAnswer:
    """Read how many cases will finish, arrive and miss their deadline, and how many did lately."""
    reading = Reading(context, query)
    by = column_named(context.app.workspace, reading.run, query.kpi, query.by or None)
    found, info = Outlook.of(reading.cases, by, query.days), reading.cases.forecast_set.info
    expected = [row.to_dict() for _, row in found.expected.iterrows()]
    return OutlookAnswer(
        run=reading.run.number,
        clock=reading.run.clock,
        kpi=reading.run.find(query.kpi, query.model).kpi,
        warnings=[*filter(None, [reading.cases.forecast_set.quality.weakness]), *cautions(found, info.timezone)],
        items=_rows(found.table(query.arrivals_change, query.capacity_change)),
        past=_rows(found.history()),
        groups=_rows(found.paces().assign(expected=expected)),
    )


def _rows(table: pd.DataFrame) -> list[Any]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


OPERATIONS = (read_outlook,)
