"""The names in a log that a user chooses among when defining its endings and KPIs."""

from typing import Self

from pydantic import BaseModel

from pipeline.core.arrays import most_frequent
from pipeline.core.event_log import EventLog
from pipeline.kpis.amounts import is_running_total
from pipeline.logs.options import Kind

MAX_ACTIVITIES, MAX_VALUES = 2_000, 100
REPLAY_SHARE = 0.8


class ColumnProfile(BaseModel, frozen=True):
    kind: Kind
    values: list[str] = []
    """Of text, the most frequent first."""
    running_total: bool = False
    per_case: bool = False


class LogProfile(BaseModel, frozen=True):
    activities: list[str]
    """The most frequent first."""
    columns: dict[str, ColumnProfile]
    resource: str | None
    role: str | None
    has_durations: bool
    replay_day: str
    """A day to replay that leaves most cases to learn from."""

    @classmethod
    def of(cls, log: EventLog) -> Self:
        late_start = log.cases["start"].quantile(REPLAY_SHARE)
        return cls(
            activities=most_frequent(log.events["activity"], MAX_ACTIVITIES),
            columns={name: _outline_column(log, name) for name in log.attributes},
            resource=log.schema.resource,
            role=log.schema.role,
            has_durations=bool((log.events["end"] > log.events["start"]).any()),
            replay_day=f"{late_start.tz_convert(log.schema.timezone):%Y-%m-%d}",
        )

    def named(self, *kinds: Kind) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind in kinds]

    def values_of(self, column: str | None) -> list[str]:
        return self.columns[column].values if column in self.columns else []


def _outline_column(log: EventLog, name: str) -> ColumnProfile:
    column, per_case = log.attributes[name], name in log.schema.case_attributes
    if column.dtype.kind == "M":
        return ColumnProfile(kind="time", per_case=per_case)
    if column.dtype.kind != "f":
        return ColumnProfile(kind="text", values=most_frequent(column, MAX_VALUES), per_case=per_case)
    # Numbers such as a priority of 1 to 4 serve as categories too.
    distinct = column.dropna().unique()
    values = [f"{value:.15g}" for value in sorted(distinct)] if len(distinct) <= MAX_VALUES else []
    running_total = not per_case and is_running_total(log, name)
    return ColumnProfile(kind="number", values=values, running_total=running_total, per_case=per_case)
