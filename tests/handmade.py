"""Small logs whose answers can be worked out by hand."""

import pandas as pd

from pipeline.core.arrays import DAY, to_instant
from pipeline.core.moments import Moments
from pipeline.logs.endings import EndingOptions, learn_endings, mark_endings
from pipeline.logs.reading import read_log

MONDAY = pd.Timestamp("2024-01-01", tz="UTC")


def day(number):
    return MONDAY + pd.to_timedelta(number, unit="D")


def log_of(frame, end_activities=("Close",)):
    log = read_log(frame).log
    return mark_endings(log, learn_endings(log, EndingOptions(end_activities=end_activities)))[0]


def log_of_steps(**cases):
    """Each case is a list of (activity, day) or (activity, start day, end day). None is marked as finished."""
    rows = [(case, step[0], step[1], step[-1]) for case, steps in cases.items() for step in steps]
    table = pd.DataFrame(rows, columns=["case", "activity", "start", "end"])
    return read_log(table.assign(**{name: day(table[name].astype(float)) for name in ("start", "end")})).log


def two_steps(starts, days, **attributes):
    """Return the rows of cases that open on some days and close some days later."""
    opening = pd.DataFrame({"Case": [f"{n:05}" for n in range(len(starts))], "Activity": "Open", **attributes})
    closing = opening.assign(Activity="Close", Timestamp=day(starts + days))
    return pd.concat([opening.assign(Timestamp=day(starts)), closing], ignore_index=True)


def moment(log, case_id, on_day):
    case = pd.Index(log.cases["id"]).get_indexer([case_id])
    return Moments.at(log, case, case * 0 + to_instant(MONDAY) + round(on_day * DAY))
