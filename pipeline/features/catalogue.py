"""The features that Casecast knows. None of them looks past its moment's clock."""

import calendar

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, to_micros, to_times
from pipeline.core.event_log import Schema
from pipeline.core.moments import Moments
from pipeline.features.feature import Feature
from pipeline.features.keys import FeatureKey, Style
from pipeline.kpis import Kpi
from pipeline.kpis.targets import Deadline

LAST_ACTIVITY = FeatureKey("last-activity")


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


def _in_progress(moments: Moments) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(moments.busy.astype(int), ["completed", "in progress"]))


WAITING = Feature(FeatureKey("waiting"), lambda moments: moments.waiting_days)
ELAPSED = Feature(FeatureKey("age"), lambda moments: moments.elapsed_days)
STEPS = Feature(FeatureKey("events"), lambda moments: moments.length.astype(float))
WEEKDAY = Feature(FeatureKey("weekday"), _weekday)
HOUR = Feature(FeatureKey("hour"), _hour)
IN_PROGRESS = Feature(FeatureKey("in-progress"), _in_progress)


def gap(lag: int = 0) -> Feature:
    return Feature(FeatureKey("gap"), lambda moments: _gap_days(moments, lag), variant=lag)


def duration(lag: int = 0) -> Feature:
    return Feature(FeatureKey("duration"), lambda moments: _duration_days(moments, lag), variant=lag)


def activity(schema: Schema, lag: int = 0) -> Feature:
    key = FeatureKey("earlier-activity") if lag else LAST_ACTIVITY
    return Feature(key, lambda moments: _earlier(moments, moments.log.events["activity"], lag), schema.activity, lag)


def attribute(name: str, style: Style, lag: int = 0, *, past: bool = False) -> Feature:
    """Return a log column's latest value; a date counts from the clock, so that it cannot reveal the calendar."""

    def read(moments: Moments) -> pd.Series | Array:
        values = _earlier(moments, moments.log.attributes[name], lag) if lag else moments.value(name)
        if style is not Style.DAYS:
            return values
        micros = to_micros(values)
        return np.where(micros < NEVER, (micros - moments.clock) / (-DAY if past else DAY), np.nan)

    kinds = {Style.CATEGORY: "text", Style.NUMBER: "number", Style.DAYS: "since-date" if past else "until-date"}
    return Feature(FeatureKey(kinds[style], name), read, name, lag)


def count(schema: Schema, name: str) -> Feature:
    def read(moments: Moments) -> Array:
        rows = moments.log.rows_of(name)
        in_earlier_cases = moments.count_before(rows, moments.first)
        return (moments.count_before(rows, moments.stop) - in_earlier_cases).astype(np.float32)

    return Feature(FeatureKey("count", name), read, schema.activity, None)


def time_since(schema: Schema, name: str) -> Feature:
    def read(moments: Moments) -> Array:
        rows = np.concatenate([[-1], moments.log.rows_of(name)])
        last = rows[moments.count_before(rows[1:], moments.stop)]
        return np.where(last >= moments.first, (moments.clock - moments.log.ends[last]) / DAY, np.nan)

    return Feature(FeatureKey("since", name), read, schema.activity, None)


def so_far(kpi: Kpi) -> Feature:
    return Feature(FeatureKey("cost"), kpi.so_far, kpi.source or "", kpi)


def time_to_deadline(deadline: Deadline) -> Feature:
    return Feature(FeatureKey("deadline"), deadline.days_left, deadline.due or "", deadline)
