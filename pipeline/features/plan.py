"""Which features a model reads: settled at training, and stored with it."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.core.arrays import DAY, NEVER, most_frequent, to_micros
from pipeline.core.event_log import EventLog, Schema
from pipeline.features import catalogue
from pipeline.features.feature import Feature
from pipeline.features.keys import Style
from pipeline.kpis import AnyKpi
from pipeline.kpis.amounts import TotalCost
from pipeline.kpis.times import Late, Timed

MAX_COUNTED = 48
MAX_TIMED = 8


class Encoding(BaseModel, frozen=True):
    """How much history joins the last event. The paper's three are neither, `counts`, and some `lags`."""

    counts: bool = True
    lags: int = 0

    def __str__(self) -> str:
        parts = ["activity counts"] * self.counts + [f"last {self.lags + 1} events"] * bool(self.lags)
        return " and ".join(parts) or "last event"


class FeaturePlan(BaseModel, frozen=True):
    kpi: AnyKpi
    columns: Schema
    activities: tuple[str, ...]
    """Those that the KPI names, then the most common."""
    attributes: dict[str, Style]
    """The columns that passed the leak check; dates have the style DAYS."""
    past_dates: tuple[str, ...]
    """The dates that mostly lie before their events, unlike a due date."""
    has_durations: bool
    encoding: Encoding = Encoding()
    reads_calendar: bool = True
    """Whether the weekday and the hour are features."""

    @classmethod
    def of(cls, history: EventLog, kpi: AnyKpi, attributes: list[str]) -> Self:
        styles = {"f": Style.NUMBER, "M": Style.DAYS}
        return cls(
            kpi=kpi,
            columns=history.schema,
            activities=tuple(dict.fromkeys([*kpi.activities, *most_frequent(history.events["activity"])])),
            attributes={name: styles.get(history.attributes[name].dtype.kind, Style.CATEGORY) for name in attributes},
            past_dates=tuple(name for name in attributes if _is_past_date(history, name)),
            has_durations=bool(np.any(history.ends > history.starts)),
        )

    def clock_features(self) -> list[Feature]:
        """Return what depends on the clock or on the KPI, which every model reads beside the events."""
        features = [catalogue.WAITING, catalogue.ELAPSED, *[catalogue.WEEKDAY, catalogue.HOUR] * self.reads_calendar]
        if isinstance(self.kpi, TotalCost):
            features.append(catalogue.so_far(self.kpi))
        if isinstance(self.kpi, Late) or (isinstance(self.kpi, Timed) and self.kpi.deadline.targets):
            features.append(catalogue.time_to_deadline(self.kpi.deadline))
        return features

    def event_features(self, lag: int = 0) -> list[Feature]:
        """Return what describes the last event, or the one `lag` before it."""
        return [
            catalogue.activity(self.columns, lag),
            catalogue.gap(lag),
            *[catalogue.duration(lag)] * self.has_durations,
            *(
                catalogue.attribute(name, style, lag, past=name in self.past_dates)
                for name, style in self.attributes.items()
                if not lag or name not in self.columns.case_attributes
            ),
        ]

    def features(self) -> list[Feature]:
        """Return the columns of the table that trees read."""
        features = [*self.clock_features(), catalogue.STEPS, *[catalogue.IN_PROGRESS] * self.has_durations]
        for lag in range(self.encoding.lags + 1):
            features += self.event_features(lag)
        if self.encoding.counts:
            features += [catalogue.count(self.columns, name) for name in self.activities[:MAX_COUNTED]]
            features += [catalogue.time_since(self.columns, name) for name in self.activities[:MAX_TIMED]]
        return features


def _is_past_date(log: EventLog, name: str) -> bool:
    if log.attributes[name].dtype.kind != "M":
        return False
    dates = to_micros(log.attributes[name])
    return bool(np.mean(dates <= log.starts + DAY // 24, where=dates < NEVER) > 0.9)
