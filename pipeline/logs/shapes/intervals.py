"""Status intervals: a row for each stay in a status. The status is reached when the stay begins."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.logs.columns.roles import STATUS
from pipeline.logs.columns.time_text import MINUTE
from pipeline.logs.options import ReadOptions
from pipeline.logs.shapes import present_state
from pipeline.logs.shapes.event_list import read_event_times
from pipeline.logs.shapes.sample import Sample
from pipeline.logs.table import Column, Table, words

STAYS = rf"\b({STATUS}|stage|phase|valid|effective|entered|gültig)\b"
END = "End"
MAX_TIME_COLUMNS = 8


def recognise(sample: Sample, roles: dict[str, str], options: ReadOptions) -> dict[str, str] | None:
    """Return the options `timestamp` and `interval_end`, if each row ends as the next begins and they are no tasks.

    Tasks may follow each other at once too, but a finished case's last task has an end, and its last status none.
    """
    activity = words(roles.get("activity", ""))
    of_statuses = re.search(rf"\b({STATUS})\b", activity) or options.shape == "intervals"
    moving = [name for name in sample.times if not sample.is_constant(name)][:MAX_TIME_COLUMNS]
    for begin, end in permutations(moving, 2):
        order = np.lexsort((sample.times[end], sample.times[begin], sample.case))
        begins, ends = sample.times[begin][order], sample.times[end][order]
        # A stay may be written to end a second or a day before the next.
        gaps = (begins[1:] - ends[:-1])[~sample.is_last[:-1]]
        follows = ((gaps >= 0) & (gaps <= MINUTE)) | (gaps == DAY)
        if of_statuses and (begin, end) == (roles.get("start"), roles["timestamp"]):
            follows = gaps >= 0
        if follows.mean() < 0.9 or (begins == NEVER).mean() > 0.05 or (ends > begins).mean() < 0.3:
            continue
        is_named = of_statuses or any(re.search(STAYS, name) for name in (activity, words(begin)))
        if is_named or _is_open(ends)[sample.is_last].mean() >= 0.8:
            return {"timestamp": begin, "interval_end": end}
    # A stay's length may stand in place of its end.
    columns = sample.table.columns.values() if of_statuses and "start" not in roles else ()
    if any(present_state.measures(column, _lengths(sample)) for column in columns):
        return {"timestamp": roles["timestamp"], "interval_end": ""}
    return None


def _lengths(sample: Sample) -> Array:
    return np.where(sample.is_last, np.nan, np.diff(sample.instants, append=0))


def _is_open(ends: Array) -> Array:
    """Return the ends that are missing, or are the time of the export: the latest, and shared by several rows."""
    is_latest = ends == ends.max(initial=-NEVER, where=ends < NEVER)
    return (ends == NEVER) | (is_latest & (is_latest.sum() > 2))


def settle(table: Table, roles: dict[str, str], options: ReadOptions) -> ReadOptions:
    """Return the options with the columns that tell how a stay went on."""
    sample = Sample.of(table, roles["case"], roles["timestamp"], options.time_format)
    end = table.resolve(options.interval_end) if options.interval_end else ""
    ends, lengths = sample.times.get(end, np.full(len(sample.case), NEVER)), _lengths(sample)

    def tells_of_later(name: str, column: Column) -> bool:
        value, status = sample.comparable([name, roles["activity"]]).values()
        is_next_status = (value[:-1] == status[1:])[~sample.is_last[:-1]].sum() > 0.9 * (~sample.is_last).sum()
        is_flag = len(column.values) <= 2 and present_state.foretells(column, sample.is_last)
        is_later = name in sample.times and (sample.times[name] == ends)[ends < NEVER].sum() > len(ends) / 2
        of_today = sample.is_constant(name) and present_state.is_named_so(name, column)
        return is_next_status or is_flag or is_later or of_today or present_state.measures(column, lengths)

    others = {name: column for name, column in sample.table.columns.items() if name not in (*roles.values(), end)}
    present = [name for name, column in others.items() if tells_of_later(name, column)]
    # Where last statuses stay open, a last one with an end only shows that the export stops before the next.
    ends_cases = (~_is_open(ends) & (ends > sample.instants))[sample.is_last].mean() > 0.1
    return options.completed(present_state=tuple(present), last_status=END if ends_cases else "")


def to_events(table: Table, roles: dict[str, str], options: ReadOptions) -> Table:
    """Return the rows, and one more for each case whose last stay has ended."""
    table = replace(table, unused=table.unused | {*(options.present_state or ())})
    if not (options.last_status and (end := table.find(options.interval_end or ""))):
        return table
    when, case = roles["timestamp"], table[roles["case"]].codes
    times = read_event_times(table, {"start": when, "timestamp": end}, options)[0]
    begins, ends = times["start"].instants, times["timestamp"].instants
    timed = np.flatnonzero(begins < NEVER)
    order = timed[np.lexsort((ends[timed], begins[timed], case[timed]))]
    last = order[~pd.Series(case[order]).duplicated(keep="last")]
    events = table.take(np.append(np.arange(len(table)), last[(~_is_open(ends) & (ends > begins))[last]]))
    is_stay = np.arange(len(events)) < len(table)
    activity = events[roles["activity"]].where(is_stay, Column.repeated(options.last_status, len(events)))
    return events.with_columns({roles["activity"]: activity, when: events[when].where(is_stay, events[end])})
