"""Moments as the LSTM reads them: steps that each describe one event alone, and a context for the output layer."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import DAY, NEVER, Array, ranges
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.features import catalogue
from pipeline.features.channels import UNKNOWN, Channels
from pipeline.features.feature import Feature, read_table
from pipeline.features.keys import Style
from pipeline.features.plan import FeaturePlan
from pipeline.kpis.amounts import TotalCost

ACTIVITY, GAP, DURATION, FIRST_ATTRIBUTE = range(4)
"""The channels of a step."""


@dataclass(frozen=True, eq=False)
class Sequences:
    """Positions in embedding tables, with one channel to a column."""

    events: Array
    """Completed events, case after case. Moments of one case share them."""
    first: Array
    completed: Array
    """Moment i has read the events from first[i], completed[i] of them."""
    busy: Array
    current: Array
    """Each moment's activity in progress; all unknown where there is none."""
    context: Array

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, index: Array | slice) -> Self:
        names = ("first", "completed", "busy", "current", "context")
        return replace(self, **{name: getattr(self, name)[index] for name in names})

    def padded(self, first: Array, count: Array) -> Array:
        """Return runs of events side by side, filled up with unknown steps, and at least one step long."""
        steps = np.arange(count.max(initial=1))
        inside = steps < count[:, None]
        block = np.full((*inside.shape, self.events.shape[1]), UNKNOWN, dtype=np.float32)
        block[inside] = self.events[ranges(first, first + count)]
        return block


class SequenceEncoder(BaseModel, frozen=True):
    plan: FeaturePlan
    steps: Channels = Channels()
    context: Channels = Channels()
    ordinary_event: tuple[float, ...] = ()
    """The mode or mean of each channel over the training events."""

    @property
    def event_attributes(self) -> list[str]:
        kpi, plan = self.plan.kpi, self.plan
        # A running total would tell each step what came before it, which hiding a segment could not undo.
        total = kpi.source if isinstance(kpi, TotalCost) and kpi.running_total else None
        apart = {total, *plan.columns.case_attributes}
        return [name for name, style in plan.attributes.items() if name not in apart and style is not Style.DAYS]

    @property
    def context_features(self) -> list[Feature]:
        """What the clock decides, the case's own attributes, and dates, which count from the clock."""
        plan = self.plan
        return plan.clock_features() + [
            catalogue.attribute(name, style, past=name in plan.past_dates)
            for name, style in plan.attributes.items()
            if name in plan.columns.case_attributes or style is Style.DAYS
        ]

    @property
    def known_at_start(self) -> Array:
        """Which channels an activity has before it ends."""
        known = self.plan.columns.known_at_start
        return np.array([True, True, False, *(name in known for name in self.event_attributes)])

    def extended(self, moments: Moments) -> Self:
        """Return the encoder that also knows the values which these moments have seen."""
        moments = moments.compact()
        rows = np.flatnonzero(moments.log.ends < NEVER)
        columns = self._step_columns(moments.log, rows, moments.log.ends[rows], rows - 1)
        steps = self.steps.extended(columns, moments.log.case_of[rows])
        positions = steps.encode(columns).T
        return type(self)(
            plan=self.plan,
            steps=steps,
            context=self.context.extended(read_table(self.context_features, moments), moments.case),
            ordinary_event=tuple(channel.ordinary(seen) for channel, seen in zip(steps.each, positions, strict=True)),
        )

    def encode(self, moments: Moments) -> Sequences:
        moments = moments.compact()
        log, busy = moments.log, moments.busy
        longest = np.zeros(len(log.cases), dtype=int)
        np.maximum.at(longest, moments.case, moments.completed)
        rows = ranges(log.bounds[:-1], log.bounds[:-1] + longest)
        events = self.steps.encode(self._step_columns(log, rows, log.ends[rows], rows - 1))

        rows = moments.current[busy]
        started = self.steps.encode(self._step_columns(log, rows, log.starts[rows], moments.stop[busy] - 1))
        current = np.full((len(moments), events.shape[1]), UNKNOWN, dtype=np.float32)
        current[busy] = np.where(self.known_at_start, started, UNKNOWN)

        context = self.context.encode(read_table(self.context_features, moments))
        first = (np.cumsum(longest) - longest)[moments.case]
        return Sequences(events, first, moments.completed, busy, current, context)

    def _step_columns(self, log: EventLog, rows: Array, seen_at: Array, previous: Array) -> list[pd.Series]:
        follows = previous >= log.bounds[log.case_of[rows]]
        return [
            log.events["activity"].take(rows),
            pd.Series(np.where(follows, (seen_at - log.ends[previous]) / DAY, np.nan)),
            pd.Series((log.ends[rows] - log.starts[rows]) / DAY),
            *(log.attributes[name].take(rows) for name in self.event_attributes),
        ]
