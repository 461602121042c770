"""A working week as people type it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError

MINUTES_A_DAY, NOON = 1440, 720
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
ALWAYS = "24/7"

_TO, _TIME = r"\s*(?:-|–|to)\s*", r"(\d{1,2})(?:[:.]([0-5]\d))?"
_PART = re.compile(rf"[\s,;]*(?:{_TIME}{_TO}{_TIME}|([a-z]+)(?:{_TO}([a-z]+))?)[\s,;]*")


@dataclass(frozen=True, eq=False)
class WorkingWeek:
    minutes: Array
    """Which minutes are worked, from Monday 00:00 on."""
    minutes_a_day: int
    """Of the commonest working day, or the longer of equally common ones. A night shift counts where it starts."""


@lru_cache(maxsize=64)
def read_week(text: str) -> WorkingWeek:
    """Read 'Mon-Fri 09:00-17:00', 'Mon-Thu 8-12 13-17; Fri 8-12' or 'Sun-Thu 22-6'. Days alone are whole days."""
    shifts = np.zeros((7, 2 * MINUTES_A_DAY), dtype=bool)
    for days, hours in _groups(text):
        for opens, closes in hours or [(0, MINUTES_A_DAY)]:
            shifts[days, opens : closes + MINUTES_A_DAY * (closes < opens)] = True
    lengths = Counter(filter(None, shifts.sum(axis=1).tolist()))
    if not lengths:
        raise _refusal(f"The working week {text!r} has no hours in it, so the clock would never run.")
    minutes = shifts[:, :MINUTES_A_DAY] | np.roll(shifts[:, MINUTES_A_DAY:], 1, axis=0)
    return WorkingWeek(minutes.ravel(), max(lengths, key=lambda length: (lengths[length], length)))


def _groups(text: str) -> list[tuple[list[int], list[tuple[int, int]]]]:
    """Return each run of days with the hours that follow it."""
    groups: list[tuple[list[int], list[tuple[int, int]]]] = []
    rest, is_closed = "mon-sun" if text.strip() == ALWAYS else text.strip().lower(), False
    while rest:
        if not (part := _PART.match(rest)) or not (part[5] or groups):
            raise _refusal(f"Cannot read the working hours {text!r}.")
        if part[5]:
            if not groups or groups[-1][1] or is_closed:
                groups.append(([], []))
            first, last = _day(part[5]), _day(part[6] or part[5])
            groups[-1][0].extend((first + step) % 7 for step in range((last - first) % 7 + 1))
        else:
            opens, closes = (60 * int(part[at]) + int(part[at + 1] or 0) for at in (1, 3))
            if opens >= MINUTES_A_DAY or closes > MINUTES_A_DAY:
                raise _refusal(f"The working hours {part[0].strip(' ,;')!r} go past 24:00.")
            if opens == closes:
                raise _refusal(f"The working hours {part[0].strip(' ,;')!r} have no time in them.")
            if closes < opens <= NOON and not part[3].startswith("0"):  # Nobody means 20 hours by 9-5.
                raise _refusal(f"The working hours {part[0].strip(' ,;')!r} need the 24-hour clock.")
            groups[-1][1].append((opens, closes))
        rest, is_closed = rest[part.end() :], ";" in part[0]
    return groups


def _day(name: str) -> int:
    found = [number for number, day in enumerate(DAYS) if day.startswith(name)]
    if len(name) < 2 or not found:
        raise _refusal(f"The working hours name the day {name!r}, and the days are Mon, Tue, Wed, Thu, Fri, Sat, Sun.")
    return found[0]


def _refusal(cause: str) -> InputError:
    return InputError(cause, "Write {working_hours} like Mon-Fri 09:00-17:00.", option="working_hours")
