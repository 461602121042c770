"""An SLA clock that ticks once a minute, written without any of the product's arithmetic."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)


@cache
def wall_time(minute, zone):
    local = datetime.fromtimestamp(60 * minute, UTC).astimezone(ZoneInfo(zone))
    return local.date(), local.weekday(), 60 * local.hour + local.minute


@dataclass
class MinuteClock:
    """Times are minutes since 1970. A case is a list of (minute, activity, minutes allowed or ("by", minute))."""

    zone: str = "UTC"
    shifts: list = field(default_factory=lambda: [(day, 0, 1440) for day in range(7)])
    """Weekday, first minute and length."""
    holidays: set = field(default_factory=set)
    pauses: tuple = ("Wait",)
    stop: str | None = "Resolve"

    def is_worked(self, minute):
        date, weekday, of_day = wall_time(minute, self.zone)
        return date not in self.holidays and any(
            ((weekday - day) * 1440 + of_day - first) % (7 * 1440) < length for day, first, length in self.shifts
        )

    def read(self, events, now):
        """Return the due time, whether it has been missed, whether the clock is paused, and when it stopped."""
        minute, counted_at, missed, stopped, waiting = events[0][0], [events[0][0]], None, None, list(events)
        while True:
            if waiting and waiting[0][0] == minute:
                was_stopped = stopped
                while waiting and waiting[0][0] == minute:
                    _, activity, allowed = waiting.pop(0)
                    if activity in (self.stop, "Close"):
                        stopped = was_stopped or minute
                    elif activity != "Survey":
                        stopped = None
            due = allowed[1] if isinstance(allowed, tuple) else next(iter(counted_at[allowed : allowed + 1]), None)
            if minute == now:
                break
            if missed is None and not stopped and due is not None and due <= minute:
                missed = due
            minute += 1
            if not stopped and activity not in self.pauses and self.is_worked(minute - 1):
                counted_at.append(minute)
        while missed is None and due is None:
            minute += 1
            if self.is_worked(minute - 1):
                counted_at.append(minute)
            due = minute if len(counted_at) > allowed else None
        due = missed or due
        return due, due < (stopped or now), activity in self.pauses and not stopped, stopped
