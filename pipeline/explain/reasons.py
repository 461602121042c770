"""Which influencers are reasons, and which only restate where a case stands or what another one says."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import DAY, NEVER, Array, weighted_quantile
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.features.feature import Feature
from pipeline.features.keys import KINDS, LONG_WAIT, FeatureKey, Influencer, Style

MOST = 0.8
"""What this share of the finished cases do, weighted as running ones are, is part of the process, and no reason."""
SAME_STEP = 0.9
"""Two activities are twins if they are done equally often in this share of the cases that have either."""
SAME_COLUMN, SAME_STAGE = 0.8, 0.7
"""The adjusted Wallace coefficient, or rank correlation, from which one thing tells another."""
LONG = 0.9
"""A wait is long beyond this quantile of those at its step."""
MIN_WAITS = 10


class Reasons(BaseModel, frozen=True):
    """Features go by their keys. Without anything learned, only the kind of a feature counts."""

    proxies: tuple[str, ...] = ()
    """The features that the step, the age or the number of events all but decide."""
    twins: dict[str, str] = {}
    """Each feature whose effect is told with that of another."""
    usual_counts: dict[str, int] = {}
    """How often most finished cases do an activity, at least."""
    waits: dict[str, tuple[float, float]] = {}
    durations: dict[str, tuple[float, float]] = {}
    """The median and the long time, in days, after each activity and within it."""

    @classmethod
    def fit(cls, moments: Moments, weights: Array, columns: dict[Feature, pd.Series]) -> Self:
        """Learn from one moment of each of some finished cases, and the features' values at them."""
        log = moments.log
        counted = [one.key.subject for one in columns if one.style is Style.COUNT]
        counts = {name: np.bincount(log.case_of[log.rows_of(name)], minlength=len(log.cases)) for name in counted}
        usual = {
            name: int(weighted_quantile(count, weights, 1 - MOST)) for name, count in counts.items() if count.any()
        }
        attributes = {str(one.key): column for one, column in columns.items() if one.key.is_of_a_column}
        proxies = [key for key, column in attributes.items() if _tells_the_stage(column, moments)]
        twins = dict(_twin_steps(log, {name: count for name, count in counts.items() if usual.get(name) == 0}))
        twins |= _twin_columns({key: column for key, column in attributes.items() if key not in proxies})
        for name in counted:
            count = str(FeatureKey("count", name))
            twins[str(FeatureKey("since", name))] = twins.get(count, count)
        waits = np.where(log.has_successor, np.roll(log.starts, -1) - log.ends, 0)
        return cls(
            proxies=tuple(proxies),
            twins=twins,
            usual_counts=usual,
            waits=_usual_days(log, waits),
            durations=_usual_days(log, np.where(log.ends < NEVER, log.ends - log.starts, 0)),
        )

    def is_stage(self, influencer: Influencer) -> bool:
        feature = influencer.feature
        if feature.style is Style.COUNT and influencer.span:
            return (influencer.span[0] or 0) <= self.usual_counts.get(feature.subject, 0)
        return influencer != LONG_WAIT and (KINDS[feature.kind].is_stage or str(feature) in self.proxies)

    def usual_waits(self, moments: Moments) -> Array:
        """Return the median and the long wait at each moment's step, as two rows; NaN where too few were seen."""
        activity = moments.log.events["activity"].cat
        names = [*activity.categories]
        table = [[days.get(name, (np.nan, np.nan)) for name in names] for days in (self.waits, self.durations)]
        return np.reshape(table, (2, -1, 2))[moments.busy.astype(int), activity.codes.to_numpy()[moments.latest]].T


def adjusted_wallace(given: Array, told: Array) -> float:
    """Return how well one partition tells another (Severiano et al., 2011): (W - E) / (1 - E).

    W is the chance that two cases which agree on `given` agree on `told`, and E the chance that any two do.
    """
    return _Partition.of(given).tells(_Partition.of(told))[0]


class _Partition(NamedTuple):
    codes: Array
    groups: int
    pairs: float
    """Ordered pairs of cases in the same group."""

    @classmethod
    def of(cls, codes: Array) -> "_Partition":
        groups = int(codes.max(initial=0)) + 1
        # Counting in a table is quicker than sorting, unless most of it stays empty.
        sizes = np.bincount(codes) if groups <= 10 * len(codes) else np.unique(codes, return_counts=True)[1]
        return cls(codes, groups, float(sizes @ sizes - len(codes)))

    def tells(self, other: "_Partition") -> tuple[float, float]:
        """Return `adjusted_wallace` from this to the other, and back."""
        both = _Partition.of(self.codes * other.groups + other.codes).pairs
        every = max(len(self.codes) * (len(self.codes) - 1), 1)

        def one_way(agreeing: float, by_chance: float) -> float:
            return 0.0 if by_chance == 1 or not agreeing else (both / agreeing - by_chance) / (1 - by_chance)

        return one_way(self.pairs, other.pairs / every), one_way(other.pairs, self.pairs / every)


def _codes(column: pd.Series) -> Array:
    return pd.factorize(column, use_na_sentinel=False)[0]


def _tells_the_stage(column: pd.Series, moments: Moments) -> bool:
    if len(moments) < MIN_WAITS:
        return False
    step = 2 * _codes(moments.log.events["activity"].take(moments.latest)) + moments.busy
    if adjusted_wallace(step, _codes(column)) >= SAME_STAGE:
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    table = pd.DataFrame({"own": column.to_numpy(float), "age": moments.elapsed_days, "events": moments.length})
    return bool(table.corr("spearman", MIN_WAITS)["own"].iloc[1:].abs().max() >= SAME_COLUMN)


def _twin_steps(log: EventLog, counts: dict[str, Array]) -> Iterator[tuple[str, str]]:
    """Pair each activity with the earliest one that comes with it, which is then done whenever either is."""

    def place(name: str) -> float:
        rows = log.rows_of(name)
        return float(np.mean(rows - log.bounds[log.case_of[rows]]))

    leaders: list[str] = []
    for name in sorted(counts, key=place):
        alike = (
            one
            for one in leaders
            if np.mean(counts[one] == counts[name], where=counts[one] + counts[name] > 0) >= SAME_STEP
        )
        if leader := next(alike, None):
            yield str(FeatureKey("count", name)), str(FeatureKey("count", leader))
        else:
            leaders.append(name)


def _twin_columns(columns: dict[str, pd.Series]) -> dict[str, str]:
    twins: dict[str, str] = {}
    leaders: dict[str, _Partition] = {}
    for key, column in columns.items():
        own = _Partition.of(_codes(column))
        # Twins have about as many values as each other, which spares most comparisons in a wide log.
        rivals = (one for one, known in leaders.items() if 0.5 < known.groups / own.groups < 2)
        if leader := next((one for one in rivals if min(own.tells(leaders[one])) >= SAME_COLUMN), None):
            twins[key] = leader
        elif len(column):
            leaders[key] = own
    return twins


def _usual_days(log: EventLog, micros: Array) -> dict[str, tuple[float, float]]:
    # No running case is ever met in a wait of no length.
    days = pd.Series(micros / DAY)[micros > 0].groupby(log.events["activity"][micros > 0], observed=True)
    table = pd.concat([days.median(), days.quantile(LONG)], axis=1)[days.size() >= MIN_WAITS]
    return {name: (median, long) for name, median, long in table.itertuples()}
