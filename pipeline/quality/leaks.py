"""Which columns may become features: not ids, and not what was filled in after the case ended."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from pipeline.arrays import DAY, NEVER, Array, to_micros, to_times
from pipeline.kpis import Kpi
from pipeline.kpis.amounts import FinalNumber
from pipeline.kpis.base import at_end, at_start, require_column
from pipeline.kpis.outcomes import FinalCategory, NextActivity
from pipeline.kpis.times import Timed
from pipeline.logs.event_log import EventLog
from pipeline.logs.time_text import MINUTE
from pipeline.quality.column import Column, Facts

SAMPLE_CASES = 10_000
ENOUGH_CASES = 20
RARE_CASES = 5
"""A rare outcome may have no more cases than this, and a column that picks out just those does not do so by chance."""
TIME_UNITS = DAY / np.array([1 / 7, 1, 24, 1440, 86_400, 86_400_000])
HINDSIGHT_WORDS = {
    *("closed", "close", "closing", "resolved", "resolution", "final", "last", "end", "ended", "enddate", "finished"),
    *("status", "state", "outcome", "result", "variant", "completed", "complete", "cancelled", "canceled"),
    *("duration", "throughput", "breach", "breached", "overdue"),
}
PLAN_WORDS = {
    *("planned", "plan", "due", "deadline", "target", "expected", "promised", "requested", "initial", "name"),
    *("estimated", "estimate", "scheduled"),
}
STAND_INS = {"0", "0.0", "-1", "-1.0", "n", "no", "false", "none", "nan", "nat"}
ID_WORDS = {"id", "key", "number", "nr", "no", "order", "index", "instance", "unnamed"}


def screen_columns(history: EventLog, kpi: Kpi, keep: Collection[str] = ()) -> tuple[list[str], dict[str, str]]:
    """Return the attributes to learn from, and for each one that is left out, the reason."""
    trusted = {require_column(history, name) for name in keep}
    if isinstance(kpi, Timed) and kpi.deadline.due:
        trusted.add(kpi.deadline.due)
    log = history.sample(SAMPLE_CASES)
    facts, usable, left_out = Facts(log, kpi), [], {}
    for name in log.attributes.columns.drop(kpi.source, errors="ignore") if kpi.source else log.attributes.columns:
        column = Column(name, facts)
        if history.attributes[name].isna().all():
            continue
        if name not in trusted and (reason := next(filter(None, (check(column) for check in CHECKS)), None)):
            left_out[name] = reason
        elif column.values.nunique(dropna=False) > 1:
            usable.append(name)
    return usable, left_out


def _is_the_kpi(column: Column) -> str | None:
    kpi = column.facts.kpi
    asked = isinstance(kpi, FinalNumber | FinalCategory) and kpi.column == column.name
    return "It is what is forecast, and it never changes within a case." if asked and column.is_stamped else None


def _holds_a_later_time(column: Column) -> str | None:
    if column.values.dtype.kind != "M":
        return None
    log, dates = column.log, to_micros(column.values)
    rows = np.flatnonzero((dates < NEVER) & log.finished[log.case_of])
    ahead = rows[dates[rows] > log.ends[rows] + MINUTE]
    events = pd.MultiIndex.from_arrays([log.case_of, log.ends // MINUTE])
    foretold = pd.MultiIndex.from_arrays([log.case_of[ahead], dates[ahead] // MINUTE]).isin(events)
    share = len(np.unique(log.case_of[ahead[foretold]])) / max(len(np.unique(log.case_of[rows])), 1)
    return f"It holds the time of a later event in {share:.0%} of finished cases." if share >= 0.5 else None


def _holds_a_later_day(column: Column) -> str | None:
    """Any date is likely to fall on some event's day, so it must be the same step in nearly every case."""
    if column.values.dtype.kind != "M" or column.words & PLAN_WORDS:
        return None
    log, dates = column.log, to_micros(column.at_first_event)
    days, event_days = _local_days(log, dates), _local_days(log, log.ends)
    ahead = log.finished & (dates < NEVER) & (days > event_days[log.bounds[:-1]])
    if ahead.sum() < ENOUGH_CASES:
        return None
    on_the_day = ahead[log.case_of] & (event_days == days[log.case_of])
    by_activity = log.events[on_the_day].groupby("activity", observed=True)["case"].nunique()
    cases = {"the case's end": (on_the_day & ~log.has_successor).sum(), **by_activity}
    step = max(cases, key=cases.__getitem__)
    return f"At the first event it already holds the day of {step}." if cases[step] >= 0.95 * ahead.sum() else None


def _local_days(log: EventLog, instants: Array) -> Array:
    return to_times(instants).tz_convert(log.schema.timezone).tz_localize(None).to_numpy().astype("datetime64[D]")


def _follows_the_end(column: Column) -> str | None:
    """Such as the stamp of a nightly job. Cases miss a due date now and then, or meet it with more to spare."""
    if column.values.dtype.kind != "M" or column.words & PLAN_WORDS:
        return None
    log, dates = column.log, to_micros(column.at_first_event)
    known = log.finished & (dates < NEVER)
    dates, starts, ends = dates[known], log.case_starts[known], log.case_ends[known]
    if known.sum() < ENOUGH_CASES or ((ends <= dates) & (dates <= ends + DAY)).mean() < 0.98:
        return None
    moves_with_it = _rank_agreement(dates - starts, ends - starts) >= 0.8
    return "At the first event it already holds a time just after the case's end." if moves_with_it else None


def _is_named_after_the_end(column: Column) -> str | None:
    words = column.words & HINDSIGHT_WORDS
    if words and not column.words & PLAN_WORDS and column.is_stamped:
        return (
            f'It never changes within a case, and "{min(words)}" in its name says that it describes how the case ended.'
        )
    return None


def _is_an_id(column: Column) -> str | None:
    values, log = column.values.dropna(), column.log
    cases = len(np.unique(log.case_of[values.index]))
    if values.dtype.kind == "M" or cases < ENOUGH_CASES:
        return None
    pairs = pd.DataFrame({"case": log.case_of[values.index], "value": values}).drop_duplicates()
    is_unique = values.nunique() >= 0.8 * len(pairs)
    if values.dtype.kind != "f":
        return "Nearly every case has its own value, like an id." if is_unique else None
    if not is_unique or (values != values.round()).any():
        return None
    in_order = max(_rank_agreement(values.to_numpy(), order[values.index]) for order in (log.starts, log.case_of))
    return "It numbers the cases or events, like an id." if column.words & ID_WORDS or in_order > 0.98 else None


def _is_missing_while_running(column: Column) -> str | None:
    log, filled = column.log, column.at_first_event.notna().to_numpy()
    # Cases that ended at once were never at that stage.
    finished, running = log.finished & (log.case_ends > log.case_starts), column.facts.running
    if min(running.sum(), finished.sum()) < ENOUGH_CASES or filled[running].mean() > 0.1 * filled[finished].mean():
        return None
    if filled[finished].mean() * running.sum() < ENOUGH_CASES / 2:
        return None
    return "Finished cases have it from their first event while running cases lack it, so it is filled in later."


def _is_set_at_the_end(column: Column) -> str | None:
    """A column may hold a stand-in such as 0 or "no" while its case runs."""
    log, marked = column.log, column.is_unusual
    # An export may also hold only one product's running cases, so an ordinary value proves nothing.
    is_stand_in = marked[log.finished].sum() > 0.95 * log.finished.sum() or (
        str(column.at_first_event[marked.argmin()]).lower() in STAND_INS
    )
    if is_stand_in and _none_is_waiting(column, marked, log.case_ends):
        return (
            "Nearly all running cases have one value, unlike the cases that were open before, so it is set afterwards."
        )
    return None


def _is_set_by_an_activity(column: Column) -> str | None:
    """An honest attribute may also decide on an activity, but then some running cases are on their way to it."""
    log, done = column.log, column.facts.first_executions
    if column.facts.running.sum() < ENOUGH_CASES:
        return None
    case, activity = done["case"].to_numpy(), done["activity"].cat.codes.to_numpy()
    for stand_in in np.argsort(-np.bincount(column.labels))[:2]:
        marked = column.labels != stand_in
        wrong = marked[log.finished].sum() + np.bincount(activity, log.finished[case] * np.where(marked[case], -1, 1))
        fewer = min(marked[log.finished].sum(), (~marked)[log.finished].sum())
        if fewer < RARE_CASES or wrong.min() > 0.05 * fewer:
            continue
        reached = done[activity == wrong.argmin()]
        until = log.case_ends.copy()
        until[reached["case"]] = reached["start"]
        if _none_is_waiting(column, marked, until):
            return f"It is set once {reached['activity'].iloc[0]} has happened, but stands on the earlier events too."
    return None


def _none_is_waiting(column: Column, marked: Array, until: Array) -> bool:
    """Tell whether marked cases, short of their instant in `until`, used to be among the open ones and now are not."""
    log, running, starts = column.log, column.facts.running, column.log.case_starts
    if running.sum() < ENOUGH_CASES:
        return False
    since = np.quantile(starts[running], 0.1)
    # The same is seen of a value that went out of use, but then recent cases lack it too.
    recent = marked[log.finished & (starts > since)]
    if not recent.any() or recent.mean() < marked[log.finished].mean() / 4:
        return False
    # And it is seen when no cases have come in for a while, so that all are past that point.
    usual_wait = np.median((until - starts)[marked & log.finished])
    if (running & (starts > log.known_until - usual_wait)).sum() < ENOUGH_CASES / 2:
        return False
    # Quick cases may all be closed at night, so the quietest of the earlier clocks count.
    clocks = np.random.default_rng(0).uniform(np.median(starts[starts <= since]), since, (30, 1))
    was_open = (starts <= clocks) & (log.case_ends > clocks)
    shares = (was_open & marked & (until > clocks)).sum(axis=1) / np.maximum(was_open.sum(axis=1), 1)
    expected = np.quantile(shares, 0.1) * running.sum()
    return bool(expected >= RARE_CASES and (running & marked & (until == NEVER)).sum() <= 0.05 * expected)


def _copies_a_latest_value(column: Column) -> str | None:
    """Running cases agree with the other column wherever they stand, while finished ones did so only in the end."""
    if column.facts.running.sum() < ENOUGH_CASES or not column.is_stamped:
        return None
    # Two flags that are off in all running cases agree too.
    first = column.at_first_event.where(column.is_unusual).to_numpy(object)

    def agreement(others: pd.DataFrame) -> pd.Series:
        both = others.notna() & pd.notna(first[others.index])[:, None]
        return (both & (others == first[others.index, None])).sum() / both.sum().where(both.sum() >= ENOUGH_CASES)

    copied = (agreement(column.facts.now) >= 0.98) & (agreement(column.facts.halfway) < 0.75)
    return f"It repeats the case's latest {copied.idxmax()} on the earlier events too." if copied.any() else None


def _adds_up_another_column(column: Column) -> str | None:
    if column.values.dtype.kind != "f":
        return None
    first, sums = column.at_first_event.to_numpy(), column.facts.sums.drop(columns=column.name, errors="ignore")
    known = column.log.finished & (np.abs(first) > 0) & (np.diff(column.log.bounds) > 1)
    for name in sums if known.sum() >= ENOUGH_CASES and np.ptp(first[known]) else ():
        if np.isclose(first, sums[name], rtol=0.005, atol=0)[known].mean() >= 0.95:
            return f"At the first event it already holds the sum of {name} over the whole case."
    return None


def _gives_away_the_ending(column: Column) -> str | None:
    finished = column.log.finished
    last = column.log.events["activity"].cat.codes.to_numpy()[at_end(column.log).latest]
    share = _errors_removed(column.labels[finished], last[finished], ENOUGH_CASES)
    return (
        f"At the first event it already tells how a case ends ({share:.0%} fewer wrong guesses)."
        if share >= 0.95
        else None
    )


def _gives_away_a_total(column: Column) -> str | None:
    log, kpi, first = column.log, column.facts.kpi, column.at_first_event
    truth = kpi.truth(at_start(log))
    known = log.finished & ~np.isnan(truth)
    # A case's second step is no outcome, and an honest attribute of the case often decides it.
    routes = isinstance(kpi, NextActivity) and column.is_stamped
    if not routes and _errors_removed(column.labels[known], truth[known], RARE_CASES) >= 0.95:
        return "At the first event it already tells the KPI's final value."
    totals = {"the KPI's final value": truth, "how long the case took": log.case_ends - log.case_starts}
    totals["how many events the case had"] = np.diff(log.bounds)
    told = [name for name, total in totals.items() if _is_cut_from(total[known], column.labels[known])]
    known &= first.notna().to_numpy()
    if first.dtype.kind in "fM" and known.sum() >= ENOUGH_CASES:
        numbers = first.to_numpy() if first.dtype.kind == "f" else to_micros(first) - log.case_starts
        told += [name for name, total in totals.items() if _rank_agreement(numbers[known], total[known]) >= 0.99]
    return f"At the first event it already tells {told[0]}." if told else None


def _measures_the_duration(column: Column) -> str | None:
    """An honest number may rank cases almost as well, but it is not the same size too."""
    if column.values.dtype.kind != "f" or column.words & PLAN_WORDS:
        return None
    log, first = column.log, column.at_first_event.to_numpy()
    known = log.finished & (first > 0) & (log.case_ends > log.case_starts)
    numbers, durations = first[known], (log.case_ends - log.case_starts)[known]
    if known.sum() < ENOUGH_CASES or _rank_agreement(numbers, durations) < 0.85:
        return None
    is_a_time = np.isclose(np.median(durations / numbers), TIME_UNITS, rtol=0.1).any()
    return "At the first event it already tells about how long the case took." if is_a_time else None


def _is_cut_from(total: Array, labels: Array) -> bool:
    """Tell whether the labels are bands of the total, like "SLA met".

    Cases crowd right up to such a border. An honest attribute that parts them as cleanly leaves a gap.
    """
    order = np.argsort(total, kind="stable")
    borders = np.flatnonzero(np.diff(labels[order])) + 1
    if len(borders) != len(np.unique(labels)) - 1:
        return False
    sizes = np.diff([0, *borders, len(total)])
    smaller = np.minimum(sizes[:-1], sizes[1:])
    quarters = (borders + np.outer([-3, -1, 1, 3], smaller // 4))[:, smaller >= ENOUGH_CASES]
    below, across, above = np.diff(total[order][quarters].astype(float), axis=0)
    return bool((across < 1.5 * np.sqrt(below * above)).any())


def _rank_agreement(first: Array, second: Array) -> float:
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return abs(float(np.corrcoef(pd.Series(first).rank(), pd.Series(second).rank())[0, 1]))


def _errors_removed(labels: Array, outcomes: Array, fewest_errors: int) -> float:
    """Return how many of the errors of guessing the commonest outcome go away once the value is known."""
    table = pd.DataFrame({"value": labels, "outcome": outcomes})
    counts = table.value_counts()
    errors = len(table) - table["outcome"].value_counts().max() if len(table) else 0
    if errors < fewest_errors or len(table) < ENOUGH_CASES:
        return 0.0
    # Each value's first case can only be guessed blindly, so that near-unique values earn nothing.
    best = counts.groupby(level="value").max()
    right = (best - 1).sum() + len(best) * (1 - errors / len(table))
    return float(1 - (len(table) - right) / errors)


CHECKS: list[Callable[[Column], str | None]] = [
    _is_the_kpi,
    _holds_a_later_time,
    _is_named_after_the_end,
    _is_an_id,
    _is_missing_while_running,
    _gives_away_the_ending,
    _gives_away_a_total,
    _holds_a_later_day,
    _follows_the_end,
    _measures_the_duration,
    _adds_up_another_column,
    _is_set_at_the_end,
    _is_set_by_an_activity,
    _copies_a_latest_value,
]
