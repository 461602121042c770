"""Arithmetic on the time that is worked. An instant is worked if the local wall clock says so."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_micros, to_times
from pipeline.kpis.sla.days_off import days_off
from pipeline.kpis.sla.working_hours import ALWAYS, MINUTES_A_DAY, read_week

MINUTE = DAY // MINUTES_A_DAY
LAST_YEAR = 2260
"""What would be due after it is due in it."""
YEARS_AT_ONCE = 4
"""Tables are made for blocks of years, so that similar questions share one."""


@dataclass(frozen=True)
class WorkingTime:
    hours: str = ALWAYS
    holidays: tuple[str, ...] = ()
    timezone: str = "UTC"

    @property
    def is_always(self) -> bool:
        return self.hours == ALWAYS and not self.holidays

    def between(self, starts: Array, ends: Array) -> Array:
        """Return the microseconds worked from each start to its end."""
        if self.is_always or not len(starts):
            return ends - starts
        shifts = _shifts(self, _years(starts.min(), ends.max()))
        return shifts.worked_by(ends) - shifts.worked_by(starts)

    def after(self, starts: Array, amounts: Array) -> Array:
        """Return the first instant by which each amount has been worked since its start."""
        if self.is_always or not len(starts):
            return starts + amounts
        ahead = max(float(amounts.max()) / read_week(self.hours).minutes.mean(), DAY)
        while True:
            years = _years(starts.min(), int(min(starts.max() + ahead, NEVER - 1)))
            wanted = (shifts := _shifts(self, years)).worked_by(starts) + amounts
            if wanted.max() <= shifts.worked[-1] or years.stop > LAST_YEAR:
                return np.maximum(shifts.reaching(wanted), starts)
            ahead *= 2

    def business_days_after(self, starts: Array, days: int) -> Array:
        """Return the same local time so many business days later: Monday to Friday, but for holidays."""
        if not len(starts):
            return starts
        local = to_times(starts).tz_convert(self.timezone).tz_localize(None).to_numpy()
        dates = local.astype("datetime64[D]")
        off = days_off(self.holidays, _years(starts.min(), starts.max() + (2 * days + 31) * DAY))
        moved = pd.DatetimeIndex(local + (np.busday_offset(dates, days, roll="backward", holidays=off) - dates))
        zoned = moved.tz_localize(
            self.timezone, ambiguous=np.zeros(len(moved), dtype=bool), nonexistent="shift_forward"
        )
        return to_micros(pd.Series(zoned))


@dataclass(frozen=True, eq=False)
class _Shifts:
    opens: Array
    worked: Array
    """Before each shift, and then after all."""

    def worked_by(self, instants: Array) -> Array:
        shift = (np.searchsorted(self.opens, instants, side="right") - 1).clip(0)
        return np.minimum(self.worked[shift] + (instants - self.opens[shift]).clip(0), self.worked[shift + 1])

    def reaching(self, worked: Array) -> Array:
        worked = np.minimum(worked, self.worked[-1])
        shift = (np.searchsorted(self.worked, worked) - 1).clip(0)
        return self.opens[shift] + worked - self.worked[shift]


def _years(first: int, last: int) -> range:
    since, until = (
        int(np.datetime64(int(instant), "us").astype("datetime64[Y]").astype(int)) + 1970
        for instant in (first - 2 * DAY, last + 2 * DAY)
    )
    since, until = min(since, LAST_YEAR), min(until, LAST_YEAR)
    return range(since - since % YEARS_AT_ONCE, until - until % YEARS_AT_ONCE + YEARS_AT_ONCE)


@lru_cache(maxsize=32)
def _shifts(time: WorkingTime, years: range) -> _Shifts:
    days = np.arange(*(np.datetime64(year - 1970, "Y") for year in (years.start, years.stop)), dtype="datetime64[D]")
    midnights = days.astype(np.int64) * DAY
    worked_days = midnights[~np.isin(days, days_off(time.holidays, years))]
    edges = [
        np.flatnonzero(np.diff(day, prepend=False, append=False)) * MINUTE
        for day in read_week(time.hours).minutes.reshape(7, -1)
    ]
    weekdays = (worked_days // DAY + 3) % 7  # 1970 began on a Thursday.
    by_day = [(worked_days[weekdays == day, None] + edges[day]).ravel() for day in range(7)]
    local = np.sort(np.concatenate(by_day)).reshape(-1, 2)
    # Cutting at each change of offset counts a repeated hour twice and a skipped one not at all.
    shifts = [np.full((1, 2), midnights[0] - DAY)]
    for since, until, offset in _offsets(midnights, time.timezone):
        near = local[np.searchsorted(local[:, 1], since + offset) : np.searchsorted(local[:, 0], until + offset)]
        shifts.append((near - offset).clip(since, until))
    opens, closes = np.concatenate(shifts).T
    return _Shifts(opens, np.append(0, np.cumsum(closes - opens)))


def _offsets(midnights: Array, timezone: str) -> list[tuple[int, int, int]]:
    """Return since when and until when the zone has each of its offsets from UTC."""

    def at(instants: Array) -> Array:
        return to_micros(pd.Series(to_times(instants).tz_convert(timezone).tz_localize(None))) - instants

    minutes = midnights[np.flatnonzero(np.diff(at(midnights))), None] + np.arange(MINUTES_A_DAY + 1) * MINUTE
    offsets = at(minutes.ravel()).reshape(minutes.shape)
    since = np.append(midnights[0] - DAY, minutes[:, 1:][np.diff(offsets) != 0])
    return list(zip(since, [*since[1:], midnights[-1] + 2 * DAY], at(since), strict=True))
