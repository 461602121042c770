"""Due times against a clock that ticks once a minute."""

from datetime import timedelta

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.core.arrays import NEVER, to_times
from pipeline.core.event_log import EventLog, Schema
from pipeline.core.moments import Moments
from pipeline.core.units import Unit
from pipeline.kpis.sla.clock import SlaClock
from pipeline.kpis.targets import Deadline, Target
from pipeline.kpis.times import Late
from tests.minute_clock import MinuteClock

MINUTE = 60_000_000
DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
PLACES = [
    ("Europe/Berlin", "2024-03-29"),  # Summer time begins two days later, at 02:00.
    ("Europe/Berlin", "2024-10-25"),
    ("America/New_York", "2024-11-01"),
    ("America/Santiago", "2024-09-06"),  # At midnight.
    ("Australia/Lord_Howe", "2024-04-05"),  # By half an hour.
    ("Asia/Kolkata", "2023-12-29"),
]
ALLOWED = {"High": 120, "Medium": 480, "Low": 1000}

halves = st.integers(0, 47).map(lambda count: 30 * count)
weeks = st.one_of(
    st.just([(day, 540, 480) for day in range(5)]),
    st.just([(day, 0, 1440) for day in range(7)]),
    st.just([(day, 22 * 60, 270) for day in range(7)]),
    st.lists(st.tuples(st.integers(0, 6), halves, st.integers(12, 47).map(lambda n: 30 * n)), min_size=2, max_size=7),
)
gaps = st.one_of(st.sampled_from([0, 60, 120, 480, 1440]), st.integers(1, 1500))
activities = st.sampled_from(["Work", "Wait", "Resolve", "Survey"])
steps = st.tuples(gaps, activities, st.sampled_from(list(ALLOWED)), st.none() | st.none() | st.integers(-100, 3000))
cases = st.tuples(st.lists(steps, min_size=1, max_size=7), st.none() | gaps)


def written(shifts):
    def time(minute):
        return f"{minute // 60:02}:{minute % 60:02}"

    return "; ".join(
        f"{DAYS[day]} {time(first)}-{time((first + length - 1) % 1440 + 1)}" for day, first, length in shifts
    )


def unfolded(begins, steps, closes_after, has_dates):
    """Return a case's rows of minute, activity, priority and due date. A date holds until there is another."""
    rows, date = [], None
    for gap, activity, priority, days_ahead in steps:
        begins += gap
        date = begins + days_ahead if has_dates and days_ahead is not None else date
        rows.append((begins, activity, priority, date))
    return rows if closes_after is None else [*rows, (begins + closes_after, "Close", *rows[-1][2:])]


def log_of(histories, zone):
    def times(minutes):
        return to_times(np.array([NEVER if one is None else one * MINUTE for one in minutes]))

    case, minute, activity, priority, date = zip(
        *((number, *row) for number, rows in enumerate(histories) for row in rows), strict=True
    )
    events = {"case": case, "activity": pd.Categorical(activity), "start": times(minute), "end": times(minute)}
    spans = {
        "id": list(map(str, range(len(histories)))),
        "start": times([rows[0][0] for rows in histories]),
        "end": times([rows[-1][0] if rows[-1][1] == "Close" else None for rows in histories]),
    }
    attributes = pd.DataFrame({"Priority": pd.Categorical(priority), "Due": times(date)})
    schema = Schema(case="Case", activity="Activity", timestamp="Time", timezone=zone)
    return EventLog(pd.DataFrame(events), attributes, pd.DataFrame(spans), schema)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.sampled_from(PLACES),
    weeks,
    st.sets(st.integers(0, 6), max_size=2),
    st.lists(cases, min_size=1, max_size=3),
    st.lists(st.integers(0, 6000), min_size=1, max_size=2),
    st.booleans(),
)
def test_the_sla_clock_equals_one_that_ticks_every_minute(place, shifts, days_off, cases, looks, has_dates):
    zone, first_day = place
    begins = pd.Timestamp(first_day, tz=zone)
    holidays = {begins.date() + timedelta(days) for days in days_off}
    histories = [unfolded(int(begins.timestamp()) // 60, *case, has_dates) for case in cases]
    log, ticking = log_of(histories, zone), MinuteClock(zone, shifts, holidays)
    clock = SlaClock(
        stops_at="Resolve",
        stays_stopped_at=["Survey"],
        pauses_during="Wait",
        working_hours=written(shifts),
        holidays=sorted(map(str, holidays)),
    )
    targets = [Target.read(f"Priority={name}:{minutes}min") for name, minutes in ALLOWED.items()]
    deadline = Deadline(average_days=0, targets=targets, due="Due", clock=clock)
    late = Late(spec="", title="", unit=Unit.PROBABILITY, deadline=deadline)

    for case, rows in enumerate(histories):
        events = [(*row[:2], ALLOWED[row[2]] if row[3] is None else ("by", row[3])) for row in rows]
        for now in {rows[-1][0], *(rows[0][0] + look for look in looks)}:
            due, is_missed, is_paused, stopped = ticking.read(events, now)
            # What a log holds after the clock must change nothing.
            for seen in (log, log.as_of(to_times(np.array([now * MINUTE]))[0])):
                position = np.flatnonzero(seen.cases["id"] == str(case))
                moment = Moments.at(seen, position, np.array([now * MINUTE]))
                assert late.stops(seen, now * MINUTE)[position] == (stopped * MINUTE if stopped else NEVER)
                assert late.applies(moment) == (not stopped)
                assert deadline.paused(moment) == is_paused
                if not stopped:
                    assert deadline.instants(moment) == due * MINUTE
                    assert late.certain(moment) == is_missed
                else:
                    due, is_missed, *_ = ticking.read(events, stopped)
                assert late.breaches(seen, now * MINUTE)[position] == (due * MINUTE if is_missed else NEVER)
