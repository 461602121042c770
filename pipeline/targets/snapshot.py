"""The moments that are drawn from a log. KPIs that ask for the same ones share them, and so their features."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.arrays import NEVER, Array, to_times
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.core.survival import censoring_weights, mature_cases
from pipeline.kpis import Timed
from pipeline.targets.examples import draw_moments


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A log as it stands at `now`."""

    log: EventLog
    now: int
    seed: int

    @once
    def earlier(self, instant: int, /) -> "Snapshot":
        return Snapshot(self.log.as_of(to_times(np.array([instant]))[0]), instant, self.seed)

    @once
    def drawn(self, since: int, until: int, size: int, stopping: Timed | None, /) -> Moments:
        """For a KPI whose clock may stop early, no moment is spent on the time after that."""
        log = replace(self.log, cases=stopping.until_stop(self.log).cases) if stopping else self.log
        drawn = draw_moments(log, since, until, size, np.random.default_rng([self.seed, size]))
        return replace(drawn, log=self.log) if stopping else drawn

    @once
    def running_at(self, instant: int, /) -> Moments:
        return Moments.running(self.log, to_times(np.array([instant]))[0])

    @once
    def of_finished(self, size: int, /) -> tuple[Moments, Array]:
        """Return moments of the finished cases that started long enough ago, and how many cases each stands for."""
        log = self.log.where(mature_cases(self.log, self.now))
        moments = draw_moments(log.where(log.finished), -NEVER, self.now, size, np.random.default_rng(self.seed))
        return moments, censoring_weights(log, self.now)[log.finished]
