"""Columns that an export rewrites on a case's earlier rows, which shows in the cases that still run."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array
from pipeline.features.leaks.column import ENOUGH_CASES, NEARLY_ALL, RARE_CASES, Column, Values

STAND_INS = {"0", "0.0", "-1", "-1.0", "n", "no", "false", "none", "nan", "nat"}
HARDLY_ANY = 1 - NEARLY_ALL
MOSTLY_MISSING = 0.1
"""Running cases have the column at most this often, as a share of how often finished ones do."""
ENOUGH_EXPECTED = ENOUGH_CASES / 2
"""Seeing none where this many cases are expected is no accident."""
COPY_AGREEMENT = 0.98
HALFWAY_AGREEMENT = 0.75
"""Below this the other column really changed along the way, so that agreeing with it now is telling."""
OLDEST_RUNNING = 0.1
"""The quantile of the running cases' starts from which "recent" counts; a few stragglers are far older."""
STILL_IN_USE = 0.25
"""A value is still in use if recent cases have it this often, as a share of how often all do."""
EARLIER_CLOCKS = 30
QUIET_CLOCKS = 0.1


def changed_on_old_rows(column: Column) -> str | None:
    if column.name in column.log.schema.overwritten:
        return "A later export had other values in it on old rows, so it does not show what was known at the time."
    return None


def is_missing_while_running(column: Column) -> str | None:
    log, filled = column.log, column.at_first_event.notna().to_numpy()
    # Cases that ended at once were never at that stage.
    finished, running = log.finished & (log.case_ends > log.case_starts), column.facts.running
    if (
        min(running.sum(), finished.sum()) < ENOUGH_CASES
        or filled[running].mean() > MOSTLY_MISSING * filled[finished].mean()
    ):
        return None
    if filled[finished].mean() * running.sum() < ENOUGH_EXPECTED:
        return None
    return "Finished cases have it from their first event while running cases lack it, so it is filled in later."


def is_set_at_the_end(column: Column) -> str | None:
    """A column may hold a stand-in such as 0 or "no" while its case runs."""
    log, marked = column.log, column.is_unusual
    # An export may also hold only one product's running cases, so an ordinary value proves nothing.
    is_stand_in = marked[log.finished].sum() > NEARLY_ALL * log.finished.sum() or (
        str(column.at_first_event[marked.argmin()]).lower() in STAND_INS
    )
    if is_stand_in and _none_is_waiting(column, marked, log.case_ends):
        return (
            "Nearly all running cases have one value, unlike the cases that were open before, so it is set afterwards."
        )
    return None


def is_set_by_an_activity(column: Column) -> str | None:
    """An honest attribute may also decide on an activity, but then some running cases are on their way to it."""
    log, done = column.log, column.facts.first_executions
    if column.facts.running.sum() < ENOUGH_CASES:
        return None
    case, activity = done["case"].to_numpy(), done["activity"].cat.codes.to_numpy()
    for stand_in in np.argsort(-np.bincount(column.labels))[:2]:
        marked = column.labels != stand_in
        wrong = marked[log.finished].sum() + np.bincount(activity, log.finished[case] * np.where(marked[case], -1, 1))
        fewer = min(marked[log.finished].sum(), (~marked)[log.finished].sum())
        if fewer < RARE_CASES or wrong.min() > HARDLY_ANY * fewer:
            continue
        reached = done[activity == wrong.argmin()]
        until = log.case_ends.copy()
        until[reached["case"]] = reached["start"]
        if _none_is_waiting(column, marked, until):
            return f"It is set once {reached['activity'].iloc[0]} has happened, but stands on the earlier events too."
    return None


def copies_a_latest_value(column: Column) -> str | None:
    """Running cases agree with the other column wherever they stand, while finished ones did so only in the end."""
    if column.facts.running.sum() < ENOUGH_CASES or not column.is_stamped:
        return None
    # Two flags that are off in all running cases agree too.
    first = column.at_first_event.where(column.is_unusual)

    def agreement(others: Values) -> Array:
        own = pd.Index(first.take(others.cases).to_numpy(object), dtype=object)
        both = (others.codes >= 0) & own.notna()
        compared, same = both.sum(axis=1), (both & (others.codes == others.distinct.get_indexer(own))).sum(axis=1)
        return same / np.where(compared >= ENOUGH_CASES, compared, np.nan)

    copied = (agreement(column.facts.now) >= COPY_AGREEMENT) & (agreement(column.facts.halfway) < HALFWAY_AGREEMENT)
    names = column.facts.now.columns[copied]
    return f"It repeats the case's latest {names[0]} on the earlier events too." if len(names) else None


def _none_is_waiting(column: Column, marked: Array, until: Array) -> bool:
    """Tell whether marked cases, short of their instant in `until`, used to be among the open ones and now are not."""
    log, running, starts = column.log, column.facts.running, column.log.case_starts
    if running.sum() < ENOUGH_CASES:
        return False
    since = np.quantile(starts[running], OLDEST_RUNNING)
    # The same is seen of a value that went out of use, but then recent cases lack it too.
    recent = marked[log.finished & (starts > since)]
    if not recent.any() or recent.mean() < marked[log.finished].mean() * STILL_IN_USE:
        return False
    # And it is seen when no cases have come in for a while, so that all are past that point.
    usual_wait = np.median((until - starts)[marked & log.finished])
    if (running & (starts > log.known_until - usual_wait)).sum() < ENOUGH_EXPECTED:
        return False
    # Quick cases may all be closed at night, so the quietest of the earlier clocks count.
    clocks = np.random.default_rng(0).uniform(np.median(starts[starts <= since]), since, (EARLIER_CLOCKS, 1))
    was_open = (starts <= clocks) & (log.case_ends > clocks)
    shares = (was_open & marked & (until > clocks)).sum(axis=1) / np.maximum(was_open.sum(axis=1), 1)
    expected = np.quantile(shares, QUIET_CLOCKS) * running.sum()
    return bool(expected >= RARE_CASES and (running & marked & (until == NEVER)).sum() <= HARDLY_ANY * expected)
