"""A running case as it would stand if something were different."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, ranges, to_times
from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis.amounts import is_running_total
from pipeline.logs.endings import at_once

LONGEST_WAIT_DAYS = 3650
ENDS_THE_CASE = 0.9
"""An activity ends the case if theirs ended at once after this share of its executions."""


@dataclass(frozen=True)
class Scenario:
    """Time passes, then the step is done, and the values hold for the latest step or else for the whole case."""

    values: dict[str, str | float] = field(default_factory=dict)
    step: str = ""
    wait_days: float = 0.0


def apply_scenario(moment: Moments, scenario: Scenario, past: EventLog) -> Moments:
    """Return one running case under a scenario. What the scenario leaves open is as usual in the finished cases."""
    if not 0 <= scenario.wait_days <= LONGEST_WAIT_DAYS:
        raise InputError(f"Let from 0 to {LONGEST_WAIT_DAYS:,} days pass, not {scenario.wait_days:g}.")
    log = moment.compact().log.as_of(to_times(moment.clock)[0])
    clock = int(moment.clock[0]) + round(scenario.wait_days * DAY)
    if scenario.step:
        closing = _closing_steps(past, scenario.step)
        for step in closing or [scenario.step]:
            log, clock = _with_step(log, clock, step, past)
        log = replace(log, cases=log.cases.assign(end=to_times(np.array([clock if closing else NEVER]))))
    now = Moments.at(log, np.zeros(1, dtype=int), np.array([clock]))
    attributes = log.attributes.copy()
    for name, value in scenario.values.items():
        _assign(attributes, name, _rows_to_change(now, name), read_value(past, name, value))
    return replace(now, log=replace(log, attributes=attributes))


def read_value(past: EventLog, name: str, value: str | float) -> str | float:
    """Return a value as its column holds it."""
    if name not in past.attributes:
        raise InputError(f"This project has no attribute {name!r}. {suggest(name, past.attributes.columns)}")
    if isinstance(past.attributes[name].dtype, pd.CategoricalDtype):
        return str(value)
    if past.attributes[name].dtype.kind == "M":
        raise InputError(f"{name} is a date, which cannot be changed here. Let time pass instead.")
    if not np.isfinite(number := pd.to_numeric(value, errors="coerce")):
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(number)


@lru_cache(maxsize=64)
def latest_values(past: EventLog, name: str) -> pd.Series:
    """Return a column with each value carried forward within its case."""
    return past.attributes[name].groupby(past.case_of).ffill()


def _rows_to_change(now: Moments, name: str) -> Array:
    schema = now.log.schema
    if name in schema.case_attributes:
        return np.arange(len(now.log.events))
    if name in schema.known_at_start:
        return now.latest
    if not now.completed[0]:
        raise InputError(f"This case has no {name} until an activity is completed. Choose a next step too.")
    return now.stop - 1


def _assign(table: pd.DataFrame, name: str, rows: Array | int, value: object) -> None:
    column = table[name]
    if isinstance(column.dtype, pd.CategoricalDtype) and pd.notna(value) and value not in column.cat.categories:
        table[name] = column.cat.add_categories([value])
    table.loc[rows, name] = value


@lru_cache(maxsize=8)
def ending_steps(past: EventLog) -> set[str]:
    ends_at_once = pd.Series(past.case_ends[past.case_of] - past.ends <= at_once(past))
    shares = ends_at_once.groupby(past.events["activity"], observed=True).mean()
    return set(shares.index[shares >= ENDS_THE_CASE])


def _closing_steps(past: EventLog, step: str) -> list[str]:
    """Return the step and what usually tidies up after it, if that ends a case; otherwise nothing."""
    rows = past.rows_of(step)
    if not len(rows):
        known = past.events["activity"].unique().astype(str)
        raise InputError(f"No recently finished case has the activity {step!r}. {suggest(step, known)}")
    if step not in ending_steps(past):
        return []
    case = past.case_of[rows]
    stops = past.bounds[case + 1]
    later = ranges(rows + 1, stops)
    begun_since = past.starts[later] >= np.repeat(past.starts[rows], stops - rows - 1)
    counts = past.events["activity"].take(later[begun_since]).astype(str).value_counts(sort=False)
    return [step, *counts.index[counts > len(rows) / 2]]


def _with_step(log: EventLog, clock: int, step: str, past: EventLog) -> tuple[EventLog, int]:
    """Complete what is in progress and do the step. Return the log, and the instant at which the step ends."""
    rows = past.rows_of(step)
    end = clock + int(np.median(np.where(past.ends < NEVER, past.ends - past.starts, 0)[rows]))
    new = len(log.events)
    events = log.events.reindex(range(new + 1)).assign(
        case=np.int32(0),
        start=to_times(np.append(log.starts, clock)),
        end=to_times(np.append(np.minimum(log.ends, clock), end)),
    )
    _assign(events, "activity", new, step)
    attributes, fixed = log.attributes.reindex(events.index), list(log.schema.case_attributes)
    attributes[fixed] = attributes[fixed].ffill()
    for row in (*np.flatnonzero(log.ends == NEVER), new):
        for name in attributes.columns[attributes.loc[row].isna()].difference(fixed):
            earlier = attributes[name].iloc[:row].dropna()
            usual = _usual_value(past, name, events["activity"][row], earlier.iloc[-1] if len(earlier) else None)
            _assign(attributes, name, row, usual)
    return replace(log, events=events, attributes=attributes), end


def _usual_value(past: EventLog, name: str, activity: str, before: object) -> object:
    """Return what an activity usually writes in a column, given the case's value before it."""
    rows, column = past.rows_of(activity), past.attributes[name]
    values = column.take(rows)
    if not len(rows) or values.isna().mean() > 0.5:
        return None
    previous = latest_values(past, name).shift().where(past.has_predecessor).take(rows)
    if column.dtype.kind == "M" or (before is not None and (values == previous).mean() > 0.5):
        return before
    if isinstance(column.dtype, pd.CategoricalDtype):
        return values.mode().iloc[0]
    if isinstance(before, float) and is_running_total(past, name):
        return before + (values - previous.fillna(0)).median()
    return values.median()
