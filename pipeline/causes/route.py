"""How cases end, and the steps on the way there. Those are outcomes, or plain progress, and not causes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pipeline.causes.cohort import Cohort
from pipeline.core.arrays import Array, most_frequent
from pipeline.logs.endings import CLOSING_SHARE, END_SHARE, at_once

MAX_ACTIVITIES = 300
MAIN_ENDING = 0.05
"""The share of the cases from which an ending has a route of its own."""
NEARLY_ALL = 0.97
TWINS = 0.9
"""The correlation from which two things always come together, as far as a log can tell."""


@dataclass(frozen=True, eq=False)
class Route:
    counts: pd.DataFrame
    """How often each case did each activity, the commonest first."""
    endings: list[str]
    """The activities that end a case, and their twins."""
    ways_out: list[Array]
    """For each main way to end, which cases took it. Stopping at an ordinary step is one too."""

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        log = cohort.log
        names = most_frequent(log.events["activity"], MAX_ACTIVITIES)
        counts = pd.DataFrame({name: cohort.counts(log.rows_of(name)) for name in names})
        did, is_last = counts > 0, ~log.has_successor
        final = _final_activities(cohort, did)
        stopped_at = log.events["activity"][is_last].reset_index(drop=True).where(~did[final].any(axis=1))
        ways = [did[name].to_numpy() for name in final]
        ways += [(stopped_at == name).to_numpy() for name in most_frequent(stopped_at)]
        twins = np.abs(correlations(did.to_numpy().T, did[final].to_numpy().T)).max(axis=1, initial=0) >= TWINS
        endings = [name for name, is_twin in zip(names, twins, strict=True) if is_twin or name in final]
        return cls(counts, endings, [way for way in ways if way.mean() >= MAIN_ENDING])

    def milestones(self, ways: list[Array]) -> list[str]:
        """Return the activities that nearly all cases do on one of these ways out. The others ended before them."""
        did = self.counts > 0
        needed = np.any([did[way].mean().to_numpy() >= NEARLY_ALL for way in ways if way.mean() < NEARLY_ALL], axis=0)
        return list(did.columns[np.broadcast_to(needed, did.shape[1])])


def _final_activities(cohort: Cohort, did: pd.DataFrame) -> list[str]:
    """Return the activities that mostly come last, and those after which a case is over at once."""
    log, is_last = cohort.log, ~cohort.log.has_successor
    is_at_the_end = log.ends[is_last][log.case_of] - log.starts <= at_once(log)
    last = [name for name in did if is_last[log.rows_of(name)].mean() >= END_SHARE]
    closing = [
        name
        for name in did.columns.drop(last)
        if is_at_the_end[cohort.nth_rows(log.rows_of(name))].mean() >= CLOSING_SHARE
    ]
    # Where every case ends anyway and only some do such a step, it is a last detour, whose time or money counts.
    is_detour = did[last].any(axis=1).mean() >= NEARLY_ALL > did[closing].any(axis=1).mean()
    return last if cohort.accrues and is_detour else last + closing


def correlations(first: Array, second: Array) -> Array:
    """Return Pearson's r of each row of the first with each row of the second, or 0 where one never varies."""

    def standardised(rows: Array) -> Array:
        centred = rows.astype(np.float32) - rows.mean(axis=1, keepdims=True).astype(np.float32)
        lengths = np.linalg.norm(centred, axis=1, keepdims=True)
        return centred / np.where(lengths > 0, lengths, 1)

    return standardised(first) @ standardised(second).T
