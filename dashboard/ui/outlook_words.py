"""The outlook in sentences. Each is about one group of a projection."""

import numpy as np
import pandas as pd

from dashboard.ui.wording import count_of, write_date
from pipeline.analysis.outlook import Outlook
from pipeline.core.names import Names
from pipeline.kpis import Kpi, Quantity, TimeLeft
from pipeline.kpis.outcomes import Occurs
from pipeline.kpis.times import Timed
from pipeline.outlook.projection import Projection, Range

SETTLED_DAYS = 21
MISSED_COMPLETIONS = 10
"""A quiet spell is worth a warning if it should have had so many."""


def about(count: float) -> str:
    """Return an expected count. A small one keeps a decimal, or a likely case would read as none."""
    return f"{count:,.0f}" if count >= 9.95 else f"{count:.1f}".removesuffix(".0")


def write_span(ends: Range, group: int, day: int) -> str:
    low, high = (round(end[group, day - 1]) for end in ends)
    return f"{low:,} to {high:,}" if low < high else f"{low:,}"


def within(days: int) -> str:
    return "a week" if days == 7 else f"{days // 7} weeks" if days % 7 == 0 else count_of(days, "day")


def cleared_sentence(ahead: Projection, group: int, day: int, whose: str = "") -> str:
    if not (running := round(ahead.open[group, 0])):
        return f"No case is open{whose}."
    cleared, span = about(ahead.cleared[group, day - 1]), write_span(ahead.cleared_range(), group, day)
    return f"Of {count_of(running, 'open case')}{whose}, about {cleared} should finish within {within(day)} ({span})."


def backlog_sentence(ahead: Projection, group: int, day: int) -> str:
    arrivals, backlog = about(ahead.arrivals[group, :day].sum()), about(ahead.backlog[group, day - 1])
    span = write_span(ahead.backlog_range(), group, day)
    return f"About {arrivals} should arrive within {within(day)}, and the backlog then stand at {backlog} ({span})."


def breach_sentence(ahead: Projection, group: int, day: int, late: int) -> str:
    total, running = about(ahead.breaches[group, :day].sum()), about(ahead.running.breaches[group, day - 1])
    of_them = {"0": "none", total: "all"}.get(running, running)
    coming = f"About {total} should miss their deadline in that time, {of_them} of them open now."
    already = f" {count_of(late, 'open case')} {'has' if late == 1 else 'have'} missed it already." * (late > 0)
    return ("No case should miss its deadline in that time." if total == "0" else coming) + already


def expected_sentence(kpi: Kpi, expected: pd.Series, names: Names) -> str:
    """Return what the open cases come to in all, for a KPI that is no time."""
    if expected.empty:
        return ""
    if kpi.classes:
        likely = expected[expected >= 0.05].sort_values(ascending=False)
        counts = [f"{about(count)} “{kpi.name_class(name, names)}”" for name, count in likely.head(5).items()]
        rest = [f"{about(likely[5:].sum())} others"] * (len(likely) > 5)
        return f"{kpi.title}: expect about {', '.join(counts + rest)}." if counts else ""
    if isinstance(kpi, Quantity):
        spent = f", of which {kpi.write(expected['so_far'])} so far" if "so_far" in expected else ""
        return f"{kpi.title}: the open cases should add up to about {kpi.write(expected['total'])} by their end{spent}."
    to_come = "is still to come" if isinstance(kpi, Occurs) else "should come true"
    return f"{kpi.title}: added up, it {to_come} in about {about(expected['total'])} of the open cases."


def pace_sentence(pace: pd.Series) -> str:
    """Return "174 open, clears 61 a week, 2.9 weeks of backlog and growing" for a row of `paces_of`."""
    trend = f" and {pace['trend']}" if pace["trend"] else ""
    if not pace["completions"]:
        return f"{pace['open']:,} open{trend}, and none finished lately"
    lasts = f", {write_weeks(pace['weeks_of_backlog'])} of backlog{trend}" if pace["open"] else ""
    return f"{pace['open']:,} open, clears {about(pace['completions'])} a week{lasts}"


def write_weeks(weeks: float) -> str:
    if weeks <= 0.5 / 7:
        return "under a day"
    return count_of(round(7 * weeks), "day") if weeks < 1.05 else f"{about(weeks)} weeks"


def finished_means(kpi: Kpi, names: Names) -> str:
    if isinstance(kpi, TimeLeft) and kpi.milestones:
        steps = kpi.milestones
    else:
        steps = kpi.deadline.clock.stops_at if isinstance(kpi, Timed) else ()
    reached = " or ".join(f"“{names.value(None, step)}”" for step in steps)
    return f"A case counts as finished once it reaches {reached}, or ends." if steps else ""


def capacity_sentence(ahead: Projection, group: int, day: int) -> str:
    """Return what it would take to end with no more backlog than today.

    The forecast's own pace is named, since for a stuck queue it is well above that of the last weeks.
    """
    running, backlog = ahead.open[group, 0], ahead.backlog[group, day - 1]
    arrivals, completions = (7 * daily[group, :day].mean() for daily in (ahead.arrivals, ahead.completions))
    expected = f"The backlog should be {about(backlog)} in {within(day)}, with {about(completions)} finishing a week."
    if min(backlog - running, running) < 1 or about(arrivals) == about(completions):
        return expected
    return f"{expected} Holding it at {running:,.0f} would take {about(arrivals)} a week."


def what_if_sentence(ahead: Projection, group: int, day: int, arrivals: float, capacity: float) -> str:
    """The changes are shares."""
    changes = [
        f"{abs(change):.0%} {'more' if change > 0 else less} {what}"
        for change, less, what in ((arrivals, "fewer", "arrivals"), (capacity, "less", "capacity"))
        if change
    ]
    changed, usual = ahead.backlog_if(arrivals, capacity)[group, day - 1], ahead.backlog[group, day - 1]
    return f"With {' and '.join(changes)}, the backlog would be {about(changed)} in {within(day)}, not {about(usual)}."


ASSUMPTION = (
    "This assumes that capacity alone limits completions: extra arrivals wait, and extra capacity finishes as many "
    "more cases until none is left. Where cases wait for customers or for a date, a change would do less."
)


def cautions(outlook: Outlook, timezone: str) -> list[str]:
    """Return the reasons to doubt the figures."""
    found, past = [], outlook.whole.past
    finished, days = past.completions[0], past.completions.shape[1]
    if days < SETTLED_DAYS:
        found.append(f"The log shows the pace of only the last {count_of(days, 'day')}, so these forecasts are rough.")
    if not finished.any():
        found.append(f"No case has finished in the last {count_of(days, 'day')}, so the present pace is unknown.")
    elif (quiet := days - 1 - finished.nonzero()[0][-1]) >= 7 and quiet * finished.mean() >= MISSED_COMPLETIONS:
        since = write_date(outlook.instants(np.array([-quiet]))[0], timezone)
        found.append(f"No case has finished since {since}. If the log lacks some, the latest counts are too low.")
    if outlook.holidays:
        named = ", ".join(f"{day:%a} {day.day} {day:%b}" for day in outlook.holidays)
        found.append(
            f"Holidays ahead: {named}. Due times allow for them, but arrivals and completions are forecast as on "
            "ordinary days, so expect fewer of both."
        )
    if outlook.presumed:
        found.append(
            f"{count_of(outlook.presumed)} left the list of running cases without an end. They count as finished, "
            "spread over the time between the two lists. Cases that came and went between lists are missing."
        )
    return found
