"""What the outlook remembers of the last weeks. It is added up from parts of a log, and carried from run to run."""

from dataclasses import dataclass, replace
from typing import Self, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import DAY, NEVER, Array, even_shares
from pipeline.core.event_log import EventLog, with_plain_text
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi
from pipeline.kpis.times import Timed
from pipeline.logs.merging.memory import digests

PAST_DAYS = 56
"""Every case that finished within so many days is counted."""
PACE_WEEKS = 20
MAX_STAYS = 100_000
"""The pace is learned from the stays of so many weeks, in as many random cases as have so many stays."""
EVERYONE = int(np.iinfo(np.uint64).max)


@dataclass(frozen=True, eq=False)
class Recent:
    """A case is finished once the KPI's clock has stopped, or without one at its end. Times are microseconds."""

    kpi: Kpi
    attributes: tuple[str, ...]
    now: int
    finished: pa.Table
    """case (a digest), start, stop, breach, `archived`, `presumed`, and the attributes at the stop as a0, a1, ..."""
    stays: pa.Table
    """The times in which a case stood still: case, start, stop, archived, step, busy, since, until and a0, a1, ..."""
    sampled_up_to: int = EVERYONE
    """The stays are those of the cases with no higher digest."""

    @classmethod
    def of(cls, log: EventLog, kpi: Kpi, attributes: tuple[str, ...], now: int) -> Self:
        return cls(kpi, attributes, now, pa.table({}), pa.table({})).adding(log)

    @staticmethod
    def reaches_back_to(now: int) -> int:
        """Cases that ended earlier are not needed."""
        return now - 7 * PACE_WEEKS * DAY

    def adding(self, log: EventLog) -> Self:
        """Add cases that it does not hold yet. Nothing after the clock is read."""
        return self._with(log, self._spans(log))

    def updated(self, now: int, current: EventLog, archived: EventLog, left_out: Array) -> Self:
        """Return it as of the log's next version, given that version's current cases and those that it archives.

        Cases that left the list of running ones without a known end are presumed to have finished since the last clock.
        """
        later = replace(self, now=now)
        running, leaving = later._spans(current), later._spans(archived)
        changed = pa.array(np.concatenate([running["case"], leaving["case"]]))
        holds = pc.field("archived") & ~pc.field("case").isin(changed)
        later = replace(
            later,
            finished=self.finished.filter(holds & (pc.field("stop") > now - PAST_DAYS * DAY)),
            stays=self.stays.filter(holds & (pc.field("stop") > self.reaches_back_to(now))),
        )
        gone = leaving["stop"] == NEVER
        sometime = self.now + (even_shares(len(leaving)) * (now - self.now)).astype(np.int64)
        leaving = leaving.assign(stop=leaving["stop"].mask(gone, sometime), archived=True, presumed=gone)
        leaving = leaving[(leaving["start"] <= leaving["stop"]) & ~leaving["case"].isin(left_out)]
        return later._with(current, running)._with(archived, leaving)

    def _spans(self, log: EventLog) -> pd.DataFrame:
        """Return a row for each case, indexed by its position."""
        archived = log.case_ends <= self.now
        stops = self.kpi.stops(log, self.now) if isinstance(self.kpi, Timed) else log.case_ends
        spans = {"start": log.case_starts, "stop": np.where(stops <= self.now, stops, NEVER), "archived": archived}
        return pd.DataFrame({"case": digests(log.cases["id"]), **spans, "presumed": False})

    def _with(self, log: EventLog, spans: pd.DataFrame) -> Self:
        spans = spans[(spans["start"] <= self.now) & (spans["stop"] > self.reaches_back_to(self.now))]
        if spans.empty and self.stays.num_columns:
            return self
        done = spans[spans["stop"].between(self.now - PAST_DAYS * DAY, self.now, inclusive="right")]
        finished = _joined(self.finished, self._finished(log.select(done.index.to_numpy()), done))
        # Events far outnumbering the stays that will be kept need not be turned into stays first.
        of_events = np.repeat(spans["case"].to_numpy(), np.diff(log.bounds)[spans.index])
        sampled_up_to = _lowest(of_events, 3 * MAX_STAYS, self.sampled_up_to)
        drawn = spans[spans["case"] <= np.uint64(sampled_up_to)]
        stays = _joined(self.stays, self._stays(log.select(drawn.index.to_numpy()), drawn))
        sampled_up_to = _lowest(cases := stays["case"].to_numpy(), MAX_STAYS, sampled_up_to)
        if sampled_up_to < self.sampled_up_to:
            stays = stays.filter(cases <= np.uint64(sampled_up_to))
        return replace(self, finished=finished, stays=stays, sampled_up_to=sampled_up_to)

    def _finished(self, log: EventLog, spans: pd.DataFrame) -> pd.DataFrame:
        stops = spans["stop"].to_numpy()
        last, missed = Moments.at(log, np.arange(len(spans)), stops), breaches(log, self.kpi, self.now)
        spans = spans.reset_index(drop=True).assign(breach=np.where(missed < stops, missed, NEVER))
        return pd.concat([spans, self._values(last)], axis=1)

    def _stays(self, log: EventLog, spans: pd.DataFrame) -> pd.DataFrame:
        lasting = log.starts < log.ends
        case, since = np.append(log.case_of, log.case_of[lasting]), np.append(log.ends, log.starts[lasting])
        order = np.lexsort((since, case))
        case, since = (column[order][since[order] <= self.now] for column in (case, since))
        until = np.where(np.diff(case, append=-1) == 0, np.roll(since, -1), NEVER)
        until = np.minimum(until, spans["stop"].to_numpy()[case])
        kept = until > np.maximum(since, self.reaches_back_to(self.now))
        moments = Moments.at(log, case[kept], since[kept])
        stays = spans.drop(columns="presumed").take(moments.case).reset_index(drop=True)
        step = log.events["activity"].array.take(moments.latest)
        stays = with_plain_text(stays.assign(step=step, busy=moments.busy, since=since[kept], until=until[kept]))
        return pd.concat([stays, self._values(moments)], axis=1)

    def _values(self, moments: Moments) -> pd.DataFrame:
        values = {f"a{number}": moments.value(name) for number, name in enumerate(self.attributes)}
        return with_plain_text(pd.DataFrame(values))


def has_deadline(kpi: Kpi) -> TypeGuard[Timed]:
    return isinstance(kpi, Timed) and not kpi.higher_is_better


def breaches(log: EventLog, kpi: Kpi, now: int) -> Array:
    """Return when each case had missed its deadline, or NEVER."""
    return kpi.breaches(log, now) if has_deadline(kpi) else np.full(len(log.cases), NEVER)


def _lowest(digests: Array, count: int, up_to: int) -> int:
    """Return the limit that keeps about so many of the digests, and is no higher than the earlier one."""
    return min(up_to, int(np.partition(digests, count)[count])) if len(digests) > count else up_to


def _joined(table: pa.Table, more: pd.DataFrame) -> pa.Table:
    added = pa.Table.from_pandas(more, preserve_index=False).replace_schema_metadata()
    return pa.concat_tables([table, added], promote_options="permissive") if len(table) else added
