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


def seconds_in(text: str) -> float | None:
    """Read 90d, 12h, 1.5 weeks or 1d 12h. A bare m is no unit, since it may mean minutes or months."""
    parts = re.findall(_PART, text.lower()) if re.fullmatch(f"(?:{_PART})+", text.lower()) else []
    sizes = [next((size for names, size in SECONDS.items() if re.fullmatch(names, unit)), 0) for _, unit in parts]
    seconds = sum(float(count) * size for (count, _), size in zip(parts, sizes, strict=True))
    return seconds if sizes and all(sizes) else None


def parse_duration(text: str) -> pd.Timedelta:
    if not (seconds := seconds_in(text)) or seconds > MAX_YEARS * SECONDS["y|years?"]:
        raise InputError(f"{text!r} is not a length of time. Write it like 30min, 12h, 90d, 2w, 6mo or 1y.")
    return pd.Timedelta(seconds=seconds).as_unit("us")
