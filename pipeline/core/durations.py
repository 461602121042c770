"""Lengths of time as people type them."""

import re

import pandas as pd

from pipeline.core.errors import InputError

SECONDS = {
    "s|secs?|seconds?": 1,
    "mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86_400,
    "w|weeks?": 7 * 86_400,
    "mo|months?": 30 * 86_400,
    "y|years?": 365 * 86_400,
}
MAX_YEARS = 200
_PART = r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*"


def parts_of(text: str) -> list[tuple[float, int]]:
    """Return each count with the seconds in its unit, or nothing. A bare m is no unit: it may be minutes or months."""
    parts = re.findall(_PART, text.lower()) if re.fullmatch(f"(?:{_PART})+", text.lower()) else []
    sizes = [next((size for names, size in SECONDS.items() if re.fullmatch(names, unit)), 0) for _, unit in parts]
    return [(float(count), size) for (count, _), size in zip(parts, sizes, strict=True)] if all(sizes) else []


def seconds_in(text: str) -> float | None:
    """Read 90d, 12h, 1.5 weeks or 1d 12h."""
    return sum(count * size for count, size in parts) if (parts := parts_of(text)) else None


def parse_duration(text: str) -> pd.Timedelta:
    if not (seconds := seconds_in(text)) or seconds > MAX_YEARS * SECONDS["y|years?"]:
        raise InputError(f"{text!r} is not a length of time. Write it like 30min, 12h, 90d, 2w, 6mo or 1y.")
    return pd.Timedelta(seconds=seconds).as_unit("us")
