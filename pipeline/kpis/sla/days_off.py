"""Holidays: the public ones of a country or a region, and single dates."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cache, lru_cache

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError, suggest

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
REMEDY = "Give {holidays} a country or region code, such as DE or DE-BY, or dates such as 2025-12-24."


def read_holiday(text: str) -> str:
    """Return a date or a code as it is stored."""
    if ISO_DATE.fullmatch(text := text.strip()):
        try:
            return str(date.fromisoformat(text))
        except ValueError:
            raise InputError(f"There is no day {text!r}.", REMEDY, option="holidays") from None
    country, _, region = text.replace("_", "-").partition("-")
    if (country := country.upper()) not in regions():
        raise InputError(f"There are no holidays for {text!r}.", REMEDY, option="holidays")
    known = {name.casefold(): name for name in regions()[country]}
    if region and region.casefold() not in known:
        advice = suggest(text, [f"{country}-{name}" for name in known.values()])
        raise InputError(f"There are no holidays for the region {text!r}. {advice}", option="holidays")
    return f"{country}-{known[region.casefold()]}" if region else country


@cache
def regions() -> dict[str, list[str]]:
    """Return the codes of each country's regions, by its own."""
    import holidays  # Slow to import, and most projects have none.

    return holidays.list_supported_countries(include_aliases=True)


def days_off(named: Iterable[str], years: range) -> Array:
    """Return the dates that are named, and those that the codes stand for in these years."""
    days = [day for name in named for day in ([name] if ISO_DATE.fullmatch(name) else _public(name, years))]
    return np.array(days, dtype="datetime64[D]")


@lru_cache(maxsize=64)
def _public(code: str, years: range) -> list[date]:
    import holidays

    country, _, region = code.partition("-")
    return list(holidays.country_holidays(country, subdiv=region or None, years=years))
