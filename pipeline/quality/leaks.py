"""Which columns may become features: not ids, and not what was filled in after the case ended."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.arrays import NEVER, Array, to_micros
from pipeline.kpis import Kpi
from pipeline.kpis.amounts import FinalNumber
from pipeline.kpis.base import at_end, at_start, require_column
from pipeline.kpis.outcomes import FinalCategory
from pipeline.kpis.times import Timed
from pipeline.logs.event_log import EventLog
from pipeline.logs.moments import Moments
from pipeline.logs.time_text import MINUTE

SAMPLE_CASES = 10_000
ENOUGH_CASES = 20
HINDSIGHT_WORDS = {
    *("closed", "close", "closing", "resolved", "resolution", "final", "last", "end", "ended", "enddate", "finished"),
    *("status", "state", "outcome", "result", "variant", "completed", "complete", "cancelled", "canceled"),
    *("duration", "throughput", "breach", "breached", "overdue"),
}
PLAN_WORDS = {"planned", "plan", "due", "deadline", "target", "expected", "promised", "requested", "initial", "name"}
ID_WORDS = {"id", "key", "number", "nr", "no", "order", "index", "instance", "unnamed"}


@dataclass(frozen=True, eq=False)
class Column:
    """One attribute, with the views of it that the checks share."""

    name: str
    log: EventLog
    kpi: Kpi

    @cached_property
    def values(self) -> pd.Series:
        return self.log.attributes[self.name]

    @cached_property
    def at_first_event(self) -> pd.Series:
        return self.values.take(self.log.bounds[:-1]).reset_index(drop=True)

    @cached_property
    def words(self) -> set[str]:
        words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", self.name)}
        return words | {word.removeprefix("is") for word in words}

    @cached_property
    def is_stamped(self) -> bool:
        """Whether it never changes, and comes with the first event or only at the end, in nearly all cases with it."""
        log, distinct = self.log, self.values.groupby(self.log.case_of).nunique().to_numpy()
        appears = log.ends[Moments.before_all(log).next_row(self.values.notna().to_numpy())]
        at_the_end = log.finished & (log.case_ends - appears <= (log.case_ends - log.case_starts) / 20)
        stamped = (distinct == 1) & (self.at_first_event.notna().to_numpy() | at_the_end)
        return bool(stamped.sum() >= 0.95 * (distinct > 0).sum())


def screen_columns(history: EventLog, kpi: Kpi, keep: Collection[str] = ()) -> tuple[list[str], dict[str, str]]:
    """Return the attributes to learn from, and for each one that is left out, the reason."""
    trusted = {require_column(history, name) for name in keep}
    if isinstance(kpi, Timed) and kpi.deadline.due:
        trusted.add(kpi.deadline.due)
    log = history.sample(SAMPLE_CASES)
    usable, left_out = [], {}
    for name in log.attributes.columns.drop(kpi.source, errors="ignore") if kpi.source else log.attributes.columns:
        column = Column(name, log, kpi)
        if history.attributes[name].isna().all():
            continue
        if name not in trusted and (reason := next(filter(None, (check(column) for check in CHECKS)), None)):
            left_out[name] = reason
        elif column.values.nunique(dropna=False) > 1:
            usable.append(name)
    return usable, left_out


def _is_the_kpi(column: Column) -> str | None:
    asked = isinstance(column.kpi, FinalNumber | FinalCategory) and column.kpi.column == column.name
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
    # Cases that ended at once were never at that stage, and a first activity in progress lacks its attributes.
    finished = log.finished & (log.case_ends > log.case_starts)
    running = ~log.finished & (log.ends[log.bounds[:-1]] < NEVER)
    if min(running.sum(), finished.sum()) < ENOUGH_CASES or filled[running].mean() > 0.1 * filled[finished].mean():
        return None
    if filled[finished].mean() * running.sum() < ENOUGH_CASES / 2:
        return None
    return "Finished cases have it from their first event while running cases lack it, so it is filled in later."


def _gives_away_the_ending(column: Column) -> str | None:
    finished = column.log.finished
    last = column.log.events["activity"].cat.codes.to_numpy()[at_end(column.log).latest]
    share = _errors_removed(column.at_first_event[finished], last[finished])
    return (
        f"At the first event it already tells how a case ends ({share:.0%} fewer wrong guesses)."
        if share >= 0.95
        else None
    )


def _gives_away_a_total(column: Column) -> str | None:
    log, kpi, first = column.log, column.kpi, column.at_first_event
    truth = kpi.truth(at_start(log))
    known = log.finished & ~np.isnan(truth)
    if _errors_removed(first[known], truth[known]) >= 0.95:
        return "At the first event it already tells the KPI's final value."
    totals = {"the KPI's final value": truth, "how long the case took": log.case_ends - log.case_starts}
    totals["how many events the case had"] = np.diff(log.bounds)
    labels = pd.factorize(first)[0]
    told = [name for name, total in totals.items() if _is_cut_from(total[known], labels[known])]
    known &= first.notna().to_numpy()
    if first.dtype.kind in "fM" and known.sum() >= ENOUGH_CASES:
        numbers = first.to_numpy() if first.dtype.kind == "f" else to_micros(first) - log.case_starts
        told += [name for name, total in totals.items() if _rank_agreement(numbers[known], total[known]) >= 0.99]
    return f"At the first event it already tells {told[0]}." if told else None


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


def _errors_removed(values: pd.Series, outcomes: Array) -> float:
    """Return how many of the errors of guessing the commonest outcome go away once the value is known."""
    table = pd.DataFrame({"value": pd.factorize(values)[0], "outcome": outcomes})
    counts = table.value_counts()
    errors = len(table) - table["outcome"].value_counts().max() if len(table) else 0
    if errors < ENOUGH_CASES:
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
]
