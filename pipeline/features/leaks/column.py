"""A log's columns, as the leak checks look at them."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi
from pipeline.kpis.base import at_end, at_start

ENOUGH_CASES = 20
RARE_CASES = 5
"""A rare outcome may have no more cases than this, and a column that picks out just those does not do so by chance."""
HINDSIGHT_WORDS = {
    *("closed", "close", "closing", "resolved", "resolution", "final", "last", "end", "ended", "enddate", "finished"),
    *("status", "state", "outcome", "result", "variant", "completed", "complete", "cancelled", "canceled"),
    *("duration", "throughput", "breach", "breached", "overdue"),
}
PLAN_WORDS = {
    *("planned", "plan", "due", "deadline", "target", "expected", "promised", "requested", "initial", "name"),
    *("estimated", "estimate", "scheduled"),
}
COMPARED_CASES = 200
"""Enough to tell whether one column copies another, which is asked of every pair."""


@dataclass(frozen=True, eq=False)
class Facts:
    """What every column is compared with."""

    log: EventLog
    kpi: Kpi

    @cached_property
    def running(self) -> Array:
        """The running cases, less those whose first activity is in progress and so lacks its attributes."""
        return ~self.log.finished & (self.log.ends[self.log.bounds[:-1]] < NEVER)

    @cached_property
    def truth(self) -> Array:
        """Each case's KPI, seen from its start."""
        return self.kpi.truth(at_start(self.log))

    @cached_property
    def last_activities(self) -> Array:
        return self.log.events["activity"].cat.codes.to_numpy()[at_end(self.log).latest]

    @cached_property
    def first_executions(self) -> pd.DataFrame:
        """case, activity and the instant at which the case first started it."""
        return self.log.events.assign(start=self.log.starts).drop_duplicates(["case", "activity"])

    @cached_property
    def sums(self) -> pd.DataFrame:
        """Each case's sum of the amounts that most events add to. Payments towards a known total are fewer."""
        amounts = self._changing.select_dtypes(float).fillna(0)
        return amounts.loc[:, (amounts != 0).mean() > 0.5].groupby(self.log.case_of).sum()

    @cached_property
    def now(self) -> pd.DataFrame:
        """By case, what the changing columns hold in some running cases."""
        return self._values_at(self.running, np.full(len(self.log.cases), self.log.known_until))

    @cached_property
    def halfway(self) -> pd.DataFrame:
        """By case, what they held halfway through some finished cases."""
        return self._values_at(self.log.finished, (self.log.case_starts + self.log.case_ends) // 2)

    @cached_property
    def _changing(self) -> pd.DataFrame:
        return self.log.attributes.drop(columns=list(self.log.schema.case_attributes), errors="ignore")

    def _values_at(self, wanted: Array, clocks: Array) -> pd.DataFrame:
        case = np.flatnonzero(wanted)
        case = case[:: len(case) // COMPARED_CASES + 1]
        moments = Moments.at(self.log, case, clocks[case]).compact()
        return pd.DataFrame({name: moments.value(name).to_numpy(object) for name in self._changing}, case, dtype=object)


@dataclass(frozen=True, eq=False)
class Column:
    """One attribute, with the views of it that the checks share."""

    name: str
    facts: Facts

    @property
    def log(self) -> EventLog:
        return self.facts.log

    @cached_property
    def values(self) -> pd.Series:
        return self.log.attributes[self.name]

    @cached_property
    def at_first_event(self) -> pd.Series:
        return self.values.take(self.log.bounds[:-1]).reset_index(drop=True)

    @cached_property
    def labels(self) -> Array:
        """A number for each case's value at its first event; 0 for none."""
        return pd.factorize(self.at_first_event)[0] + 1

    @cached_property
    def is_unusual(self) -> Array:
        """Which cases started with another value than most of the running ones."""
        return self.labels != np.bincount(self.labels[self.facts.running], minlength=1).argmax()

    @cached_property
    def words(self) -> set[str]:
        words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", self.name)}
        return words | {word.removeprefix("is") for word in words}

    @property
    def is_a_plan(self) -> bool:
        return bool(self.words & PLAN_WORDS)

    @property
    def hindsight_words(self) -> set[str]:
        return set() if self.is_a_plan else self.words & HINDSIGHT_WORDS

    @cached_property
    def is_stamped(self) -> bool:
        """Whether it never changes, and comes with the first event or only at the end, in nearly all cases with it."""
        log, distinct = self.log, self.values.groupby(self.log.case_of).nunique().to_numpy()
        appears = log.ends[Moments.before_all(log).next_row(self.values.notna().to_numpy())]
        at_the_end = log.finished & (log.case_ends - appears <= (log.case_ends - log.case_starts) / 20)
        stamped = (distinct == 1) & (self.at_first_event.notna().to_numpy() | at_the_end)
        return bool(stamped.sum() >= 0.95 * (distinct > 0).sum())


def rank_agreement(first: Array, second: Array) -> float:
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return abs(float(np.corrcoef(pd.Series(first).rank(), pd.Series(second).rank())[0, 1]))
