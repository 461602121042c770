"""A desk's daily counts, worked out from a plain table of cases with the columns start, end and group."""

import pandas as pd

DAY = pd.Timedelta(days=1)


def open_at(cases, time):
    return (cases["start"] <= time) & ~(cases["end"] <= time)


def day_counts(cases, clock, day, allowed):
    """Return one day's counts by group. A case breaches when it is still open `allowed` after its start."""
    until, due = clock + day * DAY, cases["start"] + allowed
    times = {"arrivals": cases["start"], "completions": cases["end"], "breaches": due.where(~(cases["end"] <= due))}
    counts = {name: time.between(until - DAY, until, inclusive="right") for name, time in times.items()}
    return pd.DataFrame(counts | {"backlog": open_at(cases, until)}).groupby(cases["group"]).sum()


def assert_past_is_true(history, cases, clock, allowed):
    cases = cases[cases["start"] <= clock]
    assert history["day"].max() == 0
    for day, rows in history.groupby("day"):
        expected = day_counts(cases, clock, day, allowed)
        found = rows.set_index("group")[list(expected)].reindex(expected.index, fill_value=0)
        assert found.to_dict() == expected.to_dict(), day
