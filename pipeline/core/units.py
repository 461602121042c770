"""Units, and how their figures are written for a reader."""

import math
from enum import StrEnum

MINUS = "−"
FURTHEST_DAYS = 36_500
"""No date is worked out for a time beyond this."""
COARSE_DAYS, COARSE_MONEY = 3, 200


class Unit(StrEnum):
    DAYS = "days"
    MONEY = "money"
    NUMBER = "number"
    PROBABILITY = "probability"


def write_value(value: float | None, unit: Unit, currency: str = "", usual: float = 0) -> str:
    """Return "3 d 4 h", "€2.10", "1,204" or "37%". Beside a long `usual` time, it is "3.2 d"."""
    if value is None or math.isnan(value):
        return "–"
    size = abs(value)
    match unit:
        case Unit.DAYS:
            text = _days(size) if usual >= COARSE_DAYS and size >= 0.5 else _duration(size)
        case Unit.MONEY:
            amount = f"{size:,.2f}" if size < 100 else f"{size:,.0f}"
            text = f"{currency}{amount}" if len(currency) <= 1 else f"{currency} {amount}"
        case Unit.PROBABILITY:
            text = "<1%" if 0 < size < 0.005 else ">99%" if 0.995 <= size < 1 else f"{size:.0%}"
        case Unit.NUMBER:
            text = f"{size:,.0f}" if size >= 100 else f"{size:.3g}" if size >= 0.001 else f"{size:.6f}".rstrip("0")
    return (MINUS if value < 0 else "") + text.rstrip(".")


def write_change(change: float | None, unit: Unit, currency: str = "", usual: float = 0) -> str:
    """Return "+3 d", "−€2.10" or "+12 points". Beside a large `usual` value, a forecast cannot tell hours or cents."""
    if change is None or math.isnan(change):
        return "–"
    size = abs(change)
    if unit is Unit.PROBABILITY:
        points = f"{size * 100:.0f}" if size >= 0.0095 else f"{size * 100:.1f}".removesuffix(".0")
        text = f"{points} point{'' if points == '1' else 's'}"
    elif unit is Unit.DAYS and usual >= COARSE_DAYS:
        text = _days(round(size) if size >= 0.95 and (size >= 3 or usual >= 10) else size)
    elif unit is Unit.MONEY and usual >= COARSE_MONEY:
        text = write_value(round(size), unit, currency).removesuffix(".00")
    else:
        text = write_value(size, unit, currency)
    if not any(digit in text for digit in "123456789"):
        return text
    return (MINUS if change < 0 else "+") + text


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _days(days: float) -> str:
    return f"{days:,.0f} d" if days >= 9.95 else f"{days:.1f}".removesuffix(".0") + " d"


def _duration(days: float) -> str:
    seconds, minutes, hours = round(days * 86_400), round(days * 1440), round(days * 24)
    if days >= 30:
        return f"{days:,.0f} d"
    if minutes >= 1440:
        return f"{hours // 24} d {hours % 24} h".removesuffix(" 0 h")
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{seconds} s" if 0 < seconds < 60 else f"{minutes} min"
