"""The features that Casecast knows. None of them looks past its moment's clock."""

import calendar

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_micros, to_times
from pipeline.core.event_log import Schema
from pipeline.core.moments import Moments
from pipeline.features.feature import Feature, Style, not_yet_done
from pipeline.kpis import Kpi
from pipeline.kpis.targets import Deadline

LAST_ACTIVITY = "Last activity"


def local_times(moments: Moments, micros: Array) -> pd.DatetimeIndex:
    return to_times(micros).tz_convert(moments.log.schema.timezone)


def _weekday(moments: Moments) -> pd.Series:
    return pd.Series(
        pd.Categorical.from_codes(local_times(moments, moments.clock).day_of_week, list(calendar.day_name))
    )


def _hour(moments: Moments) -> Array:
    return np.asarray(local_times(moments, moments.clock).hour, dtype=float)


def _gap_days(moments: Moments, lag: int = 0) -> Array:
    rows = moments.stop - 1 - lag
    ends = moments.log.ends
    return np.where(rows > moments.first, (ends[rows.clip(0)] - ends[(rows - 1).clip(0)]) / DAY, np.nan)


def _duration_days(moments: Moments, lag: int = 0) -> Array:
    rows = moments.stop - 1 - lag
    log = moments.log
    return np.where(rows >= moments.first, (log.ends[rows.clip(0)] - log.starts[rows.clip(0)]) / DAY, np.nan)


def _earlier(moments: Moments, column: pd.Series, lag: int) -> pd.Series:
    """Return a column's value `lag` steps before the current one."""
    rows = moments.first + moments.length - 1 - lag if lag else moments.latest
    return pd.Series(column.array.take(np.where(rows >= moments.first, rows, -1), allow_fill=True))


WAITING = Feature(
    "Time since last event",
    Style.DAYS,
    lambda moments: moments.waiting_days,
    definition="How long nothing has happened in the case.",
)
ELAPSED = Feature(
    "Case age", Style.DAYS, lambda moments: moments.elapsed_days, definition="The time since the case started."
)
STEPS = Feature(
    "Events so far",
    Style.NUMBER,
    lambda moments: moments.length.astype(float),
    definition="How many events the case has had.",
)
WEEKDAY = Feature("Day of the week", Style.CATEGORY, _weekday, definition="The day on which the forecast is made.")
HOUR = Feature("Time of day", Style.HOUR, _hour, definition="The hour at which the forecast is made.")
IN_PROGRESS = Feature(
    "Current step",
    Style.CATEGORY,
    lambda moments: pd.Series(pd.Categorical.from_codes(moments.busy.astype(int), ["completed", "in progress"])),
    definition="Whether the case's last activity is still being worked on.",
)


def gap(lag: int = 0) -> Feature:
    return Feature(
        "Time between recent events",
        Style.DAYS,
        lambda moments: _gap_days(moments, lag),
        definition="The time from one of the case's latest events back to the one before it.",
        missing="Time between recent events: none yet",
    )


def duration(lag: int = 0) -> Feature:
    return Feature(
        "Recent activity's duration",
        Style.DAYS,
        lambda moments: _duration_days(moments, lag),
        definition="How long a recently completed activity took, from its start to its end.",
        missing="Recent activity's duration: none yet",
    )


def activity(schema: Schema, name: str = LAST_ACTIVITY, lag: int = 0) -> Feature:
    return Feature(
        name,
        Style.CATEGORY,
        lambda moments: _earlier(moments, moments.log.events["activity"], lag),
        attribute=schema.activity,
        missing=f"{name}: none",
    )


def attribute(name: str, style: Style, lag: int = 0, *, past: bool = False) -> Feature:
    """Return a log column's latest value; a date counts from the clock, so that it cannot reveal the calendar."""

    def read(moments: Moments) -> pd.Series | Array:
        values = _earlier(moments, moments.log.attributes[name], lag) if lag else moments.value(name)
        if style is not Style.DAYS:
            return values
        micros = to_micros(values)
        return np.where(micros < NEVER, (micros - moments.clock) / (-DAY if past else DAY), np.nan)

    if past:
        return Feature(f"Time since {name}", style, read, name, f"The time since the date in {name}.")
    if style is Style.DAYS:
        definition = f"The time from now to the date in {name}; negative once it has passed."
        return Feature(f"Time until {name}", style, read, attribute=name, definition=definition)
    return Feature(name, style, read, attribute=name)


def count(schema: Schema, name: str) -> Feature:
    def read(moments: Moments) -> Array:
        rows = moments.log.rows_of(name)
        return (np.searchsorted(rows, moments.stop) - np.searchsorted(rows, moments.first)).astype(np.float32)

    definition = f"How many times {name} has been completed in the case."
    return Feature(name, Style.COUNT, read, attribute=schema.activity, definition=definition)


def time_since(schema: Schema, name: str) -> Feature:
    def read(moments: Moments) -> Array:
        rows = np.concatenate([[-1], moments.log.rows_of(name)])
        last = rows[np.searchsorted(rows, moments.stop) - 1]
        return np.where(last >= moments.first, (moments.clock - moments.log.ends[last]) / DAY, np.nan)

    definition = f"The time since {name} was last completed in the case."
    return Feature(f"Time since {name}", Style.DAYS, read, schema.activity, definition, not_yet_done(name))


def so_far(kpi: Kpi) -> Feature:
    definition = "What the case's completed activities have cost."
    return Feature("Cost so far", Style.MONEY, kpi.so_far, attribute=kpi.source or "", definition=definition)


def time_to_deadline(deadline: Deadline) -> Feature:
    definition = f"The time from now to the case's deadline ({deadline.text}); negative once it has passed."
    return Feature("Time to deadline", Style.DAYS, deadline.days_left, deadline.due or "", definition)
