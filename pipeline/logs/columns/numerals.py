"""Numbers as people write them: 1,234.50 and 1.234,50 and (€ 12). A duration such as 26:30:00 is its seconds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import Array
from pipeline.logs.limits import MAX_NUMBER
from pipeline.logs.options import DecimalMark
from pipeline.logs.table import matching

_CURRENCY = r"(?:[€£¥₹]|(?:US|R)?\$|EUR|USD|GBP|CHF)"
_SPACES = "[ '’]"
_DURATION = r"^-?\d{1,6}:[0-5]\d:[0-5]\d$"
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def _pattern(point: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}((({group}|{_SPACES})\d{{3}})+|({group}\d\d)+{group}\d{{3}})"
    return rf"^[-+]?((\d+({point}\d*)?|{point}\d+)([eE][-+]?\d{{1,3}})?|{grouped}({point}\d*)?)$"


PATTERNS: dict[DecimalMark, str] = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


def decimal_mark(leads_of_points: list[int]) -> DecimalMark | None:
    """Return the mark that a column's values show, if any does."""
    return None if not (lead := sum(leads_of_points)) else "." if lead > 0 else ","


@dataclass(frozen=True, eq=False)
class Numerals:
    text: pa.Array
    """Without currency and per cent signs, and with any minus in front."""
    fits: dict[DecimalMark, Array]
    """For each decimal mark, the values that are numbers under it."""

    @classmethod
    def of(cls, text: pa.Array) -> Self:
        if not matching(text, _PLAIN).all():
            text = pc.utf8_normalize(text, "NFKC")  # Full-width digits and no-break spaces.
            text = pc.replace_substring_regex(text, rf"{_SPACES}*({_CURRENCY}|%$){_SPACES}*", "")
            text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$|^[−–](.+)$", r"-\1\2\3")
            if (durations := matching(text, _DURATION)).any():
                seconds = pd.to_timedelta(text.filter(durations).to_pandas()).dt.total_seconds().astype("int64")
                text = pc.replace_with_mask(text, durations, pa.array(seconds).cast(pa.string()))
        return cls(text, {mark: matching(text, regex) for mark, regex in PATTERNS.items()})

    @property
    def numeric(self) -> Array:
        return self.fits["."] | self.fits[","]

    @property
    def lead_of_points(self) -> int:
        """How many more of the values are numbers with a decimal point than with a decimal comma."""
        written = ~pc.ends_with(self.text, "e0").to_numpy(zero_copy_only=False)  # The others were real numbers.
        return int(self.fits["."][written].sum() - self.fits[","][written].sum())

    @property
    def ambiguous(self) -> Array:
        return self.fits["."] & self.fits[","] & matching(self.text, "[.,]")

    def read(self, mark: DecimalMark) -> Array:
        """Return the numbers, with NaN for the rest. A value that fits only the other mark is read by that."""
        numbers = np.full(len(self.text), np.nan)
        for point in sorted(PATTERNS, key=lambda point: point == mark):
            rows = self.fits[point] if point == mark else self.fits[point] & ~self.fits[mark]
            digits = pc.replace_substring_regex(self.text.filter(rows), rf"[^-\deE{point}]", "")
            numbers[rows] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
        return np.where(np.abs(numbers) <= MAX_NUMBER, numbers, np.nan)
