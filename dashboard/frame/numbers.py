"""Numbers as people type them into a form."""

import math
import re

from pipeline.core.errors import InputError

Typed = float | str
"""A number, or the text in its field."""

_WHOLE = r"[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}"
FORMS = (
    (re.compile(r"\d*\.?\d*(?:e[-+]?\d+)?", re.IGNORECASE), ""),
    (re.compile(_WHOLE.format(",") + r"(?:\.\d*)?"), ","),
    (re.compile(_WHOLE.format(" ") + r"(?:[.,]\d*)?"), " "),
    (re.compile(_WHOLE.format("'") + r"(?:[.,]\d*)?"), "'"),
    (re.compile(_WHOLE.format(r"\.") + r"(?:,\d*)?"), "."),
    (re.compile(r"\d*,\d+"), ""),
)
"""Each pattern with its thousands separator. The first that fits counts, so that 1,500 and 1.500 mean what they do on
the pages, and 1,5 or 1.500,25 what they can only mean."""


def read_number(typed: Typed | None, label: str) -> float | None:
    """Return None for an empty field."""
    text = " ".join(str("" if typed is None else typed).split()).replace("−", "-").replace("’", "'")
    if not text:
        return None
    sign, digits = (text[0], text[1:]) if text[0] in "+-" else ("", text)
    separator = next((separator for pattern, separator in FORMS if pattern.fullmatch(digits)), None)
    if separator is not None and re.match(r"[.,]?\d", digits):
        number = float(sign + digits.replace(separator, "").replace(",", "."))
        if math.isfinite(number):
            return number
    raise InputError(f"{typed!r} under “{label}” is not a number. Write it like 5,000 or 2.5, without a unit.")


def write_number(typed: Typed | None) -> str:
    return typed if isinstance(typed, str) else "" if typed is None else f"{typed:,.15g}"
