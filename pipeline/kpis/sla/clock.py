"""When the SLA clock runs."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, field_validator, model_validator

from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog, require_known_activities
from pipeline.core.moments import Moments
from pipeline.core.names import Names
from pipeline.kpis.base import activity_names, has_activity
from pipeline.kpis.sla.days_off import read_holiday
from pipeline.kpis.sla.working_hours import ALWAYS, read_week
from pipeline.kpis.sla.working_time import WorkingTime

ENOUGH_EVENTS = 10
"""With fewer events of an activity after a stop, all of its events tell whether it reopens a case."""


class ClockOptions(BaseModel, frozen=True):
    stops_at: tuple[str, ...] = ()
    """The clock stops at any of these activities, and at the latest when the case ends."""
    reopens_at: tuple[str, ...] = ()
    """What starts it again. Unless given, any activity that is usually followed by another stop."""
    pauses_during: tuple[str, ...] = ()
    """It stands still while one of these is the case's latest activity."""
    working_hours: str = ALWAYS
    """Like "Mon-Fri 09:00-17:00", in the log's time zone."""
    holidays: tuple[str, ...] = ()
    """Country or region codes such as DE or DE-BY, and dates such as 2025-12-24."""

    @field_validator("stops_at", "reopens_at", "pauses_during", "holidays", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        names = [given] if isinstance(given, str) else given or ()
        return [name for name in names if name != ""] if isinstance(names, list | tuple) else names

    @field_validator("working_hours")
    @classmethod
    def _is_a_week(cls, text: str) -> str:
        return ALWAYS if read_week(text).minutes.all() else text.strip()

    @field_validator("holidays")
    @classmethod
    def _are_known(cls, named: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(read_holiday, named)))

    @model_validator(mode="after")
    def _gives_each_activity_one_meaning(self) -> Self:
        for name in sorted(set(self.stops_at) & {*self.pauses_during, *self.reopens_at}):
            other = "pause during" if name in self.pauses_during else "start again at"
            raise InputError(f"The clock cannot both stop at {name!r} and {other} it. Choose one.", option="stops_at")
        return self

    @property
    def is_plain(self) -> bool:
        """Whether the clock simply runs from a case's start to its end."""
        return not (self.stops_at or self.pauses_during) and self.working_time("UTC").is_always

    def worded(self, names: Names) -> str:
        """Return "The SLA clock counts Mon-Fri 9-17, pauses during Waiting and stops at Resolved."."""
        hours = "day and night" if self.working_hours == ALWAYS else self.working_hours
        paused, stopped = (" or ".join(names.route(steps)) for steps in (self.pauses_during, self.stops_at))
        parts = [
            f"counts {hours}{' except on holidays' * bool(self.holidays)}",
            paused and f"pauses during {paused}",
            stopped and f"stops at {stopped}",
        ]
        *others, last = filter(None, parts)
        return f"The SLA clock {', '.join(others)}{' and ' * bool(others)}{last}."

    def working_time(self, timezone: str) -> WorkingTime:
        return WorkingTime(self.working_hours, self.holidays, timezone)


class SlaClock(ClockOptions, frozen=True):
    """Options that have been checked against a log."""

    stays_stopped_at: tuple[str, ...] = ()
    """The activities that merely follow a stop, such as Closed after Resolved."""

    @classmethod
    def of(cls, options: ClockOptions, log: EventLog) -> Self:
        if options.reopens_at and not options.stops_at:
            raise InputError(
                "Only a clock that has stopped can start again.", "Give {stops_at} too.", option="stops_at"
            )
        # A rare step may be missing from a sample or from the part before a replay's clock, but a stop must not.
        named = list(map(str, log.events["activity"].cat.categories))
        for option, known in {"stops_at": activity_names(log), "reopens_at": named, "pauses_during": named}.items():
            try:
                require_known_activities(getattr(options, option), known)
            except InputError as error:
                raise InputError(error.cause, "Correct {" + option + "}.", option=option) from None
        aftermath = _aftermath(log, options.stops_at) if options.stops_at and not options.reopens_at else ()
        return cls(**{name: getattr(options, name) for name in ClockOptions.model_fields}, stays_stopped_at=aftermath)

    @property
    def without_stop(self) -> Self:
        """The clock of a milestone, which is its own stop."""
        return self.model_copy(update={"stops_at": (), "reopens_at": (), "stays_stopped_at": ()})

    def reopening(self, log: EventLog) -> np.ndarray:
        """Return the events that would start a stopped clock again."""
        if self.reopens_at:
            return has_activity(log, self.reopens_at)
        return ~has_activity(log, self.stops_at + self.stays_stopped_at)


def _aftermath(log: EventLog, stops_at: tuple[str, ...]) -> tuple[str, ...]:
    """Return the activities that, in the cases that have a stop, are mostly not followed by another."""
    is_stop, seen = has_activity(log, stops_at), Moments.after(log, np.arange(len(log.events)))
    after, before = seen.last_row(is_stop) >= 0, seen.next_row(is_stop) >= 0
    # An open case may yet stop again, so it only speaks for activities that no finished one has.
    events = pd.DataFrame({"activity": log.events["activity"], "before": before})
    finished, counts = log.finished[log.case_of], (after | before) & ~is_stop

    def shares(wanted: np.ndarray, least: int) -> pd.Series:
        found = events[counts & wanted].groupby("activity", observed=True)["before"].agg(["mean", "size"])
        return found["mean"][found["size"] >= least].rename(index=str)

    followed = {**shares(counts, 1), **shares(finished, 1), **shares(finished & after, ENOUGH_EVENTS)}
    return tuple(sorted(name for name, share in followed.items() if share < 0.5))
