"""The past moments at which a lever's choice was open, with what was chosen and what came of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array, ranges, search_within
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.survival import MAX_CENSORING_WEIGHT, kaplan_meier_weights
from pipeline.kpis import Kpi, YesNo
from pipeline.levers.lever import Lever

CONTROLS = (3, 20)
"""The fewest and the most moments without a step that are drawn for each moment with it."""


@dataclass(frozen=True, eq=False)
class Decisions:
    """By case, and then by time."""

    moments: Moments
    option: Array
    """Positions in the lever's options."""
    later: Array
    """Where a step was not taken then but in time to matter, the position of the moment at which it was; else -1."""
    outcome: Array
    """The part of the KPI that was still open, signed so that more is better. It is 0 where it is not known."""
    weight: Array
    """The inverse of the chance that the outcome is known by now, and 0 where it is not."""

    def __len__(self) -> int:
        return len(self.moments)

    @classmethod
    def of(cls, lever: Lever, kpi: Kpi, log: EventLog, now: int, most: int, seed: int) -> Self:
        """Return those of the log as it stands now: about `most` at the most, of whole cases drawn at random."""
        rng = np.random.default_rng(seed)
        moments, option = _risk_sets(lever, log, now, most, rng) if lever.kind == "step" else _choices(lever, log)
        drawn = rng.random(len(log.cases))[moments.case] * len(moments) < most
        kept = np.flatnonzero(drawn & is_undecided(kpi, moments))
        kept = kept[np.lexsort((option[kept], moments.clock[kept], moments.case[kept]))]
        moments, option = moments[kept], option[kept]

        settled, later = kpi.settled(moments), np.full(len(moments), -1)
        if lever.kind == "step":
            taken = np.full(len(log.cases), -1)
            taken[moments.case[option == 1]] = np.flatnonzero(option == 1)
            later = np.where((option == 0) & (moments.clock[taken[moments.case]] <= settled), taken[moments.case], -1)
        outcome, is_settled = -kpi.worse * (kpi.truth(moments) - kpi.so_far(moments)), settled <= now
        weight = len(moments) * kaplan_meier_weights(np.minimum(settled, now) - moments.clock, is_settled)
        weight = np.minimum(weight, MAX_CENSORING_WEIGHT) * ~np.isnan(outcome)
        return cls(moments, option, later, np.where(weight > 0, outcome, 0), weight)


def is_undecided(kpi: Kpi, moments: Moments) -> Array:
    """Return at which moments an action could still change the KPI."""
    return kpi.applies(moments) & ~(kpi.already_over(moments) if isinstance(kpi, YesNo) else kpi.certain(moments))


def best_outcome(kpi: Kpi) -> float:
    """Return the most that an `outcome` can be."""
    if isinstance(kpi, YesNo):
        return float(kpi.higher_is_better)
    return 0 if kpi.only_grows and not kpi.higher_is_better else np.inf


def step_of(moments: Moments) -> pd.Series:
    """Return the activity that each moment has completed last."""
    rows = np.where(moments.completed > 0, moments.stop - 1, -1)
    return pd.Series(moments.log.events["activity"].array.take(rows, allow_fill=True)).astype("str")


def first_rows(lever: Lever, log: EventLog) -> Array:
    """Return the row at which each case first started one of the lever's steps, for the cases that did."""
    rows = lever.rows(log)
    rows = rows[np.lexsort((log.starts[rows], log.case_of[rows]))]
    return rows[np.unique(log.case_of[rows], return_index=True)[1]]


def stops_before(log: EventLog, rows: Array) -> Array:
    """Return the row after the last that was complete when each of these started."""
    return search_within(log.ends, log.bounds[log.case_of[rows]], rows, log.starts[rows])


def _choices(lever: Lever, log: EventLog) -> tuple[Moments, Array]:
    """Return the prefix before each time that the choice was made. How long it then took is part of its effect."""
    rows = lever.rows(log)
    stop, option = stops_before(log, rows), lever.option_at(log, rows)
    known = (stop > log.bounds[log.case_of[rows]]) & (option >= 0)
    return Moments.after(log, stop[known] - 1), option[known]


def _risk_sets(lever: Lever, log: EventLog, now: int, most: int, rng: np.random.Generator) -> tuple[Moments, Array]:
    """Return the instant before each case first took a step, and instants at which others had waited as long for it.

    This is risk-set sampling. A case that moved on sooner is no control, since it never had the chance, and one that
    took the step later is. Anything else credits the step with the wait for it (immortal-time bias).
    """
    firsts = first_rows(lever, log)
    taken_at, stop = np.full(len(log.cases), NEVER), log.bounds[1:] - log.finished
    taken_at[log.case_of[firsts]], stop[log.case_of[firsts]] = log.starts[firsts], stops_before(log, firsts)
    rows = ranges(log.bounds[:-1], stop)
    rows = rows[log.ends[rows] < NEVER]
    case = log.case_of[rows]
    next_end = np.where(log.has_successor, np.roll(log.ends, -1), NEVER)[rows]
    spans = np.minimum(np.minimum(next_end, taken_at[case]), now) - log.ends[rows]
    taken = (rows == stop[case] - 1) & (taken_at[case] < NEVER)

    count = max(taken.sum(), 1)
    controls = np.clip(min(len(log.cases), most) / count - 1, *CONTROLS)
    step = log.events["activity"].cat.codes.to_numpy()[rows]
    spells, waits = [np.flatnonzero(taken)], [spans[taken]]
    for code in np.unique(step[taken]):
        here = np.flatnonzero(step == code)
        drawn, wait = _draw_controls(spans[here], taken[here], controls, rng)
        spells, waits = [*spells, here[drawn]], [*waits, wait]
    spell = np.concatenate(spells)
    clock, rows = log.ends[rows[spell]] + np.concatenate(waits), rows[spell]
    # What starts at that very instant, such as the step itself, is not yet under way.
    current = Moments.at(log, case[spell], clock - 1).current
    moments = Moments(log, case[spell], clock, rows + 1, np.where(current > rows, current, -1))
    return moments, (np.arange(len(spell)) < taken.sum()).astype(int)


def _draw_controls(spans: Array, taken: Array, controls: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return spells and waits within them, drawn at even steps along the cumulative hazard (Nelson-Aalen)."""
    waits, takers = np.unique(spans[taken], return_counts=True)
    others = len(spans) - np.searchsorted(np.sort(spans), waits) - takers
    reached = np.cumsum(np.minimum(controls * takers / np.maximum(others, 1), 1))
    exposure = np.r_[0, reached][np.searchsorted(waits, spans, side="right") - taken]
    offset = rng.random(len(spans))
    draws = np.ceil(exposure - offset).astype(int)
    spell = np.repeat(np.arange(len(spans)), draws)
    return spell, waits[np.searchsorted(reached, offset[spell] + ranges(0 * draws, draws), side="right")]
