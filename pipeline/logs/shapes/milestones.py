"""One row a case, with dates in several columns. Each date becomes an event, named after its column."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.errors import InputError
from pipeline.logs.columns.roles import NOT_WHEN_IT_HAPPENED, rank_as_case
from pipeline.logs.columns.time_text import MINUTE
from pipeline.logs.columns.times import NO_TIME, looks_like_times, rough_instants, tomorrow
from pipeline.logs.options import ReadOptions
from pipeline.logs.shapes import present_state
from pipeline.logs.shapes.change_columns import with_name
from pipeline.logs.shapes.changes import CREATION
from pipeline.logs.shapes.sample import ROWS
from pipeline.logs.table import Column, Table, matching, words

ACTIVITY, TIME = "Milestone", "Milestone time"
NOT_OF_CASES = r"\b(event|row|log|history|change|activity|task|step|index|seq\w*)\b|eid$"
PLANNED = rf"{NOT_WHEN_IT_HAPPENED.replace('^case |', '')}|\bsla\b"
BEGINS = rf"^new$|\b({CREATION})"


def is_unique(column: Column) -> bool:
    """Allow for a few rows that repeat."""
    return len(column.values) >= 0.95 * column.filled.sum() and column.filled.mean() > 0.8


def key_of(table: Table) -> str | None:
    """Return the column that is likeliest to identify a row's case."""
    head, keys = table.head(200), {}
    for name, column in table.columns.items():
        if is_unique(column) and not looks_like_times(name, head[name]) and not re.search(NOT_OF_CASES, words(name)):
            values = head[name].text().values
            is_prose_or_amount = matching(values, r"\s.*\s|^-?\d+[.,]\d+(e0)?$").mean() > 0.5
            if not is_prose_or_amount:
                keys[name] = (rank_as_case(name), matching(values, r"\s").mean() > 0.5)
    return min(keys, key=keys.__getitem__, default=None)


def date_columns(table: Table) -> list[str]:
    return [name for name, column in table.columns.items() if looks_like_times(name, column)]


def settle(table: Table, roles: dict[str, str], options: ReadOptions) -> ReadOptions:
    """Return the options with the milestones in their usual order, and the columns that show the present."""
    sample = table.take(np.arange(0, len(table), 1 + len(table) // ROWS))
    ignored = {table.find(name) for name in (*options.ignore, roles["case"], TIME)}
    dates = {
        name: rough_instants(sample[name], options.time_format) for name in date_columns(table) if name not in ignored
    }
    happened = _milestones(dates)
    steps = list(dict.fromkeys(map(table.resolve, options.milestones or happened)))
    if len(steps) < 2:
        cause = f"With one row a case, two or more columns must hold the dates of steps, but {len(steps)} do."
        raise InputError(cause, "Name them with {milestones}, or choose another {shape}.", option="milestones")
    times = np.array([rough_instants(sample[name], options.time_format) for name in steps])
    known = np.where(times < NEVER, times, -NEVER)
    first, latest, last_step = times.min(axis=0), known.max(axis=0), len(steps) - 1 - known[::-1].argmax(axis=0)
    ends_as_most = last_step == np.bincount(last_step).argmax()
    lengths = np.where(ends_as_most & (first < NEVER), latest - first, np.nan)

    def shows_the_present(name: str, column: Column) -> bool:
        if name in dates:  # A plan may be missed, or met early. What always lies after the last step records it.
            filled = dates[name] < NEVER
            follows = (dates[name] >= latest - MINUTE)[filled].all() and not re.search(PLANNED, words(name))
            return bool(follows or name in happened or re.search(present_state.UPDATED, words(name)))
        is_named = present_state.is_named_so(name, column) or column.text().matches("|".join(steps)).mean() > 0.5
        return is_named or present_state.foretells(column, ends_as_most) or present_state.measures(column, lengths)

    others = {name: column for name, column in sample.columns.items() if name not in (*ignored, *steps, ACTIVITY)}
    present = tuple(name for name, column in others.items() if shows_the_present(name, column))
    return options.changed(milestones=tuple(steps)).completed(present_state=present)


def _milestones(dates: dict[str, Array]) -> list[str]:
    """Return the dates of things that happened, by their mean rank within a row."""
    times = pd.DataFrame({name: np.where(one < NEVER, one, np.nan) for name, one in dates.items()})
    # Every case has been updated at some time, while a step such as Change approved is still to come in some.
    updates = [name for name in with_name(present_state.UPDATED, list(dates)) if times[name].notna().mean() > 0.95]
    times = times.drop(columns=[*updates, *with_name(rf"{PLANNED}|\blast\b", list(dates))])
    times = times.dropna(how="all").dropna(how="all", axis=1)
    if times.shape[1] < 2:
        return list(times)
    times = times[times.rank(axis=1, method="min").mean().sort_values(kind="stable").index]
    # What precedes the creation, such as the start of the customer's contract, describes the case.
    created = [name for name in with_name(BEGINS, list(times)[:-1]) if times[name].notna().mean() > 0.95]
    times = times.loc[:, created[0] :].dropna(how="all") if created else times
    start = times.min(axis=1)
    # A step that many of the newest cases lack shows that they still run: their mean rank is 2.5 standard errors high.
    newness = start.rank(pct=True) - 0.5
    awaited = [name for name in times if (lack := newness[times[name].isna()]).sum() > 2.5 * np.sqrt(len(lack) / 12)]

    def is_a_step(name: str) -> bool:
        dates = times[name]
        is_always_there = dates.notna().mean() > 0.99
        comes_too_late = any((dates > times[other] - MINUTE).sum() > 0.1 * times[other].count() for other in awaited)
        is_a_fixed_term = (dates - start).nunique() <= min(5, dates.count() / 10) and (dates % (60 * MINUTE)).any()
        lies_ahead = (dates > tomorrow()).mean() > 0.01 and start.max() <= tomorrow()
        lead = dates - times.drop(columns=name).max(axis=1)
        is_the_latest = (lead > -MINUTE).all() and (lead < MINUTE).mean() > 0.5 and (dates % DAY).any()
        return not (lies_ahead or (is_always_there and (comes_too_late or is_a_fixed_term or is_the_latest)))

    first, *later = times.columns
    return [first, *filter(is_a_step, later)]


def to_events(table: Table, roles: dict[str, str], options: ReadOptions) -> Table:
    """Return a row for each date, and one without an activity for each row that has none."""
    lacking = [name for name in options.milestones or () if not table.find(name)]
    table.findings.add("missing_columns", len(lacking), "Milestones of the first export that this one lacks", lacking)
    steps = {name: table[name].text().without(NO_TIME) for name in options.milestones or () if name not in lacking}
    dates = Column.stacked([*steps.values(), Column.empty(len(table))])
    filled = dates.filled.reshape(-1, len(table)).T
    filled[:, -1] = ~filled.any(axis=1)
    rows, step = np.nonzero(filled)
    names = Column.stacked([*(Column.repeated(name, 1) for name in steps), Column.empty(1)])
    # The dates of later steps are no attributes, so only filters may need them.
    named = (*options.where, *options.exclude_where, *options.ignore)
    spent = {name for name in map(table.resolve, steps) if not any(name.casefold() in one.casefold() for one in named)}
    events = replace(table, columns={name: one for name, one in table.columns.items() if name not in spent}).take(rows)
    events = events.with_columns({ACTIVITY: names.take(step), TIME: dates.take(step * len(table) + rows)})
    return replace(events, unused=events.unused | {*map(table.resolve, steps), *(options.present_state or ())})
