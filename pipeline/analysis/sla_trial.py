"""What an SLA would have made of a log's past, before anything is trained."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import DAY, NEVER, to_instant, weighted_quantile
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.survival import kaplan_meier_weights
from pipeline.core.units import Unit
from pipeline.kpis import KpiRequest, Sla, TimeLeft
from pipeline.kpis.definition import deadline_of
from pipeline.kpis.targets import Deadline

MAX_CELLS = 5_000_000
"""Of the events and their attributes. A larger log is sampled, so that a trial takes a moment."""
MIN_CASES, MIN_SHARE, TOLERANCE = 20, 0.4, 1.25
"""A wait is fixed if so many of the finished cases, and this share of them, end with the same two steps after waits
that differ by at most this factor. People are far less regular."""
MIN_WAIT_DAYS = 1 / 24
WAITING = re.compile(r"(?i)\b(?:await|wait|pending|on.hold|suspended|warte|en attente|in attesa|en espera)")


class FixedWait(BaseModel, frozen=True):
    """Cases end by themselves some time after a step, as tickets close five days after they are resolved."""

    after: str
    ending: str
    days: float
    share: float
    """Of the finished cases, those that end so."""

    @classmethod
    def of(cls, log: EventLog) -> Self | None:
        names, last = log.events["activity"], log.bounds[1:][log.finished] - 1
        codes = names.cat.codes.to_numpy()
        # Exports repeat a status for every edit, so the steps are runs of one activity.
        begins = np.flatnonzero(~log.has_predecessor | (np.diff(codes, prepend=-1) != 0))
        ending = begins[np.searchsorted(begins, last, side="right") - 1]
        ending = ending[log.has_predecessor[ending]]
        if len(ending) < MIN_CASES:
            return None
        stop = begins[np.searchsorted(begins, ending) - 1]
        pairs = codes[stop].astype(np.int64) * len(names.cat.categories) + codes[ending]
        usual = pairs == pd.Series(pairs).mode()[0]
        waits = np.sort((log.starts[ending] - log.ends[stop])[usual] / DAY)
        # The commonest wait, not the median: the rule may have been another for a time.
        near = (np.searchsorted(waits, TOLERANCE * waits, side="right") - np.arange(len(waits))) * (
            waits >= MIN_WAIT_DAYS
        )
        if (alike := int(near.max())) < max(MIN_CASES, MIN_SHARE * len(last)):
            return None
        days = waits[near.argmax() + alike // 2]
        after, closing = (names.iloc[rows[usual][0]] for rows in (stop, ending))
        return cls(after=after, ending=closing, days=days, share=alike / len(last))


def waits_for_others(activities: list[str]) -> list[str]:
    """Return the activities that are named like a pause."""
    return [name for name in activities if WAITING.search(name.replace("_", " "))]


@dataclass(frozen=True, eq=False)
class Trial:
    deadline: Deadline
    cases: pd.DataFrame
    """Whether each has `stopped`, whether it has `missed` its deadline, the `days` that its clock has counted, and
    its `group`: its value in the first column that has targets."""


def decided(cases: pd.DataFrame) -> pd.DataFrame:
    """Return the cases whose outcome is known. Going by the stopped ones alone would leave out the slowest."""
    return cases[cases["stopped"] | cases["missed"]]


def days_met_by(cases: pd.DataFrame, share: float) -> float:
    """Return the time on the clock that this share of the cases need at most (Kaplan-Meier), or NaN if too many run."""
    days = cases["days"].to_numpy()
    weights = kaplan_meier_weights(days, cases["stopped"].to_numpy())
    return weighted_quantile(days, weights, share / weights.sum()) if weights.sum() >= share else np.nan


@dataclass(frozen=True, eq=False)
class Past:
    """A log as it stands at its clock, or a sample of its cases."""

    log: EventLog
    now: int
    is_sample: bool
    fixed_wait: FixedWait | None

    @classmethod
    def of(cls, log: EventLog, clock: pd.Timestamp, *, is_sample: bool = False) -> Self:
        cells = len(log.events) * (len(log.attributes.columns) + len(log.events.columns))
        some = log.sample(max(1, MAX_CELLS * len(log.cases) // cells))
        is_sample, some = is_sample or some is not log, some.as_of(clock)
        return cls(some.without_unused_values(), to_instant(clock), is_sample, FixedWait.of(some))

    def trial(self, sla: Sla) -> Trial:
        log = self.log
        deadline = deadline_of(sla.applied_to({"late": KpiRequest(kind="late")})["late"], log)
        timer = TimeLeft(spec="", title="", unit=Unit.DAYS, deadline=deadline)
        stops = timer.stops(log)
        last = Moments.at(log, np.arange(len(log.cases)), np.minimum(stops, self.now))
        column = next((target.column for target in deadline.targets if target.column), None)
        cases = {
            "stopped": stops < NEVER,
            "missed": timer.breaches(log, self.now) < NEVER,
            "days": deadline.counted_days(log, last.case, last.clock),
            "group": column and last.value(column),
        }
        return Trial(deadline, pd.DataFrame(cases))
