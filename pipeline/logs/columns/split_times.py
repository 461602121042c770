"""Dates and times of day that an export keeps in two columns."""

import re
from dataclasses import replace

import numpy as np

from pipeline.logs.columns.times import NO_TIME, looks_like_times
from pipeline.logs.options import ReadOptions
from pipeline.logs.table import Column, Table, matching, words

JOINT = " + "
MIDNIGHT = r"[ T]00?:00(:00(\.0+)?)?$"
TIME_OF_DAY = r"(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?(z|[-+]\d\d:?\d\d)?$"
PACKED_TIME = r"^[0-2]?\d[0-5]\d[0-5]\d$"
"""Such as 093000, or 93000 once a spreadsheet has taken it for a number."""
DURATION_WORDS = r"dur|dauer|spent|elapsed|wait|effort|hours|length|handl|work"
STAGE_WORDS = r"respon|resol|cycle|lead|process|service|run|total|taken|lauf|bearbeitung"
"""A Response time is a duration, unless there is a Response date."""


def dates_of_times(table: Table, options: ReadOptions) -> dict[str, str]:
    """Return the date column for each time of day."""
    date_of = _guess_pairs(table.head(500)) if not options.settled else {}
    named = (*options.kinds, *(options.milestones or ()), *(options.present_state or ()))
    for name in (options.timestamp, options.start, options.created, options.interval_end, *named):
        if name and JOINT in name and name not in table.columns:
            date, clock = (table.find(part) for part in name.split(JOINT, 1))
            date_of |= {clock: date} if clock and date else {}
    return date_of


def join_dates_and_times(table: Table, options: ReadOptions, date_of: dict[str, str] | None = None) -> Table:
    """Return the table with each time of day joined to its date, in a column named 'Date + Time'."""
    date_of = dates_of_times(table, options) if date_of is None else date_of
    columns = {name: column for name, column in table.columns.items() if name not in (*date_of, *date_of.values())}
    for clock, date in date_of.items():
        time = _unpacked(table.columns[clock].text().without(NO_TIME))
        joined = table.columns[date].text().without(NO_TIME).rewritten(MIDNIGHT, "").joined(time, " ")
        if list(date_of.values()).count(date) > 1:  # One date serves a start and an end, which may be yet to come.
            joined = joined.take(np.where(time.filled, np.arange(len(table)), -1))
        columns[f"{date}{JOINT}{clock}"] = joined
    return replace(table, columns=columns)


def share_a_date(start: str, end: str) -> bool:
    return JOINT in start and start.split(JOINT)[0] == end.split(JOINT)[0]


def _unpacked(time: Column) -> Column:
    if not matching(time.values, PACKED_TIME).any():
        return time
    return time.rewritten(r"^\d{1,5}$", r"00000\0").rewritten(r"^0*(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")


def _guess_pairs(sample: Table) -> dict[str, str]:
    """Return the date column for each time of day: the one named like it, or else the one next to it."""
    position = {name: number for number, name in enumerate(sample.columns)}
    clocks = [name for name, column in sample.columns.items() if _holds_clock(name, column)]
    dates = [name for name, column in sample.columns.items() if clocks and _holds_date(name, column)]
    pairs = {}
    for clock in clocks:
        others = [] if re.search(STAGE_WORDS, words(clock)) else dates
        fitting = (
            [date for date in dates if _stem(date) == _stem(clock)]
            or [date for date in others if _stem(date) in ("", "event", "activity")]
            or [date for date in others if abs(position[date] - position[clock]) == 1]
        )
        if fitting := [date for date in fitting if date != clock]:
            pairs[clock] = min(fitting, key=lambda date: abs(position[clock] - position[date] - 0.1))
    return pairs


def _stem(name: str) -> str:
    return re.sub(r"date|time|datum|uhrzeit|zeit|day|fecha|hora|heure|tijd|\bof\b|dat$|zet$| ", "", words(name))


def _mostly(column: Column, regex: str) -> bool:
    text = column.text()
    return text.spread(matching(text.values, regex), False).sum() > 0.7 * text.filled.sum()


def _holds_clock(name: str, column: Column) -> bool:
    if re.search(DURATION_WORDS, words(name)):
        return False
    # Five digits alone may be one of Excel's day numbers.
    packed = re.search(r"time|zeit|zet$", words(name)) and matching(column.text().values, r"^\d{6}$").any()
    return _mostly(column, f"{TIME_OF_DAY}|{PACKED_TIME}" if packed else TIME_OF_DAY)


def _holds_date(name: str, column: Column) -> bool:
    return looks_like_times(name, column) and _mostly(column, rf"^[^:]*$|{MIDNIGHT}")
