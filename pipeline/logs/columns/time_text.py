"""Splits written times into their numbers.

A million times have a handful of shapes, such as 00/00/0000 00:00. Arrow reads the ISO shapes whole. Any other
is matched once, and Arrow then cuts the numbers of all its values from the same positions.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import DAY, NEVER, Array

SECOND, MINUTE, HOUR = 10**6, 60 * 10**6, 3600 * 10**6
EXCEL_DAYS_TO_1970 = 25_569

# The beginnings of the months' names in English, German, French, Spanish, Italian, Portuguese and Dutch.
MONTHS: tuple[str, ...] = (
    "jan|jän|ene|gen",
    "feb|f[eé]v",
    "m[aä]r|mrz|mrt|maa",
    "a[pvb]r",
    "ma[yig]|mei",
    "jun|juin|giu",
)
MONTHS += ("jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[cktu]t", "nov", "d[eéi][cz]")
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
        rf"(?:(?:[T:_/-]|,?\s+(?:(?:at|à|um|a las|-) )?){CLOCK}{_HALF})?{_ZONE}",
        rf"(?P<a>0000)(?P<b>00)(?P<c>00)(?:[T _]?(?P<hour>00):?(?P<minute>00)(?::?(?P<second>00))?"
        rf"(?:\.(?P<fraction>0{{1,6}})0*)?{_ZONE})?",
        rf"{_NAME} (?P<a>{_NAME}) +(?P<b>00?) {CLOCK}{_ZONE} (?P<c>0000)",
    )
]
ISO = r"0000-00-00(?:[T ]00:00(?::00(?:\.0{1,6})?)?(?P<zone>Z|[-+]00:?00)?)?"
EPOCH_UNITS = {1: SECOND, 9: SECOND, 10: SECOND, 13: 1000, 16: 1, 19: 1}
"""Microseconds in a unit, by the count of digits. Nanoseconds are cut to their first 16."""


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
        """Split times or text. With `numbers`, bare digits count too: 20240131, seconds since 1970 and Excel's days."""
        count = len(values)
        day, month, year = (np.full(count, number, np.int16) for number in (1, 1, 1970))
        parts = cls(day, month, year, np.zeros(count, bool), np.full(count, NEVER), np.zeros(count, bool))
        if pa.types.is_timestamp(values.type):
            parts._read_instants(slice(None), values, values.type.tz)
            return parts
        for shape, rows in _shapes(values):
            bare, text = re.fullmatch(r"(0+)(?:[.,](0+))?", shape), values.take(rows)
            if len(shape) > 80 or (bare and not numbers):
                continue
            if iso := re.fullmatch(ISO, shape):
                with suppress(pa.ArrowInvalid):  # Arrow refuses all values for one, such as a 30 February.
                    parts._read_instants(rows, text, iso["zone"] and "UTC")
                    continue
            if bare and len(bare[1]) not in (8, 12, 14):
                parts._read_number(rows, text, len(bare[1]), len(bare[2] or ""))
            elif match := next(filter(None, (pattern.fullmatch(shape) for pattern in PATTERNS)), None):
                parts._read_date(rows, text, match)
        return parts

    def _read_instants(self, rows: Array | slice, values: pa.Array, zone: str | None) -> None:
        self.clock[rows], self.zoned[rows] = values.cast(pa.timestamp("us", zone), safe=False).cast("int64"), bool(zone)

    def _read_number(self, rows: Array, text: pa.Array, digits: int, decimals: int) -> None:
        number = pc.replace_substring(text, ",", ".") if digits < 16 else pc.binary_replace_slice(text, 16, 80, "")
        if digits == 5:
            step = 1000 if decimals > 8 else SECOND
            self.clock[rows] = np.rint((number.cast("float64").to_numpy() - EXCEL_DAYS_TO_1970) * DAY / step) * step
        elif digits in EPOCH_UNITS:
            self.clock[rows], self.zoned[rows] = np.rint(number.cast("float64").to_numpy() * EPOCH_UNITS[digits]), True

    def _read_date(self, rows: Array, text: pa.Array, shape: re.Match[str]) -> None:
        found = {name: written for name, written in shape.groupdict().items() if written}

        def number(name: str) -> Array:
            written = found.get(name, "")
            if not written.isdigit():
                return np.array(next((n for n, names in enumerate(MONTHS, 1) if re.match(names, written.lower())), 0))
            first = len(shape.string[: shape.start(name)].encode())
            return pc.binary_slice(text.view(pa.binary()), first, first + len(written)).cast("int64").to_numpy()

        year, month, day = "abc" if found["a"] == "0000" else "cba" if found["a"].isdigit() else "cab"
        self.open[rows] = day == "a" and found["b"].isdigit()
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


def _shapes(values: pa.Array) -> Iterable[tuple[str, Array]]:
    """Return each shape with its rows. Mapping the bytes is many times faster than a regular expression."""
    _, offsets, data = values.buffers()
    zeroed = pa.py_buffer(data.to_pybytes().translate(bytes.maketrans(b"123456789", b"0" * 9)))
    shapes = pa.StringArray.from_buffers(len(values), offsets, zeroed, offset=values.offset).dictionary_encode()
    codes = shapes.indices.to_numpy()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return zip(shapes.dictionary.to_pylist(), groups, strict=False)
