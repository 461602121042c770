"""Splits written times into their numbers.

A million times have a handful of shapes, such as 00/00/0000 00:00. Each shape is understood once, and the digits
of all its values are then read from fixed positions.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from pipeline.core.arrays import DAY, NEVER, Array

SECOND, MINUTE, HOUR = 10**6, 60 * 10**6, 3600 * 10**6
EXCEL_DAYS_TO_1970 = 25_569

# The beginnings of the months' names in English, German, French, Spanish, Italian, Portuguese and Dutch.
MONTHS = (
    "jan|jän|ene|gen",
    "feb|f[eé]v",
    "m[aä]r|mrz|mrt|maa",
    "a[pvb]r",
    "ma[yig]|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ao[uû]|ago",
    "se[pt]",
    "o[cktu]t",
    "nov",
    "d[eéi][cz]",
)
ZONE_HOURS = {
    **dict.fromkeys(("z", "utc", "gmt", "wet"), 0),
    **{"cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3, "bst": 1, "west": 1, "jst": 9},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_NAME, _GAP = r"[^\W\d_]{3,10}", r"(?:st|nd|rd|th)?(?: de |[-/.,年月 ]{1,3}|(?<=\D)|(?=\D))"
CLOCK = r"(?P<hour>00?)[:.h](?P<minute>00?)(?:[:.](?P<second>00?)(?:[.,:](?P<fraction>0{1,6})0*)?)?"
_ZONE = (
    rf" ?(?P<zone>{'|'.join(ZONE_HOURS)})? ?(?:(?P<sign>[-+])(?P<zone_hour>00?):?(?P<zone_minute>00)?(?: \(\D+\))?)?"
    r"(?:\[[\w/]+\])?"
)
_HALF = r"(?:\s*(?P<half>[ap])\.?\s?m\.?| Uhr)?"
PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:[^\W\d_]{{2,10}}\.?,? )??(?P<a>0000|00?|{_NAME}){_GAP}(?P<b>00?|{_NAME}){_GAP}(?P<c>0000|00?)[.日]?"
        rf"(?:(?:[T:_-]|,?\s+(?:(?:at|à|um|a las|-) )?){CLOCK}{_HALF})?{_ZONE}",
        rf"(?P<a>0000)(?P<b>00)(?P<c>00)(?:[T _]?(?P<hour>00):?(?P<minute>00)(?::?(?P<second>00))?"
        rf"(?:\.(?P<fraction>0{{1,6}})0*)?{_ZONE})?",
        rf"{_NAME} (?P<a>{_NAME}) +(?P<b>00?) {CLOCK}{_ZONE} (?P<c>0000)",
    )
]
EPOCH_UNITS = {1: SECOND, 9: SECOND, 10: SECOND, 13: 1000, 16: 1, 19: 0.001}
"""Microseconds in a unit, by the count of digits."""
_SHAPE_OF_BYTE = np.arange(256, dtype=np.uint8)
_SHAPE_OF_BYTE[ord("0") : ord("9") + 1] = ord("0")


@dataclass(frozen=True, eq=False)
class TimeParts:
    """For each value. Where `open` is set, `day`, `month` and `year` are just its three numbers as written."""

    day: Array
    month: Array
    year: Array
    open: Array
    clock: Array
    """Microseconds to add to the date, or NEVER for what is no time."""
    zoned: Array
    """Whether the date and the clock add up to UTC, rather than to local time."""

    @classmethod
    def of(cls, values: pa.Array, numbers: bool) -> Self:
        """Split text. With `numbers`, bare digits count too: 20240131, seconds since 1970 and Excel's days."""
        count = len(values)
        day, month, year = (np.zeros(count, np.int16) for _ in range(3))
        parts = cls(day, month, year, np.zeros(count, bool), np.full(count, NEVER), np.zeros(count, bool))
        if not count:
            return parts
        values = pa.concat_arrays([values]) if values.offset else values
        _, offsets, data = values.buffers()
        starts, letters = np.frombuffer(offsets, np.int32, count), np.frombuffer(data, np.uint8)
        shapes = pa.StringArray.from_buffers(count, offsets, pa.py_buffer(_SHAPE_OF_BYTE[letters])).dictionary_encode()
        codes = shapes.indices.to_numpy()
        groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        for shape, rows in zip(shapes.dictionary.to_pylist(), groups, strict=True):
            bare = re.fullmatch(r"(0+)(?:[.,](0+))?", shape)
            if len(shape) > 80 or (bare and not numbers):
                continue
            if bare and len(bare[1]) not in (8, 12, 14):
                parts._read_number(bare, rows, letters, starts[rows])
            elif match := next(filter(None, (pattern.fullmatch(shape) for pattern in PATTERNS)), None):
                parts._read_date(match, rows, letters, starts[rows])
        return parts

    def _read_number(self, shape: re.Match[str], rows: Array, letters: Array, starts: Array) -> None:
        digits, decimals = len(shape[1]), min(len(shape[2] or ""), 15)
        if digits != 5 and digits not in EPOCH_UNITS:
            return
        whole = _digits(letters, starts, 0, min(digits, 16))
        fraction = _digits(letters, starts, digits + 1, digits + 1 + decimals) / 10**decimals
        if digits == 5:
            step = 1000 if decimals > 8 else SECOND
            micros = (whole - EXCEL_DAYS_TO_1970) * DAY + np.rint(fraction * DAY / step).astype(np.int64) * step
        else:
            unit = max(1, int(EPOCH_UNITS[digits]))
            micros = whole * unit + np.rint(fraction * unit).astype(np.int64)
        self.day[rows], self.month[rows], self.year[rows] = 1, 1, 1970
        self.clock[rows], self.zoned[rows] = micros, digits != 5

    def _read_date(self, shape: re.Match[str], rows: Array, letters: Array, starts: Array) -> None:
        found = {name: text for name, text in shape.groupdict().items() if text}

        def number(name: str) -> Array:
            if name in found and not found[name].isdigit():
                month = next((n for n, names in enumerate(MONTHS, 1) if re.match(names, found[name].lower())), 0)
                return np.array(month)
            first = len(shape.string[: shape.start(name)].encode()) if name in found else 0
            return _digits(letters, starts, first, first + len(found.get(name, "")))

        if found["a"] == "0000":
            year, month, day = "abc"
        elif not found["a"].isdigit():
            month, day, year = "abc"
        else:
            day, month, year = "abc"
            self.open[rows] = found["b"].isdigit()
        if not (found[day].isdigit() and found[year].isdigit() and len(found[year]) > 1):
            return
        self.day[rows], self.month[rows], self.year[rows] = number(day), number(month), number(year)
        if len(found[year]) == 4:
            self.year[rows] = np.maximum(self.year[rows], 100)  # The year 0001 is a placeholder, and not 2001.
        hour, minute, second = number("hour"), number("minute"), number("second")
        if "half" in found:
            hour = hour % 12 + 12 * (found["half"].lower() == "p")
        clock = hour * HOUR + minute * MINUTE + second * SECOND
        valid = (clock <= DAY) & (minute < 60) & (second <= 60)
        clock = clock + number("fraction") * 10 ** (6 - len(found.get("fraction", "")))
        offset = (number("zone_hour") * HOUR + number("zone_minute") * MINUTE) * (-1 if found.get("sign") == "-" else 1)
        offset = offset if "sign" in found else ZONE_HOURS[found.get("zone", "z").lower()] * HOUR
        self.clock[rows] = np.where(valid, clock - offset, NEVER)
        self.zoned[rows] = "zone" in found or "sign" in found

    def dates(self, order: str) -> Array:
        """Return days since 1970, or NEVER, with the open values read as 'dmy', 'mdy' or 'ymd'."""
        day, month, year = self.day, self.month, self.year
        if order == "mdy":
            day, month = np.where(self.open, month, day), np.where(self.open, day, month)
        elif order == "ymd":
            day, year = np.where(self.open, year, day), np.where(self.open, day, year)
        year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year).astype(np.int32)
        months = year * 12 + np.clip(month, 1, 12) - 1
        dates = _MONTH_STARTS[months] + day - 1
        valid = (self.clock < NEVER) & (month >= 1) & (month <= 12) & (day >= 1) & (dates < _MONTH_STARTS[months + 1])
        return np.where(valid, dates, NEVER)


_MONTH_STARTS = np.arange(-1970 * 12, 8031 * 12).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)


def _digits(letters: Array, starts: Array, first: int, stop: int) -> Array:
    total = np.zeros(len(starts), np.int64)
    for position in range(first, stop):
        total *= 10
        total += letters[position:][starts] - ord("0")
    return total
