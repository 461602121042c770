"""A clock that has stopped in a case which is still open may yet start again."""

import numpy as np

from pipeline.core.arrays import NEVER, Array, even_shares
from pipeline.core.event_log import EventLog
from pipeline.core.survival import kaplan_meier_weights
from pipeline.kpis.sla.stopwatch import STOPPED
from pipeline.kpis.times import Timed


def final_stops(kpi: Timed, log: EventLog, now: int) -> Array:
    """Return each case's last stop, with NEVER for a draw of the open cases that are going to be reopened."""
    stops = kpi.stops(log)
    unsure = np.flatnonzero((stops < NEVER) & ~log.finished)
    if len(unsure):
        stops[unsure[even_shares(len(unsure)) < reopening_chances(kpi, log, now, now - stops[unsure])]] = NEVER
    return stops


def reopening_chances(kpi: Timed, log: EventLog, now: int, stopped_for: Array) -> Array:
    """Return the chance that a stop which has lasted so long ends in reopening rather than in closing.

    That is (F(∞) - F(t)) / S(t), with the cumulative incidence F of reopening (Aalen and Johansen, 1978).
    """
    watch, stops = kpi.deadline.stopwatch(log), kpi.stops(log)
    again = np.flatnonzero((watch.state[:-1] == STOPPED) & (watch.state[1:] != STOPPED))
    again = again[~np.isin(again + 1, watch.bounds)]
    stopped = np.flatnonzero(stops < NEVER)
    lasted = np.minimum(log.case_ends[stopped], now) - stops[stopped]
    spans = np.append(watch.since[again + 1] - watch.state_since[again], lasted)
    weights = kaplan_meier_weights(spans, np.append(np.ones(len(again), dtype=bool), log.finished[stopped]))
    order = np.argsort(spans, kind="stable")
    passed = np.searchsorted(spans[order], stopped_for, side="right")
    ended, reopened = (
        np.append(0, np.cumsum(one[order])) for one in (weights, weights * (np.arange(len(spans)) < len(again)))
    )
    return (reopened[-1] - reopened[passed]) / np.maximum(1 - ended[passed], 1e-9)
