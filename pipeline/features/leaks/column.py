"""A log's columns, as the leak checks look at them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.features.leaks.names import Hint, hint_in
from pipeline.kpis import Kpi
from pipeline.kpis.base import at_end, at_start

ENOUGH_CASES = 20
"""With fewer, a rule that holds in nearly all cases may do so by chance."""
RARE_CASES = 5
"""A rare outcome may have no more cases than this, and a column that picks out just those does not do so by chance."""
NEARLY_ALL = 0.95
"""The share of cases in which a rule must hold. The rest allows for corrections by hand and for odd cases."""
LAST_STRETCH = 1 / 20
"""The part of a case's duration that counts as its end."""
MOST_EVENTS = 0.5
COMPARED_CASES = 200
"""Enough to tell whether one column copies another, which is asked of every pair."""


class Values(NamedTuple):
    """What some columns hold in some cases."""

    cases: Array
    columns: pd.Index
    codes: Array
    """By column and case: a position in `distinct`, or -1 for none."""
    distinct: pd.Index


@dataclass(frozen=True, eq=False)
class Facts:
    """What every column is compared with."""

    log: EventLog

    @cached_property
    def running(self) -> Array:
        """The running cases, less those whose first activity is in progress and so lacks its attributes."""
        return ~self.log.finished & (self.log.ends[self.log.bounds[:-1]] < NEVER)

    @once
    def truth(self, kpi: Kpi) -> Array:
        """Return each case's KPI, seen from its start."""
        return kpi.truth(at_start(self.log))

    @cached_property
    def last_activities(self) -> Array:
        return self.log.events["activity"].cat.codes.to_numpy()[at_end(self.log).latest]

    @cached_property
    def last_labels(self) -> dict[str, Array]:
        """For each text column that changes within cases, a number for each case's last value."""
        ends = at_end(self.log)
        return {name: pd.factorize(ends.value(name))[0] + 1 for name in self._changing.select_dtypes("category")}

    @cached_property
    def paths(self) -> Array:
        """A number for each case's sequence of activities."""
        steps = np.split(self.log.events["activity"].cat.codes.to_numpy(), self.log.bounds[1:-1])
        return pd.factorize(np.array([path.tobytes() for path in steps], dtype=object))[0]

    @cached_property
    def first_executions(self) -> pd.DataFrame:
        """case, activity and the instant at which the case first started it."""
        return self.log.events.assign(start=self.log.starts).drop_duplicates(["case", "activity"])

    @cached_property
    def sums(self) -> pd.DataFrame:
        """Each case's sum of the amounts that most events add to. Payments towards a known total are fewer."""
        amounts = self._changing.select_dtypes(float).fillna(0)
        sums = amounts.loc[:, (amounts != 0).mean() > MOST_EVENTS].groupby(self.log.case_of).sum()
        return pd.DataFrame(sums.to_numpy(float), columns=sums.columns)  # In one block, whose rows are quick to take.

    @cached_property
    def now(self) -> Values:
        """What the changing columns hold in some running cases."""
        return self._values_at(self.running, np.full(len(self.log.cases), self.log.known_until))

    @cached_property
    def halfway(self) -> Values:
        """What they held halfway through some finished cases."""
        return self._values_at(self.log.finished, (self.log.case_starts + self.log.case_ends) // 2)

    @cached_property
    def _changing(self) -> pd.DataFrame:
        return self.log.attributes.drop(columns=list(self.log.schema.case_attributes), errors="ignore")

    def _values_at(self, wanted: Array, clocks: Array) -> Values:
        case = np.flatnonzero(wanted)
        case = case[:: len(case) // COMPARED_CASES + 1]
        moments = Moments.at(self.log, case, clocks[case]).compact()
        cells = np.array([moments.value(name).to_numpy(object) for name in self._changing], dtype=object)
        codes, distinct = pd.factorize(cells.ravel())
        names = self._changing.columns
        return Values(case, names, codes.reshape(len(names), len(case)), pd.Index(distinct, dtype=object))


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
    def varies(self) -> bool:
        return self.values.nunique(dropna=False) > 1

    @cached_property
    def values_by_case(self) -> Array:
        """How many different values each case has."""
        codes, distinct = pd.factorize(self.values)
        pairs = pd.unique((self.log.case_of.astype(np.int64) * len(distinct) + codes)[codes >= 0])
        return np.bincount(pairs // max(len(distinct), 1), minlength=len(self.log.cases))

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

    @property
    def hint(self) -> Hint:
        return hint_in(self.name)

    @cached_property
    def is_stamped(self) -> bool:
        """Whether it never changes, and comes with the first event or only at the end, in nearly all cases with it."""
        log, distinct = self.log, self.values_by_case
        appears = log.ends[Moments.before_all(log).next_row(self.values.notna().to_numpy())]
        at_the_end = log.finished & (log.case_ends - appears <= (log.case_ends - log.case_starts) * LAST_STRETCH)
        stamped = (distinct == 1) & (self.at_first_event.notna().to_numpy() | at_the_end)
        return bool(stamped.sum() >= NEARLY_ALL * (distinct > 0).sum())
