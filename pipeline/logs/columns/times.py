"""Columns of times as UTC instants, with one order of day and month for a whole column."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import DAY, NEVER, Array, to_instant, to_micros
from pipeline.core.errors import InputError
from pipeline.logs.columns.time_text import HOUR, TimeParts
from pipeline.logs.options import Question
from pipeline.logs.table import Column, matching, words

FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}
"""These settle only the order: any separator, length of year and time of day goes with them."""
LABELS = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}
NO_TIME = r"(?i)^([-?.]+|#?n/?a|null|none|nan|nat|\\N|0+[-/.]00[-/.]0+([ T][0:.]+)?|0{8,14})$"
EARLIEST, LATEST, LAST_OF_2099 = (
    np.datetime64(day, "us").astype(np.int64) for day in ("1901-01-02", "2900-01-01", "2099-12-31")
)
MAX_ZEROS = 3
"""A zero written in summer and winter time, or in UTC, gives so many times of 1 January 1970."""
TIME_WORDS = (
    r"time|date|stamp|datum|zeit|fecha|hora|heure|tijd|\b(ts|at|on|when|start|end|epoch|data|ora|e[rn]dat)\b"
    r"|^(due|deadline)$"
)
ID_WORDS = r"(^| |date)(id|key|no|nr|number|ref)$"
"""A Candidate ID or a Mandate number holds no date."""


@dataclass(frozen=True, eq=False)
class Times:
    """For each row."""

    instants: Array
    """NEVER where the cell is empty, unreadable or a placeholder."""
    unreadable: Array
    placeholder: Array
    repeated: Array
    """In the hour that the end of summer time repeats. `instants` holds the first of the two."""


@dataclass(frozen=True, eq=False)
class TimeColumn:
    """A column whose times are split, but whose order of day and month is still open."""

    name: str
    column: Column
    parts: TimeParts

    @classmethod
    def of(cls, name: str, column: Column, numbers: bool = True) -> Self:
        column = column if pa.types.is_timestamp(column.values.type) else column.text()
        return cls(name, column, TimeParts.of(column.values, numbers))

    @property
    def blank(self) -> Array:
        """For each value, whether it is a way of writing nothing."""
        blank = np.zeros(len(self.column.values), bool)
        if self.column.is_text:
            odd = np.flatnonzero((self.parts.clock == NEVER) | (self.parts.month == 0))
            blank[odd] = matching(self.column.values.take(odd), NO_TIME)
        return blank

    def share_readable(self) -> float:
        """Return the share of the filled rows that are times in some order."""
        readable = np.minimum(self.parts.dates("dmy"), self.parts.dates("mdy")) < NEVER
        filled = self.column.spread(~self.blank, False).sum()
        return self.column.spread(readable, False).sum() / max(1, filled)

    def read(self, time_format: str | None, timezone: str) -> Times:
        dates = self.parts.dates(_order_of(time_format))
        valid = dates < NEVER
        micros, zoned = np.where(valid, np.where(valid, dates, 0) * DAY + self.parts.clock, NEVER), self.parts.zoned
        if time_format and "%" in time_format and time_format not in FORMATS.values() and self.column.is_text:
            exact = _read_exactly(self.column.values, time_format)
            micros = np.where(exact < NEVER, exact, micros)
            zoned = np.where(exact < NEVER, "%z" in time_format.lower(), zoned)
        unreadable = (micros == NEVER) & ~self.blank
        placeholder = _placeholders(micros)
        micros[placeholder] = NEVER
        repeated = np.zeros(len(micros), bool)
        if timezone != "UTC" and len(local := np.flatnonzero(~zoned & (micros < NEVER))):
            wall = pd.Series(micros[local].view("datetime64[us]")).dt
            first, second = (
                to_micros(wall.tz_localize(timezone, np.full(len(local), summer), pd.Timedelta(hours=1)))
                for summer in (True, False)
            )
            micros[local], repeated[local] = np.minimum(first, second), first != second
        spread = self.column.spread
        return Times(spread(micros, NEVER), *(spread(flag, False) for flag in (unreadable, placeholder, repeated)))


def rough_instants(column: Column, time_format: str | None = None) -> Array:
    """Return instants that are good enough to compare rows by, without asking anything."""
    written = TimeColumn.of("", column)
    with suppress(Question):
        time_format = time_format or settle_format([written])
    return written.read(time_format, "UTC").instants


def looks_like_times(name: str, column: Column, share: float = 0.7) -> bool:
    """Judge by the first rows. Bare numbers are times only under a name that says so."""
    sample = column.take(np.flatnonzero(column.filled)[:200])
    times = TimeColumn.of(
        name, sample, numbers=bool(re.search(TIME_WORDS, words(name)) and not re.search(ID_WORDS, words(name)))
    )
    if times.column.is_text:
        # Durations and counts have 'time' in their names too, but fall on no likely date.
        dates, bare = times.parts.dates("dmy"), matching(times.column.values, r"^[\d.,]+$")
        bare &= pc.count_substring(times.column.values, ".").to_numpy() < 2
        years = 1970 + (np.where(dates < NEVER, dates, 0) + times.parts.clock // DAY) / 365.25
        unlikely = np.sum(bare & ((years < 1990) | (years > 2060)))
        if unlikely > max(1, 0.1 * len(bare)) or unlikely == len(bare):
            return False
    return times.share_readable() >= share


def settle_format(columns: Sequence[TimeColumn]) -> str | None:
    """Return the format that these columns show, or None if they need none. Ask where they do not tell."""
    return format_of([open_dates(columns)])


def open_dates(columns: Sequence[TimeColumn]) -> pd.DataFrame:
    """Return the `column`, `text` and `key` of each distinct date whose order of day and month is open."""
    found = []
    for one in columns:
        parts, values = one.parts, np.flatnonzero(one.parts.open)
        numbers = np.stack([parts.day[values], parts.month[values], parts.year[values]]).astype(np.int64)
        keys = pd.Series(np.array([10**6, 10**4, 1]) @ numbers, values).drop_duplicates()
        texts = one.column.values.take(keys.index.to_numpy()).to_pylist()
        found.append(pd.DataFrame({"column": one.name, "text": texts, "key": keys.to_numpy()}))
    return pd.concat(found)


def format_of(evidence: list[pd.DataFrame]) -> str | None:
    """Like `settle_format`, from the `open_dates` of a file's parts."""
    written = pd.concat(evidence).drop_duplicates("key")
    if not len(keys := written["key"].to_numpy()):
        return None
    yes = np.ones(len(keys), bool)
    parts = TimeParts(keys // 10**6, keys // 10**4 % 100, keys % 10**4, yes, np.zeros(len(keys), np.int64), ~yes)
    dates = {order: parts.dates(order) for order in FORMATS}
    valid = {order: days < NEVER for order, days in dates.items()}
    best, rival = sorted(("dmy", "mdy"), key=lambda order: -valid[order].sum())

    def span(order: str, among: Array) -> int:
        return int(np.ptp(dates[order][among])) if among.any() else 0

    proof, against = (valid[best] & ~valid[rival]).sum(), (valid[rival] & ~valid[best]).sum()
    shared = valid[best] & valid[rival]
    doubts = []
    # A single telling date may be mistyped. It counts only if its order also puts the other dates closer together.
    lone = proof == 1 and span(best, shared) > span(rival, shared)
    undecided = lone or (not proof and (dates[best] != dates[rival]).any())
    if undecided or against > 0.02 * proof:
        doubts.append(rival)
    if valid["ymd"].sum() >= max(1, valid[best].sum()) and span("ymd", valid["ymd"]) < span(best, valid[best]):
        doubts.append("ymd")
    if not doubts:
        return FORMATS[best] if proof else None
    name, example, _ = written.iloc[np.argmax(dates[best] != dates[doubts[0]])]
    orders = [order for order in FORMATS if order in (best, *doubts)]
    problem = "mixes day-first and month-first dates" if against else "does not show whether day or month comes first"
    choices = {FORMATS[order]: LABELS[order] for order in orders}
    offer = " or ".join(f"{{time_format}} {form} ({label.lower()})" for form, label in choices.items())
    raise Question(f"{name!r} {problem}, as in {example!r}.", f"Say which with {offer}.", "time_format", choices)


def refuse_other_order(columns: Sequence[TimeColumn], time_format: str) -> None:
    """Refuse dates that prove to be month first where day first is expected, or the reverse."""
    with suppress(Question):
        shown, expected = _order_of(settle_format(columns) or time_format), _order_of(time_format)
        if {shown, expected} == {"dmy", "mdy"}:
            raise InputError(
                f"The dates in {columns[0].name!r} are {LABELS[shown].lower()}, but those of the first export were "
                f"{LABELS[expected].lower()}.",
                f"Export them alike, or give {{time_format}} {FORMATS[shown]}.",
                option="time_format",
            )


def tomorrow() -> int:
    """Return the instant after which nothing has happened yet, in whatever time zone it was written."""
    return to_instant(pd.Timestamp.now("UTC")) + DAY


def resolve_repeated_hour(times: Times, case: Array, not_before: Array | None = None) -> Array:
    """Return the instants, taking the second of a repeated hour where the first would step back in time."""
    if not times.repeated.any():
        return times.instants
    rows = np.flatnonzero(np.isin(case, case[times.repeated]) & (times.instants < NEVER))
    instants = times.instants.copy()
    reached = pd.Series(instants[rows]).groupby(case[rows]).cummax().to_numpy()
    steps = pd.Series(instants[rows]).groupby(case[rows]).diff()
    if (steps < -HOUR).any():
        reached = instants[rows]  # The file is not in time order, so its order says nothing.
    if not_before is not None:
        reached = np.maximum(reached, np.where(not_before[rows] < NEVER, not_before[rows], reached))
    instants[rows[times.repeated[rows] & (instants[rows] < reached) & (instants[rows] + HOUR >= reached)]] += HOUR
    return instants


def _order_of(time_format: str | None) -> str:
    letters = re.findall(r"%([dmbBy])" if "%" in (time_format or "") else r"(?i)[dmy]", time_format or "d")
    if time_format and not letters and "%" not in time_format:
        raise InputError(f"{time_format!r} is not a time format such as '%d/%m/%Y %H:%M'.", option="time_format")
    if time_format and time_format.startswith("%Y"):
        return "dmy"  # Such values are never open.
    return {"d": "dmy", "y": "ymd"}.get(letters[0].lower(), "mdy") if letters else "dmy"


def _read_exactly(values: pa.Array, time_format: str) -> Array:
    try:
        return to_micros(pd.to_datetime(values.to_pandas(), format=time_format, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise InputError(f"The time format {time_format!r} cannot be used: {error}.", option="time_format") from None


def _placeholders(micros: Array) -> Array:
    """Return the times that systems write for 'none'. The start of 1970 is real in a log that goes on from there."""
    placeholder = (micros < EARLIEST) | (micros > LATEST) | ((micros >= LAST_OF_2099) & (micros <= LAST_OF_2099 + DAY))
    first_day = micros[np.abs(micros) < DAY]
    if not ((micros >= DAY) & (micros < 365 * DAY)).any() and len(np.unique(first_day)) <= MAX_ZEROS:
        placeholder |= np.abs(micros) < DAY
    return placeholder & (micros < NEVER)
